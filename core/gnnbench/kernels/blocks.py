"""The blocks that compute some nodes of a graph exactly, and no row that they do not need."""

from dataclasses import replace

import numpy as np

from gnnbench.graph import Block, Graph
from gnnbench.jit import kernel

# A symmetric block needs no transpose, which pays for computing a few rows that nobody reads.
_NEARLY_ALL = 0.9
# The rows of fewer nodes stay in the cache in any order.
_FEWEST_GROUPED = 2**14


def exact_blocks(
    graph: Graph, degree: np.ndarray, seeds: np.ndarray, layers: int, whole_layers: int = 0, *,
    grouped: bool = False,
) -> tuple[np.ndarray | None, tuple[Block, ...], np.ndarray]:  # fmt: skip
    """The nodes (None for all, in order), a block for each layer, and the seeds' rows.

    The first `whole_layers`, and those that need nearly all nodes, share one square block. With `grouped`, a
    large graph's neighbors get nearby rows, which halves the time of aggregating over it.
    """
    flat, enough = np.ascontiguousarray(seeds, np.int32).ravel(), _NEARLY_ALL * graph.num_nodes
    order, sizes = _reach(graph.indptr, graph.indices, flat, layers, layers - whole_layers, enough)
    narrow = len(sizes) - 1
    if grouped and layers and len(order) >= _FEWEST_GROUPED:
        for shell in np.split(order, sizes[:-1]):
            shell[:] = np.sort(graph.communities[shell].astype(np.int64) << 32 | shell) & 0xFFFFFFFF
    elif layers and not narrow:
        return None, (replace(graph.block, degree=degree),) * layers, seeds
    hearers = order[: len(order) if narrow < layers else sizes[narrow - 1] if narrow else 0]
    place, indptr, indices = _renumber(graph.indptr, graph.indices, order, len(hearers))
    bare = graph.weight is None and graph.edge_ids is None
    carried = (None, None) if bare else graph.carried(row_entries(graph.indptr, hearers)[1])
    whole = Block(indptr, indices, degree[order], *carried)
    square = (replace(whole, symmetric=graph.symmetric),) * (layers - narrow)
    shrinking = (prefix(whole, sizes[hop - 1], sizes[hop]) for hop in range(narrow, 0, -1))
    return order, (*square, *shrinking), place[seeds]


def prefix(block: Block, num_dst: int, num_src: int) -> Block:
    end = block.indptr[num_dst]
    weight, edge_ids = (None if array is None else array[:end] for array in (block.weight, block.edge_ids))
    return Block(block.indptr[: num_dst + 1], block.indices[:end], block.degree[:num_src], weight, edge_ids)


@kernel
def row_entries(indptr: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indptr of the chosen rows of a CSR matrix, and the positions of their entries."""
    starts = np.zeros(len(rows) + 1, np.int64)
    for i in range(len(rows)):
        starts[i + 1] = starts[i] + indptr[rows[i] + 1] - indptr[rows[i]]
    positions = np.empty(starts[-1], np.int64)
    for i in range(len(rows)):
        for e in range(starts[i], starts[i + 1]):
            positions[e] = indptr[rows[i]] + e - starts[i]
    return starts, positions


@kernel
def _reach(
    indptr: np.ndarray, indices: np.ndarray, seeds: np.ndarray, layers: int, most: int, enough: float
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes by distance from the seeds, and how many lie within each distance.

    After `most` hops, or with `enough` nodes, any layers that are left take every other node too.
    """
    met, order = np.zeros(len(indptr) - 1, np.bool_), np.empty(len(indptr), np.int32)
    sizes, found, done = np.empty(layers + 1, np.int64), 0, 0
    for node in seeds:
        order[found], found, met[node] = node, found + (not met[node]), True
    for hops in range(layers + 1):
        last = hops < layers and (hops == most or found >= enough)
        for node in range(len(met) if last else 0):
            order[found], found = node, found + (not met[node])
        sizes[hops] = found
        if last or hops == layers:
            break
        for hearer in order[done:found]:
            for e in range(indptr[hearer], indptr[hearer + 1]):
                sender = np.uint32(indices[e])
                order[found], found, met[sender] = sender, found + (not met[sender]), True
        done = sizes[hops]
    return order[:found], sizes[: hops + 1]


@kernel
def _renumber(
    indptr: np.ndarray, indices: np.ndarray, order: np.ndarray, hearers: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's place in `order`, and the rows of the first `hearers` of them in those numbers."""
    place, starts = np.empty(len(indptr) - 1, np.int32), np.zeros(hearers + 1, np.int64)
    for i in range(len(order)):
        place[order[i]] = i
    for i in range(hearers):
        starts[i + 1] = starts[i] + indptr[order[i] + 1] - indptr[order[i]]
    senders = np.empty(starts[-1], np.int32)
    for i in range(hearers):
        shift = indptr[order[i]] - starts[i]
        for e in range(starts[i], starts[i + 1]):
            senders[np.uint64(e)] = place[np.uint32(indices[np.uint64(e + shift)])]
    return place, starts, senders
