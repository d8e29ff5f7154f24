"""Each strategy's cost as the textbooks give it, with K layers, mean degree D and M nodes or seeds a batch."""

import math

from gnnbench.analysis.reports import Work
from gnnbench.config import samplers
from gnnbench.config.schema import Config


def textbook(config: Config, nodes: int, messages: int, seeds: int | None = None) -> tuple[str, Work] | None:
    """The formula for the messages of one batch, and what it comes to. The config is resolved.

    An undirected edge is two `messages`. `seeds` is how many nodes a batch predicts for, by default its size.
    """
    layers = 0 if config.model.layer == "mlp" else config.model.layers
    degree, sampler = messages / max(nodes, 1), config.sampler
    seeds = seeds or getattr(sampler, "batch_size", nodes)
    match sampler:
        case samplers.FullSampler():
            return "2K·|E|", Work(nodes=nodes, messages=layers * messages)
        case samplers.NaiveSampler():
            size = min(sampler.batch_size, nodes)
            return "K·M·D·M/N", Work(nodes=size, messages=layers * size * degree * size / nodes)
        case samplers.KHopSampler():
            return "M·D^K", _tree(seeds, [degree] * layers)
        case samplers.NeighborSampler() | samplers.RestartWalkSampler():
            return "M·ΠH", _tree(seeds, [degree if most < 0 else most for most in sampler.fanout[:layers]])
        case samplers.ClusterSampler():
            return "K·M·D", _subgraph(nodes * min(sampler.parts_per_batch / sampler.parts, 1), layers, degree)
        case samplers.SaintSampler():
            return "K·M·D", _subgraph(
                min(sampler.batch_size * (sampler.walk_length + 1), nodes), layers, degree
            )
        case samplers.SgcSampler():
            return "0", Work(nodes=seeds, messages=0)
    return None


def _tree(seeds: int, branching: list[float]) -> Work:
    """Its leaves, as if no node were met twice."""
    leaves = min(math.prod(map(float, branching), start=float(seeds)), 1e30)
    return Work(nodes=leaves, messages=leaves if branching else 0)


def _subgraph(nodes: float, layers: int, degree: float) -> Work:
    return Work(nodes=nodes, messages=layers * nodes * degree)
