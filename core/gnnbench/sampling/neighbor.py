"""GraphSAGE sampling (Hamilton et al., 2017): at most H_k neighbors at hop k, uniformly without replacement."""

from dataclasses import replace

import numpy as np

from gnnbench.jit import kernel, random_below
from gnnbench.sampling.blocks import Messages, messages_at
from gnnbench.sampling.khop import KHop
from gnnbench.sampling.sampler import Job


class Neighbor(KHop):
    def __init__(self, job: Job, batch_size: int, fanout: tuple[int, ...]) -> None:
        super().__init__(job, batch_size)
        self.fanout = fanout

    def hop(self, frontier: np.ndarray, distance: int, key: int) -> Messages:
        if self.fanout[distance] < 0:
            return super().hop(frontier, distance, key)
        counts, positions, stands_for = _choose(self.job.graph.indptr, frontier, self.fanout[distance], key)
        messages = messages_at(self.job.graph, counts, positions)
        return replace(
            messages, weight=stands_for if messages.weight is None else stands_for * messages.weight
        )


@kernel
def _choose(
    indptr: np.ndarray, frontier: np.ndarray, fanout: int, key: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Floyd's algorithm. Each of the k messages kept out of d stands for d / k of them."""
    counts, starts, degrees = np.empty((3, len(frontier)), np.int64)
    total = widest = 0
    for i in range(len(frontier)):
        starts[i] = indptr[frontier[i]]
        degrees[i] = indptr[frontier[i] + 1] - starts[i]
        counts[i] = min(degrees[i], fanout)
        total += counts[i]
        widest = max(widest, degrees[i])
    positions, stands_for = np.empty(total, np.int64), np.empty(total, np.float32)
    taken_by = np.zeros(widest, np.int32)
    at = 0
    for i in range(len(frontier)):
        for last in range(degrees[i] - counts[i], degrees[i]):
            pick = last
            if degrees[i] > fanout:
                drawn = int(random_below(key, at, last + 1))
                pick = last if taken_by[drawn] == i + 1 else drawn
                taken_by[pick] = i + 1
            positions[at], stands_for[at] = starts[i] + pick, degrees[i] / counts[i]
            at += 1
    return counts, positions, stands_for
