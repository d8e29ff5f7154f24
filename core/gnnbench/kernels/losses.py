"""The two usual losses, each with its gradient in the same pass. They are means over the scores' rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.dense import column_sums
from gnnbench.kernels.device import compiled
from gnnbench.kernels.lanes import (
    LANES,
    Lanes,
    exp,
    given,
    if_less,
    keep_first,
    largest,
    load,
    store,
    total,
    zeros,
)
from gnnbench.kernels.tape import ONE, Operation
from gnnbench.kernels.threads import Floats, Longs, Loop, inlined, pieces


def cross_entropy(scores: Tensor, targets: Tensor, weight: Tensor | None) -> Tensor:
    """Of int64 classes, each row times its `weight`."""
    if compiled(scores):
        return _Loss.run(scores, targets, weight, _cross_entropy)
    if weight is None:
        return functional.cross_entropy(scores, targets)
    return (functional.cross_entropy(scores, targets, reduction="none") * weight).mean()


def logistic(scores: Tensor, targets: Tensor, weight: Tensor | None) -> Tensor:
    """Of one column of logits, each row times its `weight`."""
    if compiled(scores):
        return _Loss.run(scores, targets, weight, _logistic)
    return functional.binary_cross_entropy_with_logits(
        scores, targets, None if weight is None else weight[:, None]
    )


class _Loss(Operation):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, targets: Tensor, weight: Tensor | None, loop: Loop) -> Tensor:
        rows, width = scores.shape
        assert targets.numel() == rows and (weight is None or weight.numel() == rows)
        parts = pieces(4 * rows * width)
        sums, grad = torch.empty(parts, 1), empty(rows, width) if ctx.needs_input_grad[0] else None
        loop(rows, parts, scores.contiguous(), targets, weight, sums, grad, width, 1 / max(rows, 1))
        ctx.save_for_backward(grad)
        return column_sums(sums, torch.empty(()))

    @staticmethod
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        (grad,) = ctx.saved_tensors
        return grad if factor is ONE or factor.item() == 1 else grad * factor, None, None, None


@inlined
def _exp(x: Lanes) -> Lanes:
    """Zero well before the denormal floats, which would slow down the whole backward pass."""
    return if_less(x, -50, 0, exp(x))


@inlined
def exponentials(x: Floats, at: int, count: int, out: Floats) -> tuple[float, float]:
    """The largest of `count` numbers, and the sum of exp(each − largest), whose terms go to `out` if it is given."""
    tops = zeros() + x[at]
    for c in range(0, count, LANES):
        value = if_less(0, keep_first(zeros() + 1, count - c), load(x, at + c, count - c), tops)
        tops = if_less(tops, value, value, tops)
    top, masses = largest(tops), zeros()
    for c in range(0, count, LANES):
        shares = keep_first(_exp(load(x, at + c, count - c) - top), count - c)
        masses += shares
        if given(out):
            store(shares, out, at + c, count - c)
    return top, total(masses)


@Loop
def _cross_entropy(
    piece: int, start: int, stop: int, scores: Floats, targets: Longs, weight: Floats, sums: Floats,
    grad: Floats, width: int, share: float,
) -> None:  # fmt: skip
    loss = 0.0
    for row in range(start, stop):
        at, target, factor = row * width, targets[row], share * weight[row] if given(weight) else share
        top, mass = exponentials(scores, at, width, grad)
        inside = 0 <= target < width
        loss += factor * (np.log(mass) + (top - scores[at + target])) if inside else np.nan
        if given(grad) and inside:
            for c in range(0, width, LANES):
                store(load(grad, at + c, width - c) * (factor / mass), grad, at + c, width - c)
            grad[at + target] -= factor
    sums[piece] = loss


@Loop
def _logistic(
    piece: int, start: int, stop: int, scores: Floats, targets: Floats, weight: Floats, sums: Floats,
    grad: Floats, width: int, share: float,
) -> None:  # fmt: skip
    """max(z, 0) - z y + log(1 + e), where e = exp(-|z|) and log(1 + e) = 2 artanh(e / (2 + e))."""
    loss = 0.0
    for at in range(start, stop, LANES):
        count = stop - at
        z, y = load(scores, at, count), load(targets, at, count)
        factor = load(weight, at, count) * share if given(weight) else keep_first(zeros() + share, count)
        e = _exp(if_less(z, 0, z, 0 - z))
        ratio, series = e / (2 + e), zeros()
        for power in range(15, 0, -2):
            series = series * ratio * ratio + 2 / power
        loss += total((if_less(z, 0, 0, z) - z * y + series * ratio) * factor)
        if given(grad):
            store((if_less(z, 0, e, 1) / (1 + e) - y) * factor, grad, at, count)
    sums[piece] = loss
