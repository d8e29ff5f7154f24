"""What every strategy is given, and the interface that the training loop sees."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from gnnbench.examples import random_stream
from gnnbench.graph import Batch, Graph

_REDRAWS = 8


@dataclass(frozen=True, eq=False)
class Job:
    """The training graph and its examples, in that graph's own node numbers."""

    graph: Graph
    seeds: np.ndarray
    """int32 [examples, 1] or [examples, 2]"""
    layers: int
    """Rounds of messages; 0 for a model with no graph."""
    seed: int
    whole_layers: int = 0
    """How many of the first layers must compute every node, as batch normalisation's statistics need."""
    negatives: int = 0
    """Non-edges to draw for each example."""
    linked: Graph | None = None
    """The training links, which are never drawn. Held-out links are unknown here, or they would leak."""

    def stream(self, purpose: str, *numbers: int) -> np.random.Generator:
        return random_stream(purpose, self.seed, *numbers)

    def with_negatives(
        self, seeds: np.ndarray, rng: np.random.Generator, nodes: np.ndarray | None = None
    ) -> np.ndarray:
        """`seeds` followed by fresh non-edges: of the whole graph, or as positions among `nodes`."""
        if self.linked is None:
            return seeds
        bound = self.graph.num_nodes if nodes is None else len(nodes)
        drawn, missing = [seeds], len(seeds) * self.negatives
        for _ in range(_REDRAWS):  # A nearly complete graph gets fewer than were asked for.
            pairs = rng.integers(bound, size=(missing, 2), dtype=np.int32)
            is_link = self.linked.contains(pairs if nodes is None else nodes[pairs])
            drawn.append(pairs.compress(~is_link & (pairs[:, 0] != pairs[:, 1]), 0))
            if not (missing := missing - len(drawn[-1])):
                break
        return np.concatenate(drawn)


class Sampler(ABC):
    """A batch depends on (seed, epoch, step) alone, so any thread may draw it, in any order."""

    steps: int
    """Batches in an epoch."""
    fixed = False
    """Every batch has the same nodes and blocks."""
    rows_alone = False
    """Each of a batch's nodes is an example, in order, and there are no blocks."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @abstractmethod
    def sample(self, epoch: int, step: int) -> Batch | None:
        """None when the batch holds no training example."""

    def share(self, count: int, size: int, epoch: int, step: int) -> np.ndarray:
        """This step's `size` of `count` things, which each epoch goes through in a new order."""
        return _shuffled(count, self.job.seed, epoch)[step * size : (step + 1) * size]


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return random_stream("order", seed, epoch).permutation(count)
