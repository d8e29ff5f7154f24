"""The overlaid validation curves as an image: by epoch and by time, a row of plots for each group."""

import io
import textwrap
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gnnbench.analysis.comparison.labels import one_line
from gnnbench.analysis.comparison.table import Comparison, Group
from gnnbench.errors import InputError

_NAMED = 10
"""The best this many have a colour and a place in the legend."""
_STYLE = {
    "text.parse_math": False,  # A $ in a user's label is a dollar sign.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "font.size": 10,
}


def draw_curves(comparison: Comparison, image_format: str) -> bytes:
    groups = [group for group in comparison.groups if any(row.curves for row in group.rows)]
    if not groups:
        raise InputError("No run has a validation score yet, so there are no curves to draw.")
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(12, 4.2 * len(groups)), layout="constrained")
        for group, axes in zip(
            groups, figure.subplots(len(groups), 2, sharey="row", squeeze=False), strict=True
        ):
            _draw(group, *axes)
        figure.savefig(image, format=image_format, dpi=150)
    return image.getvalue()


def _draw(group: Group, by_epoch: Axes, by_time: Axes) -> None:
    rows = [row for row in group.rows if row.curves]
    lines = []
    for place, row in enumerate(rows):
        curve, named = row.curve, place < _NAMED
        style: dict[str, Any] = {"color": f"C{place}" if named else "0.82", "zorder": 2 + len(rows) - place}
        for axes, x in ((by_epoch, curve.epochs), (by_time, curve.seconds)):
            marker = "o" if len(x) == 1 else ""
            (line,) = axes.plot(x, curve.scores, marker=marker, linewidth=1.8 if place == 0 else 1.1, **style)
            if named and curve.spreads:
                mean, spread = np.array(curve.scores), np.array(curve.spreads)
                axes.fill_between(x, mean - spread, mean + spread, alpha=0.12, linewidth=0, **style)
        if named:
            lines.append(
                (line, textwrap.fill(f"{row.rank or row.status}: {one_line(row.label)}", 36, max_lines=3))
            )
    if group.target is not None:
        for axes in (by_epoch, by_time):
            line = axes.axhline(group.target, color="0.4", linestyle=":", linewidth=1)
        lines.append((line, f"target {group.target:g}"))
    by_epoch.set(xlabel="epoch", ylabel=f"validation {group.metric}")
    by_epoch.set_title(textwrap.shorten(one_line(group.title), 100), loc="left")
    by_epoch.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    by_time.set(xlabel="seconds of training and validation")
    ends = [row.curve.seconds[-1] for row in rows[:_NAMED]]
    if max(ends) > 10 * min(ends):  # Or the quick runs would be lines against the axis.
        by_time.set_xscale("log")
        by_time.xaxis.set_major_formatter("{x:g}")
    by_time.legend(*zip(*lines, strict=True), loc="upper left", bbox_to_anchor=(1.02, 1), frameon=False)
