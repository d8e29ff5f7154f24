"""DiffPool (Ying et al., 2018): each level embeds its nodes as Z, assigns them as S, and keeps SᵀZ and SᵀAS.

The first level reads the sparse graph, and pads each graph only to the next whole tile of rows, so memory
grows with the batch's nodes and not with the square of its largest graph.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from gnnbench.config.schema import Model
from gnnbench.config.tasks import GraphTask, IsomorphismTask
from gnnbench.errors import InputError
from gnnbench.graph import Block
from gnnbench.kernels.device import subkey, upload_all
from gnnbench.kernels.pooling import segment_max
from gnnbench.kernels.sparse import Sparse, aggregate
from gnnbench.models.dense import Linear, normed
from gnnbench.models.encoder import Encoder, Feed
from gnnbench.models.layers import adjacency

_TILE = 32
_COARSE_LAYERS = 2
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Tiling:
    adjacency: Sparse
    slots: Tensor
    """[nodes]: each node's row among the tiles."""
    owners: Tensor
    """[tiles]: each tile's graph."""
    sizes: Tensor
    """[graphs]: nodes."""
    squares: Tensor
    """[graphs]: Σ w² over the messages."""


def tiling(block: Block, graph_ptr: np.ndarray, device: torch.device, *, backward: bool) -> Tiling:
    sizes = np.diff(graph_ptr)
    tiles = -(-sizes // _TILE)
    slots = np.arange(graph_ptr[-1]) + np.repeat(_TILE * (np.cumsum(tiles) - tiles) - graph_ptr[:-1], sizes)
    ends = block.indptr[graph_ptr]
    if block.weight is not None:
        ends = np.concatenate([[0], np.cumsum(np.square(block.weight, dtype=np.float64))])[ends]
    owners = np.repeat(np.arange(len(sizes)), tiles)
    arrays = slots, owners, sizes.astype(np.float32), np.diff(ends).astype(np.float32)
    return Tiling(adjacency(block).staged(device, backward=backward), *upload_all(arrays, device))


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
        self, z: Tensor, feed: Feed, graph_ptr: Tensor, tiles: Tiling, key: int
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """The graphs' embeddings, the weighted auxiliary losses, and what to show of them."""
        readouts = [segment_max(z, graph_ptr)]
        x, a, measures = pool_sparse(z, self.assign(feed, subkey(key, 0)), tiles)
        for level, embed in enumerate(self.embeds):
            z = embed(x, a, subkey(key, 2 * level + 1))
            readouts.append(z.amax(1))
            if level < len(self.assigns):
                x, a, more = pool_dense(z, self.assigns[level](x, a, subkey(key, 2 * level + 2)), a)
                measures = measures + more
        present = (tiles.sizes > 0).float()
        link, entropy, occupancy = measures @ present / present.sum().clamp(min=1)
        shown = zip(self.SHOWN, (link, entropy, occupancy / len(self.embeds)), strict=True)
        penalty = self.link_weight * link + self.entropy_weight * entropy
        return torch.cat(readouts, 1), penalty, {name: value.detach() for name, value in shown}


def pool_sparse(z: Tensor, logits: Tensor, tiles: Tiling) -> tuple[Tensor, Tensor, Tensor]:
    """SᵀZ, SᵀAS and the measures of each graph, from nodes laid end to end."""
    s, k = logits.softmax(-1), logits.shape[1]
    rows = torch.cat([s, aggregate(tiles.adjacency, s), z, _entropy(logits)[:, None]], 1)
    padded = rows.new_zeros(len(tiles.owners) * _TILE, rows.shape[1]).index_copy_(0, tiles.slots, rows)
    padded = padded.unflatten(0, (len(tiles.owners), _TILE))
    products = padded[..., :k].mT @ padded
    sums = products.new_zeros(len(tiles.sizes), *products.shape[1:]).index_add_(0, tiles.owners, products)
    overlap, a, x, entropy = sums.split([k, k, z.shape[1], 1], 2)
    return x, a, _measures(tiles.squares, a, overlap, entropy.sum((1, 2)), tiles.sizes.clamp(min=1))


def pool_dense(z: Tensor, logits: Tensor, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The same for graphs of one size: z is [graphs, nodes, channels] and a is [graphs, nodes, nodes]."""
    s = logits.softmax(-1)
    pooled = s.mT @ a @ s
    measures = _measures(a.square().sum((1, 2)), pooled, s.mT @ s, _entropy(logits).sum(1), z.shape[1])
    return s.mT @ z, pooled, measures


def _entropy(logits: Tensor) -> Tensor:
    log = logits.log_softmax(-1)
    return -(log.exp() * log).sum(-1)


def _measures(
    squares: Tensor, pooled: Tensor, overlap: Tensor, entropy: Tensor, nodes: Tensor | int
) -> Tensor:
    """[3, graphs]: ‖A − SSᵀ‖ / n², the mean entropy of S's rows, and the share of the clusters in use.

    ‖A − SSᵀ‖² = ‖A‖² − 2 tr(SᵀAS) + ‖SᵀS‖², which needs nothing of size n². The clusters in use are the
    exponential of the entropy of their sizes.
    """
    distance = squares - 2 * pooled.diagonal(dim1=1, dim2=2).sum(1) + overlap.square().sum((1, 2))
    mass = overlap.detach().sum(2)
    used = torch.special.entr(mass / mass.sum(1, keepdim=True).clamp(min=_TINY)).sum(1).exp()
    return torch.stack([distance.clamp(min=_TINY).sqrt() / nodes**2, entropy / nodes, used / mass.shape[1]])


class _CoarseGnn(nn.Module):
    """GraphSAGE on pooled graphs. Sums over clusters grow with the graph, so each layer is layer-normed."""

    def __init__(self, model: Model, inputs: int, outputs: int, *, activated: bool) -> None:
        super().__init__()
        widths = [inputs] * _COARSE_LAYERS + [outputs]
        self.lins = nn.ModuleList(Linear(2 * inputs, width) for width in widths[1:])
        model = model.model_copy(update={"norm": "layer"})
        self.norms = nn.ModuleList(normed(model, 0, w) for w in widths[1 : None if activated else -1])

    def forward(self, x: Tensor, a: Tensor, key: int) -> Tensor:
        mean = a / a.sum(2, keepdim=True).clamp(min=1)
        for i, lin in enumerate(self.lins):
            z = lin(torch.cat([mean @ x, x], 2).flatten(0, 1))
            x = (self.norms[i](z, key) if i < len(self.norms) else z).unflatten(0, x.shape[:2])
        return x
