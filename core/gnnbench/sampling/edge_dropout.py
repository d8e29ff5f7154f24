"""DropEdge (Rong et al., 2020) on top of any strategy."""

from dataclasses import replace

import numpy as np

from gnnbench.graph import Batch, Block
from gnnbench.sampling.sampler import Sampler


class EdgeDropout(Sampler):
    def __init__(self, inner: Sampler, rate: float) -> None:
        super().__init__(inner.job)
        self.inner, self.rate, self.steps = inner, rate, inner.steps

    def sample(self, epoch: int, step: int) -> Batch | None:
        if (batch := self.inner.sample(epoch, step)) is None:
            return None
        rng = self.job.stream("edge dropout", epoch, step)
        thinned = {block: self._thin(block, rng) for block in dict.fromkeys(batch.blocks)}
        return replace(batch, blocks=tuple(thinned[block] for block in batch.blocks))

    def _thin(self, block: Block, rng: np.random.Generator) -> Block:
        kept = np.flatnonzero(rng.random(len(block.indices), np.float32) >= self.rate)
        weight = np.ones(len(kept), np.float32) if block.weight is None else block.weight[kept]
        edge_ids = None if block.edge_ids is None else block.edge_ids[kept]
        return Block(
            np.searchsorted(kept, block.indptr),
            block.indices[kept],
            block.degree,
            weight / (1 - self.rate),
            edge_ids,
        )
