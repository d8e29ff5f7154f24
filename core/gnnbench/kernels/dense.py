"""Dense products, outside autograd.

With AVX-512 the compiled form is our own tile of six rows, which is near the processor's peak on the tall,
narrow matrices of a GNN. MKL reaches half of that on AMD, and oneDNN compiles anew for each batch's shape.
With AVX2 the two are level, so torch's product runs.
"""

import torch
from torch import Tensor

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.device import compiled
from gnnbench.kernels.lanes import (
    AVX512,
    BF16,
    LANES,
    SCRATCH,
    Lanes,
    given,
    load,
    load_like,
    scratch,
    store,
    zeros,
    zeros2,
    zeros4,
)  # fmt: skip
from gnnbench.kernels.threads import Floats, Loop, inlined, pieces

_PANEL = 4 * LANES
_DEPTH = SCRATCH // _PANEL
_BAND = 192
# Multiply-adds that take as long as touching one number elsewhere.
_PER_NUMBER = 16


def product(
    a: Tensor, b: Tensor, bias: Tensor | None = None, into: Tensor | None = None, bf16: bool = False
) -> Tensor:
    """a @ b + bias in fp32, or with `into` added to that tensor in place. Either factor may be transposed."""
    (rows, depth), width = a.shape, b.shape[1]
    if bf16 and a.is_cpu and not BF16:  # torch would emulate the product, twenty times slower than fp32.
        a, b = a.bfloat16().float(), b.bfloat16().float()
    elif bf16:
        out = (a.bfloat16() @ b.bfloat16()).float()
        return into.add_(out) if into is not None else out if bias is None else out.add_(bias)
    if not (AVX512 and depth and compiled(a)):
        if into is not None:
            return into.addmm_(a, b)
        out = empty(rows, width, a)
        return torch.mm(a, b, out=out) if bias is None else torch.addmm(bias, a, b, out=out)
    assert len(b) == depth
    strides = (depth, 1)
    if not a.is_contiguous():
        a, strides = a.T.contiguous(), (1, rows)
    parts = pieces(rows * depth * max(width, LANES) // _PER_NUMBER)
    # A weight's gradient is a long sum into few rows, so the sum is what the threads share.
    splits = max(min(parts, 32, depth // (4 * rows + 1)), 1) if into is None and bias is None else 1
    bands = max(min(parts // splits, rows // _BAND), 1)
    out = empty(splits * rows, width) if into is None else into
    count = splits * bands
    _product(
        count,
        count,
        a,
        *strides,
        b.contiguous(),
        bias,
        out,
        into is not None,
        rows,
        depth,
        width,
        splits,
        bands,
    )
    return out if splits == 1 else column_sums(out.view(splits, rows * width)).view(rows, width)


def column_sums(x: Tensor) -> Tensor:
    if not compiled(x):
        return x.sum(0)
    rows, width = x.shape
    parts = pieces(rows * width // 2, min(rows // 64, 64))
    sums = torch.empty(parts, width) if parts > 1 else torch.empty(width)
    _column_sums(rows, parts, x, sums, width)
    return column_sums(sums) if parts > 1 else sums


@Loop
def _column_sums(piece: int, start: int, stop: int, x: Floats, sums: Floats, width: int) -> None:
    for c in range(0, width, LANES):
        store(zeros(), sums, piece * width + c, width - c)
    for first in range(start, stop, 32):
        for c in range(0, width, LANES):
            running = load(sums, piece * width + c, width - c)
            for row in range(first, min(first + 32, stop)):
                running += load(x, row * width + c, width - c)
            store(running, sums, piece * width + c, width - c)


@Loop
def _product(
    piece: int, start: int, stop: int, a: Floats, row_stride: int, step: int, b: Floats, bias: Floats,
    out: Floats, adds: int, rows: int, depth: int, width: int, splits: int, bands: int,
) -> None:  # fmt: skip
    """One band of the rows times one split of the depth. Each split has its own copy of `out`."""
    split, band = piece // bands, piece % bands
    low, high = depth * split // splits, depth * (split + 1) // splits
    top, bottom = rows * band // bands, rows * (band + 1) // bands
    panel = scratch()
    for first in range(top, bottom, 2 * _BAND):
        last = min(first + 2 * _BAND, bottom)
        for k in range(low, high, _DEPTH):
            steps = min(_DEPTH, high - k)
            for c in range(0, width, _PANEL):
                count = width - c
                for i in range(steps):
                    store(load_like(zeros4(), b, (k + i) * width + c, count), panel, i * _PANEL)
                left = a, k * step, row_stride, step
                result = out, split * rows * width + c, width, count, adds or k > low
                if count > 2 * LANES:
                    _tiles(zeros4(), first, last, left, panel, steps, result, bias, c)
                elif count > LANES:
                    _tiles(zeros2(), first, last, left, panel, steps, result, bias, c)
                else:
                    _tiles(zeros(), first, last, left, panel, steps, result, bias, c)


@inlined
def _tiles(
    zero: Lanes,
    first: int,
    last: int,
    left: tuple,
    panel: Floats,
    steps: int,
    result: tuple,
    bias: Floats,
    c: int,
) -> None:
    a, origin, row_stride, step = left
    out, corner, width, count, adds = result
    begin = load_like(zero, bias, c, count) if given(bias) and not adds else zero
    for row in range(first, last, 6):
        # Rows past the end repeat the last one, and are not stored.
        rows, at = min(6, last - row), origin + row * row_stride
        a1, a2 = (rows > 1) * row_stride, (rows > 2) * 2 * row_stride
        a3, a4, a5 = (rows > 3) * 3 * row_stride, (rows > 4) * 4 * row_stride, (rows > 5) * 5 * row_stride
        s0 = s1 = s2 = s3 = s4 = s5 = begin
        for k in range(steps):
            right = load_like(zero, panel, k * _PANEL)
            s0 += right * a[at]
            s1 += right * a[at + a1]
            s2 += right * a[at + a2]
            s3 += right * a[at + a3]
            s4 += right * a[at + a4]
            s5 += right * a[at + a5]
            at += step
        to = corner + row * width
        for _ in range(rows):
            store(s0 + load_like(zero, out, to, count) if adds else s0, out, to, count)
            s0, s1, s2, s3, s4 = s1, s2, s3, s4, s5
            to += width
