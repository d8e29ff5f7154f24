"""GINE's aggregation: out_i = x_i + Σ_e w_e relu(x_j + W f_e + b).

The compiled form stores nothing for a message, and visits only the features of an edge that are not zero.
"""

from typing import Any

import torch
from torch import Tensor

from gnnbench.kernels.affine import linear
from gnnbench.kernels.buffers import empty
from gnnbench.kernels.dense import add_rows, transposed
from gnnbench.kernels.edges import EdgeList, joined
from gnnbench.kernels.gradients import give_away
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


def edge_sum(x: Tensor, edges: EdgeList, features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if edges.index is None:
        return _EdgeSum.run(x.contiguous(), weight, bias, features.contiguous(), edges.matrix)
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
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, features: Tensor, matrix: Sparse
    ) -> Tensor:
        (width, depth), rows, weights = weight.shape, len(matrix), transposed(weight)
        assert x.shape == (matrix.columns, width) and features.shape == (matrix.entries, depth)
        ctx.save_for_backward(x, weights, bias, features)
        ctx.matrix = matrix
        out, parts = empty(rows, width), pieces((matrix.entries + rows) * width)
        _sum(
            rows,
            parts,
            matrix.indptr,
            matrix.indices,
            matrix.weight,
            x,
            features,
            weights,
            bias,
            out,
            width,
            depth,
        )
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weights, bias, features = ctx.saved_tensors
        back, (depth, width) = ctx.matrix.transposed, weights.shape
        parts = pieces((back.entries + len(back)) * width, 32)
        grad_x = empty(*x.shape) if ctx.needs_input_grad[0] else None
        sums, total = torch.zeros(parts, (depth + 1) * width), torch.zeros(depth + 1, width)
        _gradient(
            len(back), parts, back.indptr, back.indices, back.order, back.weight, x, features, weights, bias,
            grad.contiguous(), back.columns, grad_x, sums, width, depth,
        )  # fmt: skip
        add_rows(sums, total)
        return give_away(grad_x, ctx), total[:-1].T, total[-1], None, None


@inlined
def _message(own: Lanes, e: int, c: int, factors: tuple) -> Lanes:
    """own + W f_e, from channel c on."""
    features, weights, width, depth = factors
    for first in range(0, depth, _SCANNED):
        bits = nonzeros(load_like(_scanned(), features, e * depth + first, depth - first))
        while bits:
            k, bits = first + lowest_bit(bits), bits & bits - 1
            own += load_like(own, weights, k * width + c, width - c) * features[e * depth + k]
    return own


@Loop
def _sum(
    piece: int, start: int, stop: int, indptr: Longs, indices: Ints, weight: Floats, x: Floats, features: Floats,
    weights: Floats, bias: Floats, out: Floats, width: int, depth: int,
) -> None:  # fmt: skip
    zero, factors = zeros64(), (features, weights, width, depth)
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
    features: Floats, weights: Floats, bias: Floats, grad: Floats, rows: int, grad_x: Floats, sums: Floats,
    width: int, depth: int,
) -> None:  # fmt: skip
    """By sender. Each piece adds the gradients of Wᵀ and then of b to its own `sums`."""
    zero, factors = zeros64(), (features, weights, width, depth)
    for node in range(start, stop):
        for c in range(0, width, 64):
            at, count, corner = node * width + c, width - c, piece * (depth + 1) * width + c
            own, running = load_like(zero, x, at, count) + load_like(zero, bias, c, count), zero
            for entry in range(indptr[node], indptr[node + 1]):
                e = order[entry]
                g = load_like(zero, grad, hearers[entry] * width + c, count) * (
                    weight[e] if given(weight) else 1
                )
                g = if_less(0, _message(own, e, c, factors), g, 0)
                running += g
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
