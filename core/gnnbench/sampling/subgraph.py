"""What the strategies that choose a set of nodes share: the batch is the graph and the examples among them."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from gnnbench.graph import Batch, Graph
from gnnbench.kernels.blocks import exact_blocks
from gnnbench.sampling.blocks import induce
from gnnbench.sampling.sampler import Job, Sampler


class Subgraphs(Sampler):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        # With each example as an edge (a node as its loop), those inside a subgraph are induced like messages.
        self._examples = Graph.from_edges(job.seeds[:, [0, -1]].T, job.graph.num_nodes, keep_ids=True)

    @abstractmethod
    def choose(self, epoch: int, step: int) -> np.ndarray:
        """Distinct nodes."""

    def message_weights(self, subgraph: Graph, nodes: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Factors that let each node's remaining messages stand for all that it has."""
        kept = np.maximum(subgraph.degree, np.finfo(np.float32).eps)
        return np.repeat(self.job.graph.degree[nodes] / kept, np.diff(subgraph.indptr))

    def loss_weights(self, items: np.ndarray) -> np.ndarray | None:
        return None

    def examples_among(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which examples lie among `nodes`, and their seeds as positions there."""
        inside, _ = induce(self._examples, nodes)
        assert inside.edge_ids is not None
        seeds = np.column_stack([inside.indices, inside.targets][: self.job.seeds.shape[1]])
        return inside.edge_ids.astype(np.int64), seeds

    def sample(self, epoch: int, step: int) -> Batch | None:
        job, nodes = self.job, self.choose(epoch, step).astype(np.int32, copy=False)
        items, seeds = self.examples_among(nodes)
        if not len(items):
            return None
        seeds = job.with_negatives(seeds, job.stream("batch", epoch, step), nodes)
        subgraph, positions = induce(job.graph, nodes)
        weight = self.message_weights(subgraph, nodes, positions)
        subgraph = replace(
            subgraph, weight=weight if subgraph.weight is None else weight * subgraph.weight, symmetric=False
        )
        order, blocks, rows = exact_blocks(
            subgraph, job.graph.degree[nodes], seeds, job.layers, job.whole_layers
        )
        if (loss_weight := self.loss_weights(items)) is not None:
            loss_weight = np.pad(loss_weight, (0, len(rows) - len(items)), constant_values=loss_weight.mean())
        return Batch(nodes if order is None else nodes[order], blocks, rows, items, loss_weight=loss_weight)
