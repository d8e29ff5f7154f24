"""Layers that see no graph. Their weights have the names and the initial spread of PyG's."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from gnnbench.config.schema import Model
from gnnbench.kernels.activation import activate
from gnnbench.kernels.affine import Rows, linear
from gnnbench.kernels.device import subkey


class Linear(nn.Linear):
    bf16 = False

    def forward(self, x: Rows) -> Tensor:
        return linear(x, self.weight, self.bias, self.bf16)


def glorot(*shape: int) -> nn.Parameter:
    bound = (6 / (shape[-2] + shape[-1])) ** 0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Between(nn.Module):
    """dropout(activation(norm(z))), which may overwrite z."""

    def __init__(self, model: Model, rate: float) -> None:
        super().__init__()
        self.activation, self.rate = model.activation, rate

    def forward(self, z: Tensor, key: int) -> Tensor:
        return activate(z, self._norm(), self.activation, self.rate if self.training else 0, key)

    def _norm(self) -> nn.BatchNorm1d | nn.LayerNorm | None:
        return None


class _BatchNormed(Between):
    def __init__(self, model: Model, rate: float, width: int) -> None:
        super().__init__(model, rate)
        self.module = nn.BatchNorm1d(width)

    def _norm(self) -> nn.BatchNorm1d:
        return self.module


class _LayerNormed(Between, nn.LayerNorm):  # type: ignore[misc]
    def __init__(self, model: Model, rate: float, width: int) -> None:
        nn.LayerNorm.__init__(self, width)
        self.activation, self.rate = model.activation, rate

    def _norm(self) -> nn.LayerNorm:
        return self


def normed(model: Model, rate: float, width: int) -> Between:
    match model.norm:
        case "batch":
            return _BatchNormed(model, rate, width)
        case "layer":
            return _LayerNormed(model, rate, width)
    return Between(model, rate)


class Mlp(nn.Module):
    """Linear layers of these widths. Nothing follows the last."""

    def __init__(self, model: Model, widths: Sequence[int], rate: float, *, norm: bool = False) -> None:
        super().__init__()
        self.lins = nn.ModuleList(Linear(a, b) for a, b in pairwise(widths))
        inner = widths[1:-1]
        self.norms = nn.ModuleList(normed(model, rate, w) if norm else Between(model, rate) for w in inner)

    @property
    def first(self) -> Linear:
        return next(iter(self.lins))  # type: ignore[return-value]

    def forward(self, x: Rows, key: int) -> Tensor:
        return self.after_first(self.first(x), key)

    def after_first(self, z: Tensor, key: int) -> Tensor:
        for site, (between, lin) in enumerate(zip(self.norms, list(self.lins)[1:], strict=True)):
            z = lin(between(z, subkey(key, site)))
        return z
