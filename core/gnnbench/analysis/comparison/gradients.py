"""A run's gradient variance, measured once and kept in its folder."""

import os
from collections.abc import Sequence
from pathlib import Path

from gnnbench.analysis.sweeps.jobs import Job, Worker
from gnnbench.progress import Progress, silent
from gnnbench.runs.folder import RunFolder, read_json


def gradients_file(run: RunFolder) -> Path:
    return run.path / "gradients.json"


def gradient_variance(run: RunFolder) -> float | None:
    """A full batch is the exact gradient, so it needs no measuring."""
    config = (read_json(run.resolved) or {}).get("config", {})
    if config.get("sampler", {}).get("kind") == "full":
        return 0.0
    variance = (read_json(gradients_file(run)) or {}).get("variance")
    return variance and round(variance, 9)  # Below that it is the noise of float32.


def measure_missing(runs: Sequence[RunFolder], progress: Progress = silent) -> None:
    """In a process of its own, on the CPU. A run whose data has gone or changed stays unmeasured."""
    missing = [
        run
        for run in runs
        if run.result.exists() and gradient_variance(run) is None and os.access(run.path, os.W_OK)
    ]
    worker = None
    with Path(os.devnull).open("rb") as no_lock:
        try:
            for done, run in enumerate(missing):
                worker = Worker.fit(worker, no_lock.fileno())
                worker.take(Job(str(run.path), "cpu", train=False, gradients=True), no_lock.fileno())
                while worker.is_training(0.1):
                    progress("Measuring gradient variance", done, len(missing))
                worker.finish()
        finally:
            if worker:
                worker.dismiss()
