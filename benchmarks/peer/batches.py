"""An epoch's batches for each strategy: PyG's compiled samplers, turned into one sparse matrix per layer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from math import ceil

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.loader import GraphSAINTRandomWalkSampler, NeighborLoader
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops
from torch_sparse import SparseTensor

from benchmarks.peer.problem import Problem, csr


@dataclass(frozen=True)
class Step:
    x: Tensor | SparseTensor
    blocks: list[SparseTensor | Tensor | None]
    """For each layer, [destinations, sources] with the destinations a prefix, or an `edge_index`."""
    seeds: Tensor | None
    """None is every row of the last layer."""
    labels: Tensor
    loss_weight: Tensor | None = None
    graphs: Batch | None = None
    targets: list[int] | None = None
    """Each layer's destinations, where the blocks shrink."""


Epoch = Callable[[], Iterator[Step]]


def epochs_of(problem: Problem) -> Epoch:
    if problem.settings["task"]["kind"] in ("graph", "isomorphism"):
        return _whole_graphs(problem)
    strategies = {
        "full": full, "neighbor": _neighbor, "restart-walk": _restart_walk, "cluster": _cluster,
        "saint": _saint, "sgc": sgc, "khop": _neighbor, "naive": _naive,
    }  # fmt: skip
    return strategies[problem.settings["sampler"]["kind"]](problem)


def full_step(problem: Problem) -> Step:
    """Whatever does not change between epochs is done here, once."""
    model, block = problem.settings["model"], problem.adjacency
    if model["layer"] == "gcn":
        block = gcn_norm(block)
    elif model["layer"] == "gat":
        block = add_self_loops(edge_index(block), num_nodes=block.size(0))[0]
    return Step(problem.x, [block] * model["layers"], problem.seeds, problem.labels)


def neighbor_loader(problem: Problem) -> NeighborLoader:
    sampler = problem.settings["sampler"]
    x = problem.x if isinstance(problem.x, Tensor) else problem.x.to_dense()
    data = Data(x=x, edge_index=edge_index(problem.adjacency))
    nodes = problem.seeds[:, 0]
    return NeighborLoader(
        data,
        sampler.get("fanout", [-1] * problem.settings["model"]["layers"]),
        input_nodes=nodes,
        batch_size=sampler["batch_size"],
        shuffle=True,
        is_sorted=True,
    )


def full(problem: Problem, step: Step | None = None) -> Epoch:
    step = step or full_step(problem)
    labels = torch.cat([torch.ones_like(step.labels), torch.zeros_like(step.labels)])

    def with_negatives() -> Iterator[Step]:
        # Unlike gnnbench's, these are not checked against the edges, which is the cheaper way.
        negatives = torch.randint_like(step.seeds, problem.adjacency.size(0))
        yield replace(step, seeds=torch.cat([step.seeds, negatives]), labels=labels)

    return with_negatives if problem.settings["task"]["kind"] == "link" else lambda: iter([step])


def _neighbor(problem: Problem) -> Epoch:
    loader = neighbor_loader(problem)

    def epoch() -> Iterator[Step]:
        for batch in loader:
            nodes, edges = list(accumulate(batch.num_sampled_nodes)), accumulate(batch.num_sampled_edges)
            blocks = [
                sparse_block(*batch.edge_index[:, :end], nodes[hop + 1], nodes[hop])
                for hop, end in enumerate(edges)
            ]
            yield Step(batch.x, blocks[::-1], None, problem.labels[batch.input_id], targets=nodes[-2::-1])

    return epoch


def _restart_walk(problem: Problem) -> Epoch:
    """PyG has no such sampler, so this is PinSAGE's in whole-tensor operations."""
    sampler = problem.settings["sampler"]
    pointers, columns, _ = problem.adjacency.csr()
    degree, position = pointers.diff(), torch.empty(len(pointers) - 1, dtype=torch.int64)

    def most_visited(starts: Tensor, fanout: int) -> tuple[Tensor, Tensor]:
        steps, here, trail = sampler["walk_steps"], starts, []
        for choice, stays in zip(
            torch.rand(steps, len(starts)), torch.rand(steps, len(starts)) >= sampler["restart"], strict=True
        ):
            choices = degree.index_select(0, here)
            edge = (pointers.index_select(0, here) + (choice * choices).long()).clamp_(max=len(columns) - 1)
            trail.append(torch.where(choices > 0, columns.index_select(0, edge), starts))
            here = torch.where(stays, trail[-1], starts)
        visited = torch.stack(trail, 1).sort(1).values
        first = torch.cat([visited.new_ones(len(starts), 1, dtype=torch.bool), visited.diff(dim=1) != 0], 1)
        runs = first.cumsum(1) - 1
        visits = torch.zeros(visited.shape).scatter_add_(1, runs, (visited != starts[:, None]).float())
        visits, best = visits.topk(fanout, sorted=False)
        return torch.zeros_like(visited).scatter_(1, runs, visited).gather(1, best), visits

    def epoch() -> Iterator[Step]:
        for items in torch.randperm(len(problem.seeds)).split(sampler["batch_size"]):
            nodes, blocks = problem.seeds[items, 0], []
            for fanout in sampler["fanout"]:
                senders, visits = most_visited(nodes, fanout)
                kept, known = visits > 0, torch.zeros(len(position), dtype=torch.bool)
                senders = senders[kept]
                known[senders], known[nodes] = True, False
                nodes = torch.cat([nodes, known.nonzero()[:, 0]])
                position[nodes] = torch.arange(len(nodes))
                starts = torch.cat([pointers[:1], kept.sum(1).cumsum(0)])
                shares = (visits / visits.sum(1, keepdim=True))[kept]
                blocks.append(csr(starts, position[senders], len(nodes), shares))
            x, targets = problem.x.index_select(0, nodes), [block.size(0) for block in blocks[::-1]]
            yield Step(x, blocks[::-1], None, problem.labels[items], targets=targets)

    return epoch


