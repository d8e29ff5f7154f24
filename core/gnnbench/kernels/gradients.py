"""Where a kernel writes a gradient, when autograd's own way would cost a pass or a tensor more."""

from typing import Any

from torch import Tensor

from gnnbench.kernels.buffers import empty


def add_in_place(weight: Tensor, gradient: Tensor) -> None:
    """Make `gradient` the weight's, and let kernels add to it behind autograd's back.

    autograd's own accumulation costs more than a small layer's arithmetic. Setting `grad` anew ends this.
    """
    weight.grad = gradient
    vars(gradient)["in_place"] = True


def destination(weight: Tensor) -> tuple[Tensor, Tensor | None]:
    """What to add a weight's gradient to, and what to hand to autograd."""
    if weight.is_leaf and (grad := weight.grad) is not None and "in_place" in vars(grad):
        return grad, None
    fresh = weight.new_zeros(weight.shape)
    return fresh, fresh


def rectified(x: Tensor) -> Tensor:
    """Mark ReLU's output: its gradient will be dropped wherever it is zero, so there it need not be computed."""
    vars(x)["rectified"] = True
    return x


def is_rectified(x: object) -> bool:
    return "rectified" in vars(x)


def give_away(grad: Tensor | None, ctx: Any) -> Tensor | None:
    """Mark the fresh gradient of a function's first input, so that the function before may overwrite it.

    The mark names that function: a sum between the two would pass the same tensor on to several.
    """
    if grad is not None:
        vars(grad)["heir"] = ctx.next_functions[0][0]
    return grad


def reusing(grad: Tensor, ctx: Any) -> Tensor:
    """`grad` itself if it was given to this function, or else new room of its size."""
    return grad if vars(grad).pop("heir", None) is ctx else empty(*grad.shape)
