"""Backpropagation without autograd, for a step that is made of our own operations alone.

autograd's graph and engine cost a fifth of a small step. A network's first step goes through them, and its
graph shows whether later ones need to. Both ways call the same functions in the same order.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter

_STRAYED = "torch computed a part of this step, and none of the first one."


class _Context:
    """What an operation uses of autograd's, and where its gradients come from and go."""

    operation: type[Operation]
    needs_input_grad: list[bool]
    next_functions: tuple[tuple[_Context | None]] = ((None,),)
    inputs: list[tuple[int, Parameter | _Slot]]
    outputs: list[_Slot]

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        self.saved_tensors = tensors

    def mark_dirty(self, *tensors: Tensor) -> None:
        pass

    def set_materialize_grads(self, value: bool) -> None:
        pass


@dataclass(slots=True)
class _Slot:
    """Where the gradient of an operation's output gathers. The tensor holds it, and may die before it."""

    maker: _Context
    grad: Tensor | None = None


_TRAIL: ContextVar[list[_Context] | None] = ContextVar("trail", default=None)
ONE = torch.ones(())
"""The gradient of the loss itself."""


def differentiating() -> bool:
    """A backward pass may follow."""
    return torch.is_grad_enabled() or _TRAIL.get() is not None


class Operation(torch.autograd.Function):
    """One with several outputs must turn off `set_materialize_grads`: a tape gives None for those unread."""

    @classmethod
    def run(cls, *arguments: Any) -> Any:
        if torch.is_grad_enabled():
            return cls.apply(*arguments)
        ctx, trail = _Context(), _TRAIL.get()
        ctx.needs_input_grad = needs = [False] * len(arguments)
        if trail is None:
            return cls.forward(ctx, *arguments)
        ctx.inputs = inputs = []
        for i, argument in enumerate(arguments):
            if type(argument) is Parameter and argument.requires_grad:
                inputs.append((i, argument))
                needs[i] = True
            elif type(argument) is Tensor and (slot := argument.__dict__.get("slot")):
                inputs.append((i, slot))
                needs[i] = True
                if not i:
                    ctx.next_functions = ((slot.maker,),)
        result = cls.forward(ctx, *arguments)
        if inputs:
            ctx.operation, ctx.outputs = cls, []
            for out in result if type(result) is tuple else (result,):
                out.__dict__["slot"] = slot = _Slot(ctx)
                ctx.outputs.append(slot)
            trail.append(ctx)
        return result


class Tape:
    """One network's backward passes."""

    suffices: bool | None = None

    def backpropagate[Rest](self, forward: Callable[[], tuple[Tensor, Rest]]) -> Rest:
        """`forward` gives a loss, whose gradient is added to the weights', and what to return."""
        if not self.suffices:
            loss, rest = forward()
            if self.suffices is None:
                self.suffices = loss.is_cpu and _is_ours(loss.grad_fn)
            loss.backward()
            return rest
        trail: list[_Context] = []
        try:
            with _TRAIL.set(trail), torch.no_grad():
                loss, rest = forward()
                assert "slot" in vars(loss), _STRAYED
                vars(loss)["slot"].grad = ONE
                for ctx in reversed(trail):
                    _pass_back(ctx)
        finally:
            for ctx in trail:  # They lie in cycles, which would keep a failed step's memory.
                vars(ctx).clear()
        return rest


def _pass_back(ctx: _Context) -> None:
    given = [slot.grad for slot in ctx.outputs]
    assert given[0] is not None, _STRAYED
    grads = ctx.operation.backward(ctx, *given)
    for i, target in ctx.inputs:
        if (grad := grads[i]) is None:
            continue
        if target.grad is None:
            target.grad = grad
        else:  # Another slot may hold the same tensor, while a weight's is part of the optimiser's.
            target.grad = target.grad + grad if type(target) is _Slot else target.grad.add_(grad)
    for slot in ctx.outputs:
        slot.grad = None
    vars(ctx).clear()


def _is_ours(last: Any) -> bool:
    """Each node of autograd's graph is an operation or a weight."""
    waiting, met = [last], {None}
    while waiting:
        if (node := waiting.pop()) in met or type(getattr(node, "variable", None)) is Parameter:
            continue
        if not issubclass(getattr(node, "_forward_cls", object), Operation):
            return False
        met.add(node)
        waiting += [source for source, _ in node.next_functions]
    return True
