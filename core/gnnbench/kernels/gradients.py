"""Where a kernel adds a weight's gradient."""

from torch import Tensor


def destination(weight: Tensor) -> tuple[Tensor, Tensor | None]:
    """What to add to, and what to hand to autograd.

    A gradient that is part of the optimiser's flat array is added to in place, and autograd gets nothing:
    its own accumulation costs more than a small layer's arithmetic.
    """
    if weight.is_leaf and (grad := weight.grad) is not None and grad._base is not None:
        return grad, None
    fresh = weight.new_zeros(weight.shape)
    return fresh, fresh
