"""Nodes that k rounds of messages cannot tell apart, which layer k therefore computes once.

Small graphs repeat themselves: in a batch of molecules, a first layer sees a few hundred different atoms among
thousands. Twins are found by the Weisfeiler-Leman test, on 64-bit hashes. Each class has a row, and a class
that splits leaves its row to one of its parts, so a layer's classes are a prefix of the next one's.
"""

from dataclasses import dataclass

import numpy as np

from gnnbench.graph import Block
from gnnbench.jit import kernel, random_bits
from gnnbench.kernels.blocks import row_entries
from gnnbench.kernels.sparse import Sparse

# With more of the rows left than this, copying them between layers costs what was saved.
_WORTHWHILE = 0.75
_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Classes:
    """One layer's."""

    block: Block
    """Square, with a row for each class."""
    before: np.ndarray
    """int64 [classes + 1]: how many nodes the earlier rows stand for."""
    spread: Sparse
    """Copies these rows to the next layer's, or after the last layer to the nodes."""


def find_twins(
    block: Block, layers: int, nodes: np.ndarray, messages: np.ndarray | None
) -> tuple[np.ndarray, list[Classes]] | None:
    """A node for each of the first layer's rows, and each layer's classes. None if there are too few twins.

    `nodes` and `messages` are hashes of all that a layer reads of each.
    """
    carried = _NONE if messages is None else messages
    order, sizes, rows = _refine(
        block.indptr, block.indices, block.degree.view(np.int32), nodes, carried, layers
    )
    if len(sizes) <= layers:
        return None
    indptr, positions = row_entries(block.indptr, order[: sizes[-1]])
    senders, degree, steps = (
        block.indices[positions],
        block.degree[order[: sizes[-1]]],
        np.arange(len(nodes) + 1),
    )
    found = []
    for k, size in enumerate(sizes[1:].tolist(), 1):
        end = indptr[size]
        weight, ids = (
            None if own is None else own[positions[:end]] for own in (block.weight, block.edge_ids)
        )
        square = Block(indptr[: size + 1], rows[k - 1].take(senders[:end]), degree[:size], weight, ids)
        copied = rows[k] if k == layers else rows[k].take(order[: sizes[k + 1]])
        before = np.cumulative_sum(np.bincount(rows[k]), include_initial=True)
        found.append(Classes(square, before, Sparse(steps[: len(copied) + 1], copied, size)))
    return order[: sizes[1]], found


@kernel
def row_hashes(bits: np.ndarray) -> np.ndarray:
    """Of a float32 matrix, viewed as int32."""
    hashes = np.zeros(len(bits), np.int64)
    for row in range(len(bits)):
        for column in range(bits.shape[1]):
            hashes[row] += np.int64(random_bits(int(bits[row, column]), column))
    return hashes


@kernel
def _refine(
    indptr: np.ndarray, indices: np.ndarray, degree: np.ndarray, nodes: np.ndarray, messages: np.ndarray,
    layers: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """A node for each row, and after each round the number of rows and each node's. It may give up early."""
    count, slots = len(nodes), 2
    while slots < 2 * count:
        slots *= 2
    order, sizes = np.empty(count, np.int32), np.zeros(layers + 1, np.int64)
    rows, table = np.empty((layers + 1, count), np.int32), np.empty(slots, np.int32)
    hashes, sent, size, computed = nodes.copy(), np.empty(count, np.int64), 0, 0
    for k in range(layers + 1):
        for node in range(count if k else 0):
            sent[node] = random_bits(hashes[node], 0)
        for node in range(count if k else 0):
            total = random_bits(hashes[node], 1 + degree[node])  # A mean divides by it, whatever was dropped.
            for e in range(indptr[node], indptr[node + 1]):
                message = sent[np.uint32(indices[e])]
                total += random_bits(message, messages[e]) if len(messages) else np.uint64(message)
            hashes[node] = total
        for slot in range(slots):
            table[slot] = -1
        for i in range(-size, count):  # Those that have a row come first, and so keep it.
            node = order[i + sizes[k - 1]] if i < 0 else i
            slot = hashes[node] & slots - 1
            while table[slot] >= 0 and hashes[order[table[slot]]] != hashes[node]:
                slot = slot + 1 & slots - 1
            if i < 0:
                table[slot] = i + sizes[k - 1]
            elif table[slot] < 0:
                table[slot], order[size], size = size, node, size + 1
            rows[k, node] = table[slot]
        sizes[k], computed = size, computed + (size if k else 0)
        if computed + (layers - k) * size >= _WORTHWHILE * layers * count:
            return order, sizes[:0], rows
    return order, sizes, rows
