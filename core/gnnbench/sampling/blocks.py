"""Growing blocks outward from seeds, and cutting subgraphs out: what all strategies are built from.

Nodes are numbered in the order in which they are reached, and each is expanded once. So all the layers'
blocks are prefixes of one CSR, and each block's destinations are a prefix of its sources.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from gnnbench.graph import Block, Graph
from gnnbench.jit import kernel
from gnnbench.kernels.blocks import prefix

_scratch = threading.local()


@dataclass(frozen=True, eq=False)
class Messages:
    """What the nodes of a frontier receive, laid end to end."""

    counts: np.ndarray
    senders: np.ndarray
    weight: np.ndarray | None = None
    edge_ids: np.ndarray | None = None


Hop = Callable[[np.ndarray, int], Messages]
"""Chooses the messages of a frontier, given its distance from the seeds."""


class Numbering:
    """Consecutive numbers for a graph's nodes as they are met."""

    def __init__(self, number: np.ndarray, met: np.ndarray) -> None:
        self.number, self._met, self.count = number, met, 0

    def of(self, nodes: np.ndarray) -> np.ndarray:
        numbers, self.count = _number(
            np.ascontiguousarray(nodes, np.int32).ravel(), self.number, self._met, self.count
        )
        return numbers.reshape(nodes.shape)

    @property
    def nodes(self) -> np.ndarray:
        return self._met[: self.count].copy()


@contextmanager
def numbering(num_nodes: int) -> Iterator[Numbering]:
    """Each thread keeps one array as long as the graph and wipes what it used, so a batch costs its own size."""
    arrays = vars(_scratch).pop("arrays", None)
    if arrays is None or len(arrays[0]) < num_nodes:
        arrays = np.full(num_nodes, -1, np.int32), np.empty(num_nodes + 1, np.int32)
    numbers = Numbering(*arrays)
    yield numbers
    numbers.number[numbers.nodes] = -1
    _scratch.arrays = arrays


@kernel
def _number(nodes: np.ndarray, number: np.ndarray, met: np.ndarray, count: int) -> tuple[np.ndarray, int]:
    numbers = np.empty(len(nodes), np.int32)
    for i in range(len(nodes)):
        known = number[nodes[i]]  # With no branch, which would be a coin's toss.
        numbers[i] = number[nodes[i]] = known + (known < 0) * (count + 1)
        met[count] = nodes[i]
        count += known < 0
    return numbers, count


def grow(
    graph: Graph, degree: np.ndarray, seeds: np.ndarray, layers: int, hop: Hop
) -> tuple[np.ndarray, tuple[Block, ...], np.ndarray]:
    """The nodes, the blocks and the seeds' rows of the computation graph that `hop` picks."""
    with numbering(graph.num_nodes) as numbers:
        rows = numbers.of(seeds)
        reached, hops = [0, numbers.count], []
        for distance in range(layers):
            messages = hop(numbers.nodes[reached[-2] :], distance)
            hops.append(replace(messages, senders=numbers.of(messages.senders)))
            reached.append(numbers.count)
        nodes = numbers.nodes
    if not layers:
        return nodes, (), rows
    whole = _joined(hops, degree[nodes])
    return nodes, tuple(prefix(whole, reached[k], reached[k + 1]) for k in range(layers, 0, -1)), rows


def ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lengths of the ranges, and their members end to end."""
    counts = ends - starts
    return counts, np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def induce(graph: Graph, nodes: np.ndarray) -> tuple[Graph, np.ndarray]:
    """The graph among distinct `nodes`, numbered in their order, and where its messages lay in `graph`."""
    with numbering(graph.num_nodes) as numbers:
        numbers.of(nodes)
        indptr, indices, positions = _induce(graph.indptr, graph.indices, numbers.nodes, numbers.number)
    return Graph(indptr, indices, *graph.carried(positions), graph.symmetric), positions


@kernel
def _induce(
    indptr: np.ndarray, indices: np.ndarray, nodes: np.ndarray, number: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    most = 1
    for node in nodes:
        most += indptr[node + 1] - indptr[node]
    ends, senders, positions = (
        np.zeros(len(nodes) + 1, np.int64),
        np.empty(most, np.int32),
        np.empty(most, np.int64),
    )
    kept = 0
    for i in range(len(nodes)):
        for e in range(indptr[nodes[i]], indptr[nodes[i] + 1]):
            senders[kept], positions[kept] = number[indices[e]], e
            kept += senders[kept] >= 0
        ends[i + 1] = kept
    return ends, senders[:kept], positions[:kept]


def _joined(hops: list[Messages], degree: np.ndarray) -> Block:
    indptr = np.cumsum(np.concatenate([[0], *(hop.counts for hop in hops)]))
    weight = None
    if any(hop.weight is not None for hop in hops):
        weights = [np.ones(len(hop.senders)) if hop.weight is None else hop.weight for hop in hops]
        weight = np.concatenate(weights, dtype=np.float32)
    ids = [hop.edge_ids for hop in hops if hop.edge_ids is not None]
    return Block(
        indptr,
        np.concatenate([hop.senders for hop in hops]),
        degree,
        weight,
        np.concatenate(ids) if ids else None,
    )
