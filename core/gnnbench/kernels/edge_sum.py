"""GINE's aggregation: out_i = x_i + Σ_e w_e relu(x_j + W f_e + b).

The compiled form stores nothing for a message, and visits only the features of an edge that are not zero. Where
edges come in a few kinds, as bonds do, it takes W f once for each kind.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnbench.kernels.affine import linear
from gnnbench.kernels.buffers import empty
from gnnbench.kernels.dense import add_outer, add_rows, product, transposed
from gnnbench.kernels.edges import EdgeList, joined
from gnnbench.kernels.gradients import destination, give_away
from gnnbench.kernels.lanes import (
    Lanes,
    given,
    if_less,
    load_like,
    lowest_bit,
    nonzeros,
    store,
    zeros64,
    zeros_of,
)  # fmt: skip
from gnnbench.kernels.sparse import Sparse
from gnnbench.kernels.tape import Operation
from gnnbench.kernels.threads import Floats, Ints, Longs, Loop, inlined, pieces

# A bond has about a dozen features, mostly zeros, and this many are searched at a time.
_SCANNED = 16
_scanned = zeros_of(_SCANNED)


def edge_sum(
    x: Tensor, edges: EdgeList, features: Tensor, kinds: np.ndarray | None, weight: Tensor, bias: Tensor
) -> Tensor:
    """`features` has a row for each message, or in the compiled form the rows that int32 `kinds` name."""
    if edges.index is None:
        return _EdgeSum.run(x.contiguous(), weight, bias, features.contiguous(), kinds, edges.matrix)
    parts = []
    for rows, messages in edges.chunks(len(bias)):
        senders, receivers = edges.ends(messages)
        sent = (x.index_select(0, senders) + linear(features[messages], weight, bias)).relu()
        if edges.weight is not None:
            sent = sent * edges.weight[messages, None]
        parts.append(x[rows].index_add(0, receivers - rows.start, sent))
    return joined(parts)


class _EdgeSum(Operation):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, features: Tensor, kinds: np.ndarray | None,
        matrix: Sparse,
    ) -> Tensor:  # fmt: skip
        weights = transposed(weight) if kinds is None else product(features, weight.T)
        (depth, width), rows = weights.shape, len(matrix)
        assert x.shape == (matrix.columns, width) and features.shape[1] == weight.shape[1]
        assert len(features if kinds is None else kinds) == matrix.entries
        ctx.save_for_backward(x, weight, weights, bias, features)
        ctx.plan = matrix, kinds
        out, parts = empty(rows, width), pieces((matrix.entries + rows) * width)
        messages = matrix.indptr, matrix.indices, matrix.weight
        _sum(rows, parts, *messages, x, features, kinds, weights, bias, out, width, depth)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, weights, bias, features), (matrix, kinds) = ctx.saved_tensors, ctx.plan
        back, (depth, width) = matrix.transposed, weights.shape
        parts = pieces((back.entries + len(back)) * width, 32)
        grad_x = empty(*x.shape) if ctx.needs_input_grad[0] else None
        sums, total = torch.empty(parts, (depth + 1) * width), torch.zeros(depth + 1, width)
        _gradient(
            len(back), parts, back.indptr, back.indices, back.order, back.weight, x, features, kinds, weights,
            bias, grad.contiguous(), back.columns, grad_x, sums, width, depth,
        )  # fmt: skip
        add_rows(sums, total)
        into, grad_weight = destination(weight)
        if kinds is None:
            transposed(total[:-1], into)
        else:
            add_outer(total[:-1], features, into)
        return give_away(grad_x, ctx), grad_weight, total[-1], None, None, None


@inlined
def _message(own: Lanes, e: int, c: int, factors: tuple) -> Lanes:
    """own + W f_e, from channel c on."""
    features, kinds, weights, width, depth = factors
    if given(kinds):
        return own + load_like(own, weights, kinds[e] * width + c, width - c)
    for first in range(0, depth, _SCANNED):
        bits = nonzeros(load_like(_scanned(), features, e * depth + first, depth - first))
        while bits:
            k, bits = first + lowest_bit(bits), bits & bits - 1
            own += load_like(own, weights, k * width + c, width - c) * features[e * depth + k]
    return own


@Loop
def _sum(
    piece: int, start: int, stop: int, indptr: Longs, indices: Ints, weight: Floats, x: Floats, features: Floats,
    kinds: Ints, weights: Floats, bias: Floats, out: Floats, width: int, depth: int,
) -> None:  # fmt: skip
    zero, factors = zeros64(), (features, kinds, weights, width, depth)
    for row in range(start, stop):
        for c in range(0, width, 64):
            count = width - c
            running, offset = load_like(zero, x, row * width + c, count), load_like(zero, bias, c, count)
            for e in range(indptr[row], indptr[row + 1]):
                message = _message(load_like(zero, x, indices[e] * width + c, count) + offset, e, c, factors)
                running += if_less(message, 0, 0, message) * (weight[e] if given(weight) else 1)
            store(running, out, row * width + c, count)


@Loop
def _gradient(
    piece: int, start: int, stop: int, indptr: Longs, hearers: Ints, order: Ints, weight: Floats, x: Floats,
    features: Floats, kinds: Ints, weights: Floats, bias: Floats, grad: Floats, rows: int, grad_x: Floats,
    sums: Floats, width: int, depth: int,
) -> None:  # fmt: skip
    """By sender. Each piece writes the gradients of `weights` and then of b to its own `sums`."""
    zero, factors = zeros64(), (features, kinds, weights, width, depth)
    room = (depth + 1) * width
    for at in range(0, room, 64):
        store(zero, sums, piece * room + at, room - at)
    for node in range(start, stop):
        for c in range(0, width, 64):
            at, count, corner = node * width + c, width - c, piece * room + c
            own, running = load_like(zero, x, at, count) + load_like(zero, bias, c, count), zero
            for entry in range(indptr[node], indptr[node + 1]):
                e = order[entry]
                g = load_like(zero, grad, hearers[entry] * width + c, count) * (
                    weight[e] if given(weight) else 1
                )
                g = if_less(0, _message(own, e, c, factors), g, 0)
                running += g
                if given(kinds):
                    to = corner + kinds[e] * width
                    store(load_like(zero, sums, to, count) + g, sums, to, count)
                    continue
                for first in range(0, depth, _SCANNED):
                    bits = nonzeros(load_like(_scanned(), features, e * depth + first, depth - first))
                    while bits:
                        k, bits = first + lowest_bit(bits), bits & bits - 1
                        to = corner + k * width
                        store(load_like(zero, sums, to, count) + g * features[e * depth + k], sums, to, count)
            to = corner + depth * width
            store(load_like(zero, sums, to, count) + running, sums, to, count)
            if given(grad_x):
                store(running + load_like(zero, grad, at, count if node < rows else 0), grad_x, at, count)
