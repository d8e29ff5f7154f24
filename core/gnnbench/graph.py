"""The types that the stages share: the message graph, a layer's block of it, and a batch."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gnnbench.jit import kernel


@dataclass(frozen=True, eq=False)
class Graph:
    """Who sends messages to whom, in CSR by destination: i hears from indices[indptr[i]:indptr[i + 1]]."""

    indptr: np.ndarray
    """int64 [nodes + 1]"""
    indices: np.ndarray
    """int32 [messages]"""
    weight: np.ndarray | None = None
    """float32 [messages]; None is all ones."""
    edge_ids: np.ndarray | None = None
    """int32 [messages]: each message's row of the edge features, kept when a layer reads them."""
    symmetric: bool = False
    """Each message has a reverse of the same weight, so the graph is its own transpose."""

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
