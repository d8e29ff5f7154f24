"""Validation curves, by epoch and by the time spent training."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from gnnbench.runs.view import Repeat


@dataclass(frozen=True)
class Curve:
    epochs: tuple[int, ...] = ()
    seconds: tuple[float, ...] = ()
    """Of training and validation, without preparation."""
    scores: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()
    """The standard deviation over the repeats, in a mean curve."""

    def scores_until(self, epoch: int) -> tuple[float, ...]:
        return self.scores[: bisect_right(self.epochs, epoch)]

    def seconds_to(self, target: float, sign: int) -> float | None:
        """`sign` is -1 where lower is better."""
        points = zip(self.seconds, self.scores, strict=True)
        return next((seconds for seconds, score in points if sign * score >= sign * target), None)


def repeat_curve(repeat: Repeat) -> Curve:
    """The first epoch counts as a usual one: only some runs load or compile their kernels in it."""
    rows, excess = repeat.rows, 0.0
    if len(rows) > 2:
        pace = median((b.elapsed - a.elapsed) / (b.epoch - a.epoch) for a, b in pairwise(rows))
        excess = max(rows[0].elapsed - pace * rows[0].epoch, 0)
    points = [
        (row.epoch, row.elapsed - excess, row.val_metric)
        for row in rows
        if row.val_metric is not None and math.isfinite(row.val_metric)
    ]
    return Curve(*zip(*points, strict=True))


def mean_curve(curves: Sequence[Curve]) -> Curve:
    """At the epochs of the longest. A repeat that stopped early keeps its last score and its pace."""
    if len(curves) < 2:
        return curves[0] if curves else Curve()
    points = []
    for epoch in max((curve.epochs for curve in curves), key=lambda epochs: epochs[-1]):
        latest = [(curve, max(bisect_right(curve.epochs, epoch) - 1, 0)) for curve in curves]
        scores = [curve.scores[at] for curve, at in latest]
        seconds = fmean(curve.seconds[at] * epoch / curve.epochs[at] for curve, at in latest)
        mean = fmean(scores)
        points.append((epoch, seconds, mean, math.sqrt(fmean((score - mean) ** 2 for score in scores))))
    return Curve(*zip(*points, strict=True))
