"""`python -m benchmarks.breakdown CASE…` says where an epoch of each case goes, and so how near its floor it is.

On a CPU the floor is the dense products. On a GPU it is the time for which the card runs kernels.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any
from unittest.mock import patch

import torch

import gnnbench
from benchmarks.cases import GROUPS, Case
from benchmarks.inside import make_graph
from gnnbench.kernels import threads
from gnnbench.training import loop

_SHOWN = 8


@contextmanager
def _on_cpu(spent: Counter[str]) -> Iterator[None]:
    """The dense products are our loop `multiply`, or off x86 one of three functions of torch's."""

    def timed(owner: Any, attribute: str) -> Any:
        plain = getattr(owner, attribute)

        def call(first: Any, *arguments: Any, **options: Any) -> Any:
            began, result = perf_counter(), plain(first, *arguments, **options)
            spent[first.name if owner is threads.Loop else "multiply"] += perf_counter() - began
            return result

        return patch.object(owner, attribute, call)

    with (
        timed(threads.Loop, "launch"),
        timed(torch, "mm"),
        timed(torch, "addmm"),
        timed(torch.Tensor, "addmm_"),
    ):
        yield


@contextmanager
def _on_gpu(spent: Counter[str]) -> Iterator[None]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        yield
    for event in profile.key_averages():
        if event.device_time_total and not event.key.startswith("Memcpy"):
            spent[event.key.removeprefix("void ").removeprefix("at::native::")[:48]] += (
                event.device_time_total / 1e6
            )


def profile(case: Case, folder: Path) -> str:
    """The last epoch is watched. torch's profiler slows it, so a GPU's shares are of the others' median."""
    settings, spent, seconds = case.preset, Counter[str](), []
    settings["train"]["seeds"] = [0]
    if graph := settings["data"].get("path"):
        make_graph(folder / graph)
        settings["data"] = {"path": folder / graph}
    watch = _on_cpu if case.device == "cpu" else _on_gpu
    name = "_validate" if case.measure == "evaluation" else "_train_epoch"
    plain: Callable[[loop.Loop], Any] = getattr(loop.Loop, name)

    def epoch(self: loop.Loop) -> Any:
        with watch(spent) if len(seconds) == case.epochs - 1 else nullcontext():
            began, result = perf_counter(), plain(self)
            seconds.append(perf_counter() - began)
        return result

    with patch.object(loop.Loop, name, epoch):
        gnnbench.train(settings)
    wall = seconds[-1] if case.device == "cpu" else median(seconds[1:-1])
    shares = ", ".join(f"{kernel} {time / wall:.0%}" for kernel, time in spent.most_common(_SHOWN))
    return f"{case.name}: {1000 * wall:.4g} ms, {spent.total() / wall:.0%} in kernels: {shares}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for group, cases in GROUPS.items():
            for case in cases:
                if {group, case.name} & set(sys.argv[1:]):
                    print(profile(case, Path(scratch)), flush=True)
