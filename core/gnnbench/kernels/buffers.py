"""Memory for the compiled kernels' large outputs, kept from step to step.

The C allocator gives large blocks back to the system, and faulting them in again can take longer than the
step itself. Told to keep them, it fragments to twice the memory. So outputs are cut, lowest address first,
from a few segments that hold nothing else, and what stays resident is close to the step's own peak.
"""

import bisect
import ctypes
import mmap
import threading
import weakref
from collections import deque
from contextlib import suppress
from contextvars import ContextVar
from itertools import count

import numpy as np
import torch
from torch import Tensor

POOLED: ContextVar[int] = ContextVar("pooled", default=2**18)
"""Tensors with at least this many numbers come from the segments."""

# A vector that straddles two cache lines takes twice as long to load.
_LINE = 16
_DOMAIN, _names = 0x676E6E, count(1)


class _Segment:
    """Room that is never touched costs nothing, so tracemalloc, which rehearsals read, is told only of the rest."""

    def __init__(self, size: int) -> None:
        try:
            self.memory = mmap.mmap(-1, 4 * size, mmap.MAP_PRIVATE)
        except OSError as error:
            raise MemoryError(f"Unable to allocate {4 * size / 2**30:.1f} GiB") from error
        with suppress(AttributeError, OSError):
            self.memory.madvise(mmap.MADV_HUGEPAGE)
        self.size, self.touched = size, 0
        self.gaps = [(0, size)]
        """Sorted (start, stop) of what is free. No two touch."""

    def take(self, size: int) -> int | None:
        for i, (start, stop) in enumerate(self.gaps):
            if (end := start + size) <= stop:
                self.gaps[i : i + 1] = [(end, stop)] if end < stop else []
                if end > self.touched:
                    self._touch(end)
                return start
        return None

    def _touch(self, end: int) -> None:
        """Each new stretch is told apart, so that a count begun now leaves out the earlier ones."""
        name, size = ctypes.c_size_t(next(_names)), ctypes.c_size_t(4 * (end - self.touched))
        if ctypes.pythonapi.PyTraceMalloc_Track(_DOMAIN, name, size) == 0:
            weakref.finalize(self, ctypes.pythonapi.PyTraceMalloc_Untrack, _DOMAIN, name)
        self.touched = end

    def give_back(self, start: int, stop: int) -> None:
        low = high = bisect.bisect(self.gaps, (start, stop))
        if low and self.gaps[low - 1][1] == start:
            low, start = low - 1, self.gaps[low - 1][0]
        if high < len(self.gaps) and self.gaps[high][0] == stop:
            high, stop = high + 1, self.gaps[high][1]
        self.gaps[low:high] = [(start, stop)]

    @property
    def is_idle(self) -> bool:
        return self.gaps == [(0, self.size)]


_lock = threading.Lock()
_segments: list[_Segment] = []
_lent: dict[int, tuple[weakref.ref, _Segment, int, int]] = {}
# A tensor may die on any thread, and inside the lock too, so its death is only noted.
_dead: deque[weakref.ref] = deque()


def empty(rows: int, width: int, beside: Tensor | None = None) -> Tensor:
    """An uninitialised float32 matrix on the CPU, or on the device of `beside`."""
    if beside is not None and not beside.is_cpu:
        return torch.empty(rows, width, device=beside.device)
    if rows * width < POOLED.get():
        return torch.empty(rows, width)
    size = -(-rows * width // _LINE) * _LINE
    with _lock:
        _collect()
        for segment in _segments:
            if (start := segment.take(size)) is not None:
                break
        else:
            segment, start = _grow(size), 0
        array = np.ndarray((rows, width), np.float32, segment.memory, 4 * start)
        watcher = weakref.ref(array, _dead.append)
        _lent[id(watcher)] = watcher, segment, start, start + size
    return torch.from_numpy(array)


def release() -> None:
    """Give the idle segments back to the system."""
    with _lock:
        _collect()
        _segments[:] = [segment for segment in _segments if not segment.is_idle]


def _collect() -> None:
    while _dead:
        _, segment, start, stop = _lent.pop(id(_dead.popleft()))
        segment.give_back(start, stop)


def _grow(size: int) -> _Segment:
    """A segment whose first `size` numbers are taken. It replaces the idle ones, which were all too small.

    It has room for what they held, for the next batch to be a little larger, or for many small tensors.
    """
    idle = sum(segment.size for segment in _segments if segment.is_idle)
    _segments[:] = [segment for segment in _segments if not segment.is_idle]
    _segments.append(segment := _Segment(max(idle, size + size // 8, 8 * POOLED.get())))
    segment.take(size)
    return segment
