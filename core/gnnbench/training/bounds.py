"""Rough sizes by arithmetic alone. They say when measuring is needless, and when it would not be safe."""

import math
from typing import Any

import numpy as np
import torch

from gnnbench.config.schema import Config
from gnnbench.models.network import Network
from gnnbench.runs.libraries import load_shape_rules
from gnnbench.training.assembly import Assembly
from gnnbench.training.experiment import Experiment

WEIGHT_COPIES = 6
"""The weights, their gradient, Adam's two moments, and the best weights as they are replaced."""

_CUTTING_BYTES = 32
_METIS_BYTES, _METIS_MESSAGES = 100, 16_000_000
_PROPAGATING_BYTES = 3 * 256 * 2**20


def step_ceiling(config: Config, features: int, outputs: int, nodes: int, messages: int, seeds: int) -> int:
    """More bytes than a step takes whose layers each have this many nodes and messages."""
    model = config.model
    width = max(model.hidden, model.output or 0, outputs)
    features += config.features.embedding
    per_node = 3 * features + 6 * width * (model.pre_layers + model.layers + 1)
    per_seed = 8 * width * (model.post_layers + (config.task.kind != "node"))
    per_message = 16
    if model.layer not in ("gcn", "sage", "gin", "mlp"):
        per_message += 4 * (width * model.layers + features * (model.layer != "gat"))
    return 4 * (nodes * per_node + seeds * per_seed + messages * per_message)


def weights_ceiling(config: Config, features: int, outputs: int, nodes: int) -> int:
    model = config.model
    width = max(model.hidden, model.output or 0, outputs)
    depth = model.pre_layers + model.layers + model.post_layers
    return 4 * (4 * width * (features + depth * width) + nodes * config.features.embedding)


def run_ceiling(experiment: Experiment) -> float:
    """More bytes than the run takes beside its dataset under any strategy, known before anything is built."""
    config, dataset, outputs = experiment.config, experiment.dataset, experiment.target.outputs
    nodes, messages = dataset.nodes.rows, 2 * dataset.edges.rows
    if config.features.two_hop:
        messages += min(int(np.square(np.bincount(dataset.edge_index.ravel())).sum()), nodes**2)
    # A column is seldom encoded in more numbers than this, nor is the structure.
    features = dataset.nodes.width + 64 * (len(dataset.nodes.with_role("category")) + 2)
    features *= getattr(config.sampler, "hops", 0) + 1
    seeds = len(experiment.labels) * (1 + getattr(config.task, "negatives", 0))
    step: float = step_ceiling(config, features, outputs, nodes, messages + 2 * nodes, seeds)
    if experiment.examples.level == "graph" and (batch_size := getattr(config.sampler, "batch_size", 0)):
        sizes = np.sort(np.diff(dataset.node_ranges))
        step = step * min((int(sizes[-2 * batch_size :].sum()) + 2**14) / max(nodes, 1), 1)
    return step + 4 * nodes * features + 4 * WEIGHT_COPIES * weights_ceiling(config, features, outputs, nodes)


def obstacle(assembly: Assembly, free: int) -> tuple[str, int] | None:
    """What takes more than `free` before the first step, and how many bytes."""
    config, dataset = assembly.config, assembly.experiment.dataset
    propagating = min(3 * 4 * dataset.nodes.rows * dataset.nodes.width, _PROPAGATING_BYTES)
    if config.sampler.kind == "sgc" and propagating > free:
        return "Propagating the features", propagating
    shape, messages = assembly.shape, len(assembly.job.graph.indices)
    if 2 * WEIGHT_COPIES * weights_ceiling(config, shape.features, shape.outputs, shape.nodes) > free:
        load_shape_rules()
        with torch.device("meta"):
            weights = WEIGHT_COPIES * sum(4 * p.numel() for p in Network(config, shape).parameters())
        if weights > free:
            return "Holding the weights and their optimiser", weights
    if config.sampler.kind == "cluster" and (cut := _METIS_BYTES * min(messages, _METIS_MESSAGES)) > free:
        return "Partitioning the graph", cut
    if _CUTTING_BYTES * messages > free and (cut := _CUTTING_BYTES * _reached(assembly)) > free:
        return "Cutting out one batch", cut
    return None


def _reached(assembly: Assembly) -> int:
    """About how many distinct messages a batch that grows from its seeds holds."""
    sampler, job = assembly.config.sampler, assembly.job
    if assembly.whole_graphs or sampler.kind in ("naive", "cluster", "saint") or not job.layers:
        return 0
    degree = np.diff(job.graph.indptr).astype(np.float64)
    # The far end of an edge is a hub more often than a random node is.
    branching: list[Any] = [degree.mean(), *[degree @ degree / max(degree.sum(), 1)] * (job.layers - 1)]
    for hop, most in enumerate(getattr(sampler, "fanout", ())):
        branching[hop] = branching[hop] if most < 0 else min(branching[hop], most)
    seeds = min(getattr(sampler, "batch_size", math.inf), len(job.seeds)) * job.seeds.shape[1]
    return int(min(math.prod(map(float, branching), start=seeds * (1 + job.negatives)), degree.sum()))
