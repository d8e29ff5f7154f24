"""An epoch's batches on a GPU, in each form of adjacency that PyG takes. The features stay on the card."""

import os
from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader, NeighborLoader
from torch_geometric.utils import subgraph
from torch_sparse import SparseTensor

from benchmarks.peer import batches
from benchmarks.peer.batches import Epoch, Step
from benchmarks.peer.problem import Problem

FORMS = ("torch-sparse", "torch CSR", "edge list")
_WORKERS = {"num_workers": min(max(len(os.sched_getaffinity(0)) - 2, 1), 12), "persistent_workers": True}


def forms_of(problem: Problem) -> tuple[str, ...]:
    return {"gcn": FORMS[:2], "gat": FORMS[2:], "mlp": FORMS[:1]}.get(
        problem.settings["model"]["layer"], FORMS
    )


def epochs_of(problem: Problem, form: str) -> Epoch:
    if problem.settings["task"]["kind"] == "graph":
        return _whole_graphs(problem, form)
    match problem.settings["sampler"]["kind"]:
        case "neighbor":
            return _neighbor(problem, form)
        case "cluster":
            return _cluster(problem, form)
        case "sgc":
            return batches.sgc(problem)
    return batches.full(problem, full_step(problem, form))


def full_step(problem: Problem, form: str) -> Step:
    step = batches.full_step(problem)
    if not isinstance(block := step.blocks[0], SparseTensor):
        return step
    if form != "torch-sparse":
        block = block.to_torch_sparse_csr_tensor() if form == "torch CSR" else batches.edge_index(block)
    return replace(step, blocks=[block] * len(step.blocks))


def _neighbor(problem: Problem, form: str) -> Epoch:
    sampler = problem.settings["sampler"]
    data = Data(edge_index=batches.edge_index(problem.adjacency).cpu(), num_nodes=len(problem.x))

    def with_hops(batch: Data) -> Data:
        """Edges come sorted by target, and so hop by hop."""
        (source, target), nodes, edges = batch.edge_index, [batch.batch_size], []
        for _ in sampler["fanout"]:
            edges.append(int(torch.searchsorted(target, nodes[-1])))
            nodes.append(max(int(source[: edges[-1]].max()) + 1, nodes[-1]))
        return Data(edge_index=batch.edge_index, n_id=batch.n_id, items=batch.input_id, hops=(nodes, edges))

    loader = NeighborLoader(
        data, sampler["fanout"], input_nodes=problem.seeds[:, 0].cpu(), batch_size=sampler["batch_size"],
        shuffle=True, is_sorted=True, transform=with_hops, pin_memory=True, **_WORKERS,
    )  # fmt: skip

    def epoch() -> Iterator[Step]:
        for batch in loader:
            (nodes, edges), batch = (
                batch.hops,
                batch.to("cuda", "edge_index", "n_id", "items", non_blocking=True),
            )
            blocks = [
                _block(batch.edge_index[:, :e], nodes[k + 1], nodes[k], form) for k, e in enumerate(edges)
            ]
            x, labels = problem.x.index_select(0, batch.n_id), problem.labels[batch["items"]]
            yield Step(x, blocks[::-1], None, labels, targets=nodes[-2::-1])

    return epoch


def _cluster(problem: Problem, form: str) -> Epoch:
    """Cut out on the card, which is quicker than ClusterLoader's workers."""
    sampler, layers = problem.settings["sampler"], problem.settings["model"]["layers"]
    edge_index, labels = batches.edge_index(problem.adjacency), batches.node_labels(problem)

    def epoch() -> Iterator[Step]:
        for parts in torch.randperm(sampler["parts"], device="cuda").split(sampler["parts_per_batch"]):
            inside = torch.isin(problem.part, parts)
            x, own = problem.x[inside], labels[inside]
            block = _block(subgraph(inside, edge_index, relabel_nodes=True)[0], len(x), len(x), form)
            seeds = (own >= 0).nonzero()
            yield Step(x, [block] * layers, seeds, own[seeds[:, 0]])

    return epoch


def _whole_graphs(problem: Problem, form: str) -> Epoch:
    graphs = batches.graph_list(problem.to("cpu"))
    chosen = [
        graphs[g].update({"y": y[None]})
        for g, y in zip(problem.seeds[:, 0].tolist(), problem.labels.cpu(), strict=True)
    ]
    loader = DataLoader(
        chosen, problem.settings["sampler"]["batch_size"], shuffle=True, pin_memory=True, **_WORKERS
    )

    def epoch() -> Iterator[Step]:
        for batch in loader:
            batch = batch.to("cuda", non_blocking=True)
            blocks = [_block(batch.edge_index, len(batch.x), len(batch.x), form)] * problem.settings["model"][
                "layers"
            ]
            yield Step(
                batch.x, blocks, torch.arange(batch.num_graphs, device="cuda")[:, None], batch.y, None, batch
            )

    return epoch


def _block(edge_index: Tensor, sources: int, targets: int, form: str) -> SparseTensor | Tensor:
    if form == "edge list":
        return edge_index
    block = batches.sparse_block(*edge_index, sources, targets)
    return block if form == "torch-sparse" else block.to_torch_sparse_csr_tensor()
