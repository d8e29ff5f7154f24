"""What a finished run shows: its scores, and pictures of its test set."""

import string

from rich.text import Text

from gnnbench.runs.events import Diagnostics, Points, Result
from gnnbench_tui.cli.formats import clean, count, duration, metric_name, number, size, spread
from gnnbench_tui.look import HUES, hue
from gnnbench_tui.widgets.columns import Cell, aligned, table, wrapped
from gnnbench_tui.widgets.plot import Plot, Series

_MARKS = string.digits + string.ascii_lowercase


def score_lines(result: Result, width: int) -> list[Text]:
    rows: list[list[Cell]] = []
    for metric in sorted(result.val | result.test, key=lambda name: name != result.metric):
        own = [spread(s.mean, s.std) if (s := part.get(metric)) else "" for part in (result.val, result.test)]
        others = [number(s.mean) if (s := part.get(metric)) else "" for part in result.baselines.values()]
        style = "strong" if metric == result.metric else ""
        rows.append([*(Text(cell, style) for cell in (metric_name(metric), *own)), *others])
    columns = ["validation", "test", *(name.replace("_", " ") for name in result.baselines)]
    repeats = len(result.repeats)
    how = f"Mean ± standard deviation of {repeats} seeds or folds. " if repeats > 1 else ""
    if result.test:
        how += "The test set was scored once, with the weights that validated best."
    else:
        how += "Of a sweep's runs only the winner shows its test scores. The t key shows this one's."
    how += " The last columns score the test set with no model." * bool(result.baselines)
    cost = f"{duration(result.seconds_per_epoch)} an epoch on {result.device}"
    cost += f" · peak memory {size(result.peak_memory_bytes)}"
    notes = [line for note in result.notes for line in wrapped(clean(note), width, "muted")]
    return [
        *table(("", *columns), rows),
        Text(),
        *wrapped(cost, width),
        *wrapped(how, width, "muted"),
        *notes,
    ]


def confusion_lines(diagnostics: Diagnostics, width: int, height: int) -> list[Text]:
    """The whole matrix where it fits, and otherwise its largest mistakes."""
    matrix, names = diagnostics.confusion or [], [clean(name) for name in diagnostics.classes]
    cell = max(3, *(len(f"{n}") for row in matrix for n in row))
    label = min(max(map(len, names)) + 3, width - len(names) * (cell + 2) - 8)
    if label < min(8, max(map(len, names))) or len(names) >= height:
        return _mistakes(matrix, names, width)
    widths = [label, *[cell] * len(names), 6]
    numbered = any(len(name) > cell for name in names)
    heads = [str(index) for index in range(len(names))] if numbered else names
    lines = [aligned([Text(text, "muted") for text in ("", *heads, "recall")], widths)]
    for index, (name, row) in enumerate(zip(names, matrix, strict=True)):
        cells: list[Cell] = [Text.assemble((f"{index:<2} " * numbered, "muted"), name)]
        for column, n in enumerate(row):
            style = "strong" if column == index else "warn" if n >= 0.1 * sum(row) else "muted"
            cells.append(Text(str(n), style) if n else Text("·", "faint"))
        lines.append(aligned([*cells, f"{row[index] / sum(row):.0%}" if sum(row) else ""], widths))
    return lines


def _mistakes(matrix: list[list[int]], names: list[str], width: int) -> list[Text]:
    wrong = [
        (n, true, said) for true, row in enumerate(matrix) for said, n in enumerate(row) if n and true != said
    ]
    room = max((width - 24) // 2, 6)
    rows = [
        [names[true][:room], names[said][:room], count(n), f"{n / sum(matrix[true]):.0%}"]
        for n, true, said in sorted(wrong, reverse=True)[:100]
    ]
    return table(("true", "taken for", "times", "of class"), rows, left=(0, 1))


def _series(points: Points, style: str = "accent", *, joined: bool = True) -> Series:
    ordered = sorted(points, key=lambda point: point[0]) if joined else points
    return Series([x for x, _ in ordered], [y for _, y in ordered], style, joined=joined)


def roc_plot(points: Points) -> Plot:
    return Plot([_series([(0, 0), (1, 1)], "faint"), _series(sorted(points))], x_range=(0, 1), y_range=(0, 1))


def precision_recall_plot(points: Points) -> Plot:
    return Plot([_series(sorted(points, key=lambda point: -point[1]))], x_range=(0, 1), y_range=(0, 1))


def regression_plot(points: Points) -> Plot:
    low, high = min(true for true, _ in points), max(true for true, _ in points)
    return Plot(
        [_series([(low, low), (high, high)], "faint"), _series(points, joined=False)], x_text="{:.4g}".format
    )


def embedding_plot(diagnostics: Diagnostics, *, lettered: bool) -> Plot:
    """The largest classes get a colour each, or with `lettered` a character each; the rest stay faint."""
    groups: dict[int, Points] = {}
    for x, y, index in diagnostics.embedding or []:
        groups.setdefault(index, []).append((x, y))
    largest = sorted((index for index in groups if index >= 0), key=lambda index: -len(groups[index]))[:HUES]
    rest = [point for index, points in groups.items() if index not in largest for point in points]
    series = [_series(rest, "faint" if largest else "accent", joined=False)]
    for place, index in enumerate(sorted(largest)):
        dots = _series(groups[index], joined=False)
        name, glyph = clean(diagnostics.classes[index])[:18], _MARKS[place] if lettered else ""
        series.append(Series(dots.x, dots.y, hue(place), name, joined=False, glyph=glyph))
    return Plot(series, x_text="{:.4g}".format)
