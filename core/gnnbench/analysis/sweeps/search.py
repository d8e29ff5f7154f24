"""Optuna's choice of the next trial, from the validation scores of those before it."""

from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from gnnbench.analysis.comparison.labels import Values
from gnnbench.analysis.comparison.rows import Row
from gnnbench.analysis.sweeps.axes import Axis
from gnnbench.analysis.sweeps.grid import Design, configure
from gnnbench.config.conflicts import ConfigError
from gnnbench.config.tasks import LOWER_IS_BETTER

_RANDOM_TRIALS = 6
_ATTEMPTS = 200


def propose(design: Design, tried: Sequence[Values], ended: Sequence[Row]) -> Values | None:
    """Values that go together and are new, or None when there seem to be none left.

    The study is rebuilt from the runs each time, so a resumed search goes on as an unbroken one would.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=len(tried), n_startup_trials=_RANDOM_TRIALS)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.add_trials(_as_trial(design.axes, row) for row in ended)
    space = {axis.key: _distribution(axis) for axis in design.axes}
    for attempt in range(_ATTEMPTS):
        if attempt == 3:  # TPE keeps returning to the best values, which in a small space are taken.
            study.sampler = optuna.samplers.RandomSampler(seed=len(tried))
        drawn = study.ask(space).params
        try:
            values, _ = configure(
                design.base, {axis.key: _value(axis, drawn[axis.key]) for axis in design.axes}
            )
        except ConfigError:
            continue
        if values not in tried:
            return values
    return None


def _distribution(axis: Axis) -> BaseDistribution:
    if not axis.scale:
        return CategoricalDistribution(range(len(axis.values)))  # Optuna's choices cannot be lists.
    low, high = axis.values
    return (IntDistribution if isinstance(low, int) else FloatDistribution)(
        low, high, log=axis.scale == "log"
    )


def _value(axis: Axis, drawn: Any) -> Any:
    if not axis.scale:
        return axis.values[drawn]
    if isinstance(drawn, int):
        return drawn
    rounded = float(f"{drawn:.3g}")  # Short enough to read and to type.
    return rounded if axis.values[0] <= rounded <= axis.values[1] else drawn


def _as_trial(axes: Sequence[Axis], row: Row) -> optuna.trial.FrozenTrial:
    """A trial that failed counts as pruned with no score, the worst, so that its region is avoided."""
    axes = [axis for axis in axes if axis.key in row.values]
    score = None if row.val is None else -row.val if row.metric in LOWER_IS_BETTER else row.val
    finished = row.status == "finished" and score is not None
    reached = row.status == "pruned" and score is not None and row.curve.epochs
    return optuna.trial.create_trial(
        state=TrialState.COMPLETE if finished else TrialState.PRUNED,
        value=score if finished else None,
        params={a.key: row.values[a.key] if a.scale else a.values.index(row.values[a.key]) for a in axes},
        distributions={axis.key: _distribution(axis) for axis in axes},
        intermediate_values={row.curve.epochs[-1]: score} if reached and score is not None else None,
    )
