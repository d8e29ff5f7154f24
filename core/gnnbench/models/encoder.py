"""Features to embeddings: pre layers, then graph layers, each with its residual, norm, activation and dropout."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn

from gnnbench.config.schema import Model
from gnnbench.graph import Block
from gnnbench.kernels.activation import BEFORE, dropout
from gnnbench.kernels.affine import Rows, projects_first
from gnnbench.kernels.device import subkey, upload
from gnnbench.kernels.sparse import Sparse, aggregate
from gnnbench.models.dense import Between, Linear, normed
from gnnbench.models.inputs import Inputs
from gnnbench.models.layers import Dense, Gat, Gcn, Gin, Gine, Layer, Sage, SumLayer, own_rows
from gnnbench.models.pyg import PygLayer

Ending = Literal["activated", "linear", "folded"]
"""The last layer is like the others, or has nothing after it, or has nothing after it and gives the scores."""


@dataclass(frozen=True, eq=False)
class Feed:
    """What the encoder reads in one pass."""

    x: Rows
    nodes: Tensor | None
    """Rows of the learned embedding. None is all of them."""
    messages: tuple[Any, ...]
    """Each layer's own form of its block."""
    twins: tuple[tuple[np.ndarray, Sparse], ...] = ()
    """Where twins share a row, each layer's `before` and `spread`."""


