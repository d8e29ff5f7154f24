"""Time gnnbench beside PyTorch Geometric, on the same data, model, precision and threads.

Times are the median training epoch with its sampling, unless a case says otherwise. Tables go to stdout.
"""

import argparse
import json
import os
import platform
import shutil
import sys
import tempfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from statistics import median, median_low
from time import perf_counter

from benchmarks.cases import GROUPS, Case
from benchmarks.report import Row, as_json, markdown, markdown_row
from benchmarks.sides import Bench, SideError, Timing
from gnnbench.errors import suggest
from gnnbench.paths import cache_dir, kernels_dir, runs_dir
from gnnbench.runs.limits import usable_cores

_MOST_TURNS = 5


def main() -> int:
    options = _options()
    # Datasets, bytecode and kernels stay warm between calls, and the runs stay out of the user's history.
    os.environ.setdefault("NUMBA_CACHE_DIR", str(kernels_dir()))
    os.environ.setdefault("PYTHONPYCACHEPREFIX", str(cache_dir() / "bench" / "bytecode"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["GNNBENCH_HOME"] = str(cache_dir() / "bench")
    shutil.rmtree(runs_dir(), ignore_errors=True)
    groups: dict[str, list[Row]] = {}
    with tempfile.TemporaryDirectory() as folder:
        memory = int(options.memory * 1e9)
        bench = Bench(
            options.peer, options.plain_peer, options.threads, options.timeout, memory, Path(folder)
        )
        for group, cases in GROUPS.items():
            for case in cases:
                if {group, case.name} & set(options.cases):
                    groups.setdefault(group, []).append(_measure(bench, case, options.seconds))
    setting = {
        "machine": platform.platform(),
        "threads": options.threads,
        "torch": version("torch"),
        "peer": options.peer and ("plain" if options.plain_peer else "tuned"),
    }
    print(", ".join(f"{key}: {value}" for key, value in setting.items()))
    for group, rows in groups.items():
        print(f"\n## {group}\n\n{markdown(rows)}")
    if options.json:
        results = {group: as_json(rows) for group, rows in groups.items()}
        options.json.write_text(json.dumps(setting | {"groups": results}, indent=1))
    return int(any(isinstance(row.ours, str) or row.mismatch for rows in groups.values() for row in rows))


def _measure(bench: Bench, case: Case, seconds: float) -> Row:
    """The sides take turns, so that a slow spell of the machine falls on both."""
    sides = [bench.ours, bench.theirs] if bench.peer and case.peer else [bench.ours]
    timings: list[list[Timing]] = [[], []]
    failures, began = ["", "" if sides[1:] else "not run"], perf_counter()
    for _ in range(_MOST_TURNS):
        for i, side in enumerate(sides):
            try:
                timings[i].append(side(case))
            except SideError as error:
                failures[i] = f"failed: {error}"
        if any(failures) or perf_counter() - began > seconds:
            break
    row = Row(case, *(failure or _middle(own) for failure, own in zip(failures, timings, strict=True)))
    print(markdown_row(row), file=sys.stderr, flush=True)
    return row


def _middle(turns: list[Timing]) -> Timing:
    peak = median_low(turn.peak_bytes for turn in turns)
    return replace(turns[-1], seconds=median(turn.seconds for turn in turns), peak_bytes=peak)


def _options() -> argparse.Namespace:
    listing = "\n".join(
        f"{group}: {' '.join(case.name for case in cases)}" for group, cases in GROUPS.items()
    )
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed",
        description=__doc__,
        epilog=listing,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("cases", nargs="*", default=["main"], help="groups or cases, listed below (default: main)")
    add("--peer", type=Path, default=os.environ.get("PEER"), help="the peer's Python (default: $PEER)")
    add("--plain-peer", action="store_true", help="PyG with dense features and without huge pages")
    add("--threads", type=int, default=usable_cores())
    add(
        "--seconds",
        type=float,
        default=45,
        help="a case takes turns until this long has passed (default: 45)",
    )
    add("--timeout", type=float, default=900, help="seconds for each process (default: 900)")
    add("--memory", type=float, default=12, help="GB for each process (default: 12)")
    add("--json", type=Path, help="also write the results to this file")
    options = parser.parse_args()
    names = [*GROUPS, *(case.name for cases in GROUPS.values() for case in cases)]
    for name in options.cases:
        if name not in names:
            parser.error(f'there is no case "{name}". {suggest(name, names)}')
    if options.peer:
        options.peer = options.peer.absolute()
        if not options.peer.is_file():
            parser.error(f"{options.peer} is not a file. Give the python of the peer's environment.")
    return options


if __name__ == "__main__":
    sys.exit(main())
