"""Curves and scatter plots in braille dots, two across and four down in each cell.

A plot costs about a millisecond however many points it has, which is what lets several of them follow a
run for a few per cent of a core.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rich.text import Text

Floats = NDArray[np.float64]
Range = tuple[float, float]
_BRAILLE = 0x2800
_DOT_BITS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])
_LARGEST = 1e300  # Beyond this a difference of two values overflows.


@dataclass(frozen=True)
class Series:
    x: ArrayLike
    y: ArrayLike
    style: str = "accent"
    name: str = ""
    joined: bool = True
    """A curve, whose x ascends, or else loose points."""
    glyph: str = ""
    """Draw each point as this character, in place of a dot."""


@dataclass(frozen=True)
class Plot:
    series: Sequence[Series]
    log: bool = False
    x_range: Range | None = None
    y_range: Range | None = None
    y_part: Range = (0, 1)
    """The part of the y axis in sight, as shares of it from the bottom."""
    x_text: Callable[[float], str] = "{:,.10g}".format
    y_text: Callable[[float], str] = "{:.4g}".format
    whole_x: bool = False
    """Ticks fall on whole numbers only, as epochs do."""
    empty: str = "Nothing to draw yet."

    def __call__(self, width: int, height: int) -> list[Text]:
        points = [self._usable(series) for series in self.series]
        legend = _legend(self.series, width)[: max(1, height // 4)]
        rows = height - len(legend) - 1
        if rows < 2 or width < 16 or not any(len(x) for x, _ in points):
            return [Text()] * ((height - 1) // 2) + [Text(self.empty.center(width), "muted")]
        x_range = _widened(self.x_range or _extent([x for x, _ in points]))
        y_range = _widened(self.y_range or _extent([y for _, y in points]))
        if not self.y_range:
            (low, high), (start, end) = y_range, self.y_part
            end += (end - start) / (2 * rows)  # Room above, so that a plateau does not run along the legend.
            y_range = (low + start * (high - low), low + end * (high - low))
        labels = self._y_labels(y_range, rows)
        margin = max(4, *map(len, labels))
        columns = width - margin - 1
        cells = np.zeros((rows, columns), int)
        owners = np.full((rows, columns), -1)
        for index, (series, (x, y)) in enumerate(zip(self.series, points, strict=True)):
            across = np.rint(_share(x, x_range) * (2 * columns - 1)).astype(int)
            down = (1 - _share(y, y_range).clip(-1, 2)) * (4 * rows - 1)
            dots = (_curve if series.joined else _cloud)(across, down, 4 * rows, 2 * columns)
            bits = (dots.reshape(rows, 4, columns, 2) * _DOT_BITS[:, None, :]).sum(axis=(1, 3))
            # A cell has one colour, so it shows the last series that reaches it.
            cells = np.where(bits > 0, ord(series.glyph) if series.glyph else _BRAILLE | bits, cells)
            owners[bits > 0] = index
        lines = [
            self._line(label.rjust(margin) + ("┤" if label else "│"), codes, owner)
            for label, codes, owner in zip(labels, cells.tolist(), owners.tolist(), strict=True)
        ]
        return [*legend, *lines, self._x_axis(x_range, margin, columns)]

    def _usable(self, series: Series) -> tuple[Floats, Floats]:
        x, y = np.asarray(series.x, float), np.asarray(series.y, float)
        if self.log:
            y = np.log10(y, out=np.full_like(y, np.nan), where=y > 0)
        keep = (np.abs(x) < _LARGEST) & (np.abs(y) < _LARGEST)
        if self.x_range:
            keep &= (x >= self.x_range[0]) & (x <= self.x_range[1])
        return x[keep], y[keep]

    def _y_labels(self, y_range: Range, rows: int) -> list[str]:
        low, high = y_range
        count = max(2, min(8, rows // 2))
        if not self.log:
            ticks = [(tick, tick) for tick in _ticks(y_range, count)]
        else:
            ticks = [(math.log10(tick), tick) for tick in _log_ticks(low, high, count)]
        labels = [""] * rows
        for position, value in ticks:
            labels[round((high - position) / (high - low) * (4 * rows - 1)) // 4] = self.y_text(value)
        return labels

    def _line(self, label: str, codes: list[int], owners: list[int]) -> Text:
        line = Text(label + "".join(chr(code) if code else " " for code in codes))
        line.stylize("muted", 0, len(label) - 1)
        line.stylize("faint", len(label) - 1, len(label))
        start = len(label)
        # A blank takes the colour before it: each change of colour costs the terminal some forty bytes.
        colours: Iterator[int] = itertools.accumulate(
            owners, lambda before, owner: before if owner < 0 else owner
        )
        for owner, run in itertools.groupby(colours):
            end = start + len(list(run))
            if owner >= 0:
                line.stylize(self.series[owner].style, start, end)
            start = end
        return line

    def _x_axis(self, x_range: Range, margin: int, columns: int) -> Text:
        """The numbers sit in the axis itself, which leaves one more row for the curves."""
        axis = Text.assemble((" " * margin + "└", "faint"))
        for tick in _ticks(x_range, max(2, columns // 9), least=1 if self.whole_x else 0):
            label = f" {self.x_text(tick)} "
            centre = margin + 1 + round((tick - x_range[0]) / (x_range[1] - x_range[0]) * (columns - 1))
            start = min(max(centre - len(label) // 2, margin + 1), margin + 1 + columns - len(label))
            if start >= len(axis):
                axis.append("─" * (start - len(axis)), "faint").append(label, "muted")
        return axis.append("─" * (margin + 1 + columns - len(axis)), "faint")


def smoothed(y: ArrayLike, share: float) -> Floats:
    """The mean of a window centred on each point and `share` of the curve wide. It narrows at the ends."""
    values = np.asarray(y, float)
    index, known = np.arange(len(values)), np.isfinite(values)
    reach = np.minimum(math.ceil(share * len(values) / 2), np.minimum(index, index[::-1]))
    sums, counts = (np.concatenate([[0], np.cumsum(part)]) for part in (np.where(known, values, 0), known))
    after, before = index + reach + 1, index - reach
    return np.where(
        known, (sums[after] - sums[before]) / np.maximum(counts[after] - counts[before], 1), np.nan
    )


def _legend(series: Sequence[Series], width: int) -> list[Text]:
    lines: list[Text] = []
    for one in series:
        if one.name:
            entry = Text.assemble((one.glyph or ("━" if one.joined else "●"), one.style), f" {one.name}")
            if lines and lines[-1].cell_len + 2 + entry.cell_len <= width:
                lines[-1].append("  ").append(entry)
            else:
                lines.append(entry)
    return lines


def _extent(parts: Sequence[Floats]) -> Range:
    return min(part.min() for part in parts if len(part)), max(part.max() for part in parts if len(part))


def _widened(extent: Range) -> Range:
    low, high = extent
    if high - low > 1e-9 * max(abs(low), abs(high), 1e-290):
        return low, high
    return low - (abs(low) * 0.05 or 1), high + (abs(low) * 0.05 or 1)


def _share(values: Floats, extent: Range) -> Floats:
    return (values - extent[0]) / (extent[1] - extent[0])


def _ticks(extent: Range, count: int, least: float = 0) -> list[float]:
    """About `count` round numbers inside `extent`."""
    low, high = extent
    unit = 10.0 ** math.floor(math.log10((high - low) / count))
    step = max(least, next(unit * m for m in (1, 2, 5, 10) if (high - low) / (unit * m) <= count + 0.5))
    ticks = (n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1))
    return [min(max(tick, low), high) for tick in ticks if low - step * 1e-9 <= tick <= high + step * 1e-9]


def _log_ticks(low: float, high: float, count: int) -> list[float]:
    if high - low >= 3:
        return [10.0**power for power in _ticks((low, min(high, 308)), count, least=1)]
    decades = range(math.floor(low), math.ceil(high) + 1)
    ticks = [m * 10.0**d for d in decades for m in (1, 2, 5) if low <= d + math.log10(m) <= high]
    return ticks if len(ticks) >= 3 else _ticks((10**low, 10**high), count)


def _cloud(across: NDArray[np.int64], down: Floats, height: int, width: int) -> NDArray[np.bool_]:
    dots = np.zeros((height, width), bool)
    rows = np.rint(down).astype(int)
    inside = (rows >= 0) & (rows < height)
    dots[rows[inside], across[inside]] = True
    return dots


def _curve(across: NDArray[np.int64], down: Floats, height: int, width: int) -> NDArray[np.bool_]:
    """Each column of dots shows the mean of its points, and reaches halfway to its neighbors."""
    dots = np.zeros((height, width), bool)
    if len(across):
        counts = np.bincount(across)
        filled = np.flatnonzero(counts)
        columns = np.arange(filled[0], filled[-1] + 1)
        level = np.interp(columns, filled, np.bincount(across, down)[filled] / counts[filled])
        edges = np.concatenate([down[:1], (level[1:] + level[:-1]) / 2, down[-1:]])
        reach = np.stack([edges[:-1], level, edges[1:]])
        top = np.minimum(np.ceil(reach.min(axis=0)), np.rint(level))
        bottom = np.maximum(np.floor(reach.max(axis=0)), np.rint(level))
        rows = np.arange(height)[:, None]
        dots[:, columns] = (rows >= top) & (rows <= bottom)
    return dots
