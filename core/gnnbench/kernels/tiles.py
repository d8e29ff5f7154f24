"""The loop of a dense product on x86.

After ReLU and dropout three numbers in four are zeros, and so are those of the gradient. Where the left factor
has many, each row visits only its others, in about a third of the time. Elsewhere a tile of six rows runs near
the processor's peak. Both add the same terms in the same order. Where most of the result is about to be
zeroed, as ReLU's gradient does, only the rest of it is computed.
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
    total,
    turn_block,
    zeros,
    zeros2,
    zeros4,
    zeros8,
    zeros64,
    zeros_of,
)  # fmt: skip
from gnnbench.kernels.threads import Floats, Longs, Loop, called

# A panel of the right factor stays in the nearest cache while a band of the left one's rows passes.
DEPTH, PANEL, _BAND = 64, 8 * LANES, 256

# A gated product's panel is turned around: this many columns, this deep.
_GATED, _STRETCH = 32, 128
_zeros32 = zeros_of(32)

_panel, _masks = scratch_of(DEPTH * PANEL, float), scratch_of(_BAND, int)


@Loop
def multiply(
    piece: int, start: int, stop: int, a: Floats, flips_a: int, b: Floats, flips_b: int, bias: Floats,
    gate: Floats, out: Floats, adds: int, rows: int, depth: int, width: int, splits: int, bands: int,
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
        if given(gate) and _gating_pays(a, gate, first, count, depth, width):
            _gated_rows(a, b, gate, out, adds, first, count, depth, width, panel, masks)
            held = -1
            continue
        for k in range(low, high, DEPTH):
            steps = min(DEPTH, high - k)
            left = a, first * row_stride + k * step, row_stride, step
            share = _share(left, count, steps)
            # Cycles for each number of `a`: visiting it and finding the next, against a tile's multiply-adds.
            thin = (5 * share + 0.6) * 2 * LANES < min(width, PANEL) * 1.2
            if thin:
                _mark(left, count, steps, masks)
            # Where the next block of `a` starts, and how much of it each row of this one should fetch. The
            # processor does not foresee these jumps, and would wait for memory a third of the time.
            # Past an array's end there may be no pages, and each fetch would search for one anew.
            soon = k + DEPTH if k + 2 * DEPTH <= depth else max(depth - DEPTH, 0)
            if flips_a:
                ahead = soon * rows + first * steps, steps
            elif k + DEPTH < high:
                ahead = left[1] + DEPTH, depth
            else:
                ahead = min(first + count, rows - count) * depth + low, depth
            for c in range(0, width, PANEL):
                columns = min(width - c, PANEL)
                if held != k * width + c:
                    held = k * width + c
                    _pack(b, flips_b, k, c, steps, columns, depth, width, panel)
                result = out, (split * rows + first) * width + c, width, columns, adds or k > low, bias, c
                fetches = ahead, b, soon * width + c * steps, flips_a * steps * columns // count
                if thin:
                    _thin_rows(count, left, masks, panel, result, fetches)
                    continue
                block, done = (count, left, steps, panel, result, fetches), 0
                if AVX512:
                    done = _tiles(zeros4(), 4 * LANES, done, block)
                _tiles(zeros(), LANES, _tiles(zeros2(), 2 * LANES, done, block), block)


@called
def turn(
    x: Floats, at: int, stride: int, rows: int, columns: int, out: Floats, to: int, width: int, adds: int
) -> None:
    """Write the transpose of a block of x to `out`, or add it. Rows lie `stride` and `width` apart."""
    high, wide = rows // 8 * 8, columns // 8 * 8
    for c in range(0, wide, 8):
        for row in range(0, high, 8):
            turn_block(x, at + row * stride + c, stride, out, to + c * width + row, width, adds)
    for c in range(wide if high == rows else 0, columns):
        for row in range(high if c < wide else 0, rows):
            value, place = x[at + row * stride + c], to + c * width + row
            out[place] = out[place] + value if adds else value


@called
def _share(left: tuple, count: int, steps: int) -> float:
    """Of the numbers that are not zero, in the first lines of this block."""
    a, origin, row_stride, step = left
    lines, stride, length = (count, row_stride, steps) if step == 1 else (steps, step, min(count, DEPTH))
    lines, found = min(lines, 8), 0
    for i in range(lines):
        found += count_bits(nonzeros(load_like(zeros64(), a, origin + i * stride, length)))
    return found / (lines * length)


@called
def _mark(left: tuple, count: int, steps: int, masks: Longs) -> None:
    """Give each row a bit for each of its numbers that is not zero."""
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


@called
def _pack(
    b: Floats, flipped: int, k: int, c: int, steps: int, columns: int, depth: int, width: int, panel: Floats
) -> None:
    for i in range(steps if columns < PANEL or not flipped else 0):
        store(load_like(zeros8(), b, (k + i) * width + c, 0 if flipped else columns), panel, i * PANEL)
    if flipped:
        turn(b, c * depth + k, depth, columns, steps, panel, 0, PANEL, 0)


@called
def _thin_rows(count: int, left: tuple, masks: Longs, panel: Floats, result: tuple, fetches: tuple) -> None:
    (a, at, row_stride, step), (out, to, width, columns, adds, bias, c) = left, result
    (a_at, a_share), b, b_at, b_share = fetches
    for row in range(count):
        prefetch(zeros8(), out, to + 6 * width)
        if c == 0:
            prefetch(zeros64(), a, a_at + row * a_share)
        for line in range(0, b_share, 16):
            prefetch(zeros(), b, b_at + row * b_share + line)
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
def _gating_pays(a: Floats, gate: Floats, first: int, count: int, depth: int, width: int) -> bool:
    """Time for each number of the result, against the better of the other ways, which wider registers help more."""
    wanted = _share((gate, first * width, width, 1), count, min(width, DEPTH))
    share = _share((a, first * depth, depth, 1), count, min(depth, DEPTH))
    stretches = (depth + _STRETCH - 1) // _STRETCH
    return (1.8 * wanted + 0.15) * stretches * _STRETCH * LANES / 8 < min(1, share + 0.12) * depth


@called
def _gated_rows(
    a: Floats, b: Floats, gate: Floats, out: Floats, adds: int, first: int, count: int, depth: int, width: int,
    panel: Floats, masks: Longs,
) -> None:  # fmt: skip
    """A dot product for each number where `gate` is not zero. b is not flipped."""
    zero = _zeros32()
    for c in range(0, width, _GATED):
        columns = min(width - c, _GATED)
        for row in range(count):
            to = (first + row) * width + c
            masks[row] = nonzeros(load_like(zero, gate, to, columns))
            if not adds:
                store(zero, out, to, columns)
        for k in range(0, depth, _STRETCH):
            steps = min(depth - k, _STRETCH)
            for at in range(0, _GATED * _STRETCH if steps < _STRETCH else 0, 32):
                store(zero, panel, at)
            turn(b, k * width + c, width, steps, columns, panel, 0, _STRETCH, 0)
            for row in range(count):
                at, to, bits = (first + row) * depth + k, (first + row) * width + c, masks[row]
                if c == 0:
                    soon = (first + min(row + 4, count - 1)) * depth + k
                    prefetch(zeros64(), a, soon)
                    prefetch(zeros64(), a, soon + 64)
                if k == 0 and c + _GATED < width:
                    prefetch(zero, gate, to + _GATED)
                    prefetch(zero, out, to + _GATED)
                a0, a1 = load_like(zero, a, at, steps), load_like(zero, a, at + 32, steps - 32)
                a2, a3 = load_like(zero, a, at + 64, steps - 64), load_like(zero, a, at + 96, steps - 96)
                while bits:
                    j = lowest_bit(bits)
                    running = a0 * load_like(zero, panel, j * _STRETCH)
                    running += a1 * load_like(zero, panel, j * _STRETCH + 32)
                    running += a2 * load_like(zero, panel, j * _STRETCH + 64)
                    running += a3 * load_like(zero, panel, j * _STRETCH + 96)
                    out[to + j] += total(running)
                    bits &= bits - 1


@called
def _tiles(zero: Lanes, lanes: int, low: int, block: tuple) -> int:
    """The columns from `low` on, as far as they use every register of a tile `lanes` wide. Returns how far."""
    count, (a, origin, row_stride, step), steps, panel, result, fetches = block
    (out, corner, width, columns, adds, bias, c), ((a_at, a_share), b, b_at, b_share) = result, fetches
    high = low + max(columns - low + LANES - 1, 0) // lanes * lanes
    for row in range(0, count if low < high else 0, 6):
        last = count - 1 - row  # Rows past the end repeat the last one.
        r1, r2, r3, r4, r5 = min(1, last), min(2, last), min(3, last), min(4, last), min(5, last)
        for j in range(low, high, lanes):
            at, to, n = origin + row * row_stride, corner + row * width + j, columns - j
            s0 = s1 = s2 = s3 = s4 = s5 = load_like(zero, bias, c + j, n) if given(bias) else zero
            if adds:
                s0, s1 = load_like(zero, out, to, n), load_like(zero, out, to + r1 * width, n)
                s2, s3 = load_like(zero, out, to + r2 * width, n), load_like(zero, out, to + r3 * width, n)
                s4, s5 = load_like(zero, out, to + r4 * width, n), load_like(zero, out, to + r5 * width, n)
            for k in range(steps):
                if k & 7 == 0:  # Asked for all at once, these lines would hold up the arithmetic.
                    i = k >> 3
                    prefetch(zero, out, to + (6 + i) * width)
                    if c + j < DEPTH:
                        prefetch(zero, a, a_at + (row + i) * a_share + j)
                    if j < b_share:
                        prefetch(zero, b, b_at + (row + i) * b_share + j)
                right = load_like(zero, panel, k * PANEL + j)
                s0 += right * a[at]
                s1 += right * a[at + r1 * row_stride]
                s2 += right * a[at + r2 * row_stride]
                s3 += right * a[at + r3 * row_stride]
                s4 += right * a[at + r4 * row_stride]
                s5 += right * a[at + r5 * row_stride]
                at += step
            store(s0, out, to, n)
            store(s1, out, to + r1 * width, n)
            store(s2, out, to + r2 * width, n)
            store(s3, out, to + r3 * width, n)
            store(s4, out, to + r4 * width, n)
            store(s5, out, to + r5 * width, n)
    return high
