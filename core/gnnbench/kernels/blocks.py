"""The blocks that compute some nodes of a graph exactly, and no row that they do not need."""

from dataclasses import replace

import numpy as np

from gnnbench.graph import Block, Graph
from gnnbench.jit import kernel

# A symmetric block needs no transpose, which pays for computing a few rows that nobody reads.
_NEARLY_ALL = 0.9


def exact_blocks(
    graph: Graph, degree: np.ndarray, seeds: np.ndarray, layers: int, whole_layers: int = 0
) -> tuple[np.ndarray | None, tuple[Block, ...], np.ndarray]:
    """The nodes (None for all, in order), a block for each layer, and the seeds' rows.

    The first `whole_layers`, and those that need nearly all nodes, share one square block.
    """
    if layers and layers == whole_layers:
        return None, (replace(graph.block, degree=degree),) * layers, seeds
    flat, enough = np.ascontiguousarray(seeds, np.int32).ravel(), _NEARLY_ALL * graph.num_nodes
    place, order, sizes, indptr, indices = _reach(
        graph.indptr, graph.indices, flat, layers, layers - whole_layers, enough
    )
    narrow = len(sizes) - 1
    if layers and not narrow:
        return exact_blocks(graph, degree, seeds, layers, layers)
    weight, edge_ids = (
        None if values is None else values[row_entries(graph.indptr, order[: len(indptr) - 1])[1]]
        for values in (graph.weight, graph.edge_ids)
    )
    whole = Block(indptr, indices, degree[order], weight, edge_ids)
    square = (replace(whole, symmetric=graph.symmetric),) * (layers - narrow)
    shrinking = (prefix(whole, sizes[hop - 1], sizes[hop]) for hop in range(narrow, 0, -1))
    return order, (*square, *shrinking), place[seeds] - 1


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
) -> tuple[np.ndarray, ...]:
    """Each node's position + 1, the nodes by distance, how many lie within each distance, and their rows.

    After `most` hops, or with `enough` nodes, any layers that are left take every other node too.
    """
    place, order = np.zeros(len(indptr) - 1, np.int32), np.empty(len(indptr) - 1, np.int32)
    sizes, starts = np.empty(layers + 1, np.int64), np.zeros(len(indptr), np.int64)
    senders = np.empty(len(indices), np.int32)
    found = done = at = hops = 0
    for node in seeds:
        if not place[node]:
            order[found], place[node], found = node, found + 1, found + 1
    while hops < layers:
        last = hops == most or found >= enough
        if last and not hops:
            break
        if last:
            for node in range(len(place)):
                if not place[node]:
                    order[found], place[node], found = node, found + 1, found + 1
        sizes[hops] = found
        for i in range(done, found):
            for e in range(indptr[order[i]], indptr[order[i] + 1]):
                if not place[indices[e]]:
                    order[found], place[indices[e]], found = indices[e], found + 1, found + 1
                senders[at] = place[indices[e]] - 1
                at += 1
            starts[i + 1] = at
        done = sizes[hops]
        if last:
            break
        hops += 1
    sizes[hops] = found
    return place, order[:found], sizes[: hops + 1], starts[: done + 1], senders[:at]
