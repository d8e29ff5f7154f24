"""Minibatches of examples, each with its whole K-hop computation graph."""

from math import ceil

import numpy as np

from gnnbench.graph import Batch
from gnnbench.sampling.blocks import Messages, grow, heard_by
from gnnbench.sampling.sampler import Job, Sampler


class KHop(Sampler):
    """Strategies that keep fewer messages override `hop`."""

    def __init__(self, job: Job, batch_size: int) -> None:
        super().__init__(job)
        self.batch_size = batch_size
        self.steps = ceil(len(job.seeds) / batch_size)
        self.rows_alone = not job.layers and job.seeds.shape[1] == 1

    def sample(self, epoch: int, step: int) -> Batch:
        job, items = self.job, self.share(len(self.job.seeds), self.batch_size, epoch, step)
        if self.rows_alone:
            return Batch(
                job.seeds[:, 0].take(items), (), np.arange(len(items), dtype=np.int32)[:, None], items
            )
        rng = job.stream("batch", epoch, step)
        seeds, key = job.with_negatives(job.seeds[items], rng), int(rng.integers(2**62))
        grown = grow(
            job.graph, job.graph.degree, seeds, job.layers, lambda nodes, k: self.hop(nodes, k, key + k)
        )
        return Batch(*grown, items)

    def hop(self, frontier: np.ndarray, distance: int, key: int) -> Messages:
        return heard_by(self.job.graph, frontier)[0]
