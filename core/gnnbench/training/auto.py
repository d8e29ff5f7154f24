"""What `sampler.kind = "auto"` comes to, and the refusal of a run that cannot fit.

The choice rests on counted bytes and on the size of the device, never on a timing. What is free matters
only when other programs hold over a quarter of the device.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch

from gnnbench.config.samplers import AutoSampler
from gnnbench.config.schema import Config
from gnnbench.config.settings import Settings, as_overrides, overlay
from gnnbench.errors import InputError
from gnnbench.runs.events import Note
from gnnbench.runs.limits import usable_cores
from gnnbench.runs.reporter import Reporter
from gnnbench.training.allocations import free_bytes, total_bytes
from gnnbench.training.assembly import Assembly
from gnnbench.training.bounds import run_ceiling
from gnnbench.training.experiment import Experiment
from gnnbench.training.forecast import Forecast, Forecaster
from gnnbench.training.strategies import on_auto, with_sampler

_DEVICE_SHARE = 0.75
_MARGIN = 1.2
_SLOW_MESSAGES = 100_000_000
_DEEP = 4
_SMALLEST_BATCH = 16


@dataclass(frozen=True)
class Choice:
    asked: Config
    """The user's config with the chosen `[sampler]` keys."""
    reason: str
    fits: bool = True
    """With room to spare."""


def settle_sampler(
    asked: Config, experiment: Experiment, device: torch.device, reporter: Reporter
) -> Experiment:
    """The experiment with its strategy chosen. Raises InputError if it clearly cannot fit."""
    base = Assembly(experiment, *experiment.repeats[0], device, reporter.progress)
    forecaster = Forecaster(base, asked.train.threads or usable_cores())
    choice = choose(asked, forecaster) if asked.sampler.kind == "auto" else None
    settled = forecaster.resolved(choice.asked) if choice else experiment.config
    if not (choice.fits if choice else _surely_fits(forecaster, settled)):
        reporter.progress("Checking that the run fits in memory")
        forecast = forecaster.forecast(settled)
        if forecast.working > _MARGIN * forecast.free:
            raise InputError(_refusal(asked, settled, forecast, forecaster))
    if choice and (changes := as_overrides(choice.asked, asked)):
        reporter.emit(Note(text=f"auto chose {' '.join(changes)}. {choice.reason}"))
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    return replace(experiment, config=settled)


def choose(asked: Config, forecaster: Forecaster) -> Choice:
    """The first candidate that fits with room to spare, or else the one that needs least."""
    tried: list[tuple[Forecast, Choice]] = []
    for sampler, reason in _candidates(asked, forecaster):
        candidate = with_sampler(asked, sampler)
        if tried:
            first, its = tried[0]
            name = "Full batch" if its.asked.sampler.kind == "full" else "The usual batch"
            reason = f"{name} needs {_amount(first.working)} of the {_amount(first.free)} free. {reason}"
        config = forecaster.resolved(candidate)
        if _surely_fits(forecaster, config):
            return Choice(candidate, reason)
        forecaster.base.progress("Finding a strategy that fits in memory")
        forecast = forecaster.forecast(config)
        if forecast.rehearsal and _MARGIN * forecast.working <= _room(forecaster, forecast.free):
            return Choice(candidate, reason)
        if forecast.working:
            tried.append((replace(forecast, rehearsal=None), Choice(candidate, reason, fits=False)))
        del forecast
    least = min(forecast.working for forecast, _ in tried)
    # Where evaluation or the weights set the peak, smaller batches would only be slower.
    return next(choice for forecast, choice in tried if forecast.working <= 1.05 * least)


def _candidates(asked: Config, forecaster: Forecaster) -> Iterator[tuple[Settings, str]]:
    """`[sampler]` sections from the best to the smallest, each with what speaks for it."""
    base, config = forecaster.base, forecaster.resolved(asked)
    assert isinstance(config.sampler, AutoSampler)
    batch_size, is_set = config.sampler.batch_size, "batch_size" in asked.sampler.model_fields_set
    sizes = [batch_size] if is_set else _quarterings(batch_size)
    if base.whole_graphs:
        yield {"kind": "auto"}, "Graph tasks batch whole graphs."
        yield from (({"kind": "auto", "batch_size": size}, "Fewer graphs fit.") for size in sizes[1:])
        return
    neighbor = forecaster.resolved(with_sampler(asked, {"kind": "neighbor"}))
    fanout, layers = neighbor.as_dict()["sampler"]["fanout"], config.model.layers
    reason = "Neighbor sampling loses no edge for good, and needs no preparation."
    whole = 2 * layers * base.experiment.dataset.edges.rows
    if is_set and batch_size < len(base.parts[0].rows):
        reason = f"sampler.batch_size asks for minibatches. {reason}"
    elif config.train.devices > 1:
        reason = f"train.devices asks for minibatches. {reason}"
    elif whole > _SLOW_MESSAGES and base.job.seeds.size * math.prod(fanout) < whole:
        reason = "A whole epoch of neighbor sampling passes fewer messages than one full-batch step."
    else:
        yield {"kind": "full"}, "Full batch fits, and its gradient is exact."
    sampled = [({"kind": "neighbor", "batch_size": size}, reason) for size in sizes]
    thinned = [
        (sampled[-1][0] | {"fanout": [most] * layers}, "Neighbor sampling fits with a small fanout.")
        for most in (5, 2)
    ]
    clustered = []
    if not is_set and config.model.layer != "mlp":
        usual = forecaster.resolved(with_sampler(asked, {"kind": "cluster"})).as_dict()["sampler"]
        clustered = [
            ({"kind": "cluster", "parts_per_batch": parts}, "Cluster-GCN's batches do not grow with depth.")
            for parts in _quarterings(usual["parts_per_batch"], 1)
        ]
    yield from (clustered + sampled if layers >= _DEEP else sampled + clustered) + thinned


def _quarterings(size: int, least: int = _SMALLEST_BATCH) -> list[int]:
    return [size, *(_quarterings(size // 4, least) if size // 4 >= least else ())]


def _room(forecaster: Forecaster, free: int) -> float:
    return min(free, _DEVICE_SHARE * total_bytes(forecaster.base.device))


def _surely_fits(forecaster: Forecaster, config: Config) -> bool:
    base = forecaster.base
    return run_ceiling(replace(base.experiment, config=config)) <= _room(forecaster, free_bytes(base.device))


def _refusal(asked: Config, settled: Config, forecast: Forecast, forecaster: Forecaster) -> str:
    cause = (
        f'With sampler.kind = "{settled.sampler.kind}" this run needs about {_amount(forecast.working)} beside '
        f"its data, and {_amount(forecast.free)} is free on {forecaster.base.device}."
    )
    settings = on_auto(asked).as_dict()
    heads = settled.model.heads
    for hidden in [None, *(heads * each for each in _quarterings(settled.model.hidden // heads, 4)[1:])]:
        narrowed = overlay(settings, {"model": {"hidden": hidden}}) if hidden else settings
        if (choice := choose(Config.model_validate(narrowed), forecaster)).fits:
            changes = as_overrides(choice.asked, asked)
            return f"{cause} It fits with: {' '.join(f'--set {change}' for change in changes)}"
    return (
        f"{cause} No strategy fits in that, even with a narrower model. Free memory, or use a larger device."
    )


def _amount(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"
