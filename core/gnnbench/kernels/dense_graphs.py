"""Products within pooled graphs of k nodes each, whose rows lie end to end. They are many and tiny."""

from typing import Any

import torch
from torch import Tensor

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.device import compiled
from gnnbench.kernels.gradients import give_away
from gnnbench.kernels.lanes import LANES, load, load_like, store, zeros2
from gnnbench.kernels.tape import Operation
from gnnbench.kernels.threads import Floats, Loop, called, pieces
from gnnbench.kernels.tiles import turn


def beside_means(x: Tensor, mean: Tensor) -> Tensor:
    """[mean @ x, x] within each graph."""
    if compiled(x):
        return _BesideMeans.run(x.contiguous(), mean)
    return torch.cat([within(mean, x), x], 1)


def within(a: Tensor, x: Tensor) -> Tensor:
    """a @ x within each graph, in the torch form."""
    shape = -1, a.shape[1]
    return (a.unflatten(0, shape) @ x.unflatten(0, shape)).flatten(0, 1)


class _BesideMeans(Operation):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mean: Tensor) -> Tensor:
        (rows, width), k = x.shape, mean.shape[1]
        assert rows == mean.shape[0] and not rows % k
        ctx.save_for_backward(mean, x)
        ctx.sizes = rows // k, pieces(k * rows * width, rows // k)
        out = empty(rows, 2 * width)
        _beside_means(*ctx.sizes, mean, x, out, k, width)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor]:
        mean, x = ctx.saved_tensors
        to_mean, to_x = empty(*mean.shape), empty(*x.shape)
        _beside_means_gradient(
            *ctx.sizes, mean, x, grad.contiguous(), to_mean, to_x, mean.shape[1], x.shape[1]
        )
        return give_away(to_x, ctx), to_mean


@called
def small_product(out: tuple, base: tuple, left: tuple, right: tuple, shape: tuple, factor: float) -> None:
    """out = base + factor · left @ right, four rows at a time.

    Each is (array, start, row stride). `left` has a column stride too, and a `base` with no stride is zeros.
    """
    (rows, depth, width), (a, origin, stride, step), zero = shape, left, zeros2()
    for row in range(0, rows, 4):
        last = min(rows - 1 - row, 3)  # Rows past the end repeat the last one.
        r1, r2, r3 = min(1, last) * stride, min(2, last) * stride, last * stride
        for c in range(0, width, 2 * LANES):
            s0 = s1 = s2 = s3 = zero
            for d in range(depth):
                theirs = load_like(zero, right[0], right[1] + d * right[2] + c, width - c)
                at = origin + row * stride + d * step
                s0 += theirs * a[at]
                s1 += theirs * a[at + r1]
                s2 += theirs * a[at + r2]
                s3 += theirs * a[at + r3]
            for i in range(row, row + last + 1):
                before = load_like(zero, base[0], base[1] + i * base[2] + c, width - c) if base[2] else zero
                store(before + s0 * factor, out[0], out[1] + i * out[2] + c, width - c)
                s0, s1, s2 = s1, s2, s3


@Loop
def _beside_means(
    piece: int, start: int, stop: int, mean: Floats, x: Floats, out: Floats, k: int, width: int
) -> None:
    for graph in range(start, stop):
        for row in range(graph * k, (graph + 1) * k):
            for c in range(0, width, LANES):
                store(load(x, row * width + c, width - c), out, (2 * row + 1) * width + c, width - c)
        at, left = graph * k * width, (mean, graph * k * k, k, 1)
        small_product((out, 2 * at, 2 * width), (out, 0, 0), left, (x, at, width), (k, k, width), 1.0)


@Loop
def _beside_means_gradient(
    piece: int, start: int, stop: int, mean: Floats, x: Floats, grad: Floats, to_mean: Floats, to_x: Floats,
    k: int, width: int,
) -> None:  # fmt: skip
    for graph in range(start, stop):
        at = graph * k * width
        turn(x, at, width, k, width, to_x, at, k, 0)  # `to_x` holds xᵀ until it is written.
        left = grad, 2 * at, 2 * width, 1
        small_product((to_mean, graph * k * k, k), (x, 0, 0), left, (to_x, at, k), (k, width, k), 1.0)
        means, own = (grad, 2 * at, 2 * width), (grad, 2 * at + width, 2 * width)
        small_product((to_x, at, width), own, (mean, graph * k * k, 1, k), means, (k, k, width), 1.0)
