"""The product of a sparse matrix and a dense one."""

from torch import Tensor

from gnnbench.kernels.gpu.launch import Resident, by_row, own_row, tile, tl, triton

_MOST_LANES = 128


def times(
    matrix: Resident, first: int, loops: int, x: Tensor, nodes: Tensor | None, bias: Tensor | None,
    out: Tensor, adds: bool,
) -> None:  # fmt: skip
    heads = 1 if matrix.weight is None or matrix.weight.ndim == 1 else matrix.weight.shape[1]
    channels = x.shape[1] // heads
    lanes, tiles = tile(max(channels, 1), _MOST_LANES)
    by_row(
        _times, matrix, heads * tiles, lanes, *matrix[3:], first, loops, x, nodes, out if adds else bias,
        x.shape[1] * adds, out, channels, heads,
    )  # fmt: skip


@triton.jit(do_not_specialize=["first", "loops"])
def _times(
    indptr: tl.tensor, indices: tl.tensor, rows: tl.tensor, most: tl.tensor, weight: tl.tensor,
    order: tl.tensor, row_scale: tl.tensor, column_scale: tl.tensor, first: tl.tensor, loops: tl.tensor,
    x: tl.tensor, nodes: tl.tensor, base: tl.tensor, base_stride: tl.tensor, out: tl.tensor,
    channels: tl.tensor, heads: tl.tensor, ENTRIES: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    """out = row_scale (W + I) column_scale x[nodes] + base, in one tile of one head's channels."""
    row, low, high = own_row(indptr, rows)
    if high - low <= most:
        head, width = tl.program_id(1) % heads, channels * heads
        lane = tl.program_id(1) // heads * LANES + tl.arange(0, LANES)
        c, inside = head * channels + lane, lane < channels
        running = tl.zeros([ENTRIES, LANES], tl.float32)
        while low < high:
            e = low + tl.arange(0, ENTRIES)
            live = e < high
            column = tl.load(indices + e, live, 0)
            factor = _factor(column_scale, column, live)
            if weight is not None:
                factor *= tl.load(weight + _through(order, e, live) * heads + head, live, 0.0)
            at = _through(nodes, column, live) * width
            sent = tl.load(x + at[:, None] + c[None, :], live[:, None] & inside[None, :], 0.0)
            running += factor[:, None] * sent.to(tl.float32)
            low += ENTRIES
        total, own = tl.sum(running, 0), first + row
        if own < loops:
            at_own = _through(nodes, own, own < loops) * width
            total += _factor(column_scale, own, own < loops) * tl.load(x + at_own + c, inside, 0.0).to(
                tl.float32
            )
        if row_scale is not None:
            total *= tl.load(row_scale + row)
        if base is not None:
            total += tl.load(base + row * base_stride + c, inside, 0.0)
        tl.store(out + row * width + c, total, inside)


@triton.jit
def _through(table: tl.tensor, index: tl.tensor, live: tl.tensor) -> tl.tensor:
    if table is not None:
        index = tl.load(table + index, live, 0)
    return index.to(tl.int64)


@triton.jit
def _factor(scale: tl.tensor, index: tl.tensor, live: tl.tensor) -> tl.tensor:
    factor = live.to(tl.float32)
    if scale is not None:
        factor = tl.load(scale + index, live, 0.0)
    return factor
