"""The bytes that a piece of work allocates on a device. They are counted, so they are the same each time."""

import ctypes
import os
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate

import torch

from gnnbench.kernels import buffers
from gnnbench.runs.limits import free_memory, ram

# The profiler would print a line each time that it starts or stops.
os.environ.setdefault("KINETO_LOG_LEVEL", "6")


@dataclass
class Usage:
    """Beyond what was held before."""

    kept: float = 0
    peak: float = 0


@contextmanager
def counting(device: torch.device) -> Iterator[Usage]:
    """The usage is filled in when the block ends."""
    usage = Usage()
    with _on_gpu(usage, device) if device.type == "cuda" else _on_cpu(usage):
        yield usage


def free_bytes(device: torch.device) -> int:
    if device.type == "cpu":
        give_back()
        return free_memory()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def give_back() -> None:
    """Return what the kernels and glibc keep for later, which looks used until then."""
    buffers.release()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def total_bytes(device: torch.device) -> int:
    return ram().total if device.type == "cpu" else torch.cuda.mem_get_info(device)[1]


@contextmanager
def _on_gpu(usage: Usage, device: torch.device) -> Iterator[None]:
    before = torch.cuda.memory_allocated(device)
    torch.cuda.reset_peak_memory_stats(device)
    yield
    usage.kept = torch.cuda.memory_allocated(device) - before
    usage.peak = torch.cuda.max_memory_allocated(device) - before


@contextmanager
def _on_cpu(usage: Usage) -> Iterator[None]:
    """torch tells its profiler of each tensor, and numpy and numba tell tracemalloc of each array."""
    buffers.release()
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        try:
            yield
            buffers.release()
            kept, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert profile.kineto_results is not None
    events = (event for event in profile.kineto_results.events() if event.name() == "[memory]")
    held = [0, *accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))]
    usage.kept, usage.peak = kept + held[-1], peak + max(held)
