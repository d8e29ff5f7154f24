"""GAT's aggregation in each head: out_i = Σ_j softmax_j(leaky_relu(a·h_j + b·h_i)) h_j + bias.

The compiled form stores a number for each message and head, and nothing for each message and channel.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gnnbench.kernels.activation import thinned
from gnnbench.kernels.buffers import empty
from gnnbench.kernels.dense import add_outer, add_rows, product
from gnnbench.kernels.edges import EdgeList, joined
from gnnbench.kernels.lanes import LANES, exp, given, if_less, load, prefetch, store, total, zeros
from gnnbench.kernels.sparse import Sparse
from gnnbench.kernels.tape import Operation, differentiating
from gnnbench.kernels.threads import Floats, Ints, Longs, Loop, pieces

_SLOPE = 0.2
_AHEAD = 8


def attend(
    h: Tensor, edges: EdgeList, att_src: Tensor, att_dst: Tensor, bias: Tensor, rate: float, key: int
) -> Tensor:
    """h is [sources, heads · channels] and each `att` is [1, heads, channels]. A weight counts as copies.

    `edges` includes each destination's loop.
    """
    if edges.index is not None:
        return _attend_listed(h, edges, att_src, att_dst, bias, rate)
    if differentiating():
        return _Attend.run(h, att_src, att_dst, bias, edges, rate, key)
    scores, out = product(h, _readers(att_src, att_dst).T), empty(len(edges), h.shape[1]).copy_(bias)
    for rows, messages in edges.chunks(att_src.shape[1]):
        matrix = edges.matrix
        weight = None if matrix.weight is None else matrix.weight[messages]
        indptr = matrix.indptr[rows.start : rows.stop + 1] - messages.start
        part = Sparse(indptr, matrix.indices[messages], matrix.columns, weight, first=rows.start)
        shares = _shares(part, scores)
        part.reweighted((thinned(shares, rate, key) if rate else shares).numpy()).times(h, into=out[rows])
    return out


def _attend_listed(
    h: Tensor, edges: EdgeList, att_src: Tensor, att_dst: Tensor, bias: Tensor, rate: float
) -> Tensor:
    h = h.view(len(h), *att_src.shape[1:])
    sent, heard = (h * att_src).sum(-1), (h[: len(edges)] * att_dst).sum(-1)
    parts = []
    for rows, messages in edges.chunks(len(bias)):
        senders, receivers = edges.ends(messages)
        score = functional.leaky_relu(
            sent.index_select(0, senders) + heard.index_select(0, receivers), _SLOPE
        )
        if edges.weight is not None:
            score = score + edges.weight[messages, None].log()
        receivers, blank = receivers - rows.start, torch.zeros_like(heard[rows])
        spread = receivers[:, None].expand_as(score)
        top = blank.scatter_reduce(0, spread, score.detach(), "amax", include_self=False)
        score = (score - top.index_select(0, receivers)).exp()
        sent_rows = h.index_select(0, senders) * functional.dropout(score, rate)[..., None]
        out = torch.zeros_like(h[rows]).index_add_(0, receivers, sent_rows)
        parts.append((out / blank.index_add(0, receivers, score)[..., None]).flatten(1) + bias)
    return joined(parts)


@cache
def _diagonal(heads: int) -> Tensor:
    return torch.eye(heads)[..., None]


def _readers(att_src: Tensor, att_dst: Tensor) -> Tensor:
    """[2 · heads, width]: its product with h gives each node's score as a sender, then as a receiver."""
    heads = att_src.shape[1]
    return (torch.stack([att_src, att_dst]) * _diagonal(heads)).view(2 * heads, -1)


def _shares(matrix: Sparse, scores: Tensor) -> Tensor:
    """[messages, heads]: the softmax over each destination's messages."""
    heads = scores.shape[1] // 2
    shares = empty(matrix.entries, heads)
    parts = pieces(4 * len(shares) * max(heads, LANES))
    _softmax(
        len(matrix), parts, matrix.indptr, matrix.indices, matrix.weight, matrix.first, scores, shares, heads
    )
    return shares


