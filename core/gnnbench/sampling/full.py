"""Full batch: every training example in each step, and every message that reaches it."""

import numpy as np

from gnnbench.graph import Batch
from gnnbench.kernels.blocks import exact_blocks
from gnnbench.sampling.sampler import Job, Sampler


class Full(Sampler):
    steps = 1
    fixed = True

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        items = np.arange(len(job.seeds))
        if job.negatives:  # Any node may be drawn.
            self._batch = Batch(None, (job.graph.block,) * job.layers, job.seeds, items)
        else:
            found = exact_blocks(
                job.graph, job.graph.degree, job.seeds, job.layers, job.whole_layers, grouped=True
            )
            self._batch = Batch(*found, items)

    def sample(self, epoch: int, step: int) -> Batch:
        batch = self._batch
        if not self.job.negatives:
            return batch
        seeds = self.job.with_negatives(batch.seeds, self.job.stream("batch", epoch, step))
        return Batch(batch.nodes, batch.blocks, seeds, batch.items)
