"""GAT's softmax over each destination's messages, and its gradient."""

from torch import Tensor

from gnnbench.kernels.gpu.launch import Resident, by_row, own_row, tile, tl, triton


def softmax(matrix: Resident, scores: Tensor, shares: Tensor, slope: float) -> None:
    lanes, tiles = tile(heads := shares.shape[1], 16)
    by_row(_softmax, matrix, tiles, lanes, matrix.weight, scores, shares, heads, slope)


def score_gradient(
    matrix: Resident, grad: Tensor, h: Tensor, scores: Tensor, shares: Tensor, kept: Tensor,
    by_message: Tensor, by_node: Tensor, slope: float,
) -> None:  # fmt: skip
    heads = shares.shape[1]
    channels = h.shape[1] // heads
    arrays = grad, h, scores, shares, kept, by_message, by_node
    by_row(_score_gradient, matrix, heads, tile(channels, 64)[0], *arrays, channels, heads, slope)


@triton.jit
def _softmax(
    indptr: tl.tensor, indices: tl.tensor, rows: tl.tensor, most: tl.tensor, weight: tl.tensor,
    scores: tl.tensor, shares: tl.tensor, heads: tl.tensor, slope: tl.tensor, ENTRIES: tl.constexpr,
    LANES: tl.constexpr,
) -> None:  # fmt: skip
    """One sweep finds the largest score and the mass together, and a second writes the shares."""
    row, low, high = own_row(indptr, rows)
    if high - low <= most:
        head = tl.program_id(1) * LANES + tl.arange(0, LANES)
        heard = tl.load(scores + (2 * row + 1) * heads + head, head < heads, 0.0)
        top, mass = tl.full([LANES], -float("inf"), tl.float32), tl.zeros([LANES], tl.float32)
        at = low
        while at < high:
            e = at + tl.arange(0, ENTRIES)
            score, copies = _scores(indices, weight, scores, e, high, head, heads, heard, slope)
            higher = tl.maximum(top, tl.max(score, 0))
            mass = mass * tl.exp(top - higher) + tl.sum(copies * tl.exp(score - higher[None, :]), 0)
            top = higher
            at += ENTRIES
        while low < high:
            e = low + tl.arange(0, ENTRIES)
            score, copies = _scores(indices, weight, scores, e, high, head, heads, heard, slope)
            share = copies * tl.exp(score - top[None, :]) / mass[None, :]
            tl.store(
                shares + e[:, None] * heads + head[None, :],
                share,
                (e < high)[:, None] & (head < heads)[None, :],
            )
            low += ENTRIES


@triton.jit
def _scores(
    indices: tl.tensor,
    weight: tl.tensor,
    scores: tl.tensor,
    e: tl.tensor,
    high: tl.tensor,
    head: tl.tensor,
    heads: tl.tensor,
    heard: tl.tensor,
    slope: tl.tensor,
) -> tl.tensor:
    """[entries, heads] after the leaky ReLU, and [entries, 1]: how many copies each message counts as."""
    live = e < high
    at = 2 * tl.load(indices + e, live, 0).to(tl.int64) * heads
    score = tl.load(scores + at[:, None] + head[None, :], live[:, None] & (head < heads)[None, :], 0.0)
    score += heard[None, :]
    copies = live.to(tl.float32)
    if weight is not None:
        copies = tl.load(weight + e, live, 0.0)
    return tl.where(live[:, None], tl.where(score < 0, score * slope, score), -float("inf")), copies[:, None]


@triton.jit
def _score_gradient(
    indptr: tl.tensor, indices: tl.tensor, rows: tl.tensor, most: tl.tensor, grad: tl.tensor, h: tl.tensor,
    scores: tl.tensor, shares: tl.tensor, kept: tl.tensor, by_message: tl.tensor, by_node: tl.tensor,
    channels: tl.tensor, heads: tl.tensor, slope: tl.tensor, ENTRIES: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    row, low, high = own_row(indptr, rows)
    if high - low <= most:
        head, mean, at = tl.program_id(1), tl.zeros([ENTRIES], tl.float32), low
        while at < high:
            e = at + tl.arange(0, ENTRIES)
            live = e < high
            theirs = (tl.load(indices + e, live, 0).to(tl.int64) * heads + head) * channels
            products, c = tl.zeros([ENTRIES, LANES], tl.float32), 0
            while c < channels:
                lane = c + tl.arange(0, LANES)
                g = tl.load(grad + (row * heads + head) * channels + lane, lane < channels, 0.0)
                inside = live[:, None] & (lane < channels)[None, :]
                products += g[None, :] * tl.load(h + theirs[:, None] + lane[None, :], inside, 0.0)
                c += LANES
            dot = tl.sum(products, 1) * tl.load(kept + e * heads + head, live, 0.0)
            tl.store(by_message + e * heads + head, dot, live)
            mean += dot
            at += ENTRIES
        tl.debug_barrier()  # The second sweep may read what another thread wrote in the first.
        centre, heard = tl.sum(mean, 0), tl.load(scores + (2 * row + 1) * heads + head)
        received = tl.zeros([ENTRIES], tl.float32)
        while low < high:
            e = low + tl.arange(0, ENTRIES)
            live, slot = e < high, e * heads + head
            slopes = tl.load(by_message + slot, live, 0.0) - centre * tl.load(shares + slot, live, 0.0)
            sent = tl.load(scores + 2 * tl.load(indices + e, live, 0).to(tl.int64) * heads + head, live, 0.0)
            slopes = tl.where(sent + heard > 0, slopes, slopes * slope)
            tl.debug_barrier()
            tl.store(by_message + slot, slopes, live)
            received += slopes
            low += ENTRIES
        tl.store(by_node + (2 * row + 1) * heads + head, tl.sum(received, 0))
