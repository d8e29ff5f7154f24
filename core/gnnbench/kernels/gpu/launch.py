"""The one place that imports Triton, and how a kernel is spread over the rows of a sparse matrix."""

import os
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnnbench.paths import cache_dir

os.environ.setdefault("TRITON_CACHE_DIR", str(cache_dir() / "triton"))

import triton
import triton.language as tl

# A warp would take milliseconds over a row of more entries than this, so such a row gets many warps.
_HUB, _HUB_WARPS = 256, 16
_PER_WARP = 512


class Resident(NamedTuple):
    """A `Sparse` on its device, with `indptr` starting at zero."""

    indptr: Tensor
    indices: Tensor
    hubs: Tensor | None
    weight: Tensor | None
    order: Tensor | None
    row_scale: Tensor | None
    column_scale: Tensor | None


def hubs(indptr: np.ndarray) -> np.ndarray | None:
    found = np.flatnonzero(indptr[1:] - indptr[:-1] > _HUB)
    return found if len(found) else None


def tile(width: int, most: int) -> tuple[int, int]:
    """How many channels a program takes, and how many programs cover the width."""
    lanes = min(1 << (width - 1).bit_length(), most)
    return lanes, -(-width // lanes)


def launch(kernel: Any, grid: tuple[int, ...], first: Tensor, *arguments: Any, **options: Any) -> None:
    """On the device of `first`, which a prefetching thread has not been told of."""
    if not all(grid):
        return
    if first.is_cpu or first.device.index == torch.cuda.current_device():
        kernel[grid](first, *arguments, **options)
        return
    with torch.cuda.device(first.device):
        kernel[grid](first, *arguments, **options)


def by_row(kernel: Any, matrix: Resident, groups: int, lanes: int, *arguments: Any) -> None:
    """Run `kernel(indptr, indices, rows, most, *arguments, ENTRIES, LANES)` for each row and group.

    Each program owns its row's outputs, so there are no atomic sums and results repeat exactly.
    """
    csr, entries = matrix[:2], min(max(_PER_WARP // lanes, 8), 32)
    launch(kernel, (len(csr[0]) - 1, groups), *csr, None, _HUB, *arguments, entries, lanes, num_warps=1)
    if matrix.hubs is not None:
        grid, entries = (len(matrix.hubs), groups), entries * _HUB_WARPS
        launch(kernel, grid, *csr, matrix.hubs, 2**31 - 1, *arguments, entries, lanes, num_warps=_HUB_WARPS)


@triton.jit
def own_row(indptr: tl.tensor, rows: tl.tensor) -> tl.tensor:
    """This program's row, and where its entries start and stop."""
    row = tl.program_id(0).to(tl.int64)
    if rows is not None:
        row = tl.load(rows + row)
    return row, tl.load(indptr + row), tl.load(indptr + row + 1)


def probe(device: torch.device) -> None:
    """Raises what keeps Triton from working here. It needs a C compiler, and a card that it supports."""
    launch(_mark, (1,), torch.zeros(1, device=device))


@triton.jit
def _mark(out: tl.tensor) -> None:
    tl.store(out, 1.0)
