"""How far a strategy's batch gradients lie from the exact one, at fixed weights and with no dropout."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from gnnbench.analysis.reports import GradientQuality
from gnnbench.config.samplers import ClusterSampler, NeighborSampler
from gnnbench.config.schema import Config
from gnnbench.config.settings import Settings, overlay
from gnnbench.errors import InputError
from gnnbench.progress import Progress, silent
from gnnbench.tasks.build import facts_for
from gnnbench.training.allocations import free_bytes
from gnnbench.training.assembly import Assembly
from gnnbench.training.bounds import run_ceiling, step_ceiling
from gnnbench.training.feeder import Feeder, Ready
from gnnbench.training.forecast import Forecaster
from gnnbench.training.miniature import Variant
from gnnbench.training.step import batch_loss
from gnnbench.training.strategies import strategies, with_sampler

_FEWEST_BATCHES, _MOST_BATCHES = 8, 256
_WORK_BYTES = 2**33
_VECTOR_PASSES = 20
_EXACT_STEPS = (8, 64)


def compare_gradients(asked: Config, forecaster: Forecaster) -> list[GradientQuality]:
    """Each strategy that fits, with a fanout of 2 beside neighbor and one part a batch beside cluster."""
    base, qualities, exact = forecaster.base, [], {}
    configs = [
        config
        for strategy in strategies(asked, facts_for(asked, base.experiment.source))
        for config in _with_noisier(forecaster.resolved(strategy))
    ]
    for position, config in enumerate(configs):
        if not _fits(forecaster, config):
            continue
        assembly, own_model = Variant(base, config), config.sampler.kind == "sgc"
        if own_model not in exact:
            base.progress("Computing the exact gradient")
            exact[own_model] = exact_gradient(assembly)
        progress = _share_of(base.progress, position, len(configs))
        qualities.append(_quality(assembly, exact[own_model], progress, _MOST_BATCHES))
    return qualities


def _with_noisier(config: Config) -> list[Config]:
    match config.sampler:
        case NeighborSampler(fanout=fanout) if set(fanout) != {2}:
            return [config, with_sampler(config, {"kind": "neighbor", "fanout": [2] * len(fanout)})]
        case ClusterSampler(parts_per_batch=parts) if parts > 1:
            return [config, with_sampler(config, {"kind": "cluster", "parts_per_batch": 1})]
    return [config]


def _share_of(whole: Progress, position: int, count: int) -> Progress:
    return lambda stage, done=0, total=0: whole(stage, position * total + done, count * total)


def gradient_quality(assembly: Assembly, progress: Progress = silent, batches: int = 64) -> GradientQuality:
    """At the network's present weights, from at most `batches` batches: fewer when they are large."""
    return _quality(assembly, exact_gradient(assembly), progress, batches)


