"""Dense products, outside autograd.

On x86 the compiled form is our own. After ReLU and dropout three numbers in four are zeros, and so are those
of the gradient. Where the left factor has many, each row visits only its others, which takes a third of the
time. Elsewhere a tile of six rows runs near the processor's peak. Both add the same terms in the same order.
"""

import torch
from torch import Tensor

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.device import compiled
from gnnbench.kernels.lanes import (
    AVX2, AVX512, BF16, LANES, Lanes, count_bits, given, load, load_like, lowest_bit, nonzeros, prefetch,
    scratch_of, store, zeros, zeros2, zeros4, zeros8, zeros_of,
)  # fmt: skip
from gnnbench.kernels.threads import Floats, Longs, Loop, inlined, pieces

# A panel of the right factor stays in the nearest cache while a band of the left one's rows passes.
_DEPTH, _PANEL, _BAND = 64, 8 * LANES, 256
_TILE = (4 if AVX512 else 2) * LANES
# Multiply-adds that take as long as touching one number elsewhere.
_PER_NUMBER = 16

_run_of_zeros = zeros_of(_DEPTH)
_panel, _masks = scratch_of(_DEPTH * _PANEL, float), scratch_of(_BAND, int)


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
    if not (AVX2 and depth and compiled(a)):
        if into is not None:
            return into.addmm_(a, b)
        out = empty(rows, width, a)
        return torch.mm(a, b, out=out) if bias is None else torch.addmm(bias, a, b, out=out)
    assert b.shape[0] == depth
    flips_a, flips_b = not a.is_contiguous(), not b.is_contiguous() and depth * width <= 2 * _DEPTH * _PANEL
    a, b = a.T.contiguous() if flips_a else a, (b.T if flips_b else b).contiguous()
    parts = pieces(rows * depth * max(width, LANES) // _PER_NUMBER)
    # A weight's gradient is a long sum into few rows, so the sum is what the threads share.
    splits = pieces(depth * 2**15 // (rows + 1), min(parts, 32)) if into is None and bias is None else 1
    bands = pieces(rows * 2**9, parts // splits)
    out = empty(splits * rows, width) if into is None else into
    count = splits * bands
    _product(
        count, count, a, flips_a, b, flips_b, bias, out, into is not None, rows, depth, width, splits, bands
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
    piece: int, start: int, stop: int, a: Floats, flips_a: int, b: Floats, flips_b: int, bias: Floats,
    out: Floats, adds: int, rows: int, depth: int, width: int, splits: int, bands: int,
) -> None:  # fmt: skip
    """One band of the rows times one split of the depth. Each split has its own copy of `out`."""
    split, band = piece // bands, piece % bands
    low, high = depth * split // splits, depth * (split + 1) // splits
    top, bottom = rows * band // bands, rows * (band + 1) // bands
    row_stride, step = (1, rows) if flips_a else (depth, 1)
    panel, masks, held = _panel(), _masks(), -1
    runs = (bottom - top + _BAND - 1) // _BAND
    for run in range(runs):
        first = top + (bottom - top) * run // runs
        count = top + (bottom - top) * (run + 1) // runs - first
        for k in range(low, high, _DEPTH):
            steps = min(_DEPTH, high - k)
            left = a, first * row_stride + k * step, row_stride, step
            share = _mark(left, min(count, _DEPTH if flips_a else 8), steps, masks)
            thin = (5 * share + 0.6) * 2 * LANES < min(width, _PANEL) * 1.2
            if thin:
                _mark(left, count, steps, masks)
            # Where the next block of `a` starts, and how much of it each row of this one should fetch.
            if flips_a:
                ahead = (k + _DEPTH) * rows + first * _DEPTH, _DEPTH
            else:
                ahead = (left[1] + _DEPTH if k + _DEPTH < high else (first + count) * depth + low), depth
            for c in range(0, width, _PANEL):
                columns = min(width - c, _PANEL)
                if held != k * width + c:
                    held = k * width + c
                    _pack(b, flips_b, k, c, steps, columns, depth, width, panel)
                result = out, (split * rows + first) * width + c, width, columns, adds or k > low, bias, c
                fetches = ahead, b, (k + _DEPTH) * width + c * _DEPTH, flips_a * _DEPTH * columns // count
                if thin:
                    _thin_rows(count, left, masks, panel, result, fetches)
                else:
                    _tiles(count, left, steps, panel, result, fetches)


@inlined
def _mark(left: tuple, count: int, steps: int, masks: Longs) -> float:
    """Give each row a bit for each of its numbers that is not zero, and return the share of those."""
    a, origin, row_stride, step = left
    for first in range(0, count, _DEPTH):
        rows = min(count - first, _DEPTH)
        lines, stride, length = (rows, row_stride, steps) if step == 1 else (steps, step, rows)
        for i in range(_DEPTH):
            at = origin + first * row_stride + i * stride
            masks[first + i] = nonzeros(load_like(_run_of_zeros(), a, at, length)) if i < lines else 0
        if step != 1:  # Transpose the 64 × 64 bits, by swapping ever smaller blocks across the diagonal.
            size, keep = 32, 2**32 - 1
            while size:
                for block in range(first, first + _DEPTH, 2 * size):
                    for i in range(block, block + size):
                        swapped = (masks[i] >> size ^ masks[i + size]) & keep
                        masks[i] ^= swapped << size
                        masks[i + size] ^= swapped
                size >>= 1
                keep ^= keep << size
    found = 0
    for i in range(count):
        found += count_bits(masks[i])
    return found / (count * steps)


@inlined
def _pack(
    b: Floats, flipped: int, k: int, c: int, steps: int, columns: int, depth: int, width: int, panel: Floats
) -> None:
    for i in range(steps):
        store(load_like(zeros8(), b, (k + i) * width + c, 0 if flipped else columns), panel, i * _PANEL)
    for j in range(columns if flipped else 0):
        for i in range(steps):
            panel[i * _PANEL + j] = b[(c + j) * depth + k + i]


@inlined
def _fetch(row: int, a: Floats, result: tuple, fetches: tuple) -> None:
    """The processor does not foresee these jumps, and would wait for memory a third of the time."""
    (a_at, a_share), b, b_at, b_share = fetches
    prefetch(zeros8(), result[0], result[1] + (row + 6) * result[2])
    if result[6] == 0:
        prefetch(_run_of_zeros(), a, a_at + row * a_share)
    for at in range(0, b_share, 16):
        prefetch(zeros(), b, b_at + row * b_share + at)


@inlined
def _thin_rows(count: int, left: tuple, masks: Longs, panel: Floats, result: tuple, fetches: tuple) -> None:
    (a, at, row_stride, step), (out, to, width, columns, adds, bias, c) = left, result
    for row in range(count):
        _fetch(row, a, result, fetches)
        running, bits = zeros8(), masks[row]
        if adds or given(bias):
            running = load_like(running, out if adds else bias, to if adds else c, columns)
        while bits:
            k = lowest_bit(bits)
            running += load_like(running, panel, k * _PANEL) * a[at + k * step]
            bits &= bits - 1
        store(running, out, to, columns)
        at, to = at + row_stride, to + width


@inlined
def _tiles(count: int, left: tuple, steps: int, panel: Floats, result: tuple, fetches: tuple) -> None:
    columns = result[3]
    for row in range(0, count, 6):
        for i in range(6):
            _fetch(row + i, left[0], result, fetches)
        for j in range(0, columns, _TILE):
            place = row, min(6, count - row), j
            if AVX512 and columns - j > 2 * LANES:
                _tile(zeros4(), place, left, steps, panel, result)
            elif columns - j > LANES:
                _tile(zeros2(), place, left, steps, panel, result)
            else:
                _tile(zeros(), place, left, steps, panel, result)


@inlined
def _tile(zero: Lanes, place: tuple, left: tuple, steps: int, panel: Floats, result: tuple) -> None:
    (row, rows, j), (a, origin, row_stride, step) = place, left
    out, corner, width, columns, adds, bias, c = result
    at, to, count = origin + row * row_stride, corner + row * width + j, columns - j
    # Rows past the end repeat the last one.
    r1, r2, r3, r4, r5 = min(1, rows - 1), min(2, rows - 1), min(3, rows - 1), min(4, rows - 1), rows - 1
    s0 = s1 = s2 = s3 = s4 = s5 = load_like(zero, bias, c + j, count) if given(bias) and not adds else zero
    if adds:
        s0, s1 = load_like(zero, out, to, count), load_like(zero, out, to + r1 * width, count)
        s2, s3 = load_like(zero, out, to + r2 * width, count), load_like(zero, out, to + r3 * width, count)
        s4, s5 = load_like(zero, out, to + r4 * width, count), load_like(zero, out, to + r5 * width, count)
    for k in range(steps):
        right = load_like(zero, panel, k * _PANEL + j)
        s0 += right * a[at]
        s1 += right * a[at + r1 * row_stride]
        s2 += right * a[at + r2 * row_stride]
        s3 += right * a[at + r3 * row_stride]
        s4 += right * a[at + r4 * row_stride]
        s5 += right * a[at + r5 * row_stride]
        at += step
    for _ in range(rows):
        store(s0, out, to, count)
        s0, s1, s2, s3, s4 = s1, s2, s3, s4, s5
        to += width
