"""From a sweep's axes to the configs that it trains."""

import itertools
import json
import math
import random
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

from pydantic import ValidationError

from gnnbench.analysis.comparison.labels import Values, describe
from gnnbench.analysis.sweeps.axes import BASELINE, DEVICE, STRATEGY, Axis
from gnnbench.config.catalogue import known_facts
from gnnbench.config.conflicts import ConfigError, check
from gnnbench.config.defaults import task_kind
from gnnbench.config.facts import Facts
from gnnbench.config.keys import all_keys, kinds_with
from gnnbench.config.schema import Config
from gnnbench.config.settings import Settings, build_config, flatten, format_value, merge, nest, overlay
from gnnbench.errors import InputError
from gnnbench.runs.events import Record

MOST_RUNS = 2000

FactsOf = Callable[[Config], Facts | None]


class Design(Record):
    """What a sweep was asked for."""

    base: Settings
    axes: list[Axis]
    trials: int = 0
    """The length of a search. 0 is a grid."""
    prune: bool = True

    @property
    def devices(self) -> list[str]:
        """The values that `train.device` takes."""
        fixed = [flatten(self.base).get(DEVICE, "auto")]
        return next((axis.values for axis in self.axes if axis.key == DEVICE), fixed)


class Grid(Record):
    points: list[Values]
    notes: list[str]
    """Which combinations were left out, and why."""


def configure(base: Settings, values: Values) -> tuple[Values, Config]:
    """One combination's config, and those of its values that have a bearing on it."""
    strategy = values.get(STRATEGY)
    chosen = values | ({STRATEGY: "auto"} if strategy == BASELINE else {})
    chosen = {name: value for name, value in chosen.items() if _applies(name, chosen)}
    implied = _implied(flatten(base), chosen) if strategy else {}
    if strategy in ("sgc", BASELINE):
        chosen = {n: v for n, v in chosen.items() if not n.startswith("model.options")}
        chosen.pop("model.layer", None)
        implied["model.layer"] = "mlp"
        base = base | {"model": {n: v for n, v in base.get("model", {}).items() if n != "options"}}
    changes: Settings = reduce(overlay, itertools.starmap(nest, (implied | chosen).items()), {})
    config = build_config(merge(base, changes))
    if config.train.devices > 1:
        raise InputError("A sweep trains one run on each free GPU, so leave train.devices at 1.")
    return {name: values[name] for name in chosen}, config


def _applies(name: str, values: Values) -> bool:
    """A fanout means nothing to the cluster sampler that is varied beside the neighbor sampler."""
    chooser = f"{name.partition('.')[0]}.kind"
    return (
        chooser not in values
        or name not in all_keys()
        or values[chooser] in kinds_with(name)
        or name == chooser
    )


def _implied(base: Settings, values: Values) -> Values:
    """Every strategy looks as many hops out as the others."""
    given = base | values
    fanout = given.get("sampler.fanout")
    layers = given.get("model.layers", len(fanout) if isinstance(fanout, list) else None)
    if layers is None:
        return {}
    hops = values[STRATEGY] == "sgc" and "sampler.hops" not in given
    return {"model.layers": layers} | ({"sampler.hops": layers} if hops else {})


def expand(design: Design, facts_of: FactsOf = lambda config: known_facts(config.data)) -> Grid:
    """Combinations that conflict are left out, but a value that fits in none is an error.

    Of a search, this tries the ends of the ranges.
    """
    if flatten(design.base).keys() - all_keys().keys():
        build_config(design.base)  # A change of kind would drop the misspelt key without a word.
    points: dict[str, Values] = {}
    refused: list[tuple[Values, ConfigError]] = []
    for values in _combinations(design):
        try:
            if _in_race(design, values, facts_of):
                bearing, config = configure(design.base, values)
                check(config, facts_of(config))
                points.setdefault(json.dumps(config.as_dict(), sort_keys=True), bearing)
        except ConfigError as error:
            if isinstance(error.__context__, ValidationError):
                raise  # Wrong in any company.
            refused.append((values, error))
    for axis in design.axes:
        for value in ["full"] if axis.race else axis.values:
            if not any(axis.key in point and point[axis.key] == value for point in points.values()):
                raise next((e for v, e in refused if v[axis.key] == value), _unused(axis, value))
    reasons: dict[str, list[str]] = {}
    for values, conflict in [] if design.trials else refused:
        reasons.setdefault(str(conflict.problems[0]), []).append(describe(values))
    notes = [
        f"Left out {names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {reason}"
        for reason, names in reasons.items()
    ]
    return Grid(points=list(points.values()), notes=notes)


def _combinations(design: Design) -> Iterable[Values]:
    keys, choices = [axis.key for axis in design.axes], [axis.values for axis in design.axes]
    size = math.prod(map(len, choices))
    combinations: Iterable[Iterable[Any]] = itertools.product(*choices)
    if size > MOST_RUNS:
        if not design.trials:
            raise InputError(
                f"That is {size:,} combinations, and a grid holds at most {MOST_RUNS:,}. "
                "Vary less, or search it with --trials 100."
            )
        draw = random.Random(0)
        combinations = (map(draw.choice, choices) for _ in range(MOST_RUNS))
    return (dict(zip(keys, combination, strict=True)) for combination in combinations)


def _in_race(design: Design, values: Values, facts_of: FactsOf) -> bool:
    """Whole graphs are trained in batches (`auto`) or all at once; on one graph `auto` is one of the others."""
    if not any(axis.race for axis in design.axes) or values[STRATEGY] in ("full", BASELINE):
        return True
    config = configure(design.base, values | {STRATEGY: "full"})[1]
    whole_graphs = task_kind(config, facts_of(config)) in ("graph", "isomorphism")
    return whole_graphs == (values[STRATEGY] == "auto")


def _unused(axis: Axis, value: Any) -> InputError:
    owners = kinds_with(axis.key)
    needs = f" It is a key of {' and '.join(owners)}." if owners else ""
    return InputError(f"{axis.key}={format_value(value)} would change none of the runs.{needs}")
