"""`inspect`: a graph's size, degrees, homophily and reach, and what each part of its split holds."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from gnnbench.analysis.reports import DegreeBin, Homophily, Hub, Inspection, PartReport, Reach
from gnnbench.dataset import Dataset, Matrix
from gnnbench.examples import PARTS, Part, random_stream
from gnnbench.graph import Graph
from gnnbench.jit import kernel
from gnnbench.structure import adjacency
from gnnbench.training.assembly import Assembly
from gnnbench.training.experiment import Experiment

_HUBS = 5
_HOPS = 4
_BATCH = 1024
_REACH_WORK = 100_000_000
_DENSITY_NUMBERS = 2**26


def inspect(assembly: Assembly) -> Inspection:
    experiment, progress, dataset = assembly.experiment, assembly.progress, assembly.experiment.dataset
    nodes, (source, target) = dataset.nodes.rows, dataset.edge_index
    sizes, parts = assembly.part_sizes(), assembly.parts
    progress("Counting degrees and components")
    degree = np.bincount(source, minlength=nodes) + np.bincount(target, minlength=nodes)
    busiest = np.argsort(-degree, kind="stable")
    graph = Graph.from_edges(dataset.edge_index, nodes, both_ways=not dataset.directed)
    components = np.bincount(connected_components(adjacency(graph), connection="weak")[1])
    progress("Growing neighborhoods")
    batch_size = min(getattr(experiment.config.sampler, "batch_size", _BATCH), nodes)
    return Inspection(
        name=dataset.name,
        task=experiment.config.task.kind,
        directed=dataset.directed,
        nodes=nodes,
        edges=dataset.listed_edges,
        edges_once=len(source),
        graphs=len(dataset.node_ranges) - 1,
        self_loops=int(np.count_nonzero(source == target)),
        isolated_nodes=int(np.count_nonzero(degree == 0)),
        components=len(components),
        largest_component=components.max(),
        mean_degree=degree.mean(),
        median_degree=float(np.median(degree)),
        degrees=_histogram(degree),
        hubs=[Hub(id=_name(dataset, node), degree=degree[node]) for node in busiest[:_HUBS] if degree[node]],
        hub_share=degree[busiest[: -(-nodes // 100)]].sum() / max(degree.sum(), 1),
        features=dataset.nodes.width,
        feature_density=_density(dataset.nodes.matrix),
        classes=_classes(experiment, np.flatnonzero(experiment.examples.usable)),
        homophily=_homophily(experiment),
        reach=reach(graph, max(_HOPS, min(assembly.layers, 8)), batch_size),
        batch_size=batch_size,
        parts=[
            PartReport(
                name=name,
                classes=_classes(experiment, part.rows),
                supervision_edges=len(part.rows) if experiment.examples.level == "edge" else 0,
                negatives=part.negatives.size // 2,
                cut_edges=_cut_edges(dataset, part),
                **sizes[name].model_dump(),
            )
            for name, part in zip(PARTS, parts, strict=True)
        ],
        notes=list(dataset.notes),
    )


def _histogram(degree: np.ndarray) -> list[DegreeBin]:
    """0, 1, 2 to 3, 4 to 7, and so on."""
    counts = np.bincount(np.frexp(degree)[1])
    first = int(np.flatnonzero(counts)[0])
    return [DegreeBin(low=2**k // 2, high=2**k - 1, nodes=counts[k]) for k in range(first, len(counts))]


def _name(dataset: Dataset, node: int) -> str:
    return str(node) if dataset.nodes.ids is None else dataset.nodes.ids[node].decode(errors="replace")


def _density(matrix: Matrix | None) -> float | None:
    """Of a very large dense matrix, in evenly spaced rows."""
    if matrix is None or 0 in matrix.shape:
        return None
    if not isinstance(matrix, np.ndarray):
        return float(np.count_nonzero(matrix.data) / matrix.shape[0] / matrix.shape[1])
    rows = matrix[:: -(-matrix.size // _DENSITY_NUMBERS)]
    return float(np.count_nonzero(rows) / rows.size)


def _classes(experiment: Experiment, rows: np.ndarray) -> dict[str, int]:
    target = experiment.target
    if target.kind == "regression" or experiment.config.task.kind == "link":
        return {}
    if target.kind == "multilabel":
        return dict(zip(target.names, (experiment.labels[rows] == 1).sum(0).tolist(), strict=True))
    counts = np.bincount(experiment.labels[rows, 0].astype(int), minlength=len(target.classes))
    return dict(zip(target.classes, counts.tolist(), strict=True))


def _cut_edges(dataset: Dataset, part: Part) -> int:
    if part.scope.nodes is None:
        return 0
    inside = np.zeros(dataset.nodes.rows, bool)
    inside[part.scope.nodes] = True
    cut = np.count_nonzero(inside[dataset.edge_index[0]] != inside[dataset.edge_index[1]])
    return int(cut) * dataset.listed_edges // max(dataset.edges.rows, 1)


def _homophily(experiment: Experiment) -> Homophily | None:
    dataset = experiment.dataset
    if experiment.examples.level != "node" or experiment.target.kind not in ("binary", "multiclass"):
        return None
    label = np.nan_to_num(experiment.labels[:, 0], nan=-1).astype(np.int16)
    source, target = dataset.edge_index
    if not dataset.directed:
        apart = source != target
        source, target = np.append(source, target[apart]), np.append(target, source[apart])
    sent, heard = label[source], label[target]
    known = (sent >= 0) & (heard >= 0)
    sent, heard = sent[known], heard[known]
    if not len(sent):
        return None
    members = np.bincount(label[label >= 0])
    out, into, within = (np.bincount(c, minlength=len(members)) for c in (sent, heard, heard[sent == heard]))
    edge, chance = within.sum() / len(sent), np.square((out + into) / (2 * len(sent))).sum()
    excess = np.maximum(within / np.maximum(into, 1) - members / members.sum(), 0)
    adjusted = (edge - chance) / (1 - chance) if chance < 1 else None
    return Homophily(
        edge=edge,
        adjusted=adjusted,
        class_insensitive=excess.sum() / (len(members) - 1) if len(members) > 1 else None,
        advice=_advice(adjusted),
    )


def _advice(adjusted: float | None) -> str:
    if adjusted is None:
        return "Every labelled edge lies in one class, so the edges say nothing of SGC."
    if adjusted >= 0.5:
        return "Neighbors mostly share a class, so smoothing helps: SGC should come near a full GNN."
    if adjusted >= 0.2:
        return "Neighbors share a class only in part. SGC blurs the rest: try it with sampler.keep_hops."
    return (
        "Neighbors share a class little more than by chance, so SGC would blur the classes. Prefer sage, "
        "which keeps a node's own features apart, and compare with mlp."
    )


def reach(graph: Graph, hops: int, batch_size: int) -> list[Reach]:
    """The mean is over every node of a small graph, and over at least 128 random ones of a large graph."""
    order = random_stream("reach").permutation(graph.num_nodes)
    starts = order[: 64 * max(_REACH_WORK // (hops * (len(graph.indices) + graph.num_nodes)), 2)]

    def counts(nodes: np.ndarray, bits: np.ndarray) -> np.ndarray:
        marks = np.zeros(graph.num_nodes, np.uint64)
        marks[nodes] = bits
        return _spread(graph.indptr, graph.indices, marks, hops)

    groups = np.split(starts, range(64, len(starts), 64))
    each = sum(counts(group, np.uint64(1) << np.arange(len(group), dtype=np.uint64)) for group in groups)
    together = counts(order[:batch_size], np.ones(1, np.uint64))
    means = np.asarray(each) / len(starts)
    return [Reach(hops=k + 1, mean=means[k], batch=together[k]) for k in range(hops)]


@kernel
def _spread(indptr: np.ndarray, indices: np.ndarray, marks: np.ndarray, hops: int) -> np.ndarray:
    """64 searches at once, one in each bit of `marks`. Returns how many bits are set after each hop."""
    counts = np.zeros(hops, np.int64)
    for hop in range(hops):
        before = marks.copy()
        for node in range(len(marks)):
            if before[node]:
                for e in range(indptr[node], indptr[node + 1]):
                    marks[indices[e]] |= before[node]
        for bits in marks:
            while bits:
                bits &= bits - np.uint64(1)
                counts[hop] += 1
    return counts
