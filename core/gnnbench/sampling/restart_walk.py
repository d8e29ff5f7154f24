"""PinSAGE's neighborhoods (Ying et al., 2018): the nodes that walks with restart visit most."""

import numpy as np

from gnnbench.config.samplers import RestartWalkSampler
from gnnbench.jit import kernel, random_bits
from gnnbench.sampling.blocks import Messages
from gnnbench.sampling.khop import KHop
from gnnbench.sampling.sampler import Job

_TOGETHER = 32


class RestartWalk(KHop):
    def __init__(self, job: Job, settings: RestartWalkSampler) -> None:
        super().__init__(job, settings.batch_size)
        self.settings = settings

    def hop(self, frontier: np.ndarray, distance: int, key: int) -> Messages:
        """A node's degree is shared among its chosen senders in proportion to their visits."""
        graph, steps, fanout = self.job.graph, self.settings.walk_steps, self.settings.fanout[distance]
        most = steps if fanout < 0 else min(fanout, steps)
        counts, senders, share = _most_visited(
            graph.indptr, graph.indices, frontier, most, steps, self.settings.restart, key
        )
        return Messages(counts, senders, share * np.repeat(graph.degree[frontier], counts))


@kernel
def _walk(
    indptr: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
    restart: float,
    key: int,
    first: int,
    trail: np.ndarray,
) -> None:
    """Fill trail[walk, step]. The walks advance together, so that their cache misses overlap."""
    here, goes_back = starts.copy(), np.uint64(restart * 2**32)
    for step in range(trail.shape[1]):
        for walk in range(len(starts)):
            bits = random_bits(key, (first + walk) * trail.shape[1] + step)
            node, degree = starts[walk], np.uint64(indptr[here[walk] + 1] - indptr[here[walk]])
            if degree:
                node = indices[
                    indptr[here[walk]] + np.int64((bits >> np.uint64(32)) * degree >> np.uint64(32))
                ]
            trail[walk, step] = node
            here[walk] = starts[walk] if bits & np.uint64(0xFFFFFFFF) < goes_back else node


@kernel
def _most_visited(
    indptr: np.ndarray,
    indices: np.ndarray,
    frontier: np.ndarray,
    most: int,
    steps: int,
    restart: float,
    key: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    counts = np.zeros(len(frontier), np.int64)
    senders, share = np.empty(len(frontier) * most, np.int32), np.empty(len(frontier) * most, np.float32)
    trail, visits = np.empty((_TOGETHER, steps), np.int32), np.zeros(len(indptr), np.int32)
    at = 0
    for i in range(len(frontier)):
        if i % _TOGETHER == 0:
            _walk(indptr, indices, frontier[i : i + _TOGETHER], restart, key, i, trail)
        path, start = trail[i % _TOGETHER], at
        for node in path:
            visits[node] += node != frontier[i]
        for node in path:  # Insert each node once into the falling list of the most visited.
            seen, visits[node] = visits[node], 0
            if seen and (at - start < most or seen > share[at - 1]):
                at += at - start < most
                slot = at - 1
                while slot > start and share[slot - 1] < seen:
                    senders[slot], share[slot] = senders[slot - 1], share[slot - 1]
                    slot -= 1
                senders[slot], share[slot] = node, seen
        total = 0.0
        for slot in range(start, at):
            total += share[slot]
        for slot in range(start, at):
            share[slot] /= total
        counts[i] = at - start
    return counts, senders[:at], share[:at]
