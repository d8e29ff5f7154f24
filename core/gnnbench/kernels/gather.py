"""Rows of a feature matrix on the CPU. torch's gather would start a team of threads for each prefetcher."""

import numpy as np
import torch
from torch import Tensor

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.lanes import LANES, given, load_like, prefetch, store, widen_like, zeros4
from gnnbench.kernels.threads import Floats, Ints, Loop, Shorts, pieces

# Rows are fetched about this many numbers ahead.
_AHEAD = 1024


def gather(x: Tensor, rows: np.ndarray) -> Tensor:
    """x[rows] in float32, from float32 or float16."""
    width, count = x.shape[1], len(rows)
    out, sources = empty(count, width), (None, x.view(torch.int16)) if x.dtype is torch.float16 else (x, None)
    _gather(count, pieces(2 * count * width), *sources, np.ascontiguousarray(rows, np.int32), out, width)
    return out


@Loop
def _gather(
    piece: int, start: int, stop: int, x: Floats, halves: Shorts, rows: Ints, out: Floats, width: int
) -> None:
    zero, lead = zeros4(), min(1 + _AHEAD // max(width, 1), 16)
    for i in range(start, stop):
        at, ahead = rows[i] * width, rows[min(i + lead, stop - 1)] * width
        for c in range(0, width, 4 * LANES):
            if given(halves):
                prefetch(zero, halves, ahead + c)
                store(widen_like(zero, halves, at + c, width - c), out, i * width + c, width - c)
            else:
                prefetch(zero, x, ahead + c)
                store(load_like(zero, x, at + c, width - c), out, i * width + c, width - c)
