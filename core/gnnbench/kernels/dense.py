"""Dense products and sums, outside autograd. Off x86, and on a GPU, the products are torch's."""

import torch
from torch import Tensor

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.device import compiled
from gnnbench.kernels.lanes import AVX2, BF16, LANES, load_like, store, zeros4
from gnnbench.kernels.threads import Floats, Loop, pieces
from gnnbench.kernels.tiles import DEPTH, PANEL, multiply, turn

# Multiply-adds that take as long as touching one number elsewhere.
_PER_NUMBER = 16
_RUN = 32


def product(
    a: Tensor, b: Tensor, bias: Tensor | None = None, into: Tensor | None = None, bf16: bool = False,
    out: Tensor | None = None, gate: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """a @ b + bias in fp32, written to `out`, or added to `into`. b may be transposed. It skips `a`'s zeros.

    Where `gate`, of the result's shape, is zero, the product may be taken as zero.
    """
    (rows, depth), width = a.shape, b.shape[1]
    if bf16 and a.is_cpu and not BF16:  # torch would emulate the product, twenty times slower than fp32.
        a, b = a.bfloat16().float(), b.bfloat16().float()
    elif bf16:
        rounded = a.bfloat16() @ b.bfloat16()
        out = rounded.float() if out is None else out.copy_(rounded)
        return into.add_(out) if into is not None else out if bias is None else out.add_(bias)
    if not (AVX2 and depth and compiled(a)):
        if into is not None:
            return into.addmm_(a, b)
        out = empty(rows, width, a) if out is None else out
        return torch.mm(a, b, out=out) if bias is None else torch.addmm(bias, a, b, out=out)
    assert b.shape[0] == depth
    if flipped := not b.is_contiguous():
        b = b.T.contiguous()
        if depth * width > 2 * DEPTH * PANEL:  # Each band would turn it around again.
            b, flipped = transposed(b), False
    assert gate is None or (gate.shape == (rows, width) and bias is None)
    gate = None if flipped else gate
    out = into if (adds := into is not None) else out
    out = empty(rows, width) if out is None else out
    bands = pieces(rows * min(depth * max(width, LANES) // _PER_NUMBER, 2**9))
    multiply(
        bands, bands, a.contiguous(), False, b, flipped, bias, gate, out, adds, rows, depth, width, 1, bands
    )
    return out


def add_outer(a: Tensor, b: Tensor, into: Tensor, bf16: bool = False, skip_b: bool = False) -> None:
    """into += aᵀ b: a weight's gradient. It skips the zeros of `a`, or with `skip_b` those of b."""
    if bf16 or not (AVX2 and compiled(a)):
        product(a.T, b, into=into, bf16=bf16)
        return
    if min(a.shape[1], b.shape[1]) < LANES:  # The right factor's rows should fill a register.
        skip_b = b.shape[1] < a.shape[1]
    left, right = (b, a) if skip_b else (a, b)
    (depth, rows), width = left.shape, right.shape[1]
    assert right.shape[0] == depth
    if not depth:
        return
    # It is a long sum into few rows, so the sum is what the threads share.
    parts = pieces(rows * depth * max(width, LANES) // _PER_NUMBER)
    splits = pieces(depth * 2**15 // (rows + 1), min(parts, 32))
    bands, sums = pieces(rows * 2**9, parts // splits), empty(splits * rows, width)
    count, factors = splits * bands, (left.contiguous(), True, right.contiguous(), False)
    multiply(count, count, *factors, None, None, sums, False, rows, depth, width, splits, bands)
    _merge(rows, pieces(splits * rows * width), sums, splits, rows, width, into, skip_b, True)


def add_rows(x: Tensor, into: Tensor) -> None:
    """into += x.sum(0): a bias's gradient."""
    if not compiled(x):
        into.add_(x.sum(0))
        return
    rows, width = x.shape
    if (parts := pieces(rows * width, 64)) == 1:
        _column_sums(rows, 1, x, into, width, True)
        return
    sums = torch.empty(parts, width)
    _column_sums(rows, parts, x, sums, width, False)
    _column_sums(parts, 1, sums, into, width, True)


def column_sums(x: Tensor, out: Tensor) -> Tensor:
    """out = x.sum(0), for a few rows on the CPU."""
    _column_sums(x.shape[0], 1, x, out, x.shape[1], False)
    return out


def transposed(x: Tensor, into: Tensor | None = None) -> Tensor:
    """A contiguous xᵀ, or added to `into`. torch turns a matrix around on one thread, and slowly."""
    if not compiled(x):
        return x.T.contiguous() if into is None else into.add_(x.T)
    rows, width = x.shape
    out = empty(width, rows) if into is None else into
    _merge(rows, pieces(4 * rows * width), x.contiguous(), 1, rows, width, out, True, into is not None)
    return out


@Loop
def _column_sums(piece: int, start: int, stop: int, x: Floats, sums: Floats, width: int, adds: int) -> None:
    zero = zeros4()
    for c in range(0, 0 if adds else width, 4 * LANES):
        store(zero, sums, piece * width + c, width - c)
    for first in range(start, stop, _RUN):
        for c in range(0, width, 4 * LANES):
            running = load_like(zero, sums, piece * width + c, width - c)
            for row in range(first, min(first + _RUN, stop)):
                running += load_like(zero, x, row * width + c, width - c)
            store(running, sums, piece * width + c, width - c)


@Loop
def _merge(
    piece: int, start: int, stop: int, parts: Floats, count: int, rows: int, width: int, out: Floats,
    flips: int, adds: int,
) -> None:  # fmt: skip
    """Sum `count` matrices into the first, and write or add that to `out`."""
    zero = zeros4()
    for first in range(start, stop, _RUN):
        last = min(first + _RUN, stop)
        for at in range(first * width, last * width if count > 1 or not flips else 0, 4 * LANES):
            left = last * width - at
            running = load_like(zero, out, at, left) if adds and not flips else zero
            for part in range(count):
                running += load_like(zero, parts, part * rows * width + at, left)
            store(running, parts if flips else out, at, left)
        if flips:
            turn(parts, first * width, width, last - first, width, out, first, rows, adds)
