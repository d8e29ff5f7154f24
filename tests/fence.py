"""The compiled loops take bare addresses, so under test each array ends at a page that may not be touched."""

import ctypes
import mmap

import numpy as np
import pytest
import torch

from gnnbench.kernels.threads import Loop

_LIBC = ctypes.CDLL(None)


def fenced(array):
    """A copy whose next byte kills the process that reads or writes it."""
    size = -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    room = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert not _LIBC.mprotect(ctypes.c_void_p(room.ctypes.data + size), ctypes.c_size_t(mmap.PAGESIZE), 0)
    copy = np.ndarray(array.shape, array.dtype, room, size - array.nbytes)
    copy[...] = array
    return copy


@pytest.fixture(autouse=True)
def loops_stay_in_bounds(monkeypatch):
    plain = Loop.__call__

    def call(loop, *arguments):
        copies = {}

        def stand_in(value):
            array = value.detach().numpy() if isinstance(value, torch.Tensor) else value
            if not isinstance(array, np.ndarray) or not array.size:
                return value
            assert array.flags.c_contiguous
            place = array.ctypes.data, array.nbytes
            return copies.setdefault(place, (array, array.tobytes(), fenced(array)))[2]

        plain(loop, *map(stand_in, arguments))
        for array, before, copy in copies.values():
            if copy.tobytes() != before:
                array[...] = copy

    monkeypatch.setattr(Loop, "__call__", call)
