"""PinSAGE's neighborhoods (Ying et al., 2018): the nodes that walks with restart visit most."""

import numpy as np

from gnnbench.config.samplers import RestartWalkSampler
from gnnbench.jit import random_bits
from gnnbench.kernels.lanes import prefetch, zeros
from gnnbench.kernels.threads import Floats, Ints, Longs, Loop, inlined, pieces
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
        most, bits = steps if fanout < 0 else min(fanout, steps), (8 * steps - 1).bit_length()
        parts = pieces(16 * len(frontier) * steps, 16)
        trails, tallies = (
            np.empty((parts, _TOGETHER * (steps + 3)), np.int64),
            np.zeros((parts, 2 << bits), np.int32),
        )
        senders, share = (
            np.empty((len(frontier), most + 1), np.int32),
            np.zeros((len(frontier), most + 1), np.float32),
        )
        _most_visited(
            len(frontier), parts, graph.indptr, graph.indices, frontier, most, steps, key, bits, trails, tallies,
            senders, share, self.settings.restart,
        )  # fmt: skip
        chosen = share > 0
        share *= graph.degree[frontier, None]
        return Messages(np.count_nonzero(chosen, 1), senders[chosen], share[chosen])


@Loop
def _most_visited(
    piece: int, start: int, stop: int, indptr: Longs, indices: Ints, frontier: Ints, most: int, steps: int,
    key: int, bits: int, trails: Longs, tallies: Ints, senders: Ints, share: Floats, restart: float,
) -> None:  # fmt: skip
    """Each piece has its own room in `trails` and `tallies`. Walks go together, so their cache misses overlap."""
    here = piece * _TOGETHER * (steps + 3)
    edge, trail, goes_back = here + _TOGETHER, here + 2 * _TOGETHER, np.uint64(restart * 2**32)
    for first in range(start, stop, _TOGETHER):
        walks = min(_TOGETHER, stop - first)
        for walk in range(walks):
            trails[here + walk] = frontier[first + walk]
        for step in range(steps):
            for walk in range(walks):
                drawn = random_bits(key, (first + walk) * steps + step)
                low = indptr[trails[here + walk]]
                degree = np.uint64(indptr[trails[here + walk] + 1] - low)
                chosen = low + np.int64((drawn >> np.uint64(32)) * degree >> np.uint64(32))
                prefetch(zeros(), indices, chosen)
                trails[edge + walk] = chosen if degree else -1
                trails[here + walk] = drawn & np.uint64(0xFFFFFFFF) >= goes_back
            for walk in range(walks):
                home = np.int64(frontier[first + walk])
                node = np.int64(indices[trails[edge + walk]]) if trails[edge + walk] >= 0 else home
                trails[trail + walk * steps + step] = node
                trails[here + walk] = home + trails[here + walk] * (node - home)
                prefetch(zeros(), indptr, trails[here + walk])
        for walk in range(walks):
            path = trails, trail + walk * steps, steps, frontier[first + walk]
            _keep_most(
                path, tallies, piece * 2 << bits, bits, most, senders, share, (first + walk) * (most + 1)
            )


@inlined
def _keep_most(
    path: tuple, tallies: Ints, table: int, bits: int, most: int, senders: Ints, share: Floats, out: int
) -> None:
    """Of equally visited nodes the first ones stay. `tallies` holds a hash table, and is left at zero."""
    trails, trail, steps, home = path
    visits, distinct, mask = table + (1 << bits), 0, (1 << bits) - 1
    for step in range(steps):  # The path shrinks, in place, to the slots of its distinct nodes.
        node = trails[trail + step]
        slot = (node * 0x9E3779B1 & 0xFFFFFFFF) >> 32 - bits
        while (tallies[visits + slot] > 0) & (tallies[table + slot] != node):
            slot = slot + 1 & mask
        away = node != home
        trails[trail + distinct], tallies[table + slot] = slot, node
        distinct += away & (tallies[visits + slot] == 0)
        tallies[visits + slot] += away
    least, above = 0, distinct
    while above > most:
        least, above = least + 1, 0
        for i in range(distinct):
            above += tallies[visits + trails[trail + i]] > least
    at, ties, total = out, most - above, 0
    for i in range(distinct):
        slot = trails[trail + i]
        seen, tallies[visits + slot] = tallies[visits + slot], 0
        tied = (seen == least) & (ties > 0)
        stays = (seen > least) | tied
        senders[at], share[at] = tallies[table + slot], seen * stays
        at, ties, total = at + stays, ties - tied, total + seen * stays
    for i in range(out, at):
        share[i] /= total