def exact_gradient(assembly: Assembly) -> Tensor | None:
    """Of the mean loss over all training examples, with every message. None if that cannot be made to fit."""
    examples, forecaster = len(assembly.parts[0].rows), Forecaster(assembly, 1)
    samplers: list[Settings] = [{"kind": "full"}]
    samplers += [{"kind": "khop", "batch_size": -(-examples // steps)} for steps in _EXACT_STEPS]
    if assembly.whole_graphs or assembly.config.sampler.kind == "sgc":  # Their batches lose nothing.
        samplers = [assembly.config.as_dict()["sampler"]]
    for sampler in samplers:
        settings = overlay(
            assembly.config.as_dict() | {"sampler": sampler}, {"features": {"edge_dropout": 0}}
        )
        if _fits(forecaster, config := Config.model_validate(settings)):
            exact = Variant(assembly, config)
            exact.network = assembly.network
            draws = ((1, step) for step in range(exact.sampler.steps))
            weighted = (gradient * ready.examples for gradient, ready in _gradients(exact, draws))
            return sum(weighted, torch.zeros(1, dtype=torch.float64, device=assembly.device)) / examples
    return None


def _quality(assembly: Assembly, exact: Tensor | None, progress: Progress, most: int) -> GradientQuality:
    groups = _groups(assembly, most)
    wanted, zero = sum(map(len, groups)), torch.zeros(1, dtype=torch.float64, device=assembly.device)
    batches, sums, directions = _Spread(zero, zero), _Spread(zero, zero), zero
    for group in groups:
        total, before = zero, batches.count
        for gradient, _ in _gradients(assembly, group):
            progress("Drawing batch gradients", batches.count, wanted)
            batches.add(gradient, 1)
            total, directions = total + gradient, directions + gradient / (gradient.norm().item() or 1)
        sums.add(total, batches.count - before)
    if not (count := batches.count):
        raise InputError("No batch held a training example. Make the batches larger, or choose neighbor.")
    mean = batches.total / count
    reference = mean if exact is None else exact
    scale = reference.square().sum().item() or 1
    error = sums.variance(mean) * sums.count / count**2 / scale
    excess = (mean - reference).square().sum().item() / scale - error
    return GradientQuality(
        sampler=assembly.config.sampler.kind,
        settings=assembly.config.as_dict(complete=True)["sampler"],
        batches=count,
        variance=batches.variance(mean) / scale,
        bias=None if exact is None else max(excess, 0) ** 0.5,
        bias_resolution=error**0.5,
        cosine=(directions @ reference).item() / count / scale**0.5,
    )


@dataclass
class _Spread:
    """How far sums of n gradients each lie from n times a mean that is known only at the end."""

    total: Tensor
    weighted: Tensor
    squares: float = 0
    weights: float = 0
    count: int = 0

    def add(self, vector: Tensor, n: int) -> None:
        self.total, self.weighted = self.total + vector, self.weighted + n * vector
        self.squares += vector.square().sum().item()
        self.weights, self.count = self.weights + n * n, self.count + 1

    def variance(self, mean: Tensor) -> float:
        deviations = self.squares - ((2 * self.weighted - self.weights * mean) * mean).sum().item()
        return max(deviations, 0) / max(self.count - 1, 1)


def _groups(assembly: Assembly, most: int) -> list[list[tuple[int, int]]]:
    """Independent groups of (epoch, step): whole epochs where two are affordable, or else single batches.

    An epoch meets each example once, so its mean is far steadier than that of as many unrelated batches.
    """
    sampler, shape = assembly.sampler, assembly.shape
    if sampler.fixed and not sampler.job.negatives:
        return [[(1, 0)]]
    work = sum(parameter.nbytes for parameter in assembly.network.parameters()) * _VECTOR_PASSES
    if batch := sampler.sample(1, 0):
        nodes = shape.nodes if batch.nodes is None else len(batch.nodes)
        messages = batch.messages // max(assembly.layers, 1)
        work += step_ceiling(
            assembly.config, shape.features, shape.outputs, nodes, messages, len(batch.seeds)
        )
    count = min(max(_WORK_BYTES // work, _FEWEST_BATCHES), most)
    if (epochs := count // sampler.steps) >= 2:
        return [[(epoch + 1, step) for step in range(sampler.steps)] for epoch in range(epochs)]
    steps = sampler.job.stream("gradients").integers(sampler.steps, size=count).tolist()
    return [[draw] for draw in enumerate(steps, 1)]


def _gradients(assembly: Assembly, draws: Iterable[tuple[int, int]]) -> Iterator[tuple[Tensor, Ready]]:
    """Flat, for each (epoch, step) whose batch holds an example."""
    network, feeder = assembly.network, Feeder(assembly, 1)
    weights, was_training = [p for p in network.parameters() if p.requires_grad], network.training
    for epoch, step in draws:
        if ready := feeder.ready(epoch, step):
            network.eval()
            network.zero_grad()  # Kernels would add to a rehearsal's flat gradient instead.
            parts = torch.autograd.grad(batch_loss(assembly, ready)[0], weights, materialize_grads=True)
            network.train(was_training)
            yield torch.cat([part.reshape(-1) for part in parts]).double(), ready


def _fits(forecaster: Forecaster, config: Config) -> bool:
    if run_ceiling(Variant(forecaster.base, config).experiment) <= free_bytes(forecaster.base.device):
        return True
    forecast = forecaster.forecast(config)
    return forecast.rehearsal is not None and 1.2 * forecast.working <= forecast.free
