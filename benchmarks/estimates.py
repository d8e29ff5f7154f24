"""What `plan` predicts, beside what runs then measure: python -m benchmarks.estimates [CASE[:SAMPLER,…]…]"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from time import perf_counter
from typing import Any

import numpy as np

MEMORY_TOLERANCE, TIME_TOLERANCE = 0.15, 0.30


def _generated(nodes: int) -> str:
    """A graph of ogbn-arxiv's proportions."""
    sizes = {"nodes": nodes, "degree": 13, "features": 128, "classes": 40}
    keys = " ".join(f"data.generator.{name}={value}" for name, value in sizes.items())
    return f"data.name=communities {keys} split.ratios=[0.12,0.18,0.7]"


# Each case's settings, and the seconds that a run trains for, in three epochs or more. A run's first checkpoint
# comes after 2 s, and on Physics that is its peak.
CASES = {
    "cora": ("data.name=cora model.layer=gcn model.hidden=16", 0.3),
    "cora-link": ("data.name=cora task.kind=link model.layer=gcn", 0.5),
    "photo": ("data.name=photo model.layer=gat model.heads=4 model.hidden=128", 0.7),
    "tolokers": ("data.name=tolokers model.layer=gcn model.hidden=256 model.norm=layer", 0.5),
    "physics": ("data.name=physics model.layer=sage model.hidden=128", 3.5),
    "nci1": ("data.name=nci1", 1),
    "large": (f"{_generated(169_343)} model.layer=sage model.layers=3 model.hidden=256", 1),
    "large-gcn": (f"{_generated(169_343)} model.layer=gcn model.hidden=128 model.norm=batch", 1),
    "large-gat": (f"{_generated(169_343)} model.layer=gat model.heads=4 model.hidden=128", 1),
    "huge": (f"{_generated(1_693_430)} model.layer=sage model.hidden=128", 3),
}


def _gnnbench(command: list[str], overrides: list[str]) -> Any:
    settings = [word for override in overrides for word in ("--set", override)]
    arguments = [sys.executable, "-m", "gnnbench_tui", *command, *settings, "--json"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def compare(name: str, samplers: list[str], changes: list[str], repeats: int) -> list[tuple[float, float]]:
    """Prints a row for each strategy, and returns its errors in memory and in time.

    Planning and running take turns, and medians are compared, as a shared machine's speed drifts.
    """
    text, duration = CASES[name]
    overrides, planning, figures = text.split() + changes, [], defaultdict(list)
    for _ in range(repeats):
        began = perf_counter()
        estimates = _gnnbench(["plan"], overrides)
        planning.append(perf_counter() - began)
        for estimate in estimates:
            if estimate["fits"] and (not samplers or estimate["sampler"] in samplers):
                epochs = max(round(duration / estimate["seconds_per_epoch"]), 3)
                settings = [*overrides, *estimate["overrides"], f"train.epochs={epochs}", "train.patience=0"]
                sides = estimate, _gnnbench(["--foreground"], settings)
                keys = "peak_memory_bytes", "seconds_per_epoch"
                figures[estimate["sampler"]].append([side[key] for key in keys for side in sides])
    print(f"{name}: planned in {np.median(planning):.1f} s")
    errors = []
    for sampler, rows in figures.items():
        memory, peak, seconds, epoch = np.median(rows, 0)
        errors.append((memory / peak - 1, seconds / epoch - 1))
        print(
            f"  {sampler:13}{memory / 2**20:7,.0f} for {peak / 2**20:6,.0f} MiB {errors[-1][0]:+5.0%}"
            f"{seconds * 1000:12,.1f} for {epoch * 1000:9,.1f} ms {errors[-1][1]:+5.0%}"
            f"   runs span {np.ptp(rows, 0)[-1] / epoch:.0%}",
            flush=True,
        )
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}.")
    parser.add_argument("cases", nargs="*", default=[name for name in CASES if name != "huge"])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change every case")
    parser.add_argument("--repeats", type=int, default=3, help="of each plan and run (default: 3)")
    arguments, errors = parser.parse_args(), []
    for case in arguments.cases:
        name, _, samplers = case.partition(":")
        if name not in CASES:
            parser.error(f'there is no case "{name}"')
        errors += compare(name, samplers.split(",") if samplers else [], arguments.set, arguments.repeats)
    for what, column, tolerance in (("Memory", 0, MEMORY_TOLERANCE), ("Time", 1, TIME_TOLERANCE)):
        within = sum(abs(error[column]) <= tolerance for error in errors)
        print(f"{what} within {tolerance:.0%}: {within} of {len(errors)}")


if __name__ == "__main__":
    main()
