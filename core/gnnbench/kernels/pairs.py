"""What a head reads of its seeds' rows. The compiled forms never gather those rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.device import compiled
from gnnbench.kernels.lanes import LANES, load, load_like, prefetch, store, total, zeros, zeros4
from gnnbench.kernels.sparse import Sparse, aggregate
from gnnbench.kernels.tape import Operation, differentiating
from gnnbench.kernels.threads import Floats, Ints, Loop, inlined, pieces

# Rows are fetched this many pairs ahead.
_AHEAD = 4


def sum_rows(x: Tensor, index: Tensor) -> Tensor:
    """x[index].sum(1), for int32 indices [n, k]."""
    if not compiled(x):
        rows = x.index_select(0, index.flatten())
        return rows if index.shape[1] == 1 else rows.unflatten(0, index.shape).sum(1)
    _check(index, len(x))
    picks = Sparse(np.arange(0, index.numel() + 1, index.shape[1]), index.numpy().ravel(), len(x))
    return aggregate(picks.staged(x.device, backward=differentiating()), x)


def pair_dot(left: Tensor, right: Tensor, pairs: Tensor) -> Tensor:
    """[pairs, k]: each of the k vectors side by side in left[u], times right[v]."""
    if compiled(left):
        _check(pairs, len(right))
        return _PairDot.run(left.contiguous(), None if left is right else right.contiguous(), pairs)
    u, v = left.index_select(0, pairs[:, 0]), right.index_select(0, pairs[:, 1])
    return (u.unflatten(1, (-1, v.shape[1])) * v[:, None]).sum(-1)


def pair_distance(h: Tensor, pairs: Tensor, resolution: float) -> Tensor:
    """log(1 + ((h[u] - h[v]) / resolution)²) / √width, in each channel."""
    return _PairDistance.run(h, pairs, resolution)


def _check(index: Tensor, rows: int) -> None:
    """The compiled loops check no bounds. A negative index is a huge one to an unsigned eye."""
    if index.numel() and index.numpy().view(np.uint32).max() >= rows:
        raise IndexError(f"A seed is not one of the {rows} rows that were computed.")


class _PairDot(Operation):
    """With no `right`, both ends read `left` and their gradients meet in one tensor."""

    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor | None, pairs: Tensor) -> Tensor:
        ctx.save_for_backward(left, right, pairs)
        right = left if right is None else right
        width, forms = right.shape[1], left.shape[1] // right.shape[1]
        out = torch.empty(len(pairs), forms)
        _dots(len(pairs), pieces(out.numel() * width), left, right, pairs, out, width, forms)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        left, right, pairs = ctx.saved_tensors
        grads = empty(*left.shape), None if right is None else empty(*right.shape)
        right, to_right = (left, grads[0]) if right is None else (right, grads[1])
        width = right.shape[1]
        assert left.shape[0] == right.shape[0]
        # Each piece owns a range of nodes and reads every pair, so few pieces are best.
        parts = pieces(grad.numel() * width, torch.get_num_threads())
        _spread(
            len(left),
            parts,
            left,
            right,
            pairs,
            len(pairs),
            grad.contiguous(),
            grads[0],
            to_right,
            width,
            grad.shape[1],
        )
        return *grads, None


class _PairDistance(Operation):
    """torch's operations, joined so that a `Tape` can run them."""

    @staticmethod
    def forward(ctx: Any, h: Tensor, pairs: Tensor, resolution: float) -> Tensor:
        apart = (h.index_select(0, pairs[:, 0]) - h.index_select(0, pairs[:, 1])).div_(resolution)
        ctx.save_for_backward(apart, pairs)
        ctx.plan = h.shape, resolution
        return apart.square().log1p_().div_(h.shape[1] ** 0.5)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (apart, pairs), (shape, resolution) = ctx.saved_tensors, ctx.plan
        pull = (grad * apart).div_(apart.square().add_(1)).mul_(2 / resolution / shape[1] ** 0.5)
        out = grad.new_zeros(shape).index_add_(0, pairs[:, 0], pull)
        return out.index_add_(0, pairs[:, 1], pull, alpha=-1), None, None


@inlined
def dot(a: Floats, a_at: int, b: Floats, b_at: int, count: int) -> float:
    running = zeros()
    for c in range(0, count, LANES):
        running += load(a, a_at + c, count - c) * load(b, b_at + c, count - c)
    return total(running)


@Loop
def _dots(
    piece: int, start: int, stop: int, left: Floats, right: Floats, pairs: Ints, out: Floats, width: int,
    forms: int,
) -> None:  # fmt: skip
    for pair in range(start, stop):
        soon = 2 * min(pair + _AHEAD, stop - 1)
        for x, row, each in (left, pairs[soon], forms * width), (right, pairs[soon + 1], width):
            for c in range(0, each, 16):
                prefetch(zeros(), x, row * each + c)
        for form in range(forms):
            u, v = (pairs[2 * pair] * forms + form) * width, pairs[2 * pair + 1] * width
            out[pair * forms + form] = dot(left, u, right, v, width)


@Loop
def _spread(
    piece: int, start: int, stop: int, left: Floats, right: Floats, pairs: Ints, count: int, grad: Floats,
    to_left: Floats, to_right: Floats, width: int, forms: int,
) -> None:  # fmt: skip
    """Each node's gradient is summed in the pairs' order, however the nodes are shared out."""
    for out, each in (to_left, forms * width), (to_right, width):
        for at in range(start * each, stop * each, 4 * LANES):
            store(zeros4(), out, at, stop * each - at)
    for pair in range(count):
        for side in range(2):
            if start <= pairs[2 * pair + side] < stop:
                for form in range(forms):
                    u, v = (pairs[2 * pair] * forms + form) * width, pairs[2 * pair + 1] * width
                    out, to, x, at = (to_right, v, left, u) if side else (to_left, u, right, v)
                    for c in range(0, width, 4 * LANES):
                        step = load_like(zeros4(), x, at + c, width - c) * grad[pair * forms + form]
                        store(load_like(step, out, to + c, width - c) + step, out, to + c, width - c)
