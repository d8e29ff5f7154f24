"""GraphSAGE sampling (Hamilton et al., 2017): at most H_k neighbors at hop k, uniformly without replacement."""

import numpy as np

from gnnbench.jit import random_below
from gnnbench.kernels.threads import Floats, Ints, Longs, Loop, pieces
from gnnbench.sampling.blocks import Messages, spans
from gnnbench.sampling.khop import KHop
from gnnbench.sampling.sampler import Job


class Neighbor(KHop):
    def __init__(self, job: Job, batch_size: int, fanout: tuple[int, ...]) -> None:
        super().__init__(job, batch_size)
        self.fanout = fanout

    def hop(self, frontier: np.ndarray, distance: int, key: int) -> Messages:
        if self.fanout[distance] < 0:
            return super().hop(frontier, distance, key)
        graph = self.job.graph
        starts, degrees, ends = spans(graph.indptr, frontier, self.fanout[distance])
        positions, senders, weight = (np.empty(ends[-1], kind) for kind in (np.int64, np.int32, np.float32))
        parts = pieces(16 * len(senders))
        _choose(len(frontier), parts, starts, degrees, ends, graph.indices, key, positions, senders, weight)
        own, edge_ids = graph.carried(positions)
        return Messages(np.diff(ends), senders, weight if own is None else weight * own, edge_ids)


@Loop
def _choose(
    piece: int, start: int, stop: int, starts: Longs, degrees: Longs, ends: Longs, indices: Ints, key: int,
    positions: Longs, senders: Ints, stands_for: Floats,
) -> None:  # fmt: skip
    """k of d messages, by Floyd's algorithm in k² steps or by one sweep in d. Each stands for d / k."""
    for i in range(start, stop):
        first, at, kept, degree = starts[i], ends[i], ends[i + 1] - ends[i], degrees[i]
        if kept * kept < 8 * degree:
            for last in range(degree - kept, degree):
                drawn, taken = first + random_below(key, at, last + 1), False
                for earlier in range(ends[i], at):
                    taken |= positions[earlier] == drawn
                positions[at] = first + last if taken else drawn
                at += 1
        else:
            for e in range(degree):
                if at < ends[i + 1]:
                    positions[at] = first + e
                    at += random_below(~key, first + e, degree - e) < ends[i + 1] - at
        for at in range(ends[i], ends[i + 1]):
            stands_for[at] = degree / kept
    for at in range(ends[start], ends[stop]):  # Apart, so that the cache misses overlap.
        senders[at] = indices[positions[at]]
