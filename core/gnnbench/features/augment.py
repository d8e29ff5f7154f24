"""Features and edges computed from the graph that one split may see."""

from dataclasses import dataclass, replace

import numpy as np

from gnnbench.config.schema import Features
from gnnbench.errors import InputError
from gnnbench.graph import Graph

MAX_TWO_HOP_PATHS = 500_000_000
# Small degrees have a bin each; from 12 on, each bin starts about half as high again as the last.
_DEGREE_BINS = np.array([*range(1, 13), 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024])


@dataclass(frozen=True, eq=False)
class Edges:
    """A split's edges in its own node numbers. Added edges come after the dataset's."""

    index: np.ndarray
    nodes: int
    directed: bool
    weight: np.ndarray | None
    graph_ptr: np.ndarray

    def graph(self, *, reverse: bool = False, loops: bool = True, keep_ids: bool = False) -> Graph:
        both_ways = reverse or not self.directed
        return Graph.from_edges(
            self.index, self.nodes, both_ways=both_ways, loops=loops, weight=self.weight, keep_ids=keep_ids
        )

    def extended(self, added: np.ndarray) -> Edges:
        weight = None if self.weight is None else np.append(self.weight, np.ones(added.shape[1]))
        return replace(self, index=np.hstack([self.index, added], dtype=np.int32), weight=weight)


def structural_features(features: Features, edges: Edges) -> list[np.ndarray]:
    """float32 blocks with a row for each node. Their scales are fixed, so they mean the same in any graph."""
    blocks: list[np.ndarray] = [np.ones((edges.nodes, 1))] if features.constant else []
    if features.degree:
        for ends in edges.index if edges.directed else [edges.index.ravel()]:
            degree = np.bincount(ends, minlength=edges.nodes)
            hot = np.eye(len(_DEGREE_BINS) + 1, dtype=np.float32)[
                np.searchsorted(_DEGREE_BINS, degree, "right")
            ]
            blocks += [np.log1p(degree)[:, None] / 2, hot]
    if features.pagerank or features.clustering or features.random_walk:
        from gnnbench import structure

        graph = edges.graph()
        if features.pagerank:
            blocks.append(np.log(structure.pagerank_mass(graph))[:, None])
        if features.clustering:
            blocks.append(structure.clustering(graph)[:, None])
        if features.random_walk:
            blocks.append(structure.return_chances(graph, features.random_walk, edges.graph_ptr))
    return [block.astype(np.float32, copy=False) for block in blocks]


def with_two_hops(edges: Edges) -> Edges:
    """Add an edge between nodes that a path of two joins and no edge does."""
    from gnnbench.structure import adjacency

    graph = replace(edges, weight=None).graph(loops=False)
    paths = int(graph.degree[graph.indices].sum(dtype=np.float64))
    if paths > MAX_TWO_HOP_PATHS:
        raise InputError(
            f"features.two_hop: this graph has {paths:,} paths of two edges, and the limit is "
            f"{MAX_TWO_HOP_PATHS:,}. Add a layer instead."
        )
    target, source = (adjacency(graph) @ adjacency(graph)).nonzero()
    pairs = np.column_stack([source, target])[source != target if edges.directed else source < target]
    return edges.extended(pairs[~graph.contains(pairs)].T)


def with_virtual_nodes(edges: Edges) -> tuple[Edges, np.ndarray]:
    """End each graph with a node linked to all its others. Also returns each old node's new number."""
    sizes = np.diff(edges.graph_ptr)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    moved = (np.arange(edges.nodes) + owner).astype(np.int32)
    graph_ptr = edges.graph_ptr + np.arange(len(sizes) + 1)
    spokes = np.stack([moved, graph_ptr[1:][owner] - 1])
    shifted = replace(edges, index=moved[edges.index], nodes=int(graph_ptr[-1]), graph_ptr=graph_ptr)
    return shifted.extended(np.hstack([spokes, spokes[::-1]]) if edges.directed else spokes), moved
