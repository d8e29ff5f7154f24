"""GraphSAINT (Zeng et al., 2020): the subgraph that random walks reach, with the paper's normalisation."""

from math import ceil

import numpy as np

from gnnbench.config.samplers import SaintSampler
from gnnbench.graph import Graph
from gnnbench.progress import Progress
from gnnbench.sampling.blocks import induce
from gnnbench.sampling.sampler import Job
from gnnbench.sampling.subgraph import Subgraphs
from gnnbench.sorting import sorted_unique


class Saint(Subgraphs):
    """Draws subgraphs beforehand and counts how often each node, message and example is in one."""

    def __init__(self, job: Job, settings: SaintSampler, progress: Progress) -> None:
        super().__init__(job)
        self.settings, graph = settings, job.graph
        # Each count starts at 1, which keeps the weight of what was never drawn finite.
        self._node_draws, self._message_draws, self._example_draws = (
            np.ones(size, np.float32) for size in (graph.num_nodes, len(graph.indices), len(job.seeds))
        )
        self._subgraphs, drawn, wanted = 1, 0, settings.coverage * graph.num_nodes
        while drawn < wanted:
            progress("Estimating GraphSAINT's normalisation", drawn, wanted)
            nodes = self.choose(0, self._subgraphs)
            self._node_draws[nodes] += 1
            self._message_draws[induce(graph, nodes)[1]] += 1
            self._example_draws[self.examples_among(nodes)[0]] += 1
            self._subgraphs += 1
            drawn += len(nodes)
        self.steps = ceil(graph.num_nodes * (self._subgraphs - 1) / drawn)

    def choose(self, epoch: int, step: int) -> np.ndarray:
        graph, rng = self.job.graph, self.job.stream("walks", epoch, step)
        here = rng.integers(graph.num_nodes, size=min(self.settings.batch_size, 16 * graph.num_nodes))
        visited = [here]
        for _ in range(self.settings.walk_length):
            here = here[graph.indptr[here + 1] > graph.indptr[here]]
            here = graph.indices[rng.integers(graph.indptr[here], graph.indptr[here + 1])]
            visited.append(here)
        return sorted_unique(np.concatenate(visited))

    def message_weights(self, subgraph: Graph, nodes: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """1 / P(message drawn | its receiver drawn)"""
        return np.repeat(self._node_draws[nodes], np.diff(subgraph.indptr)) / self._message_draws[positions]

    def loss_weights(self, items: np.ndarray) -> np.ndarray:
        """1 / P(example drawn), scaled so that the batch's mean estimates the mean over all examples."""
        return self._subgraphs * len(items) / len(self.job.seeds) / self._example_draws[items]
