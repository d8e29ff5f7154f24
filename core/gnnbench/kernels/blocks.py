"""The blocks that compute some nodes of a graph exactly, and no row that they do not need."""

import numpy as np

from gnnbench.graph import Block, Graph
from gnnbench.jit import kernel


def exact_blocks(graph: Graph, nodes: np.ndarray, depth: int) -> tuple[np.ndarray, tuple[Block, ...]]:
    """The first block's sources, `nodes` first, and one block for each layer. They share their arrays."""
    order, sizes, indptr, indices = _reach(graph.indptr, graph.indices, nodes, depth)
    weight, edge_ids = (
        None if values is None else values[row_entries(graph.indptr, order[: sizes[-2]])[1]]
        for values in (graph.weight, graph.edge_ids)
    )
    degree = graph.degree[order]
    blocks = []
    for hop in reversed(range(depth)):
        end = indptr[sizes[hop]]
        extras = (None if values is None else values[:end] for values in (weight, edge_ids))
        blocks.append(Block(indptr[: sizes[hop] + 1], indices[:end], degree[: sizes[hop + 1]], *extras))  # type: ignore[arg-type]
    return order, tuple(blocks)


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
def _reach(indptr: np.ndarray, indices: np.ndarray, nodes: np.ndarray, depth: int) -> tuple[np.ndarray, ...]:
    """Nodes by distance from `nodes`, how many lie within each distance, and their rows in that order."""
    place = np.zeros(len(indptr) - 1, np.int32)  # 1 + position in `order`
    order = np.empty(len(place), np.int32)
    sizes = np.empty(depth + 1, np.int64)
    starts = np.zeros(len(indptr), np.int64)
    senders = np.empty(len(indices), np.int32)
    for i in range(len(nodes)):
        order[i] = nodes[i]
        place[nodes[i]] = i + 1
    found, done, at = len(nodes), 0, 0
    for hop in range(depth):
        sizes[hop] = found
        for i in range(done, found):
            for e in range(indptr[order[i]], indptr[order[i] + 1]):
                if place[indices[e]] == 0:
                    order[found] = indices[e]
                    found += 1
                    place[indices[e]] = found
                senders[at] = place[indices[e]] - 1
                at += 1
            starts[i + 1] = at
        done = sizes[hop]
    sizes[depth] = found
    return order[:found], sizes, starts[: done + 1], senders[:at]
