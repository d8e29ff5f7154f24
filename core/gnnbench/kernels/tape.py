"""Backpropagation without autograd, for a step whose operations form one straight line.

autograd's graph and engine cost a fifth of a small step. A network's first step goes through them, and its
graph shows whether later ones need to. Both ways call the same functions in the same order.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor


class _Context:
    """What an operation uses of autograd's."""

    operation: type[Operation]
    needs_input_grad: list[bool]
    next_functions: tuple[tuple[_Context | None]]
    weights: list[tuple[int, Tensor]]

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self.saved_tensors = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        pass


class _Line:
    """The last operation, which leads to the others, and its output."""

    last: _Context | None = None
    output: Tensor | None = None


_LINE: ContextVar[_Line | None] = ContextVar("line", default=None)
ONE = torch.ones(())
"""The gradient of the loss itself."""


def differentiating() -> bool:
    """A backward pass may follow."""
    return torch.is_grad_enabled() or _LINE.get() is not None


class Operation(torch.autograd.Function):
    """A function of one activation, which comes first, and of weights and constants."""

    @classmethod
    def run(cls, *arguments: Any) -> Tensor:
        if torch.is_grad_enabled():
            return cls.apply(*arguments)
        ctx, line = _Context(), _LINE.get()
        ctx.needs_input_grad = needs = [False] * len(arguments)
        if line is None:
            return cls.forward(ctx, *arguments)
        assert line.last is None or arguments[0] is line.output, "This step is not the first one's line."
        ctx.operation, ctx.next_functions, needs[0] = cls, ((line.last,),), line.last is not None
        ctx.weights = [
            (i, a) for i, a in enumerate(arguments) if type(a) is torch.nn.Parameter and a.requires_grad
        ]
        for i, _ in ctx.weights:
            needs[i] = True
        out: Tensor = cls.forward(ctx, *arguments)
        if any(needs):
            line.last, line.output = ctx, out
        return out


class Tape:
    """One network's backward passes."""

    straight: bool | None = None

    def backpropagate[Rest](self, forward: Callable[[], tuple[Tensor, Rest]]) -> Rest:
        """`forward` gives a loss, whose gradient is added to the weights', and what to return."""
        if not self.straight:
            loss, rest = forward()
            if self.straight is None:
                self.straight = loss.is_cpu and _is_straight(loss.grad_fn)
            loss.backward()
            return rest
        with _LINE.set(line := _Line()), torch.no_grad():
            loss, rest = forward()
            assert loss is line.output
            ctx, line.last, grad = line.last, None, ONE
            while ctx is not None:
                grads = ctx.operation.backward(ctx, grad)
                for i, weight in ctx.weights:
                    if grads[i] is not None:
                        weight.grad = grads[i] if weight.grad is None else weight.grad.add_(grads[i])
                grad, ((ctx,),) = grads[0], ctx.next_functions
        return rest


def _is_straight(node: Any) -> bool:
    """Each node is an operation on the one before it, and its other inputs are weights or need no gradient."""
    while node is not None and not _is_weight(node):
        if not issubclass(getattr(node, "_forward_cls", object), Operation):
            return False
        node, *others = (source for source, _ in node.next_functions)
        if not all(other is None or _is_weight(other) for other in others):
            return False
    return True


def _is_weight(node: Any) -> bool:
    return type(getattr(node, "variable", None)) is torch.nn.Parameter
