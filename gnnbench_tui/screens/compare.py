"""Several runs at once: their ranking, their curves overlaid, and how their settings differ."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Horizontal

from gnnbench.analysis.comparison.export import check_destination, export
from gnnbench.analysis.comparison.gradients import measure_missing
from gnnbench.analysis.comparison.labels import differing
from gnnbench.analysis.comparison.rows import Row
from gnnbench.analysis.comparison.table import Comparison, compare
from gnnbench.config.settings import format_value
from gnnbench.errors import InputError
from gnnbench.paths import runs_dir
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.state import LIVE
from gnnbench_tui.bindings import Bindings, bind
from gnnbench_tui.cli.comparison import tables
from gnnbench_tui.cli.formats import clean, metric_name, number
from gnnbench_tui.jobs import in_background
from gnnbench_tui.look import HUES, hue
from gnnbench_tui.screens.curve_page import LENS, CurvePage
from gnnbench_tui.screens.dialogs import Ask, Option, Pick
from gnnbench_tui.screens.page import BACK
from gnnbench_tui.widgets.columns import rendered, table, wrapped
from gnnbench_tui.widgets.curves import overlay_plot
from gnnbench_tui.widgets.lines import Card, Transcript, set_titles

_POLL_SECONDS = 2.0
_MOST_ROWS = 60


def _shortened(comparison: Comparison) -> Comparison:
    """A row takes a millisecond to lay out, and a live sweep is laid out again every few seconds."""
    if len(comparison.rows) <= _MOST_ROWS:
        return comparison
    each = max(_MOST_ROWS // len(comparison.groups), 1)
    groups = tuple(replace(group, rows=group.rows[:each]) for group in comparison.groups[:_MOST_ROWS])
    return Comparison(
        groups, (*comparison.notes, f"The best are shown. An export has all {len(comparison.rows):,}.")
    )


def difference_lines(rows: Sequence[Row], width: int) -> list[Text]:
    """A column for each run where they fit, and otherwise a paragraph for each."""
    keys = [key for key in dict.fromkeys(key for row in rows for key in row.settings)
            if differing([{key: row.settings.get(key)} for row in rows])]  # fmt: skip
    if not keys:
        return [Text("Their settings are the same.", "muted")]
    names = [Text(row.run, hue(index) if index < HUES else "bold") for index, row in enumerate(rows)]
    cells = [
        [clean(format_value(row.settings[key])) if key in row.settings else "–" for row in rows]
        for key in keys
    ]
    lines = table((), [["", *names], *([key, *values] for key, values in zip(keys, cells, strict=True))])
    if lines[0].cell_len <= width:
        return lines
    lines = []
    for place, (name, row) in enumerate(zip(names, rows, strict=True)):
        own = [
            f"{key}={values[place]}" for key, values in zip(keys, cells, strict=True) if key in row.settings
        ]
        lines += [name, *wrapped(" ".join(own), width, indent="  ")]
    return lines


class Compare(CurvePage):
    HELP = (
        "Runs are ranked by validation alone, and a curve is the mean over a run's seeds and folds. Of a sweep, "
        "only the winner's test score is shown until you ask for the rest."
    )
    PANES: ClassVar[dict[str, str]] = {
        "ranking": "Ranking",
        "overlay": "Curves",
        "differences": "Differences",
    }
    BINDINGS: ClassVar[Bindings] = [
        bind("enter", "open_run", "Open run", "Open one of these runs"),
        bind("E", "export", "Export", "Write the table as CSV, Markdown or LaTeX, or the curves as an image"),
        bind("t", "reveal", "Test scores", "Show every test score of a sweep, or only the winner's"),
        bind(
            "g",
            "gradients",
            "Gradients",
            "Measure the gradient variance of the runs that lack it",
            show=False,
        ),
        *LENS[1:],
        BACK,
    ]

    def __init__(self, folders: Sequence[RunFolder] = ()) -> None:
        super().__init__()
        self.folders = folders
        self.comparison = Comparison(())
        self.reveal = False
        self._reading = asyncio.Lock()

    def compose_above_tabs(self) -> ComposeResult:
        yield Card(id="status")

    def compose_body(self) -> ComposeResult:
        with Horizontal(classes="shelf", id="upper"):
            yield Transcript("Ranking", id="ranking", classes="pane")
        with Horizontal(classes="shelf", id="lower"):
            yield Card("Validation", id="overlay", classes="pane")
            yield Transcript("Differences", id="differences", classes="pane")

    def on_mount(self) -> None:
        self.say("Reading the runs…")
        self.reload()
        self.set_interval(_POLL_SECONDS, self._poll)

    def read(self) -> Comparison:
        """Runs off the UI thread."""
        return compare([folder for folder in self.folders if folder.path.exists()], reveal=self.reveal)

    def is_live(self) -> bool:
        return any(row.status in LIVE for row in self.comparison.rows)

    def status(self, width: int, height: int) -> Sequence[Text]:
        return [Text(f"{len(self.comparison.rows):,} runs", "bold")]

    def say(self, words: str, style: str = "muted") -> None:
        self.query_one("#status", Card).show(lambda width, _: wrapped(clean(words), width, style))

    def _poll(self) -> None:
        if self.is_current and self.is_live() and not self._reading.locked():
            self.reload()

    @work
    async def reload(self) -> None:
        async with self._reading:
            comparison = await in_background(lambda _: self.read(), self.say)
        if comparison is None:
            return
        self.query_one("#status", Card).show(self.status)
        if comparison != self.comparison:
            self.comparison, shown = comparison, _shortened(comparison)
            ranking = self.query_one("#ranking", Transcript)
            ranking.follow(lambda width: rendered(self.app.console, tables(shown, width, "The t key"), width))
            self.query_one("#differences", Transcript).follow(partial(difference_lines, shown.rows))
            self.draw_curves()
        self.refresh_bindings()

    def draw_curves(self) -> None:
        rows, card = self.comparison.rows, self.query_one("#overlay", Card)
        metrics = ", ".join(dict.fromkeys(metric_name(row.metric) for row in rows[:HUES] if row.metric))
        title = f"Validation {metrics}" + f", first {HUES} of {len(rows):,}" * (len(rows) > HUES)
        set_titles(card, title, self.lens.caption(log=False))
        card.show(lambda *size: overlay_plot(rows[:HUES], self.lens, numbered=self.app.no_color)(*size))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "reveal":
            return any(row.sweep for row in self.comparison.rows)
        return action not in ("open_run", "export", "gradients") or bool(self.comparison.rows)

    def action_reveal(self) -> None:
        self.reveal = not self.reveal
        self.reload()

    def action_open_run(self) -> None:
        options = [
            Option(RunFolder(runs_dir() / row.run), row.run, clean(f"{number(row.val)}  {row.label}"))
            for row in self.comparison.rows
        ]
        self.app.ask(Pick("Open a run", options), lambda option: self.app.show_run(option.value))

    def action_export(self) -> None:
        question = "The table as .csv, .md or .tex, or the curves as .png, .svg or .pdf."
        self.app.push_screen(Ask("Export", question, "comparison.csv", self._export))

    def _export(self, name: str) -> None:
        path = Path(name).expanduser()
        if path.exists():
            raise InputError(f"{name or 'That'} exists. Give another name.")
        check_destination(path)
        self._write(path)

    @work(group="export")
    async def _write(self, path: Path) -> None:
        with self.app.reporting():
            await asyncio.to_thread(export, self.comparison, path)
            self.notify(f"Wrote {path}", markup=False)

    @work(exclusive=True, group="gradients")
    async def action_gradients(self) -> None:
        folders = [RunFolder(runs_dir() / row.run) for row in self.comparison.rows]
        self.say("Measuring the gradients…")
        await in_background(partial(measure_missing, folders), self.say)
        self.forget()
        self.reload()

    def forget(self) -> None:
        """Drop what `read` has kept from earlier readings."""