def _cluster(problem: Problem) -> Epoch:
    """The same METIS parts, cut out by torch-sparse, which gives the sparse matrix directly."""
    sampler, layers = problem.settings["sampler"], problem.settings["model"]["layers"]
    order, bounds = problem.part.argsort(), [0, *problem.part.bincount().cumsum(0).tolist()]
    adjacency, x, labels = problem.adjacency.permute(order), problem.x[order], node_labels(problem)[order]

    def epoch() -> Iterator[Step]:
        for parts in torch.randperm(sampler["parts"]).split(sampler["parts_per_batch"]):
            nodes = torch.cat([torch.arange(bounds[p], bounds[p + 1]) for p in sorted(parts.tolist())])
            seeds = (labels[nodes] >= 0).nonzero()
            blocks = [adjacency.saint_subgraph(nodes)[0]] * layers
            yield Step(x.index_select(0, nodes), blocks, seeds, labels[nodes[seeds[:, 0]]])

    return epoch


def _naive(problem: Problem) -> Epoch:
    labels, layers = node_labels(problem), problem.settings["model"]["layers"]

    def epoch() -> Iterator[Step]:
        for nodes in torch.randperm(len(labels)).split(problem.settings["sampler"]["batch_size"]):
            nodes = nodes.sort().values
            seeds = (labels[nodes] >= 0).nonzero()
            blocks = [problem.adjacency.saint_subgraph(nodes)[0]] * layers
            yield Step(problem.x.index_select(0, nodes), blocks, seeds, labels[nodes[seeds[:, 0]]])

    return epoch


def _saint(problem: Problem) -> Epoch:
    sampler, layers = problem.settings["sampler"], problem.settings["model"]["layers"]
    # The loader sorts edges by their first row, so the destinations go there.
    data = Data(x=problem.x, y=node_labels(problem), edge_index=edge_index(problem.adjacency).flip(0))
    walks = {"batch_size": sampler["batch_size"], "walk_length": sampler["walk_length"], "log": False}
    steps = ceil(data.num_nodes / next(iter(GraphSAINTRandomWalkSampler(data, **walks))).num_nodes)
    data.share = 1 / problem.adjacency.sum(1)[data.edge_index[0]]
    loader = GraphSAINTRandomWalkSampler(data, num_steps=steps, sample_coverage=sampler["coverage"], **walks)

    def epoch() -> Iterator[Step]:
        for batch in loader:
            size, seeds = batch.num_nodes, (batch.y >= 0).nonzero()
            # PyG weighs an edge that the estimate never drew by 10,000, which makes the loss explode.
            shares = batch.edge_norm.clamp(max=sampler["coverage"]) * batch.share
            block = sparse_block(*batch.edge_index.flip(0), size, size, shares)
            weight = batch.node_norm[seeds[:, 0]]
            yield Step(batch.x, [block] * layers, seeds, batch.y[seeds[:, 0]], weight / weight.mean())

    return epoch


def sgc(problem: Problem) -> Epoch:
    """The features arrive propagated, which neither side counts as part of an epoch."""
    x, blocks = problem.x[problem.seeds[:, 0]], [None] * problem.settings["model"]["layers"]

    def epoch() -> Iterator[Step]:
        for items in torch.randperm(len(x), device=x.device).split(problem.settings["sampler"]["batch_size"]):
            yield Step(x.index_select(0, items), blocks, None, problem.labels.index_select(0, items))

    return epoch


def graph_list(problem: Problem) -> list[Data]:
    ends, graphs = edge_index(problem.adjacency), []
    starts, edge_starts = problem.graph_ptr.tolist(), problem.adjacency.csr()[0][problem.graph_ptr].tolist()
    for g in range(len(starts) - 1):
        edges = slice(edge_starts[g], edge_starts[g + 1])
        edge_x = None if problem.edge_x is None else problem.edge_x[edges]
        graphs.append(Data(problem.x[starts[g] : starts[g + 1]], ends[:, edges] - starts[g], edge_x))
    return graphs


def _whole_graphs(problem: Problem) -> Epoch:
    settings, graphs = problem.settings, graph_list(problem)

    def epoch() -> Iterator[Step]:
        for items in torch.randperm(len(problem.seeds)).split(settings["sampler"]["batch_size"]):
            chosen, seeds = problem.seeds[items].unique(return_inverse=True)
            batch = Batch.from_data_list([graphs[g] for g in chosen.tolist()])
            block = batch.edge_index
            if problem.edge_x is None:
                block = sparse_block(*block, batch.num_nodes, batch.num_nodes)
            yield Step(
                batch.x, [block] * settings["model"]["layers"], seeds, problem.labels[items], None, batch
            )

    return epoch


def edge_index(adjacency: SparseTensor) -> Tensor:
    destination, source, _ = adjacency.coo()
    return torch.stack([source, destination])


def sparse_block(
    source: Tensor, target: Tensor, sources: int, targets: int, value: Tensor | None = None
) -> SparseTensor:
    """Of edges that are sorted by target."""
    return SparseTensor(target, None, source, value, (targets, sources), is_sorted=True, trust_data=True)


def node_labels(problem: Problem) -> Tensor:
    """-1 where a node does not train."""
    labels = problem.labels.new_full((problem.adjacency.size(0),), -1)
    labels[problem.seeds[:, 0]] = problem.labels
    return labels
