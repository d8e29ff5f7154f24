"""Adam's update of flat arrays, in one pass."""

import torch
from torch import Tensor
from torch.linalg import vector_norm

from gnnbench.kernels.device import compiled
from gnnbench.kernels.lanes import LANES, if_less, load, sqrt, store, zeros
from gnnbench.kernels.threads import Floats, Loop, pieces

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
# Weight decay drives unused weights towards denormal floats, on which some processors are 100 times slower.
_NEGLIGIBLE = 1e-30


def adam_update(
    weights: Tensor, gradient: Tensor, mean: Tensor, square: Tensor, steps: int, lr: float, decay: float,
    clip: float,
) -> None:  # fmt: skip
    """Step number `steps`, counted from 1. The gradient's norm is held to `clip`, and it is left at zero."""
    if compiled(weights):
        rate, correction = lr / (1 - _BETA1**steps), (1 - _BETA2**steps) ** -0.5
        count, scale = weights.numel(), min(clip / (vector_norm(gradient).item() + 1e-6), 1) if clip else 1
        _update(count, pieces(8 * count), weights, gradient, mean, square, rate, correction, decay, scale)
        return
    if clip:
        gradient *= (clip / (vector_norm(gradient) + 1e-6)).clamp(max=1)
    torch._fused_adam_(
        [weights], [gradient], [mean], [square], [], [torch.full((), float(steps), device=weights.device)],
        lr=lr, beta1=_BETA1, beta2=_BETA2, weight_decay=decay, eps=_EPSILON, amsgrad=False, maximize=False,
    )  # fmt: skip
    gradient.zero_()


@Loop
def _update(
    piece: int, start: int, stop: int, weights: Floats, gradient: Floats, means: Floats, squares: Floats,
    rate: float, correction: float, decay: float, scale: float,
) -> None:  # fmt: skip
    for at in range(start, stop, LANES):
        count = stop - at
        weight = load(weights, at, count)
        g = load(gradient, at, count) * scale + weight * decay
        mean = load(means, at, count) * _BETA1 + g * (1 - _BETA1)
        square = load(squares, at, count) * _BETA2 + g * g * (1 - _BETA2)
        weight -= mean * rate / (sqrt(square) * correction + _EPSILON)
        store(if_less(if_less(weight, 0, 0 - weight, weight), _NEGLIGIBLE, 0, weight), weights, at, count)
        store(if_less(if_less(mean, 0, 0 - mean, mean), _NEGLIGIBLE, 0, mean), means, at, count)
        store(if_less(square, _NEGLIGIBLE, 0, square), squares, at, count)
        store(zeros(), gradient, at, count)
