"""A process that trains one run after another, so that torch and the kernels are loaded once.

Jobs come on stdin, each with its folder's lock. The peak memory is reset between them, and a worker that
cannot shed what a job left behind says so and is replaced: each run's peak is its own.
"""

import gc
import json
import os
from functools import partial
from pathlib import Path

import psutil

from gnnbench.analysis.comparison.gradients import gradient_variance, gradients_file
from gnnbench.analysis.sweeps.folder import SweepFolder
from gnnbench.analysis.sweeps.jobs import Job
from gnnbench.errors import Stopped
from gnnbench.runs.failures import exit_status
from gnnbench.runs.folder import RunFolder, write_json
from gnnbench.runs.libraries import loading_libraries
from gnnbench.runs.processes import EXIT_STOPPED, listen, on_stop_signal

_LEFT_BEHIND = 48 << 20
_LEFT_BY_THREAD = 2 << 20
"""Bytes that any run would leave: loaded kernels, and each thread's stack and buffers."""


def main() -> None:
    on_stop_signal(_leave)
    orders = listen()
    _load_libraries()
    import torch

    threads = torch.get_num_threads()
    most = _private_memory() + _LEFT_BEHIND + threads * _LEFT_BY_THREAD
    while True:
        order = orders.get()
        status = exit_status(partial(_work, Job(**order["job"])), RunFolder(Path(order["path"])))
        os.close(order["lock"])
        torch.set_num_threads(threads)
        os.write(0, json.dumps([status, _clear_up(most)]).encode())


def _leave() -> None:
    os._exit(EXIT_STOPPED)


def _load_libraries() -> None:
    with loading_libraries():
        import gnnbench.training.execute  # noqa: F401
        from gnnbench.jit import random_bits

        random_bits(0, 0)  # numba loads most of itself with the first kernel.


def _work(job: Job) -> None:
    from gnnbench.analysis.sweeps.survey import survey

    folder = RunFolder(Path(job.folder))
    if job.device is None:
        survey(SweepFolder(folder.path))
    else:
        device = _train(folder, job.device, job) if job.train else job.device
        if job.gradients and gradient_variance(folder) is None:
            _measure_gradients(folder, device)


def _train(folder: RunFolder, device: str, job: Job) -> str:
    """Returns the device that it came to."""
    from gnnbench.analysis.sweeps.pruning import PruningReporter
    from gnnbench.training.execute import train_folder

    reporter = PruningReporter(folder, job.bars)
    on_stop_signal(reporter.request_stop)
    try:
        result = train_folder(folder, reporter, device)
    finally:
        on_stop_signal(_leave)
    if reporter.should_stop():
        raise Stopped
    return result.device.partition(" ")[0]


def _measure_gradients(folder: RunFolder, device: str) -> None:
    """At the first repeat's initial weights, which strategies that share a model share too."""
    import torch

    from gnnbench.analysis.gradients import gradient_quality
    from gnnbench.training.assembly import Assembly
    from gnnbench.training.experiment import label, load_source
    from gnnbench.training.stored import load_resolved

    source, resolved = load_source(folder.config()), load_resolved(folder)
    if resolved and resolved.fingerprint == source.fingerprint:
        experiment = label(resolved.config, source)
        assembly = Assembly(experiment, *experiment.repeats[0], torch.device(device))
        steps = experiment.config.train.epochs * assembly.sampler.steps
        quality = gradient_quality(assembly, batches=min(max(steps // 4, 16), 64))  # A short run stays short.
        write_json(gradients_file(folder), quality.model_dump())


def _clear_up(most: int) -> bool:
    """Give freed memory back and let the peak start anew. False if this process should train no more."""
    import torch

    from gnnbench.training.allocations import give_back
    from gnnbench.training.devices import cuda_problem

    gc.collect()
    give_back()
    if torch.cuda.is_initialized():  # The trainer resets a GPU's peak itself.
        if cuda_problem("cuda"):
            return False
        torch.cuda.empty_cache()
        return True
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:  # Only Linux can.
        return False
    return _private_memory() <= most


def _private_memory() -> int:
    held = psutil.Process().memory_info()
    return int(held.rss - getattr(held, "shared", 0))


if __name__ == "__main__":
    main()
