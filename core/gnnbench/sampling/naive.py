"""Random nodes and only the edges among them: the baseline that shows why the other strategies exist."""

from math import ceil

import numpy as np

from gnnbench.sampling.sampler import Job
from gnnbench.sampling.subgraph import Subgraphs


class Naive(Subgraphs):
    def __init__(self, job: Job, batch_size: int) -> None:
        super().__init__(job)
        self.batch_size = batch_size
        self.steps = ceil(job.graph.num_nodes / batch_size)

    def choose(self, epoch: int, step: int) -> np.ndarray:
        return self.share(self.job.graph.num_nodes, self.batch_size, epoch, step)
