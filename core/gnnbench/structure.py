"""Quantities computed from a graph's structure, which serve as labels, as features and as baselines."""

import numpy as np
from scipy.sparse import csr_array

from gnnbench.examples import random_stream
from gnnbench.graph import Graph
from gnnbench.jit import kernel

_DAMPING = 0.85
_WALK_WORK = 2e10


def adjacency(graph: Graph) -> csr_array:
    """A[i, j] is the weight that i receives from j. It shares the graph's arrays: do not change it."""
    weight = np.ones(len(graph.indices), np.float32) if graph.weight is None else graph.weight
    indptr = graph.indptr.astype(np.int32) if len(graph.indices) < 2**31 else graph.indptr
    return csr_array((weight, graph.indices, indptr), shape=(graph.num_nodes, graph.num_nodes))


def simple_symmetric(graph: Graph) -> csr_array:
    """B + Bᵀ, where B marks the linked pairs: no weights, loops or parallel edges."""
    source, target = graph.indices, graph.targets
    apart = source != target
    linked = csr_array(
        (np.ones(apart.sum(), bool), (target[apart], source[apart])), shape=(graph.num_nodes,) * 2
    )
    marks = linked.astype(np.int8)
    return csr_array(marks + marks.T)


def pagerank_mass(graph: Graph) -> np.ndarray:
    """The solution of x = 0.15 + 0.85 P x. PageRank is x over its sum; unscaled, no component affects another."""
    messages = adjacency(graph).astype(np.float64)
    sent = messages.sum(axis=0)
    share = np.divide(_DAMPING, sent, out=np.zeros(graph.num_nodes), where=sent > 0)
    mass = np.ones(graph.num_nodes)
    for _ in range(200):
        mass, before = 1 - _DAMPING + messages @ (mass * share), mass
        if np.allclose(mass, before, rtol=1e-8, atol=0):
            break
    return mass


def clustering(graph: Graph) -> np.ndarray:
    """The clustering coefficient; on a directed graph Fagiolo's, as in networkx."""
    links = simple_symmetric(graph)
    neighbors = np.diff(links.indptr)
    # Pointing each link at its busier end meets each triangle once, and keeps hubs' rows short.
    rank = np.argsort(np.argsort(neighbors, kind="stable"))
    upward = links.copy()
    upward.data[np.repeat(rank, neighbors) > rank[links.indices]] = 0
    upward.eliminate_zeros()
    triangles = _triangles(upward.indptr.astype(np.int64), upward.indices.astype(np.int32), upward.data)
    possible = links.sum(axis=1, dtype=np.float64) ** 2 - links.multiply(links).sum(axis=1, dtype=np.float64)
    return np.divide(triangles, possible, out=np.zeros(graph.num_nodes), where=possible > 0)


@kernel
def _triangles(indptr: np.ndarray, indices: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """At each node, Σ w_ij w_jk w_ik over its triangles."""
    total, marked = np.zeros(len(indptr) - 1), np.zeros(len(indptr) - 1, np.int8)
    for i in range(len(total)):
        for e in range(indptr[i], indptr[i + 1]):
            marked[indices[e]] = weight[e]
        for e in range(indptr[i], indptr[i + 1]):
            j = indices[e]
            for f in range(indptr[j], indptr[j + 1]):
                product = weight[e] * weight[f] * marked[indices[f]]
                if product:
                    total[i] += product
                    total[j] += product
                    total[indices[f]] += product
        for e in range(indptr[i], indptr[i + 1]):
            marked[indices[e]] = 0
    return total


def return_chances(graph: Graph, steps: int, graph_ptr: np.ndarray) -> np.ndarray:
    """[nodes, steps]: the diagonals of P, P², … for the random walk P.

    Each node sends out a signed probe in one column. Nodes of one graph have columns to themselves, which
    is exact, until that is too much work; then they share, and the estimate is unbiased.
    """
    nodes, sizes = graph.num_nodes, np.diff(graph_ptr)
    affordable = int(_WALK_WORK / (steps * (len(graph.indices) + nodes)))
    width = min(int(sizes.max()), max(affordable, 256))
    column = (np.arange(nodes) - np.repeat(graph_ptr[:-1], sizes)) % width
    sign = random_stream("probes").choice(np.array([-1, 1], np.float32), nodes)
    scale = np.divide(1, graph.degree, out=np.zeros(nodes, np.float32), where=graph.degree > 0)
    walk = csr_array(adjacency(graph).multiply(scale[:, None]))
    chances = np.zeros((nodes, steps), np.float32)
    for first in range(0, width, 32):
        senders = np.flatnonzero((column >= first) & (column < first + 32))
        probes = np.zeros((nodes, 32), np.float32)
        probes[senders, column[senders] - first] = sign[senders]
        for step in range(steps):
            probes = walk @ probes
            chances[senders, step] = probes[senders, column[senders] - first] * sign[senders]
    return chances


def common_neighbors(graph: Graph, pairs: np.ndarray) -> np.ndarray:
    """For each of int32 [n, 2], how many nodes are linked to both, whichever way."""
    links = simple_symmetric(graph)
    links.sort_indices()
    return _shared(links.indptr.astype(np.int64), links.indices.astype(np.int32), np.ascontiguousarray(pairs))


@kernel
def _shared(indptr: np.ndarray, indices: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    counts = np.zeros(len(pairs), np.float32)
    for p in range(len(pairs)):
        u, v = pairs[p, 0], pairs[p, 1]
        a, b = indptr[u], indptr[v]
        while a < indptr[u + 1] and b < indptr[v + 1]:
            left, right = indices[a], indices[b]
            counts[p] += left == right
            a += left <= right
            b += left >= right
    return counts
