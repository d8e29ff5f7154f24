"""The loop of a dense product on x86.

After ReLU and dropout three numbers in four are zeros, and so are those of the gradient. Where the left factor
has many, each row visits only its others, in about a third of the time. Elsewhere a tile of six rows runs near
the processor's peak. Both add the same terms in the same order.
"""

from gnnbench.kernels.lanes import (
    AVX512,
    LANES,
    Lanes,
    count_bits,
    given,
    load_like,
    lowest_bit,
    nonzeros,
    prefetch,
    scratch_of,
    store,
    zeros,
    zeros2,
    zeros4,
    zeros8,
    zeros64,
)  # fmt: skip
from gnnbench.kernels.threads import Floats, Longs, Loop, called, inlined

# A panel of the right factor stays in the nearest cache while a band of the left one's rows passes.
DEPTH, PANEL, _BAND = 64, 8 * LANES, 256
_TILE = (4 if AVX512 else 2) * LANES

_panel, _masks = scratch_of(DEPTH * PANEL, float), scratch_of(_BAND, int)


@Loop
def multiply(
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
        for k in range(low, high, DEPTH):
            steps = min(DEPTH, high - k)
            left = a, first * row_stride + k * step, row_stride, step
            share = _mark(left, min(count, DEPTH if flips_a else 8), steps, masks)
            # Cycles for each number of `a`: visiting it and finding the next, against a tile's multiply-adds.
            thin = (5 * share + 0.6) * 2 * LANES < min(width, PANEL) * 1.2
            if thin:
                _mark(left, count, steps, masks)
            # Where the next block of `a` starts, and how much of it each row of this one should fetch.
            if flips_a:
                ahead = (k + DEPTH) * rows + first * DEPTH, DEPTH
            else:
                ahead = (left[1] + DEPTH if k + DEPTH < high else (first + count) * depth + low), depth
            for c in range(0, width, PANEL):
                columns = min(width - c, PANEL)
                if held != k * width + c:
                    held = k * width + c
                    _pack(b, flips_b, k, c, steps, columns, depth, width, panel)
                result = out, (split * rows + first) * width + c, width, columns, adds or k > low, bias, c
                fetches = ahead, b, (k + DEPTH) * width + c * DEPTH, flips_a * DEPTH * columns // count
                if thin:
                    _thin_rows(count, left, masks, panel, result, fetches)
                else:
                    _tiles(count, left, steps, panel, result, fetches)


@called
def _mark(left: tuple, count: int, steps: int, masks: Longs) -> float:
    """Give each row a bit for each of its numbers that is not zero, and return the share of those."""
    a, origin, row_stride, step = left
    for first in range(0, count, DEPTH):
        rows = min(count - first, DEPTH)
        lines, stride, length = (rows, row_stride, steps) if step == 1 else (steps, step, rows)
        for i in range(DEPTH):
            at = origin + first * row_stride + i * stride
            masks[first + i] = nonzeros(load_like(zeros64(), a, at, length)) if i < lines else 0
        if step != 1:  # Transpose the 64 × 64 bits, by swapping ever smaller blocks across the diagonal.
            size, keep = 32, 2**32 - 1
            while size:
                for block in range(first, first + DEPTH, 2 * size):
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


@called
def _pack(
    b: Floats, flipped: int, k: int, c: int, steps: int, columns: int, depth: int, width: int, panel: Floats
) -> None:
    for i in range(steps):
        store(load_like(zeros8(), b, (k + i) * width + c, 0 if flipped else columns), panel, i * PANEL)
    for j in range(columns if flipped else 0):
        for i in range(steps):
            panel[i * PANEL + j] = b[(c + j) * depth + k + i]


@inlined
def _fetch(row: int, a: Floats, result: tuple, fetches: tuple) -> None:
    """The processor does not foresee these jumps, and would wait for memory a third of the time."""
    (a_at, a_share), b, b_at, b_share = fetches
    prefetch(zeros8(), result[0], result[1] + (row + 6) * result[2])
    if result[6] == 0:
        prefetch(zeros64(), a, a_at + row * a_share)
    for at in range(0, b_share, 16):
        prefetch(zeros(), b, b_at + row * b_share + at)


@called
def _thin_rows(count: int, left: tuple, masks: Longs, panel: Floats, result: tuple, fetches: tuple) -> None:
    (a, at, row_stride, step), (out, to, width, columns, adds, bias, c) = left, result
    for row in range(count):
        _fetch(row, a, result, fetches)
        running, bits = zeros8(), masks[row]
        if adds or given(bias):
            running = load_like(running, out if adds else bias, to if adds else c, columns)
        while bits:
            k = lowest_bit(bits)
            running += load_like(running, panel, k * PANEL) * a[at + k * step]
            bits &= bits - 1
        store(running, out, to, columns)
        at, to = at + row_stride, to + width


@called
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


@called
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
        right = load_like(zero, panel, k * PANEL + j)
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