class Encoder(nn.Module):
    """Its state dict is that of PyG's GCN, GraphSAGE, GAT or GIN model, with `pre`, `skips` and `embedding`."""

    def __init__(
        self, model: Model, features: int, width: int, ending: Ending, edge_features: int = 0,
        embedding: tuple[int, int] = (0, 0),
    ) -> None:  # fmt: skip
        super().__init__()
        self.width, self.folded, self.input_dropout = width, ending == "folded", model.input_dropout
        self._is_random = bool(model.dropout or model.input_dropout or model.attention_dropout)
        self.embedding = nn.Embedding(*embedding) if embedding[1] else None
        widths = [features + embedding[1]] + [model.hidden] * (model.pre_layers + model.layers - 1) + [width]
        self.pre = nn.ModuleList(Linear(widths[i], widths[i + 1]) for i in range(model.pre_layers))
        self.after_pre = Between(model, model.dropout)
        self.widths = widths[model.pre_layers :]
        # Plain lists beside the ModuleLists: indexing those takes microseconds, which small graphs notice.
        self.layers: list[Layer] = []
        self._skips: list[Linear] = []
        self._norms: list[Between] = []
        self.adds_input: list[bool] = []
        for i in range(model.layers):
            inputs, outputs, last = *self.widths[i : i + 2], i == model.layers - 1
            folds = last and self.folded
            self.layers.append(_layer(model, inputs, outputs, 1 if folds else model.heads, edge_features))
            self.adds_input.append(model.residual is True and inputs == outputs and not folds)
            if model.residual == "learned":
                self._skips.append(Linear(inputs, outputs))
            if not last or ending == "activated":
                self._norms.append(normed(model, model.dropout, outputs))
        self.convs, self.skips = nn.ModuleList(self.layers), nn.ModuleList(self._skips)
        self.norms = nn.ModuleList(self._norms)

    @property
    def output_keys(self) -> set[str]:
        """The state dict's entries that belong to a folded head, and so to one task."""
        last = len(self.layers) - 1
        prefixes = (f"convs.{last}.", f"skips.{last}.") if self.folded else ()
        return {name for name in self.state_dict() if name.startswith(prefixes)}

    def skip(self, layer: int) -> Linear | None:
        return self._skips[layer] if self._skips else None

    def reads_own(self, layer: int) -> bool:
        return self.layers[layer].reads_own or bool(self._skips) or self.adds_input[layer]

    def summing(self, inputs: Inputs, *, training: bool) -> SumLayer | None:
        """The first layer, if it starts by summing dense features as they are."""
        first = self.layers[0]
        changed = self.embedding is not None or len(self.pre) or (training and self.input_dropout)
        return first if isinstance(first, SumLayer) and not changed and not inputs.is_sparse else None

    def stage(
        self, nodes: np.ndarray | None, blocks: tuple[Block, ...], inputs: Inputs, *, training: bool,
        reuse: bool = True, sums: Tensor | None = None,
    ) -> Feed:  # fmt: skip
        """All that needs no weights. With fewer blocks than layers, only that many layers are staged.

        `sums` has each node's first aggregation, and serves a first block that has dropped no message.
        """
        first = self.layers[0]
        x: Rows | None = None
        messages: list[Any] = []
        if blocks and (summing := self.summing(inputs, training=training)):
            matrix = summing.matrix(blocks[0])
            # Projecting first would have to gather the rows, and aggregate in the backward pass too.
            if reuse or sums is not None or not projects_first(matrix, 2 * self.widths[1], self.widths[0]):
                x = inputs.summed(matrix, nodes, own=self.reads_own(0), sums=sums)
                messages.append(matrix)
        staged: dict[int, Any] = {}
        for block in blocks[len(messages) :]:
            if id(block) not in staged:
                staged[id(block)] = first.stage(block, inputs, backward=training)
            messages.append(staged[id(block)])
        if x is None:
            x = self.stage_features(nodes, inputs, blocks[0].num_dst if blocks else None, training=training)
        ids = None if self.embedding is None or nodes is None else upload(nodes, inputs.device)
        return Feed(x, ids, tuple(messages) or (None,) * len(self.layers))

    def stage_graphs(
        self, nodes: np.ndarray, blocks: tuple[Block, ...], inputs: Inputs, *, training: bool, reuse: bool
    ) -> Feed:
        """`stage` for a batch of whole graphs. Twins share a row, unless dropout or a vector sets them apart."""
        first, found = self.layers[0], None
        apart = self.embedding is not None or (training and self._is_random) or isinstance(first, PygLayer)
        if blocks and not apart:
            found = inputs.twins(nodes, blocks[0], len(blocks), degrees=first.reads_degrees)
        if found is None:
            return self.stage(nodes, blocks, inputs, training=training, reuse=reuse)
        chosen, layers = found
        feed = self.stage(nodes[chosen], tuple(own.block for own in layers), inputs, training=training)
        twins = tuple((own.before, own.spread.staged(inputs.device, backward=training)) for own in layers)
        return replace(feed, twins=twins)

    def stage_features(
        self, nodes: np.ndarray | None, inputs: Inputs, own: int | None, *, training: bool
    ) -> Rows:
        if self.embedding is None and (self.pre or (self.layers[0].reads_sparse and not self.adds_input[0])):
            return inputs.rows(nodes, own if self.reads_own(0) and not self.pre else None, backward=training)
        return inputs.dense(nodes)

    def forward(self, feed: Feed, key: int) -> Tensor:
        x = self.start(feed, key)
        for i, messages in enumerate(feed.messages):
            if not feed.twins:
                x = self.layer(i, x, messages, key)
                continue
            before, spread = feed.twins[i]
            with BEFORE.set(before):
                x = aggregate(spread, self.layer(i, x, messages, key))
        assert isinstance(x, Tensor)
        return x

    def start(self, feed: Feed, key: int) -> Rows:
        """The first graph layer's input."""
        x = feed.x
        if self.embedding is not None:
            assert isinstance(x, Tensor)
            table = self.embedding.weight
            x = torch.cat(
                [x, table[: len(x)] if feed.nodes is None else table.index_select(0, feed.nodes)], 1
            )
        if self.training and self.input_dropout:
            x = dropout(x, self.input_dropout, subkey(key, 1))
        for i, lin in enumerate(self.pre):
            x = self.after_pre(lin(x), subkey(key, 2 + i))
        return x

    def layer(self, i: int, x: Rows, messages: Any, key: int) -> Tensor:
        z = self.layers[i](x, messages, subkey(key, 100 + 2 * i), self.skip(i))
        if self.adds_input[i]:
            z = z + own_rows(x, len(z))
        return self.after(i, z, key)

    def after(self, i: int, z: Tensor, key: int) -> Tensor:
        """Layer i's norm, activation and dropout, if it has them."""
        return self._norms[i](z, subkey(key, 101 + 2 * i)) if i < len(self._norms) else z


def _layer(model: Model, inputs: int, outputs: int, heads: int, edge_features: int) -> Layer:
    match model.layer:
        case "mlp":
            return Dense(inputs, outputs)
        case "gcn":
            return Gcn(inputs, outputs)
        case "sage":
            return Sage(inputs, outputs)
        case "gat":
            return Gat(inputs, outputs, heads, model.attention_dropout)
        case "gin":
            return Gin(model, inputs, outputs)
        case "gine":
            return Gine(model, inputs, outputs, edge_features)
    return PygLayer(model, inputs, outputs, heads, edge_features)
