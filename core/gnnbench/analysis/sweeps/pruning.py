"""The median rule: a trial ends early when it validates worse than half of the finished ones did by then.

The trainer applies it at the very epoch, so that what is pruned does not depend on the machine's speed.
"""

import statistics
from collections.abc import Sequence

from gnnbench.analysis.comparison.curves import Curve
from gnnbench.analysis.sweeps.folder import pruned_mark
from gnnbench.config.tasks import LOWER_IS_BETTER
from gnnbench.runs.events import Epoch, Event, Started
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.reporter import Reporter

FEWEST_FINISHED = 4
_SHARES = (0.25, 0.375, 0.5, 0.75)

Bars = list[tuple[int, float]]


def median_bars(curves: Sequence[Curve], metric: str | None) -> Bars:
    """The median of the best scores so far, at a few points of the usual length of a trial."""
    if len(curves) < FEWEST_FINISHED:
        return []
    best = min if metric in LOWER_IS_BETTER else max
    length = statistics.median(curve.epochs[-1] for curve in curves)
    first = max(curve.epochs[0] for curve in curves)
    return [
        (epoch, statistics.median(best(curve.scores_until(epoch)) for curve in curves))
        for epoch in sorted({round(share * length) for share in _SHARES})
        if epoch >= first
    ]


class PruningReporter(Reporter):
    """Stops the run at a bar that its first repeat misses. With no bars it is a plain Reporter."""

    def __init__(self, folder: RunFolder, bars: Bars) -> None:
        super().__init__(folder)
        self._bars = list(bars)
        self._sign, self._epochs = 1, 0
        self._best = -float("inf")

    def emit(self, event: Event) -> None:
        if isinstance(event, Started):
            self._sign, self._epochs = -1 if event.metric in LOWER_IS_BETTER else 1, event.epochs
        super().emit(event)

    def epoch(self, row: Epoch) -> None:
        super().epoch(row)
        if row.repeat or row.val_metric is None or row.epoch == self._epochs:
            return
        self._best = max(self._best, self._sign * row.val_metric)
        while self._bars and row.epoch >= self._bars[0][0]:
            if self._best < self._sign * self._bars.pop(0)[1]:
                pruned_mark(self._folder).touch()
                self.request_stop()
