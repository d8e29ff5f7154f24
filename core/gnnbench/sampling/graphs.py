"""Batches of whole graphs."""

from math import ceil

import numpy as np

from gnnbench.graph import Batch, Graph
from gnnbench.sampling.blocks import induce, ranges
from gnnbench.sampling.sampler import Job, Sampler


class WholeGraphs(Sampler):
    def __init__(self, job: Job, graph_ptr: np.ndarray, batch_size: int) -> None:
        super().__init__(job)
        self.graph_ptr, self.batch_size = graph_ptr, batch_size
        self.steps = ceil(len(job.seeds) / batch_size)

    def sample(self, epoch: int, step: int) -> Batch:
        # In the order of their graphs, the examples need no gathering after the pooling.
        items = np.sort(self.share(len(self.job.seeds), self.batch_size, epoch, step))
        return batch_graphs(self.job.graph, self.graph_ptr, self.job.seeds[items], items, self.job.layers)


def batch_graphs(
    graph: Graph, graph_ptr: np.ndarray, seeds: np.ndarray, items: np.ndarray, layers: int
) -> Batch:
    """The graphs that `seeds` name, each once, as one graph."""
    graphs, rows = np.unique(seeds, return_inverse=True)
    sizes, nodes = ranges(graph_ptr[graphs], graph_ptr[graphs + 1])
    nodes = nodes.astype(np.int32)
    blocks = (induce(graph, nodes)[0].block,) * layers
    return Batch(
        nodes,
        blocks,
        rows.reshape(seeds.shape).astype(np.int32),
        items,
        np.concatenate([[0], np.cumsum(sizes)]),
    )
