"""Timing one case on each side, every step in its own process under a timeout and a memory cap."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from math import inf
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import Any

import tomlkit

from benchmarks.cases import Case
from gnnbench.config import catalogue
from gnnbench.runs.folder import find_run
from gnnbench.runs.view import RunView

_ROOT = Path(__file__).parent.parent
_WITH_PEAK = """
import json, resource, subprocess, sys
found = json.loads(subprocess.check_output(sys.argv[1:]))
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps(found | {"peak_bytes": peak}))
"""


class SideError(Exception):
    """One side of a case gave no figure."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_bytes: int
    parameters: int | None = None
    """With the last training `loss`, the evidence that both sides trained the same model."""
    loss: float | None = None


@dataclass(frozen=True)
class Bench:
    peer: Path | None
    """The Python of the peer's environment."""
    plain_peer: bool
    threads: int
    timeout: float
    memory: int
    folder: Path
    """Scratch space for presets and exported data."""

    def ours(self, case: Case) -> Timing:
        preset = self._preset(case)
        if case.peer:  # This leaves the data prepared, for both sides alike.
            self._inside("export", preset)
        if case.measure == "sampling":
            return Timing(**self._inside("sampling", preset))
        command = [sys.executable, "-m", "gnnbench_tui", "--preset", preset, "--json", "--foreground"]
        if case.measure == "first loss":
            return self._first_loss(command)
        if case.measure == "prediction":
            out = self.folder / "predictions.parquet"
            command = [*command[:3], "predict", self._run(command)["run"], "--out", out, "--force", "--json"]
            return self._whole(command, {})
        if case.measure == "command":
            self._run(command)
        began = perf_counter()
        result = self._run(command)
        wall = perf_counter() - began
        view = RunView(find_run(result["run"]))
        view.poll()
        repeat = view.repeats[min(view.repeats)]
        seconds = {
            "epoch": result["seconds_per_epoch"],
            "evaluation": median(row.evaluation for row in repeat.rows),
            "command": wall,
            "score": median(
                next((row.elapsed for row in each.rows if (row.val_metric or 0) >= case.goal), inf)
                for each in view.repeats.values()
            ),
        }[case.measure]
        if seconds == inf:
            raise SideError(f"{case.goal:.0%} was not reached")
        return Timing(seconds, result["peak_memory_bytes"], repeat.started.parameters, repeat.rows[-1].loss)

    def theirs(self, case: Case) -> Timing:
        # gnnbench asks torch for huge pages, which saves page faults in any program, so the peer gets them too.
        pages = {"THP_MEM_ALLOC_ENABLE": "0" if self.plain_peer else "1"}
        options = ["--plain"] * self.plain_peer
        if case.measure == "command":
            cora = catalogue.find("cora")
            if (source := catalogue.locate(cora)) is None:
                raise SideError("Cora is not on disk")
            shutil.copytree(source / "raw", self.folder / "Cora/raw", dirs_exist_ok=True)
            return self._whole([self.peer, "-m", "benchmarks.peer.cora", self.folder, *options], pages)
        data = self.folder / f"{case.name}.peer.npz"
        try:
            command = [self.peer, "-m", "benchmarks.peer", data, case.measure, str(case.goal), *options]
            whole = case.measure == "prediction"
            return self._whole(command, pages) if whole else Timing(**self._run(command, pages))
        finally:
            data.unlink(missing_ok=True)

    def _whole(self, command: list[Any], environment: dict[str, str]) -> Timing:
        """The second time that it runs."""
        self._run(command, environment)
        began = perf_counter()
        found = self._run([sys.executable, "-c", _WITH_PEAK, *command], environment)
        return Timing(perf_counter() - began, found["peak_bytes"], found.get("parameters"))

    def _first_loss(self, command: list[Any]) -> Timing:
        home = self.folder / "cold"
        caches = {"GNNBENCH_HOME": str(home), "NUMBA_CACHE_DIR": str(home / "numba")}
        with ThreadPoolExecutor() as pool:
            began, run = perf_counter(), pool.submit(self._run, command, caches)
            while not (
                run.done() or any(b'"loss"' in log.read_bytes() for log in home.glob("runs/*/events.jsonl"))
            ):
                sleep(0.05)
            return Timing(perf_counter() - began, run.result()["peak_memory_bytes"])

    def _preset(self, case: Case) -> Path:
        settings, file = case.preset, self.folder / f"{case.name}.toml"
        settings["train"]["threads"] = self.threads
        file.write_text(tomlkit.dumps(settings))
        if (graph := settings["data"].get("path")) and not (self.folder / graph).exists():
            self._inside("make_graph", self.folder / graph)
        return file

    def _inside(self, step: str, file: Path) -> dict[str, Any]:
        command = [sys.executable, "-m", "benchmarks.inside", step, file]
        return self._run(command, {"THP_MEM_ALLOC_ENABLE": "1"})

    def _run(self, command: list[Any], environment: dict[str, str] | None = None) -> dict[str, Any]:
        """The JSON object that the command prints, if any."""
        with subprocess.Popen(
            command,
            cwd=_ROOT,
            env=os.environ | {"OMP_NUM_THREADS": str(self.threads)} | (environment or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (self.memory, self.memory)),
        ) as process:
            try:
                output, errors = process.communicate(timeout=self.timeout)
            except subprocess.TimeoutExpired:
                raise SideError(f"over {self.timeout:g} s") from None
            finally:
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
        if process.returncode:
            print(errors[-2000:], file=sys.stderr)
            raise SideError((errors.strip().splitlines() or [f"exit code {process.returncode}"])[-1][:200])
        return dict(json.loads(output or "{}"))
