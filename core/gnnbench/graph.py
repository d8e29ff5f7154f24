"""The types that the stages share: the message graph, a layer's block of it, and a batch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnbench.jit import kernel

_VOTERS = 16


@dataclass(frozen=True, eq=False)
class Graph:
    """Who sends messages to whom, in CSR by destination: i hears from indices[indptr[i]:indptr[i + 1]]."""

    indptr: np.ndarray
    """int64 [nodes + 1]"""
    indices: np.ndarray
    """int32 [messages], ascending in each row of a graph made by `from_edges`."""
    weight: np.ndarray | None = None
    """float32 [messages]; None is all ones."""
    edge_ids: np.ndarray | None = None
    """int32 [messages]: each message's row of the edge features, kept when a layer reads them."""
    symmetric: bool = False
    """Each message has a reverse of the same weight, so the graph is its own transpose."""

    @classmethod
    def from_edges(
        cls,
        edge_index: np.ndarray,
        num_nodes: int,
        *,
        both_ways: bool = False,
        loops: bool = True,
        weight: np.ndarray | None = None,
        keep_ids: bool = False,
    ) -> Graph:
        """One message for each edge, and with `both_ways` one back. Parallel edges stay apart."""
        if edge_index.size and not 0 <= edge_index.min() <= edge_index.max() < num_nodes:
            raise ValueError(f"an edge names a node outside 0..{num_nodes - 1}")
        source, target = (np.ascontiguousarray(ends, np.int32) for ends in edge_index)
        with_ids = keep_ids or weight is not None
        indptr, indices, ids = _sort_messages(source, target, num_nodes, both_ways, loops, with_ids)
        weights = None if weight is None else weight.astype(np.float32)[ids]
        return cls(indptr, indices, weights, ids if keep_ids else None, both_ways)

    def contains(self, pairs: np.ndarray) -> np.ndarray:
        """For each (source, target) of int32 [n, 2], whether it is a message."""
        return _contains(self.indptr, self.indices, np.ascontiguousarray(pairs, np.int32))

    def carried(self, positions: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The `weight` and `edge_ids` of some messages."""
        weight, edge_ids = (None if own is None else own[positions] for own in (self.weight, self.edge_ids))
        return weight, edge_ids

    @property
    def targets(self) -> np.ndarray:
        """int32 [messages]: who receives each message."""
        return np.repeat(np.arange(self.num_nodes, dtype=np.int32), np.diff(self.indptr))

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def degree(self) -> np.ndarray:
        """float32 [nodes]: the weight that each node receives."""
        if self.weight is None:
            return np.diff(self.indptr).astype(np.float32)
        return row_sums(self.indptr, self.weight)

    @cached_property
    def communities(self) -> np.ndarray:
        """int32 [nodes]: a rough label that neighbors tend to share."""
        return _communities(self.indptr, self.indices)

    @cached_property
    def block(self) -> Block:
        """The whole graph as one layer's block."""
        return Block(self.indptr, self.indices, self.degree, self.weight, self.edge_ids, self.symmetric)


@dataclass(frozen=True, eq=False)
class Block:
    """The messages of one layer. Its destinations are the first `num_dst` of its `num_src` sources.

    With w the `weight` and d the `degree`, destination i aggregates over its messages e, sent by j:
      sum    Σ w_e x_j
      mean   Σ w_e x_j / d_i                                  (0 when d_i = 0)
      gcn    Σ w_e x_j / √((d_i + 1)(d_j + 1)) + x_i / (d_i + 1)
    A sampler that drops messages raises the weights of the rest, so each form estimates the whole graph's.
    """

    indptr: np.ndarray
    """int64 [num_dst + 1]"""
    indices: np.ndarray
    """int32 [messages]: positions among the sources."""
    degree: np.ndarray
    """float32 [num_src]: each source's degree in the whole message graph."""
    weight: np.ndarray | None = None
    edge_ids: np.ndarray | None = None
    symmetric: bool = False
    """The block is square and its own transpose, weights included."""

    @property
    def num_dst(self) -> int:
        return len(self.indptr) - 1

    @property
    def num_src(self) -> int:
        return len(self.degree)


@dataclass(frozen=True, eq=False)
class Batch:
    """What one step computes, whatever the task and the sampler."""

    nodes: np.ndarray | None
    """int32: the first block's sources as nodes of the message graph. None is every node, in order."""
    blocks: tuple[Block, ...]
    """One for each layer, the input's first; the same object may repeat. Empty for a model with no graph."""
    seeds: np.ndarray
    """int32 [n, 1] or [n, 2]: the rows of the last block, or with `graph_ptr` the graphs, to predict for."""
    items: np.ndarray
    """int64: the labelled examples that the first len(items) seeds stand for. Later seeds are negatives."""
    graph_ptr: np.ndarray | None = None
    """int64 [graphs + 1], in a batch of whole graphs."""
    loss_weight: np.ndarray | None = None
    """float32 [n]: corrects for seeds that are drawn more often than others."""

    @property
    def messages(self) -> int:
        return sum(len(block.indices) for block in self.blocks)


@kernel
def row_sums(indptr: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(indptr) - 1, np.float32)
    for row in range(len(sums)):
        for e in range(indptr[row], indptr[row + 1]):
            sums[row] += values[e]
    return sums


@kernel
def _sort_messages(
    source: np.ndarray, target: np.ndarray, num_nodes: int, both_ways: bool, loops: bool, with_ids: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A counting sort by sender and then one by receiver, which leaves each row ascending."""
    sent, received = np.zeros(num_nodes + 2, np.int64), np.zeros(num_nodes + 2, np.int64)
    for e in range(len(source)):
        u, v = source[e], target[e]
        if loops or u != v:
            sent[u + 2] += 1
            received[v + 2] += 1
        if both_ways and u != v:
            sent[v + 2] += 1
            received[u + 2] += 1
    for node in range(num_nodes):
        sent[node + 2] += sent[node + 1]
        received[node + 2] += received[node + 1]
    messages = sent[-1]
    by_sender = np.empty(messages, np.int32)  # The edge when its id is wanted, else just the receiver.
    for e in range(len(source)):
        u, v = source[e], target[e]
        if loops or u != v:
            by_sender[sent[u + 1]] = e if with_ids else v
            sent[u + 1] += 1
        if both_ways and u != v:
            by_sender[sent[v + 1]] = e if with_ids else u
            sent[v + 1] += 1
    indices, ids = np.empty(messages, np.int32), np.empty(messages if with_ids else 0, np.int32)
    for sender in range(num_nodes):
        for position in range(sent[sender], sent[sender + 1]):
            entry = by_sender[position]
            receiver = (target[entry] if source[entry] == sender else source[entry]) if with_ids else entry
            indices[received[receiver + 1]] = sender
            if with_ids:
                ids[received[receiver + 1]] = entry
            received[receiver + 1] += 1
    return received[:-1], indices, ids


@kernel
def _contains(indptr: np.ndarray, indices: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    found = np.empty(len(pairs), np.bool_)
    for p in range(len(pairs)):
        low, end = indptr[pairs[p, 1]], indptr[pairs[p, 1] + 1]
        high = end
        while low < high:
            middle = (low + high) // 2
            if indices[middle] < pairs[p, 0]:
                low = middle + 1
            else:
                high = middle
        found[p] = low < end and indices[low] == pairs[p, 0]
    return found


@kernel
def _communities(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Label propagation: twice over, each node takes the commonest label among a few of its senders."""
    label, heard = np.arange(len(indptr) - 1).astype(np.int32), np.empty(_VOTERS, np.int32)
    for _ in range(2):
        for node in range(len(label)):
            count, best = min(indptr[node + 1] - indptr[node], _VOTERS), np.int64(label[node])
            for i in range(_VOTERS):
                heard[i] = label[indices[indptr[node] + i]] if i < count else -1
            for i in range(count):
                votes = 0
                for j in range(_VOTERS):
                    votes += heard[j] == heard[i]
                best = max(best, votes << 32 | heard[i])
            label[node] = best & 0xFFFFFFFF
    return label
