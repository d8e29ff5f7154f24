"""DiffPool (Ying et al., 2018): each level embeds its nodes as Z, assigns them as S, and keeps SᵀZ and SᵀAS.

The first level reads the sparse graph, so memory grows with the batch's nodes and not with the square of its
largest graph.
"""

import torch
from torch import Tensor, nn

from gnnbench.config.schema import Model
from gnnbench.config.tasks import GraphTask, IsomorphismTask
from gnnbench.errors import InputError
from gnnbench.kernels.coarsening import Layout, coarsen
from gnnbench.kernels.dense_graphs import beside_means
from gnnbench.kernels.device import subkey
from gnnbench.kernels.joins import add, side_by_side, weighted_total
from gnnbench.kernels.pooling import even_max, segment_max
from gnnbench.models.dense import Linear, normed
from gnnbench.models.encoder import Encoder, Feed

_COARSE_LAYERS = 2


class DiffPool(nn.Module):
    """A graph's embedding is the channel-wise maximum of every level's Z, side by side."""

    SHOWN = ("link_loss", "entropy_loss", "occupancy")

    def __init__(
        self, model: Model, task: GraphTask | IsomorphismTask, features: int, width: int, edge_features: int,
        embedding: tuple[int, int],
    ) -> None:  # fmt: skip
        super().__init__()
        if model.layer == "mlp":
            raise InputError('task.head "diffpool" pools along edges, which model.layer "mlp" has none of.')
        self.factors = nn.Buffer(
            torch.tensor([[task.link_weight], [task.entropy_weight], [0.0]]), persistent=False
        )
        self.width = width * (len(task.clusters) + 1)
        self.assign = Encoder(model, features, task.clusters[0], "folded", edge_features, embedding)
        self.embeds = nn.ModuleList(_CoarseGnn(model, width, width, activated=True) for _ in task.clusters)
        self.assigns = nn.ModuleList(_CoarseGnn(model, width, k, activated=False) for k in task.clusters[1:])

    def forward(
        self, z: Tensor, feed: Feed, layout: Layout, key: int
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """The graphs' embeddings, the weighted auxiliary losses, and what to show of them."""
        readouts = [segment_max(z, layout.graph_ptr)]
        x, a, mean, measures = coarsen(z, self.assign(feed, subkey(key, 0)), layout)
        for level, embed in enumerate(self.embeds):
            first = beside_means(x, mean)
            z = embed(first, mean, subkey(key, 2 * level + 1))
            readouts.append(even_max(z, a.shape[1]))
            if level < len(self.assigns):
                x, a, mean, more = coarsen(z, self.assigns[level](first, mean, subkey(key, 2 * level + 2)), a)
                measures = add(measures, more)
        link, entropy, occupancy = (measures.detach() @ layout.shares).unbind()
        shown = dict(zip(self.SHOWN, (link, entropy, occupancy / len(self.embeds)), strict=True))
        return side_by_side(readouts), weighted_total(measures, self.factors * layout.shares), shown


class _CoarseGnn(nn.Module):
    """GraphSAGE on pooled graphs. Sums over clusters grow with the graph, so each layer is layer-normed."""

    def __init__(self, model: Model, inputs: int, outputs: int, *, activated: bool) -> None:
        super().__init__()
        widths = [inputs] * _COARSE_LAYERS + [outputs]
        self.lins = nn.ModuleList(Linear(2 * inputs, width) for width in widths[1:])
        model = model.model_copy(update={"norm": "layer"})
        self.norms = nn.ModuleList(normed(model, 0, w) for w in widths[1 : None if activated else -1])

    def forward(self, first: Tensor, mean: Tensor, key: int) -> Tensor:
        """From the first layer's `beside_means`."""
        z = first
        for i, lin in enumerate(self.lins):
            z = lin(beside_means(z, mean) if i else z)
            z = self.norms[i](z, key) if i < len(self.norms) else z
        return z
