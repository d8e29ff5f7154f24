"""torch's ways of joining tensors, as operations that a `Tape` can run."""

from typing import Any

import torch
from torch import Tensor

from gnnbench.kernels.device import compiled
from gnnbench.kernels.tape import Operation


def add(a: Tensor, b: Tensor) -> Tensor:
    """Of one shape."""
    return _Add.run(a, b) if compiled(a) else a + b


def side_by_side(parts: list[Tensor]) -> Tensor:
    return _SideBySide.run(*parts) if compiled(parts[0]) else torch.cat(parts, 1)


def weighted_total(x: Tensor, factors: Tensor) -> Tensor:
    """The factors are constants."""
    return _WeightedTotal.run(x, factors) if compiled(x) else (x * factors).sum()


class _Add(Operation):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        return a + b

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        return grad, grad


class _SideBySide(Operation):
    @staticmethod
    def forward(ctx: Any, *parts: Tensor) -> Tensor:
        ctx.widths = [part.shape[1] for part in parts]
        return torch.cat(parts, 1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, ...]:
        return grad.split_with_sizes(ctx.widths, 1)


class _WeightedTotal(Operation):
    @staticmethod
    def forward(ctx: Any, x: Tensor, factors: Tensor) -> Tensor:
        ctx.factors = factors
        return (x * factors).sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return ctx.factors * grad, None
