"""Embeddings to scores. Each head is called with (h, seeds, pair_x, key), where `seeds` index the rows of h."""

import torch
from torch import Tensor, nn

from gnnbench.config.schema import Model
from gnnbench.kernels.affine import linear
from gnnbench.kernels.pairs import pair_distance, pair_dot, sum_rows
from gnnbench.models.dense import Linear, Mlp, glorot


def _post_layers(model: Model, inputs: int, outputs: int) -> Mlp:
    return Mlp(model, [inputs, *[model.hidden] * (model.post_layers - 1), outputs], model.dropout)


class RowHead(nn.Module):
    """Linear layers on a node's or a graph's embedding, or none when the encoder gives the scores."""

    def __init__(self, model: Model, width: int, outputs: int, *, folded: bool = False) -> None:
        super().__init__()
        self.mlp = None if folded else _post_layers(model, width, outputs)

    def forward(self, h: Tensor, seeds: Tensor | None, pair_x: Tensor | None, key: int) -> Tensor:
        if seeds is not None:
            h = sum_rows(h, seeds)
        return h if self.mlp is None else self.mlp(h, key)


class ConcatHead(nn.Module):
    """MLP([h_u, h_v, e_uv]), and on an undirected graph the mean over both orders."""

    def __init__(self, model: Model, width: int, outputs: int, pair_features: int, symmetric: bool) -> None:
        super().__init__()
        self.mlp = _post_layers(model, 2 * width + pair_features, outputs)
        self.widths, self.symmetric = (width, width, pair_features), symmetric

    def forward(self, h: Tensor, seeds: Tensor, pair_x: Tensor | None, key: int) -> Tensor:
        # The first layer is linear in each end, so it runs once for each node and not for each pair:
        # row 2u holds what u adds as the first end, and row 2u + 1 what it adds as the second.
        lin = self.mlp.first
        left, right, edge = lin.weight.split(self.widths, 1)
        ends = linear(h, torch.cat([left, right]), lin.bias.repeat(2) / 2, lin.bf16).view(-1, len(left))
        index = 2 * (torch.cat([seeds, seeds.flip(1)]) if self.symmetric else seeds)
        index[:, 1] += 1
        z = sum_rows(ends, index)
        if pair_x is not None and self.widths[2]:
            z = z + linear(pair_x, edge, None, lin.bf16).repeat(1 + self.symmetric, 1)
        scores = self.mlp.after_first(z, key)
        return scores.unflatten(0, (2, len(seeds))).mean(0) if self.symmetric else scores


class ProductHead(nn.Module):
    """h_u · h_v, or with `forms` h_uᵀ W⁽ᵏ⁾ h_v + b⁽ᵏ⁾. Post layers act on each end, and edge features add on."""

    def __init__(
        self, model: Model, width: int, outputs: int, pair_features: int, *, forms: bool, symmetric: bool,
        bias: bool,
    ) -> None:  # fmt: skip
        super().__init__()
        self.symmetric, self.bf16 = symmetric, False
        self.mlp = _post_layers(model, width, width) if model.post_layers else None
        self.forms = glorot(outputs, width, width) if forms else None
        self.edge = Linear(pair_features, outputs, bias=False) if pair_features else None
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None

    def ends(self, h: Tensor, key: int) -> tuple[Tensor, Tensor]:
        """Each node as a source and as a target: a pair's score is their product, before the bias."""
        left = h = h if self.mlp is None else self.mlp(h, key)
        if self.forms is not None:
            forms = (self.forms + self.forms.mT) / 2 if self.symmetric else self.forms.mT
            left = linear(h, forms.flatten(0, 1), None, self.bf16)
        return left, h

    def forward(self, h: Tensor, seeds: Tensor, pair_x: Tensor | None, key: int) -> Tensor:
        scores = pair_dot(*self.ends(h, key), seeds)
        if self.edge is not None:
            scores = scores + self.edge(pair_x)
        return scores if self.bias is None else scores + self.bias


class SameHead(nn.Module):
    """Whether two graphs have the same embedding, from each channel's distance on a logarithmic scale.

    One rewired edge moves a pooled vector by very little, which a linear scale would hide. Distances below
    the resolution, rounding among them, count as none.
    """

    _RESOLUTION = 1e-3

    def __init__(self, model: Model, width: int) -> None:
        super().__init__()
        self.mlp = _post_layers(model, width, 1)

    def forward(self, h: Tensor, seeds: Tensor, pair_x: Tensor | None, key: int) -> Tensor:
        return self.mlp(pair_distance(h, seeds, self._RESOLUTION), key)
