"""One split's view of the dataset: its message graph and its features, made from its scope alone."""

from dataclasses import dataclass

import numpy as np

from gnnbench.cache import cached_arrays, digest
from gnnbench.config.schema import Config
from gnnbench.dataset import Dataset, Matrix
from gnnbench.examples import Examples, Part, Scope
from gnnbench.features.augment import Edges, structural_features, with_two_hops, with_virtual_nodes
from gnnbench.features.encoders import TableEncoder
from gnnbench.features.matrices import dense, side_by_side, spread_rows
from gnnbench.graph import Graph
from gnnbench.sorting import sorted_unique

_CACHED_FROM_EDGES = 1_000_000


@dataclass(frozen=True)
class Encoders:
    nodes: TableEncoder
    edges: TableEncoder
    graphs: TableEncoder
    """A graph's own features are given to each of its nodes."""


@dataclass(frozen=True, eq=False)
class View:
    graph: Graph
    x: Matrix
    edge_x: np.ndarray | None
    graph_ptr: np.ndarray
    position: np.ndarray | None
    """int32: each dataset node's number in `graph`, or -1. None when they are the same."""
    message_edges: int
    key: str
    """Names the graph and features in caches."""

    def local(self, nodes: np.ndarray) -> np.ndarray:
        return nodes if self.position is None else self.position[nodes]


def fit_encoders(config: Config, dataset: Dataset, examples: Examples, train: Part) -> Encoders:
    """Fit on the training examples' own nodes, edges and graphs."""
    seeds = sorted_unique(examples.seeds[train.rows].ravel())
    edge_rows = np.empty(0, int)
    if examples.level == "graph":
        graphs, nodes = seeds, np.flatnonzero(np.isin(dataset.graph_of_node, seeds))
    else:
        graphs, nodes = np.unique(dataset.graph_of_node[seeds]), seeds
    if examples.level == "edge":
        edge_rows = train.rows
    elif _reads_edges(config):
        visible = np.arange(dataset.edges.rows) if train.scope.edges is None else train.scope.edges
        edge_rows = visible[np.isin(dataset.edge_index[:, visible], nodes).any(0)]
    return Encoders(
        TableEncoder.fit(dataset.nodes, nodes, config.features.normalize),
        TableEncoder.fit(dataset.edges, edge_rows)
        if len(edge_rows) or _reads_edges(config)
        else TableEncoder(),
        TableEncoder.fit(dataset.table("graph"), graphs),
    )


def build_view(config: Config, dataset: Dataset, scope: Scope, encoders: Encoders) -> View:
    features = config.features
    edges, position = _visible_edges(dataset, scope)
    listed = edges.index.shape[1]
    owners = dataset.graph_of_node if scope.nodes is None else dataset.graph_of_node[scope.nodes]
    blocks = [
        encoders.nodes.encode(dataset.nodes, scope.nodes),
        encoders.graphs.encode(dataset.table("graph"))[owners],
        *structural_features(features, edges),
    ]
    x = side_by_side(blocks, edges.nodes)
    if not x.shape[1]:
        x = np.ones((edges.nodes, 1), np.float32)  # Layers need one column, also beside a learned embedding.
    if features.two_hop:
        edges = with_two_hops(edges)
    if features.virtual_node:
        edges, moved = with_virtual_nodes(edges)
        is_virtual = np.ones((edges.nodes, 1), np.float32)
        is_virtual[moved] = 0
        x = side_by_side([spread_rows(x, moved, edges.nodes), is_virtual], edges.nodes)
        position = moved if position is None else np.where(position < 0, position, moved[position])
    edge_x = None
    if _reads_edges(config):
        own = dense(encoders.edges.encode(dataset.edges, scope.edges))
        edge_x = dense(spread_rows(own, np.arange(listed), edges.index.shape[1]))
    # GCN and GAT add each node's own loop, as does SGC, and must not count it twice.
    loops = config.model.layer not in ("gcn", "gat") and config.sampler.kind != "sgc"
    wiring = (features.reverse_edges, features.two_hop, features.virtual_node, loops, edge_x is not None)
    graph_key = digest(dataset.fingerprint, scope.nodes, scope.edges, wiring, edges.weight is not None)
    graph = _message_graph(edges, graph_key, features.reverse_edges, loops, edge_x is not None)
    key = digest(graph_key, features.model_dump(), repr(encoders))
    return View(graph, x, edge_x, edges.graph_ptr, position, listed, key)


def _reads_edges(config: Config) -> bool:
    return config.model.layer == "gine"


def _visible_edges(dataset: Dataset, scope: Scope) -> tuple[Edges, np.ndarray | None]:
    index, weight, ranges, position = dataset.edge_index, dataset.edge_weight, dataset.node_ranges, None
    if scope.edges is not None:
        index, weight = index[:, scope.edges], None if weight is None else weight[scope.edges]
    if scope.nodes is not None:
        position = np.full(dataset.nodes.rows, -1, np.int32)
        position[scope.nodes] = np.arange(len(scope.nodes))
        index, ranges = position[index], np.searchsorted(scope.nodes, ranges)
    return Edges(index, int(ranges[-1]), dataset.directed, weight, ranges), position


def _message_graph(edges: Edges, key: str, reverse: bool, loops: bool, keep_ids: bool) -> Graph:
    """A large graph is sorted once and memory-mapped, so runs and ranks share it."""

    def arrays() -> dict[str, np.ndarray]:
        graph = edges.graph(reverse=reverse, loops=loops, keep_ids=keep_ids)
        return {name: array for name, array in vars(graph).items() if isinstance(array, np.ndarray)}

    large = edges.index.shape[1] >= _CACHED_FROM_EDGES
    return Graph(
        **cached_arrays("graphs", key, arrays) if large else arrays(), symmetric=reverse or not edges.directed
    )
