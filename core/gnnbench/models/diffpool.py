"""DiffPool (Ying et al., 2018): each level embeds its nodes as Z, assigns them as S, and keeps SᵀZ and SᵀAS.

The first level reads the sparse graph, so memory grows with the batch's nodes and not with the square of its
largest graph.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from gnnbench.config.schema import Model
from gnnbench.config.tasks import GraphTask, IsomorphismTask
from gnnbench.errors import InputError
from gnnbench.graph import Block
from gnnbench.kernels.coarsening import Segments, beside_means, coarsen
from gnnbench.kernels.device import subkey, upload_all
from gnnbench.kernels.pooling import segment_max
from gnnbench.kernels.sparse import Sparse, aggregate
from gnnbench.models.dense import Linear, normed
from gnnbench.models.encoder import Encoder, Feed
from gnnbench.models.layers import adjacency

_COARSE_LAYERS = 2


@dataclass(frozen=True, eq=False)
class Layout:
    """A batch's graphs, as the first level reads them."""

    adjacency: Sparse
    segments: Segments
    squares: Tensor
    """[graphs]: Σ w² over the messages."""
    shares: Tensor
    """[graphs]: each one's in a mean over those that have nodes."""

    @classmethod
    def of(cls, block: Block, graph_ptr: np.ndarray, device: torch.device, *, backward: bool) -> Layout:
        ends, present = block.indptr[graph_ptr], np.diff(graph_ptr) > 0
        if block.weight is not None:
            ends = np.concatenate([[0], np.cumsum(np.square(block.weight, dtype=np.float64))])[ends]
        arrays = [array.astype(np.float32) for array in (np.diff(ends), present / present.sum().clip(1))]
        matrix = adjacency(block).staged(device, backward=backward)
        return cls(matrix, Segments.of(graph_ptr, device), *upload_all(arrays, device))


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
        self.link_weight, self.entropy_weight = task.link_weight, task.entropy_weight
        self.width = width * (len(task.clusters) + 1)
        self.assign = Encoder(model, features, task.clusters[0], "folded", edge_features, embedding)
        self.embeds = nn.ModuleList(_CoarseGnn(model, width, width, activated=True) for _ in task.clusters)
        self.assigns = nn.ModuleList(_CoarseGnn(model, width, k, activated=False) for k in task.clusters[1:])

    def forward(
        self, z: Tensor, feed: Feed, layout: Layout, key: int
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """The graphs' embeddings, the weighted auxiliary losses, and what to show of them."""
        readouts = [segment_max(z, layout.segments.graph_ptr)]
        x, a, measures = pool_sparse(z, self.assign(feed, subkey(key, 0)), layout)
        for level, embed in enumerate(self.embeds):
            mean = a / a.sum(2, keepdim=True).clamp(min=1)
            first = beside_means(mean, x.flatten(0, 1))
            z = embed(first, mean, subkey(key, 2 * level + 1))
            readouts.append(z.amax(1))
            if level < len(self.assigns):
                x, a, more = pool_dense(z, self.assigns[level](first, mean, subkey(key, 2 * level + 2)), a)
                measures = measures + more
        link, entropy, occupancy = measures @ layout.shares
        shown = zip(self.SHOWN, (link, entropy, occupancy / len(self.embeds)), strict=True)
        penalty = self.link_weight * link + self.entropy_weight * entropy
        return torch.cat(readouts, 1), penalty, {name: value.detach() for name, value in shown}


def pool_sparse(z: Tensor, logits: Tensor, layout: Layout) -> tuple[Tensor, Tensor, Tensor]:
    """SᵀZ, SᵀAS and the measures of each graph, from nodes laid end to end."""
    s = (log_s := logits.log_softmax(-1)).exp()
    return coarsen(s, log_s, aggregate(layout.adjacency, s), z, layout.squares, layout.segments)


def pool_dense(z: Tensor, logits: Tensor, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The same for graphs of one size: z is [graphs, nodes, channels] and a is [graphs, nodes, nodes]."""
    s = (log_s := logits.log_softmax(-1)).exp()
    return coarsen(s, log_s, a.bmm(s), z, (a * a).sum((1, 2)), None)


class _CoarseGnn(nn.Module):
    """GraphSAGE on pooled graphs. Sums over clusters grow with the graph, so each layer is layer-normed."""

    def __init__(self, model: Model, inputs: int, outputs: int, *, activated: bool) -> None:
        super().__init__()
        widths = [inputs] * _COARSE_LAYERS + [outputs]
        self.lins = nn.ModuleList(Linear(2 * inputs, width) for width in widths[1:])
        model = model.model_copy(update={"norm": "layer"})
        self.norms = nn.ModuleList(normed(model, 0, w) for w in widths[1 : None if activated else -1])

    def forward(self, first: Tensor, mean: Tensor, key: int) -> Tensor:
        """[graphs, nodes, outputs], from the first layer's `beside_means`."""
        z = first
        for i, lin in enumerate(self.lins):
            z = lin(beside_means(mean, z) if i else z)
            z = self.norms[i](z, key) if i < len(self.norms) else z
        return z.unflatten(0, mean.shape[:2])
