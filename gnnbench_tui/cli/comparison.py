"""A comparison drawn for a terminal: its tables, its curves and its notes."""

from collections.abc import Iterator, Sequence

from rich.console import Console, RenderableType
from rich.console import Group as Stack
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from gnnbench.analysis.comparison.rows import Row
from gnnbench.analysis.comparison.table import Comparison, Group
from gnnbench_tui.cli.formats import MISSING, clean, count, duration, metric_name, size, spread
from gnnbench_tui.cli.output import ACCENT, STATUS_STYLES, table

_COLOURS = (ACCENT, "magenta", "yellow", "green", "blue", "red")
_PLOT_WIDTH = 110
_PLOT_HEIGHT = 12
_GAP = 2

_Column = tuple[str, list[str]]


def print_comparison(screen: Console, comparison: Comparison, *, curves: bool) -> None:
    screen.print(tables(comparison, screen.width))
    if curves and not screen.options.ascii_only:
        width = min(screen.width, _PLOT_WIDTH) if screen.is_terminal else 80
        with screen.use_theme(Theme({"muted": "dim", "faint": "dim"})):
            for group in comparison.groups:
                screen.print(
                    Stack(*_plots(group, width, coloured=bool(screen.color_system and not screen.no_color)))
                )


def tables(comparison: Comparison, width: int, reveal: str = "--reveal-test") -> RenderableType:
    """One table for each group, or where that is too wide, one of scores and one of costs."""
    parts: list[RenderableType] = []
    for group in comparison.groups:
        scores, costs = _scores(group), _costs(group)
        fits = _width([*_names(group), *scores, *costs]) <= width
        parts += [Text()] * bool(parts) + [Text(clean(group.title), style="bold")]
        parts += (
            [_table(group, scores + costs)] if fits else [_table(group, scores), Text(), _table(group, costs)]
        )
    notes = [Text(clean(note), style="yellow") for note in comparison.notes]
    notes += [
        Text(clean(f"{r.label} {r.status}: {r.message}"), style="red") for r in comparison.rows if _broke(r)
    ]
    if any(row.sweep and row.status == "finished" and row.test is None for row in comparison.rows):
        notes.append(Text(f"Only a sweep's winner shows its test score. {reveal} shows the rest.", "dim"))
    return Stack(*parts, *[Text()] * bool(notes), *notes)


def _broke(row: Row) -> bool:
    return row.status in ("failed", "lost")


def _names(group: Group) -> list[_Column]:
    return [
        ("#", [str(row.rank or "") for row in group.rows]),
        ("settings", [row.label for row in group.rows]),
    ]


def _scores(group: Group) -> list[_Column]:
    rows = group.rows
    states = [("status", [row.status for row in rows])] if any(r.status != "finished" for r in rows) else []
    return [
        ("run", [row.run for row in rows]),
        *states,
        (f"validation\n{metric_name(group.metric)}", [_score(row.val, row.val_std) for row in rows]),
        ("test", [_score(row.test, row.test_std) for row in rows]),
    ]


def _score(mean: float | None, std: float | None) -> str:
    return "" if mean is None else spread(mean, std)


def _costs(group: Group) -> list[_Column]:
    def cells(row: Row) -> Sequence[str]:
        missed = row.status == "finished" and row.curves and row.seconds_to_target is None
        shown = (
            "never" if missed else duration(row.seconds_to_target),
            duration(row.seconds_per_epoch),
            duration(row.preparation_seconds),
            size(row.peak_memory_bytes),
            count(row.messages_per_epoch),
            MISSING if row.gradient_variance is None else f"{row.gradient_variance:.3g}",
        )
        return shown if row.status == "finished" else [cell.replace(MISSING, "") for cell in shown]

    target = "target" if group.target is None else f"{group.target:g}"
    headers = (
        f"time to\n{target}",
        "epoch",
        "prepare",
        "peak\nmemory",
        "messages\n/epoch",
        "gradient\nvariance",
    )
    return list(zip(headers, map(list, zip(*map(cells, group.rows), strict=True)), strict=True))


def _width(columns: Sequence[_Column]) -> int:
    return sum(max(map(len, (*header.split("\n"), *cells))) + _GAP for header, cells in columns) - _GAP


def _table(group: Group, figures: Sequence[_Column]) -> Table:
    """A row with none of these figures is left out."""
    headers, columns = zip(*_names(group), *figures, strict=True)
    rows = [
        [
            Text(clean(cell), style=STATUS_STYLES.get(cell, "dim") if header == "status" else _style(row))
            for header, cell in zip(headers, cells, strict=True)
        ]
        for row, cells in zip(group.rows, zip(*columns, strict=True), strict=True)
        if any(cells[-len(figures) :])
    ]
    numeric = (place for place, header in enumerate(headers) if header not in ("settings", "run", "status"))
    drawn = table(headers, rows, numeric)
    for column in drawn.columns:
        column.no_wrap = column.header != "settings"
    return drawn


def _style(row: Row) -> str:
    return f"bold {ACCENT}" if row.rank == 1 else "" if row.rank else "dim"


def _plots(group: Group, width: int, *, coloured: bool) -> Iterator[Text]:
    """Of the best few, the winner drawn last so that it lies on top. With no colour, digits draw the curves."""
    from gnnbench_tui.widgets.plot import Plot, Series

    having = [row for row in group.rows if row.curves]
    rows = having[: len(_COLOURS)]
    if not rows:
        return
    marks = ["" if coloured else str(place) for place in range(1, len(rows) + 1)]
    best = f", the best {len(rows)} of {len(having)}" if len(rows) < len(having) else ""
    for axis, name in (("epochs", "epoch"), ("seconds", "seconds of training")):
        series = [
            Series(getattr(row.curve, axis), row.curve.scores, colour, glyph=mark)
            for row, colour, mark in zip(rows, _COLOURS, marks, strict=False)
        ]
        yield Text(f"\nValidation {metric_name(group.metric)} by {name}{best}", style="bold")
        yield from Plot(series[::-1], whole_x=axis == "epochs")(width, _PLOT_HEIGHT)
    for row, colour, mark in zip(rows, _COLOURS, marks, strict=False):
        yield Text.assemble("  ", (mark or "━", colour), f" {clean(row.label)} ", (row.run, "dim"))
