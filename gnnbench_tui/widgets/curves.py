"""Learning curves, and the lens through which they are seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gnnbench.config.tasks import LOWER_IS_BETTER
from gnnbench.runs.events import Epoch
from gnnbench.runs.view import Repeat, RunView
from gnnbench_tui.cli.formats import clean, duration
from gnnbench_tui.look import hue
from gnnbench_tui.widgets.plot import Floats, Plot, Series, smoothed

if TYPE_CHECKING:
    from gnnbench.analysis.comparison.rows import Row

_STEPS: dict[str, tuple[Any, ...]] = {
    "log": (False, True),
    "by_time": (False, True),
    "smoothing": (0, 0.03, 0.1, 0.25),
    "best_part": (1, 0.25, 0.05),
}
_OTHER_REPEATS = 9


@dataclass(frozen=True)
class Lens:
    log: bool = False
    smoothing: float = 0
    by_time: bool = False
    window: tuple[float, float] = (0, 1)
    """The part of the x axis in sight. As shares of it, so a window at the end follows a live run."""
    best_part: float = 1
    """The share of the y axis in sight, at its better end."""

    def next(self, name: str) -> Self:
        steps = _STEPS[name]
        return replace(self, **{name: steps[(steps.index(getattr(self, name)) + 1) % len(steps)]})

    def zoomed(self, factor: float) -> Self:
        start, end = self.window
        span = min(max((end - start) / factor, 1 / 256), 1)
        return replace(self, window=(max(end - span, 0), max(end, span)))

    def panned(self, direction: int) -> Self:
        start, end = self.window
        step = min(max(direction * (end - start) / 4, -start), 1 - end)
        return replace(self, window=(start + step, end + step))

    def caption(self, *, log: bool) -> str:
        zoom = round(1 / (self.window[1] - self.window[0]))
        parts = ["log"] * (log and self.log) + [f"smoothed {self.smoothing:.0%}"] * bool(self.smoothing)
        parts += [f"best {self.best_part:.0%}"] * (self.best_part < 1)
        return " · ".join([*parts, *[f"zoom {zoom}×"] * (zoom > 1), "time" if self.by_time else "epoch"])

    def x(self, row: Epoch) -> float:
        return row.elapsed if self.by_time else row.epoch

    def curve(self, repeat: Repeat, name: str, style: str, label: str = "") -> Series:
        """`name` is a field of an Epoch, or one of its extras."""
        read = attrgetter(name) if name in Epoch.model_fields else lambda row: row.extras.get(name)
        x: Floats = np.array([self.x(row) for row in repeat.rows], float)
        y: Floats = np.array([read(row) for row in repeat.rows], float)
        return self.series(x[~np.isnan(y)], y[~np.isnan(y)], style, label)

    def series(self, x: ArrayLike, y: ArrayLike, style: str, label: str) -> Series:
        return Series(x, smoothed(y, self.smoothing) if self.smoothing else y, style, label)

    def best(self, repeat: Repeat, name: str, label: str = "") -> list[Series]:
        if not repeat.best or (value := getattr(repeat.best, name)) is None:
            return []
        return [Series([self.x(repeat.best)], [value], "bold", label, joined=False, glyph="◆")]

    def plot(self, series: list[Series], metric: str | None = None) -> Plot:
        """Of a `metric`, or else of losses."""
        ends = [np.asarray(one.x, float)[[0, -1]] for one in series if np.size(one.x)]
        x_range = None
        if ends and self.window != (0, 1):
            low, high = np.min(ends), np.max(ends)
            x_range = (low + self.window[0] * (high - low), low + self.window[1] * (high - low))
        y_part = (1 - self.best_part, 1) if metric and metric not in LOWER_IS_BETTER else (0, self.best_part)
        plot = Plot(series, self.log and not metric, x_range, y_part=y_part, whole_x=not self.by_time)
        return replace(plot, x_text=duration) if self.by_time else plot


def _labelled(name: str, value: float | None) -> str:
    return name if value is None else f"{name} {value:.4g}"


def _latest(repeat: Repeat, name: str) -> float | None:
    return next((value for row in reversed(repeat.rows) if (value := getattr(row, name)) is not None), None)


def loss_plot(repeat: Repeat, lens: Lens) -> Plot:
    train = lens.curve(repeat, "loss", "muted", _labelled("train", _latest(repeat, "loss")))
    val = lens.curve(repeat, "val_loss", "accent", _labelled("val", _latest(repeat, "val_loss")))
    return lens.plot([train, val, *lens.best(repeat, "val_loss")])


def metric_plot(view: RunView, repeat: Repeat, lens: Lens) -> Plot:
    others = [other for other in view.repeats.values() if other is not repeat][-_OTHER_REPEATS:]
    series = [lens.curve(other, "val_metric", "faint") for other in others]
    series.append(lens.curve(repeat, "val_metric", "accent", _labelled("val", _latest(repeat, "val_metric"))))
    if repeat.best:
        series += lens.best(
            repeat, "val_metric", f"{_labelled('best', repeat.best.val_metric)} at {repeat.best.epoch:,}"
        )
    return lens.plot(series, view.started.metric if view.started else None)


def extras_plot(repeat: Repeat, lens: Lens, names: dict[str, str], metric: str | None = None) -> Plot:
    """`names` gives the label of each extra to draw."""
    latest = repeat.last.extras if repeat.last else {}
    series = [
        lens.curve(repeat, name, style, _labelled(label, latest.get(name)))
        for (name, label), style in zip(names.items(), ("accent", "muted"), strict=False)
    ]
    return lens.plot(series, metric)


def overlay_plot(rows: Sequence["Row"], lens: Lens, *, numbered: bool) -> Plot:
    """Where curves cross, the earlier row shows. With `numbered` each is drawn in its place's digit."""
    series = []
    for place, row in enumerate(rows):
        x, name = row.curve.seconds if lens.by_time else row.curve.epochs, clean(row.label)[:30] or row.run
        curve = lens.series(x, row.curve.scores, hue(place), name)
        series.append(replace(curve, glyph=str(place + 1)) if numbered else curve)
    return lens.plot(
        [*series, *(replace(curve, name="") for curve in reversed(series[:-1]))],
        rows[0].metric if rows else None,
    )
