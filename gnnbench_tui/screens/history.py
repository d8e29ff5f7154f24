"""Every run in one table, to sort, filter, open, steer and compare."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical

from gnnbench.config.settings import flatten, format_value
from gnnbench.config.tasks import LOWER_IS_BETTER
from gnnbench.runs.folder import all_runs
from gnnbench.runs.history import Summary, summarise
from gnnbench_tui.bindings import Bindings, bind
from gnnbench_tui.cli.formats import ago, clean, duration, metric_name, number, size, spread
from gnnbench_tui.cli.output import STATUS_STYLES
from gnnbench_tui.screens.dialogs import Option, Pick
from gnnbench_tui.screens.page import Page
from gnnbench_tui.screens.steering import STEERING, can_steer, steer
from gnnbench_tui.widgets.columns import aligned, wrapped
from gnnbench_tui.widgets.lines import Card, RowList, set_titles
from gnnbench_tui.widgets.search import Search, matches

_POLL_SECONDS = 2.0


@dataclass(frozen=True)
class Column:
    name: str
    width: int
    needs: int
    """The narrowest list that shows it."""
    order: Callable[[Summary], Any]
    """Smallest first, and None last."""
    text: Callable[[Summary], str] | None = None
    """Of a column of numbers. A column of words shows what it is ordered by."""


def _best_first(run: Summary, score: float | None) -> tuple[str, float] | None:
    return None if score is None else (run.metric or "", score if run.metric in LOWER_IS_BETTER else -score)


def _if_finished(text: Callable[[Summary], str]) -> Callable[[Summary], str]:
    return lambda run: text(run) if run.metric else ""


COLUMNS = (
    Column("run", 8, 0, lambda run: run.id),
    Column("status", 8, 0, lambda run: run.status),
    Column("dataset", 12, 0, lambda run: clean(run.dataset)),
    Column("task", 6, 100, lambda run: run.task),
    Column("layer", 5, 70, lambda run: run.layer),
    Column("sampler", 8, 70, lambda run: run.sampler),
    Column("metric", 9, 112, lambda run: metric_name(run.metric) if run.metric else ""),
    Column("epoch", 6, 120, lambda run: -run.epoch, lambda run: f"{run.epoch:,}"),
    Column("val", 6, 0, lambda run: _best_first(run, run.val), _if_finished(lambda run: number(run.val))),
    Column("test", 15, 130, lambda run: _best_first(run, run.test),
           lambda run: "" if run.test is None else spread(run.test, run.test_std)),
    Column("per epoch", 9, 86, lambda run: run.seconds_per_epoch,
           _if_finished(lambda run: duration(run.seconds_per_epoch))),
    Column("memory", 9, 142, lambda run: run.peak_memory_bytes,
           _if_finished(lambda run: size(run.peak_memory_bytes))),
    Column("started", 11, 0, lambda run: -run.created, lambda run: ago(run.created)),
)  # fmt: skip


def _searchable(run: Summary) -> str:
    settings = " ".join(f"{key}={format_value(value)}" for key, value in flatten(run.settings).items())
    return f"{run.id} {run.status} {run.preset or ''} {settings}".lower()


class History(Page):
    HELP = (
        "A filter keeps the runs that have all its words: an id, a status, a preset, or any setting, such as "
        "cora or train.lr=0.01. Mark runs with the space bar, then compare them."
    )
    BINDINGS: ClassVar[Bindings] = [
        bind("space", "mark", "Mark", "Mark this run for comparing"),
        bind("a", "mark_all", "Mark all", "Mark every run in the list, or none", show=False),
        bind("c", "compare", "Compare", "Overlay the marked runs, and see how they differ"),
        bind("slash", "filter", "Filter", "Filter the runs"),
        bind("o", "order", "Sort", "Sort by a column; the same one again reverses it"),
        bind("w", "sweeps", "Sweeps", "Open a sweep"),
        *STEERING,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.runs: dict[str, Summary] = {}
        self.marked: set[str] = set()
        self.sorted_by, self.backwards = COLUMNS[-1], False
        self.list: RowList[Summary] = RowList(
            self._draw_run, key=lambda run: run.id, empty="Reading the runs…"
        )
        self._texts: dict[str, str] = {}

    def compose_body(self) -> ComposeResult:
        with Vertical(id="runs", classes="card"):
            yield Search(self.list, "/ filter")
            yield Card(classes="columns")
            yield self.list
        yield Card(id="explanation")

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self._poll)
        self.list.focus()

    def _poll(self) -> None:
        # On a slow file system a reading may outlast the interval.
        if self.is_current and not any(worker.node is self for worker in self.workers):
            self.reload(everything=False)
            self.list.refresh_changes()

    def on_screen_resume(self) -> None:
        self.reload()

    @work(exclusive=True)
    async def reload(self, *, everything: bool = True) -> None:
        """A finished run never changes, and one that ended otherwise seldom does."""
        settled = {"finished"} if everything else {"finished", "stopped", "failed", "lost"}
        known = {name: run for name, run in self.runs.items() if run.status in settled}
        runs = await asyncio.to_thread(lambda: {f.id: known.get(f.id) or summarise(f) for f in all_runs()})
        if everything or runs != self.runs:
            self.runs, self.marked = runs, self.marked & runs.keys()
            self._texts = {name: text for name, text in self._texts.items() if name in known}
            self._show()

    def _show(self) -> None:
        query, runs = self.query_one(Search).value, sorted(self.runs.values(), key=lambda run: -run.created)
        if query.strip():
            self._texts |= {run.id: _searchable(run) for run in runs if run.id not in self._texts}
            runs = [run for run in runs if matches(query, self._texts[run.id])]
        order = self.sorted_by.order
        ranked = sorted((run for run in runs if order(run) is not None), key=order, reverse=self.backwards)
        self.list.empty = (
            "No run matches." if self.runs else "No run yet. Press 1 for the panels, then t to train."
        )
        self.list.show(ranked + [run for run in runs if order(run) is None])
        self.query_one(".columns", Card).show(self._heading)
        shown = f"{len(runs):,} of {len(self.runs):,}" if query.strip() else f"{len(runs):,}"
        set_titles(
            self.query_one("#runs"), "Runs", shown + f" · {len(self.marked):,} marked" * bool(self.marked)
        )

    def _row(self, cell: Callable[[Column], Text]) -> Text:
        width = self.size.width - 5  # Less the border, the padding and the scroll bar.
        columns = [column for column in COLUMNS if column.needs <= width]
        widths = [column.width for column in columns]
        spare = width - 2 - sum(widths) - 2 * (len(widths) - 1)
        widths[2] += min(spare, 12)
        return aligned(
            [cell(column) for column in columns], widths, {i for i, c in enumerate(columns) if not c.text}
        )

    def _heading(self, width: int, height: int) -> Sequence[Text]:
        def name(column: Column) -> Text:
            return Text(column.name, "accent underline" if column is self.sorted_by else "muted")

        return [Text("  ") + self._row(name)]

    def _draw_run(self, run: Summary, width: int) -> Text:
        def cell(column: Column) -> Text:
            style = {"status": STATUS_STYLES[run.status], "started": "muted"}.get(column.name, "")
            return Text(
                (column.text or column.order)(run), "" if style == STATUS_STYLES["finished"] else style
            )

        return Text.assemble(("● " if run.id in self.marked else "  ", "accent"), self._row(cell))

    def on_input_changed(self) -> None:
        self._show()

    def on_row_list_moved(self) -> None:
        self.query_one("#explanation", Card).show(self._explanation)
        self.refresh_bindings()

    def _explanation(self, width: int, height: int) -> Sequence[Text]:
        if not (run := self.list.current):
            return []
        if run.state.message:
            return wrapped(clean(run.state.message), width, STATUS_STYLES[run.status])
        parts = [f"preset {run.preset}"] if run.preset else []
        parts += [f"{run.task} task"] * bool(run.task) + [f"epoch {run.epoch:,}"]
        if run.metric:
            parts += [f"test {metric_name(run.metric)} {spread(run.test, run.test_std)}"] * (
                run.test is not None
            )
            parts += [f"{duration(run.seconds_per_epoch)} an epoch", f"peak {size(run.peak_memory_bytes)}"]
        return wrapped(clean(" · ".join(parts)), width, "muted")

    def on_row_list_chosen(self) -> None:
        if not self.list.has_focus:
            self.list.focus()
        elif run := self.list.current:
            self.app.show_run(run.folder)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        run = self.list.current
        return action != "steer" or bool(run and can_steer(parameters[0], run.status))

    def action_steer(self, verb: str) -> None:
        if run := self.list.current:
            steer(self.app, verb, run.folder, self.reload)

    def action_mark(self) -> None:
        if run := self.list.current:
            self.marked ^= {run.id}
            self.list.action_move(1)
            self._show()

    def action_mark_all(self) -> None:
        listed = {run.id for run in self.list.rows}
        self.marked = set() if listed <= self.marked else listed
        self._show()

    def action_filter(self) -> None:
        self.query_one(Search).focus()

    def action_order(self) -> None:
        options = [Option(column, column.name) for column in COLUMNS]
        self.app.ask(Pick("Sort by", options, self.sorted_by), self._order)

    def _order(self, option: Option) -> None:
        self.backwards = option.value is self.sorted_by and not self.backwards
        self.sorted_by = option.value
        self._show()
        self.list.move_to(0)

    def action_sweeps(self) -> None:
        from gnnbench_tui.screens.sweep import pick_sweep

        pick_sweep(self.app)

    def action_compare(self) -> None:
        from gnnbench_tui.screens.compare import Compare

        if self.marked:
            runs = sorted((self.runs[name] for name in self.marked), key=lambda run: run.created)
            self.app.push_screen(Compare([run.folder for run in runs]))
        else:
            self.notify("Mark the runs to compare with the space bar, or all of them with a.")
