"""Rows of a feature matrix on the CPU. torch's gather would start a team of threads for each prefetcher."""

import numpy as np
import torch
from torch import Tensor

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.lanes import LANES, given, load_like, prefetch, store, stream, widen_like, zeros4
from gnnbench.kernels.threads import Floats, Ints, Loop, Shorts, pieces

# Rows are fetched about this many numbers ahead.
_AHEAD = 1024
# An output of this many numbers has left the cache by the time that it is read.
_STREAMED = 2**22


def gather(x: Tensor, rows: np.ndarray, out: Tensor | None = None) -> Tensor:
    """x[rows] in float32, from float32 or float16."""
    width, count = x.shape[1], len(rows)
    out = empty(count, width) if out is None else out
    assert out.shape == (count, width)
    sources = (None, x.view(torch.int16)) if x.dtype is torch.float16 else (x, None)
    streams = count * width >= _STREAMED and width % (4 * LANES) == 0 and out.data_ptr() % 64 == 0
    _gather(
        count, pieces(2 * count * width), *sources, np.ascontiguousarray(rows, np.int32), out, width, streams
    )
    return out


@Loop
def _gather(
    piece: int,
    start: int,
    stop: int,
    x: Floats,
    halves: Shorts,
    rows: Ints,
    out: Floats,
    width: int,
    streams: int,
) -> None:
    zero, lead = zeros4(), min(1 + _AHEAD // max(width, 1), 16)
    for i in range(start, stop):
        at, ahead = rows[i] * width, rows[min(i + lead, stop - 1)] * width
        for c in range(0, width, 4 * LANES):
            if given(halves):
                prefetch(zero, halves, ahead + c)
                value = widen_like(zero, halves, at + c, width - c)
            else:
                prefetch(zero, x, ahead + c)
                value = load_like(zero, x, at + c, width - c)
            if streams:
                stream(value, out, i * width + c)
            else:
                store(value, out, i * width + c, width - c)