class _Attend(Operation):
    @staticmethod
    def forward(
        ctx: Any,
        h: Tensor,
        att_src: Tensor,
        att_dst: Tensor,
        bias: Tensor,
        edges: EdgeList,
        rate: float,
        key: int,
    ) -> Tensor:
        readers = _readers(att_src, att_dst)
        scores = product(h, readers.T)
        shares = _shares(edges.matrix, scores)
        kept = thinned(shares, rate, key) if rate else shares
        ctx.save_for_backward(h, readers, scores, shares, kept)
        ctx.edges = edges
        return edges.matrix.reweighted(kept.numpy()).times(h, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        h, readers, scores, shares, kept = ctx.saved_tensors
        matrix, heads, width, grad = ctx.edges.matrix, shares.shape[1], h.shape[1], grad.contiguous()
        by_message, by_node = empty(*shares.shape), empty(*scores.shape).zero_()
        _score_gradient(
            len(matrix), pieces(len(shares) * max(width, LANES * heads)), matrix.indptr, matrix.indices,
            len(shares), grad, h, scores, shares, kept, by_message, by_node, width, heads,
        )  # fmt: skip
        by_node[:, :heads] = ctx.edges.sum_by_sender(by_message)
        grad_h = matrix.transposed.reweighted(kept.numpy()).times(grad)
        product(by_node, readers, into=grad_h)
        add_outer(by_node, h, by_reader := torch.zeros_like(readers))
        add_rows(grad, grad_bias := grad.new_zeros(width))
        att = by_reader.view(2, 1, heads, heads, -1).diagonal(dim1=2, dim2=3).mT
        return grad_h, att[0], att[1], grad_bias, None, None, None


@Loop
def _softmax(
    piece: int, start: int, stop: int, indptr: Longs, indices: Ints, weight: Floats, first: int, scores: Floats,
    shares: Floats, heads: int,
) -> None:  # fmt: skip
    for row in range(start, stop):
        low, high = indptr[row], indptr[row + 1]
        for head in range(0, heads, LANES):
            count = heads - head
            heard = load(scores, (2 * (first + row) + 1) * heads + head, count)
            top = load(scores, 2 * (first + row) * heads + head, count)
            for e in range(low, high):
                sent = load(scores, 2 * indices[e] * heads + head, count)
                top = if_less(sent, top, top, sent)
            top += heard
            top, mass = if_less(top, 0, top * _SLOPE, top), zeros()
            # The exponentials are cheaper to take twice than to read back from narrow masked stores.
            for sweep in range(2):
                inverse = 1 / mass
                for e in range(low, high):
                    score = load(scores, 2 * indices[e] * heads + head, count) + heard
                    share = exp(if_less(score, 0, score * _SLOPE, score) - top)
                    if given(weight):
                        share *= weight[e]
                    mass += share
                    if sweep:
                        store(share * inverse, shares, e * heads + head, count)


@Loop
def _score_gradient(
    piece: int, start: int, stop: int, indptr: Longs, indices: Ints, messages: int, grad: Floats, h: Floats,
    scores: Floats, shares: Floats, kept: Floats, by_message: Floats, by_node: Floats, width: int, heads: int,
) -> None:  # fmt: skip
    """The gradient of each message's score before the leaky ReLU, and its sum at each receiver."""
    channels = width // heads
    for row in range(start, stop):
        for e in range(indptr[row], indptr[row + 1]):
            ahead = indices[min(e + _AHEAD, messages - 1)]
            prefetch(zeros(), scores, 2 * ahead * heads)
            for head in range(heads):
                dot, end = zeros(), (head + 1) * channels
                for c in range(head * channels, end, LANES):
                    prefetch(dot, h, ahead * width + c)
                    dot += load(grad, row * width + c, end - c) * load(h, indices[e] * width + c, end - c)
                by_message[e * heads + head] = total(dot) * kept[e * heads + head]
    for row in range(start, stop):
        for head in range(0, heads, LANES):
            count = heads - head
            heard = load(scores, (2 * row + 1) * heads + head, count)
            mean = received = zeros()
            for e in range(indptr[row], indptr[row + 1]):
                mean += load(by_message, e * heads + head, count)
            for e in range(indptr[row], indptr[row + 1]):
                g = load(by_message, e * heads + head, count) - mean * load(shares, e * heads + head, count)
                g = if_less(0, load(scores, 2 * indices[e] * heads + head, count) + heard, g, g * _SLOPE)
                received += g
                store(g, by_message, e * heads + head, count)
            store(received, by_node, (2 * row + 1) * heads + head, count)
