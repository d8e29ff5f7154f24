"""Pairs of graphs that are, or are not, the same up to relabelling."""

from dataclasses import replace

import numpy as np

from gnnbench.cache import digest
from gnnbench.dataset import Dataset
from gnnbench.errors import InputError
from gnnbench.examples import Examples, random_stream
from gnnbench.jit import kernel, random_below, random_bits

_ATTEMPTS = 8


def make_pairs(dataset: Dataset, pairs: int) -> tuple[Dataset, Examples, np.ndarray]:
    """The dataset with copies added, its (original, copy) examples, and 1 where they are the same.

    Every copy is relabelled at random, and a negative is also rewired with each node's degree kept. A graph
    that rewiring cannot be shown to change, such as a clique, is left out, so the classes stay even.
    """
    ranges, owner = dataset.node_ranges, dataset.graph_of_node
    graphs, nodes = len(ranges) - 1, dataset.nodes.rows
    edge_rows = np.argsort(owner[dataset.edge_index[0]], kind="stable")
    edges = np.ascontiguousarray(dataset.edge_index[:, edge_rows])
    edge_ranges = np.searchsorted(owner[edges[0]], np.arange(graphs + 1))
    rng = random_stream("isomorphism")
    original = _signatures(edges, ranges, dataset.directed)

    node_rows, edge_lists, usable = [np.arange(nodes)], [edges], np.ones(graphs, bool)
    for copy in range(1, 2 * pairs + 1):
        wired = edges
        if copy % 2 == 0:
            wired, unchanged = edges.copy(), np.ones(graphs, bool)
            for _ in range(_ATTEMPTS):
                _rewire(wired, edge_ranges, unchanged, dataset.directed, int(rng.integers(2**62)))
                unchanged = _signatures(wired, ranges, dataset.directed) == original
            usable &= ~unchanged
        order = np.lexsort((rng.random(nodes), owner))
        node_rows.append(order)
        edge_lists.append(np.argsort(order)[wired] + copy * nodes)
    if usable.sum() < 3:
        raise InputError(
            "Fewer than 3 of these graphs can be rewired into a different one. Choose other data."
        )

    copies = len(node_rows)
    sources = np.tile(np.arange(graphs), copies)
    with_copies = replace(
        dataset,
        edge_index=np.concatenate(edge_lists, axis=1).astype(np.int32),
        nodes=dataset.nodes.take(np.concatenate(node_rows)),
        edges=dataset.edges.take(np.tile(edge_rows, copies)),
        graphs=dataset.table("graph").take(sources),
        graph_ptr=np.concatenate([[0], np.cumsum(np.tile(np.diff(ranges), copies))]),
        metric=None,
        fingerprint=digest(dataset.fingerprint, "isomorphism", pairs),
    )
    owners = sources[graphs:]
    seeds = np.column_stack([owners, np.arange(graphs, graphs * copies)]).astype(np.int32)
    same = (seeds[:, 1:] // graphs % 2).astype(np.float64)
    return with_copies, Examples("graph", seeds, usable[owners], owners=owners), same


@kernel
def _rewire(edges: np.ndarray, edge_ranges: np.ndarray, chosen: np.ndarray, directed: bool, key: int) -> None:
    """In each chosen graph, swap (a, b), (c, d) for (a, d), (c, b) wherever that adds no loop or duplicate."""
    draws = 0
    for graph in np.flatnonzero(chosen):
        first, count = edge_ranges[graph], edge_ranges[graph + 1] - edge_ranges[graph]
        present = {np.int64(-1)}  # numba needs a member to know the set's type.
        for e in range(first, first + count):
            present.add(_code(edges[0, e], edges[1, e], directed))
        for _ in range(count):
            e, f = first + random_below(key, draws, count), first + random_below(key, draws + 1, count)
            flip = 0 if directed else random_below(key, draws + 2, 2)
            draws += 3
            a, b, c, d = edges[0, e], edges[1, e], edges[flip, f], edges[1 - flip, f]
            one, other = _code(a, d, directed), _code(c, b, directed)
            if a != b and c != d and a != d and c != b and one not in present and other not in present:
                present.discard(_code(a, b, directed))
                present.discard(_code(c, d, directed))
                present.add(one)
                present.add(other)
                edges[1, e], edges[1 - flip, f] = d, b


@kernel
def _code(u: int, v: int, directed: bool) -> np.int64:
    return np.int64(u) << 32 | v if directed or u < v else np.int64(v) << 32 | u


@kernel
def _signatures(edges: np.ndarray, ranges: np.ndarray, directed: bool) -> np.ndarray:
    """A Weisfeiler-Leman hash of each graph. Graphs whose hashes differ are certainly not isomorphic."""
    colour = np.zeros(ranges[-1], np.int64)
    for _ in range(6):
        refined = colour.copy()
        for e in range(edges.shape[1]):
            refined[edges[1, e]] += np.int64(random_bits(colour[edges[0, e]], 0))
            refined[edges[0, e]] += np.int64(random_bits(colour[edges[1, e]], 1 if directed else 0))
        colour = refined
    signatures = np.zeros(len(ranges) - 1, np.int64)
    for graph in range(len(signatures)):
        for node in range(ranges[graph], ranges[graph + 1]):
            signatures[graph] += np.int64(random_bits(colour[node], 2))
    return signatures
