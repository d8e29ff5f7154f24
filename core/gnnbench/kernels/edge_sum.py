"""GINE's aggregation: out_i = x_i + Σ_e w_e relu(x_j + W f_e + b)."""

from typing import Any

import torch
from torch import Tensor

from gnnbench.kernels.affine import linear
from gnnbench.kernels.buffers import empty
from gnnbench.kernels.edges import EdgeList, joined
from gnnbench.kernels.lanes import LANES, given, if_less, load, store
from gnnbench.kernels.threads import Floats, Ints, Longs, Loop, pieces


def edge_sum(x: Tensor, edges: EdgeList, features: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    parts = []
    for rows, messages in edges.chunks(len(bias)):
        offsets = linear(features[messages], weight, bias)
        if edges.index is None:
            parts.append(_EdgeSum.apply(x.contiguous(), offsets, edges, rows))
            continue
        senders, receivers = edges.ends(messages)
        sent = (x.index_select(0, senders) + offsets).relu()
        if edges.weight is not None:
            sent = sent * edges.weight[messages, None]
        parts.append(x[rows].index_add(0, receivers - rows.start, sent))
    return joined(parts)


class _EdgeSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, offsets: Tensor, edges: EdgeList, rows: slice) -> Tensor:
        ctx.save_for_backward(x, offsets)
        ctx.edges = edges
        out = empty(rows.stop - rows.start, x.shape[1])
        _run(edges, rows.start, x, offsets, out, None)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, offsets = ctx.saved_tensors
        by_message, grad_x = empty(*offsets.shape), None
        _run(ctx.edges, 0, x, offsets, by_message, grad.contiguous())
        if ctx.needs_input_grad[0]:
            grad_x = ctx.edges.matrix.by_sender().times(by_message)
            grad_x[: len(grad)] += grad
        return grad_x, by_message, None, None


def _run(edges: EdgeList, first: int, x: Tensor, offsets: Tensor, out: Tensor, grad: Tensor | None) -> None:
    matrix, rows = edges.matrix, len(out if grad is None else grad)
    parts = pieces(offsets.numel())
    _edge_sum(
        rows,
        parts,
        matrix.indptr,
        matrix.indices,
        matrix.weight,
        first,
        x,
        offsets,
        out,
        grad,
        x.shape[1],
        grad is None,
    )


@Loop
def _edge_sum(
    piece: int, start: int, stop: int, indptr: Longs, indices: Ints, weight: Floats, first: int, x: Floats,
    offsets: Floats, out: Floats, grad: Floats, width: int, forward: int,
) -> None:  # fmt: skip
    """The sum for each destination from `first` on, or from its gradient that of each message."""
    for row in range(start, stop):
        for c in range(0, width, LANES):
            count = width - c
            running = load(x, (first + row) * width + c, count)
            for e in range(indptr[first + row], indptr[first + row + 1]):
                at, factor = (e - indptr[first]) * width + c, weight[e] if given(weight) else 1
                message = load(x, indices[e] * width + c, count) + load(offsets, at, count)
                if forward:
                    running += if_less(message, 0, 0, message) * factor
                else:
                    store(if_less(0, message, load(grad, row * width + c, count) * factor, 0), out, at, count)
            if forward:
                store(running, out, row * width + c, count)
