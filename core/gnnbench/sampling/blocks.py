"""Growing blocks outward from seeds, and cutting subgraphs out: what all strategies are built from.

Nodes are numbered hop by hop as they are reached, and each is expanded once. So all the layers'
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
from gnnbench.kernels.lanes import given, lowest_bit, prefetch, zeros
from gnnbench.kernels.threads import Ints, Longs, Loop, pieces

_scratch = threading.local()
# From this many messages on, a hop's senders are marked in a few bitmaps at once, and numbered from those.
_MANY, _MARKERS = 2**13, 2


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

    def of_many(self, nodes: np.ndarray) -> np.ndarray:
        """Like `of`. If they are many, the new ones go in ascending order, in which their rows are quicker to read."""
        words = (len(self.number) + 63) // 64
        if len(nodes) < max(_MANY, 2 * words):
            return self.of(nodes)
        marks, numbers = np.zeros((_MARKERS, words), np.int64), np.empty(len(nodes), np.int32)
        _mark(len(nodes), _MARKERS, nodes, marks, words)
        self.count = _number_marked(np.bitwise_or.reduce(marks), self.number, self._met, self.count)
        _look_up(len(nodes), pieces(4 * len(nodes)), nodes, self.number, numbers)
        return numbers

    @property
    def nodes(self) -> np.ndarray:
        return self._met[: self.count].copy()


@contextmanager
def numbering(num_nodes: int) -> Iterator[Numbering]:
    """Each thread keeps one array as long as the graph and wipes what it used, so a batch costs its own size."""
    arrays = vars(_scratch).pop("arrays", None)
    if arrays is None or len(arrays[0]) < num_nodes:
        arrays = np.full(num_nodes, -1, np.int32), np.empty(num_nodes + 1, np.int32)
    numbers = Numbering(arrays[0][:num_nodes], arrays[1])
    yield numbers
    if numbers.count > num_nodes // 32:
        numbers.number[:] = -1
    else:
        numbers.number[numbers.nodes] = -1
    _scratch.arrays = arrays


@kernel
def _number(nodes: np.ndarray, number: np.ndarray, met: np.ndarray, count: int) -> tuple[np.ndarray, int]:
    numbers = np.empty(len(nodes), np.int32)
    for i in range(len(nodes)):
        node = np.uint32(nodes[i])  # Unsigned, it is not checked for counting from the end.
        known = number[node]  # With no branch, which would be a coin's toss.
        numbers[i] = number[node] = known + (known < 0) * (count + 1)
        met[np.uint32(count)] = node
        count += known < 0
    return numbers, count


@Loop
def _mark(piece: int, start: int, stop: int, nodes: Ints, marks: Longs, words: int) -> None:
    """A bit for each node, in this piece's own words."""
    for i in range(start, stop):
        marks[piece * words + (nodes[i] >> 6)] |= 1 << (nodes[i] & 63)


@kernel
def _number_marked(marks: np.ndarray, number: np.ndarray, met: np.ndarray, count: int) -> int:
    for word in range(len(marks)):
        bits = marks[word]
        while bits:
            node = np.uint32(64 * word + lowest_bit(bits))
            known = number[node]
            number[node], met[np.uint32(count)] = known + (known < 0) * (count + 1), node
            count, bits = count + (known < 0), bits & bits - 1
    return count


@Loop
def _look_up(piece: int, start: int, stop: int, nodes: Ints, number: Ints, numbers: Ints) -> None:
    for i in range(start, stop):
        numbers[i] = number[nodes[i]]


def grow(
    graph: Graph, degree: np.ndarray, seeds: np.ndarray, layers: int, hop: Hop
) -> tuple[np.ndarray, tuple[Block, ...], np.ndarray]:
    """The nodes, the blocks and the seeds' rows of the computation graph that `hop` picks."""
    with numbering(graph.num_nodes) as numbers:
        rows = numbers.of(seeds)
        reached, hops = [0, numbers.count], []
        for distance in range(layers):
            messages = hop(numbers.nodes[reached[-2] :], distance)
            hops.append(replace(messages, senders=numbers.of_many(messages.senders)))
            reached.append(numbers.count)
        nodes = numbers.nodes
    if not layers:
        return nodes, (), rows
    whole = _joined(hops, degree.take(nodes))
    return nodes, tuple(prefix(whole, reached[k], reached[k + 1]) for k in range(layers, 0, -1)), rows


def ranges(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lengths of the ranges, and their members end to end."""
    counts = ends - starts
    return counts, np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


def heard_by(
    graph: Graph, nodes: np.ndarray, number: np.ndarray | None = None
) -> tuple[Messages, np.ndarray]:
    """All the messages of `nodes`, or those whose sender has a `number`, and where they lie in `graph`."""
    starts, _, ends = spans(graph.indptr, nodes, len(graph.indices))
    counts, senders = np.empty(len(nodes), np.int64), np.empty(ends[-1], np.int32)
    positions, parts = np.empty(ends[-1], np.int64), pieces(4 * len(senders), 8)
    kept = np.empty((parts, 2), np.int64)
    _listen(len(nodes), parts, starts, ends, graph.indices, number, counts, senders, positions, kept)
    if counts.sum() < len(senders):
        senders, positions = (np.concatenate([own[a:b] for a, b in kept]) for own in (senders, positions))
    return Messages(counts, senders, *graph.carried(positions)), positions


def induce(graph: Graph, nodes: np.ndarray) -> tuple[Graph, np.ndarray]:
    """The graph among distinct `nodes`, numbered in their order, and where its messages lay in `graph`."""
    with numbering(graph.num_nodes) as numbers:
        numbers.of(nodes)
        found, positions = heard_by(graph, numbers.nodes, numbers.number)
    indptr = np.cumulative_sum(found.counts, include_initial=True)
    return Graph(indptr, found.senders, found.weight, found.edge_ids, graph.symmetric), positions


@kernel
def spans(indptr: np.ndarray, frontier: np.ndarray, fanout: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each node's messages start in the graph, how many it has, and where those kept end in the batch."""
    starts, degrees = np.empty((2, len(frontier)), np.int64)
    ends, end = np.zeros(len(frontier) + 1, np.int64), 0
    for i in range(len(frontier)):
        start, stop = indptr[np.uint32(frontier[i])], indptr[np.uint32(frontier[i] + 1)]
        end += min(stop - start, fanout)
        starts[i], degrees[i], ends[i + 1] = start, stop - start, end
    return starts, degrees, ends


@Loop
def _listen(
    piece: int, start: int, stop: int, starts: Longs, ends: Longs, indices: Ints, number: Ints, counts: Longs,
    senders: Ints, positions: Longs, kept: Longs,
) -> None:  # fmt: skip
    """Each piece packs what it keeps at the start of its own room, and notes that range in `kept`."""
    at = kept[2 * piece] = ends[start]
    for i in range(start, stop):
        prefetch(zeros(), indices, starts[min(i + 8, stop - 1)])
        first = at
        for e in range(starts[i], starts[i] + ends[i + 1] - ends[i]):
            sender = number[indices[e]] if given(number) else indices[e]
            senders[at], positions[at] = sender, e
            at += sender >= 0
        counts[i] = at - first
    kept[2 * piece + 1] = at


def _joined(hops: list[Messages], degree: np.ndarray) -> Block:
    indptr = np.cumulative_sum(np.concatenate([hop.counts for hop in hops]), include_initial=True)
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
