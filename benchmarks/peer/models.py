"""gnnbench's models, parameter for parameter, in PyG's layers."""

from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric import nn as pyg
from torch_geometric.utils import to_dense_batch
from torch_sparse import SparseTensor

from benchmarks.peer.batches import Step

Settings = dict[str, Any]


class SparseInputGcn(pyg.GCNConv):
    """GCNConv on a normalised adjacency, which also takes a bag of words as a SparseTensor."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, normalize=False)

    def forward(self, x: Tensor | SparseTensor, adjacency: SparseTensor) -> Tensor:
        if isinstance(x, Tensor):
            return super().forward(x, adjacency)
        return adjacency @ (x @ self.lin.weight.t()) + self.bias


class Encoder(nn.Module):
    def __init__(self, settings: Settings, width: int, *, activated: bool, folded: bool = False) -> None:
        super().__init__()
        model = settings["model"]
        self.layer, self.dropout = model["layer"], model["dropout"]
        widths = [settings["features"], *[model["hidden"]] * (model["layers"] - 1), width]
        heads = [model["heads"]] * (model["layers"] - 1) + [1 if folded else model["heads"]]
        self.convs = nn.ModuleList(
            _conv(settings, *pair, count) for pair, count in zip(pairwise(widths), heads, strict=True)
        )
        norm = {"none": nn.Identity, "batch": nn.BatchNorm1d, "layer": nn.LayerNorm}[model["norm"]]
        self.norms = nn.ModuleList(map(norm, widths[1 : None if activated else -1]))

    def forward(self, step: Step) -> Tensor:
        x = step.x
        for i, (conv, block) in enumerate(zip(self.convs, step.blocks, strict=True)):
            match self.layer:
                case "mlp":
                    x = conv(x)
                case "gine":
                    x = conv(x, block, step.graphs.edge_attr)
                case "sage" if step.targets:
                    x = conv((x, x[: step.targets[i]]), block)
                case _:
                    x = conv(x, block)
            if i < len(self.norms):
                x = F.dropout(self.norms[i](x).relu_(), self.dropout, self.training)
        return x


class Network(nn.Module):
    """Gives the scores of a step's seeds, and any auxiliary loss."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        model, task, outputs = settings["model"], settings["task"], settings["outputs"]
        self.kind, self.head, width = task["kind"], task["head"], model["hidden"]
        folded = self.kind == "node"
        activated = not folded and self.head not in ("dot", "bilinear")
        self.encoder = Encoder(settings, outputs if folded else width, activated=activated, folded=folded)
        if self.head == "diffpool":
            self.diffpool = DiffPool(settings)
            width *= len(task["clusters"]) + 1
        if activated:
            inner = [model["hidden"]] * (model["post_layers"] - 1)
            widths = [width * (2 if self.head == "concat" else 1), *inner, outputs]
            self.lins, self.dropout = nn.ModuleList(nn.Linear(*p) for p in pairwise(widths)), model["dropout"]
        if self.head == "bilinear":
            self.forms = nn.Parameter(nn.init.xavier_uniform_(torch.empty(outputs, width, width)))
        if self.head == "bilinear" or (self.head == "dot" and self.kind == "edge"):
            self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, step: Step) -> tuple[Tensor, Tensor | None]:
        h, penalty = self.encoder(step), None
        if self.head == "diffpool":
            h, penalty = self.diffpool(h, step)
        elif step.graphs is not None:
            pool = pyg.global_add_pool if self.head == "sum" else pyg.global_mean_pool
            h = pool(h, step.graphs.batch, step.graphs.num_graphs)
        if self.kind == "node":
            return h if step.seeds is None else h.index_select(0, step.seeds[:, 0]), None
        if self.kind == "graph":
            return self._after_first(self.lins[0](h.index_select(0, step.seeds[:, 0]))), penalty
        return self._pairs(h, *step.seeds.unbind(1)), penalty

    def _pairs(self, h: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """Weights act on nodes before these are spread over pairs, as in gnnbench. Pairs are unordered."""
        if self.head == "concat":
            left, right = self.lins[0].weight.chunk(2, 1)
            a, b = F.linear(h, left, self.lins[0].bias), F.linear(h, right)
            one, other = (a.index_select(0, p) + b.index_select(0, q) for p, q in ((u, v), (v, u)))
            return (self._after_first(one) + self._after_first(other)) / 2
        if self.head == "bilinear":
            forms, other = (self.forms + self.forms.mT) / 2, h.index_select(0, v)
            return torch.stack([((h @ f).index_select(0, u) * other).sum(1) for f in forms], 1) + self.bias
        a, b = h.index_select(0, u), h.index_select(0, v)
        if self.kind == "isomorphism":
            distance = ((a - b) / 1e-3).square().log1p()
            return self._after_first(self.lins[0](distance / h.shape[1] ** 0.5))
        scores = (a * b).sum(1, keepdim=True)
        return scores + self.bias if self.kind == "edge" else scores

    def _after_first(self, z: Tensor) -> Tensor:
        for lin in self.lins[1:]:
            z = lin(F.dropout(z.relu_(), self.dropout, self.training))
        return z


class DiffPool(nn.Module):
    """Without `dense_diff_pool`, whose padded n×n adjacency would be slower and would not fit on DD."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.task, width = settings["task"], settings["model"]["hidden"]
        clusters = self.task["clusters"]
        self.assign = Encoder(settings, clusters[0], activated=False, folded=True)
        self.embeds = nn.ModuleList(_DenseSage(width, width, activated=True) for _ in clusters)
        self.assigns = nn.ModuleList(_DenseSage(width, k, activated=False) for k in clusters[1:])

    def forward(self, z: Tensor, step: Step) -> tuple[Tensor, Tensor]:
        graphs, adjacency = step.graphs, step.blocks[0]
        readouts = [pyg.aggr.MaxAggregation()(z, ptr=graphs.ptr)]
        s = self.assign(step).softmax(1)
        padded = to_dense_batch(torch.cat([s, adjacency @ s, z], 1), graphs.batch)[0]
        s, spread, z = padded.split([s.shape[1], s.shape[1], z.shape[1]], 2)
        x, a = s.mT @ z, s.mT @ spread
        penalty = self._penalty(s, a, adjacency.csr()[0][graphs.ptr].diff(), graphs.ptr.diff())
        for level, embed in enumerate(self.embeds):
            z = embed(x, a)
            readouts.append(z.amax(1))
            if level < len(self.assigns):
                s, squares = self.assigns[level](x, a).softmax(2), a.square().sum((1, 2))
                x, a = s.mT @ z, s.mT @ a @ s
                penalty = penalty + self._penalty(s, a, squares, s.shape[1])
        return torch.cat(readouts, 1), penalty

    def _penalty(self, s: Tensor, pooled: Tensor, squares: Tensor, nodes: Tensor | int) -> Tensor:
        distance = squares - 2 * pooled.diagonal(dim1=1, dim2=2).sum(1) + (s.mT @ s).square().sum((1, 2))
        link = distance.clamp(min=1e-12).sqrt() / nodes**2
        entropy = -(s * (s + 1e-15).log()).sum((1, 2)) / nodes
        return (self.task["link_weight"] * link + self.task["entropy_weight"] * entropy).mean()


class _DenseSage(nn.Module):
    def __init__(self, inputs: int, outputs: int, *, activated: bool) -> None:
        super().__init__()
        self.first, self.second = pyg.DenseSAGEConv(inputs, inputs), pyg.DenseSAGEConv(inputs, outputs)
        self.between = nn.Sequential(nn.LayerNorm(inputs), nn.ReLU(True))
        self.after = nn.Sequential(nn.LayerNorm(outputs), nn.ReLU(True)) if activated else nn.Identity()

    def forward(self, x: Tensor, a: Tensor) -> Tensor:
        return self.after(self.second(self.between(self.first(x, a)), a))


def _conv(settings: Settings, inputs: int, outputs: int, heads: int) -> nn.Module:
    model = settings["model"]
    match model["layer"]:
        case "mlp":
            return nn.Linear(inputs, outputs)
        case "gcn":
            return SparseInputGcn(inputs, outputs)
        case "gat":
            return pyg.GATConv(inputs, outputs // heads, heads, add_self_loops=False)
        case "sage" if settings["sampler"]["kind"] in ("saint", "restart-walk"):
            return pyg.GraphConv(inputs, outputs)  # SAGE with weights, which make its sum a mean.
        case "sage":
            return pyg.SAGEConv(inputs, outputs)
    hidden = model["hidden"]
    mlp = nn.Sequential(
        nn.Linear(inputs, hidden), nn.BatchNorm1d(hidden), nn.ReLU(True), nn.Linear(hidden, outputs)
    )
    return (
        pyg.GINConv(mlp) if model["layer"] == "gin" else pyg.GINEConv(mlp, edge_dim=settings["edge_features"])
    )
