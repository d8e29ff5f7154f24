"""Cluster-GCN (Chiang et al., 2019): each batch is a few METIS parts and the edges among them."""

from math import ceil

import numpy as np

from gnnbench.cache import cached_arrays, digest
from gnnbench.config.samplers import ClusterSampler
from gnnbench.examples import random_stream
from gnnbench.graph import Graph
from gnnbench.progress import Progress
from gnnbench.sampling.blocks import ranges
from gnnbench.sampling.sampler import Job
from gnnbench.sampling.subgraph import Subgraphs
from gnnbench.sorting import sorted_unique

# METIS needs about 100 bytes for each message, and a random sample of them shows the same communities.
_MOST_MESSAGES = 16_000_000


class Cluster(Subgraphs):
    def __init__(self, job: Job, settings: ClusterSampler, progress: Progress) -> None:
        super().__init__(job)
        progress(f"Partitioning into {settings.parts:,} parts")
        key = digest(job.graph.indptr, job.graph.indices, settings.parts)
        part = cached_arrays("parts", key, lambda: {"part": partition(job.graph, settings.parts)})["part"]
        self.part, sizes = part, np.bincount(part)
        self._members = np.argsort(part, kind="stable").astype(np.int32)
        self._ends = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
        self._per_batch = settings.parts_per_batch
        self.steps = ceil((len(self._ends) - 1) / self._per_batch)

    def choose(self, epoch: int, step: int) -> np.ndarray:
        parts = self.share(len(self._ends) - 1, self._per_batch, epoch, step)
        return self._members[ranges(self._ends[parts], self._ends[parts + 1])[1]]


def partition(graph: Graph, parts: int) -> np.ndarray:
    """Each node's part. METIS crashes on direction, duplicates and loops, so it is given a copy with none."""
    import pymetis

    from gnnbench.structure import simple_symmetric

    if len(graph.indices) > _MOST_MESSAGES:
        kept = sorted_unique(random_stream("thinning").integers(len(graph.indices), size=_MOST_MESSAGES // 2))
        graph = Graph(np.searchsorted(kept, graph.indptr), graph.indices[kept])
    links = simple_symmetric(graph)
    if parts == 1 or 2 * parts > graph.num_nodes or not links.nnz:
        return np.arange(graph.num_nodes) * parts // graph.num_nodes
    index = pymetis.zero_copy_dtype()
    adjacency = pymetis.CSRAdjacency(links.indptr.astype(index), links.indices.astype(index))
    return np.asarray(pymetis.part_graph(parts, adjacency, options=pymetis.Options(seed=0)).vertex_part)
