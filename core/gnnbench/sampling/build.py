"""From the `[sampler]` section to a sampler."""

import numpy as np

from gnnbench.config import samplers
from gnnbench.config.schema import Config
from gnnbench.progress import Progress
from gnnbench.sampling.cluster import Cluster
from gnnbench.sampling.edge_dropout import EdgeDropout
from gnnbench.sampling.full import Full
from gnnbench.sampling.graphs import WholeGraphs
from gnnbench.sampling.khop import KHop
from gnnbench.sampling.naive import Naive
from gnnbench.sampling.neighbor import Neighbor
from gnnbench.sampling.restart_walk import RestartWalk
from gnnbench.sampling.saint import Saint
from gnnbench.sampling.sampler import Job, Sampler


def build_sampler(config: Config, job: Job, graph_ptr: np.ndarray | None, progress: Progress) -> Sampler:
    """`graph_ptr` is given when the seeds are whole graphs."""
    sampler: Sampler
    if graph_ptr is None:
        sampler = _strategy(config.sampler, job, progress)
    else:
        sampler = WholeGraphs(job, graph_ptr, getattr(config.sampler, "batch_size", len(job.seeds)))
    rate = config.features.edge_dropout
    return EdgeDropout(sampler, rate) if rate else sampler


def _strategy(settings: samplers.Sampler, job: Job, progress: Progress) -> Sampler:
    match settings:
        case samplers.FullSampler():
            return Full(job)
        case samplers.NaiveSampler():
            return Naive(job, settings.batch_size)
        case samplers.KHopSampler():
            return KHop(job, settings.batch_size)
        case samplers.NeighborSampler():
            return Neighbor(job, settings.batch_size, settings.fanout)
        case samplers.RestartWalkSampler():
            return RestartWalk(job, settings)
        case samplers.ClusterSampler():
            return Cluster(job, settings, progress)
        case samplers.SaintSampler():
            return Saint(job, settings, progress)
        case samplers.SgcSampler():  # The features are propagated already, so its batches have no blocks.
            return Full(job) if settings.batch_size >= len(job.seeds) else KHop(job, settings.batch_size)
        case samplers.AutoSampler():
            raise ValueError("a strategy must be chosen before its sampler is built")
