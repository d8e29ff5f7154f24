"""What lies between two layers: dropout(activation(norm(z)))."""

from typing import Literal

from torch import Tensor, nn
from torch.nn import functional

Activation = Literal["none", "relu", "elu", "gelu"]
Norm = nn.BatchNorm1d | nn.LayerNorm | None


def activate(z: Tensor, norm: Norm, activation: Activation, rate: float, key: int) -> Tensor:
    """The caller gives up z, which may be overwritten."""
    if isinstance(norm, nn.BatchNorm1d) and len(z) < 2:
        # One row has no spread, so it is normalised as in evaluation.
        z = functional.batch_norm(z, norm.running_mean, norm.running_var, norm.weight, norm.bias)
    elif isinstance(norm, nn.BatchNorm1d):
        z = norm(z)
    elif norm is not None:
        z = functional.layer_norm(z, norm.normalized_shape, norm.weight, norm.bias, norm.eps)
    if activation != "none":
        z = getattr(functional, activation)(z)
    return dropout(z, rate, key)


def dropout(x: Tensor, rate: float, key: int) -> Tensor:
    return functional.dropout(x, rate) if rate else x
