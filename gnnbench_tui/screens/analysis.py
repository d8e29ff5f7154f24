"""What is learned before training: the graph and its split, and what each strategy would cost."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import ClassVar

from rich.console import Group
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical

from gnnbench.analysis.reports import Estimate, GradientQuality
from gnnbench.config.schema import Config
from gnnbench.config.settings import overlay, parse_override
from gnnbench_tui.bindings import Bindings, bind
from gnnbench_tui.cli.formats import clean
from gnnbench_tui.cli.output import table as plain_table
from gnnbench_tui.cli.reports import gradients_view, inspection_view, plan_rows, work_rows
from gnnbench_tui.jobs import Job
from gnnbench_tui.screens.page import BACK, Page
from gnnbench_tui.widgets.columns import bar, in_columns, rendered, table, wrapped
from gnnbench_tui.widgets.lines import Card, RowList, Transcript, set_titles


class _Analysis(Page):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.job = Job()

    async def analyse(self) -> None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.run_worker(self.analyse())

    def on_unmount(self) -> None:
        self.job.close()


class Inspect(_Analysis):
    HELP = "The dataset as the task and the split in the panels see it."
    BINDINGS: ClassVar[Bindings] = [BACK]

    def compose_body(self) -> ComposeResult:
        yield Transcript("Inspect", classes="card")

    def say(self, words: str, style: str = "muted") -> None:
        self.query_one(Transcript).follow(lambda width: wrapped(clean(words), width, style))

    async def analyse(self) -> None:
        self.query_one(Transcript).focus()
        self.say("Starting…")
        if inspection := await self.job.ask(lambda analyst: analyst.inspect, self.config, self.say):
            self.query_one(Transcript).follow(
                partial(in_columns, self.app.console, inspection_view(inspection))
            )


class Plan(_Analysis):
    HELP = "What each strategy costs here, with the model in the panels. The one in the accent colour is recommended."
    BINDINGS: ClassVar[Bindings] = [
        bind("u", "use", "Use", "Put the strategy under the cursor in the panels; so does Enter"),
        bind("g", "gradients", "Gradients", "Measure how noisy and how biased each strategy's gradient is"),
        BACK,
    ]

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.estimates: list[Estimate] = []
        self.lines: list[Text] = []
        self.list: RowList[int] = RowList(self._draw)

    def compose_body(self) -> ComposeResult:
        with Vertical(id="strategies", classes="card"):
            yield Card(classes="columns")
            yield self.list
        yield Card(id="explanation")
        yield Transcript("Details", classes="card")

    async def analyse(self) -> None:
        set_titles(self.query_one("#strategies"), "Plan")
        self.list.focus()
        self.say("Starting…")
        self.estimates = await self.job.ask(lambda analyst: analyst.plan, self.config, self.say) or []
        if self.estimates:
            self.lines = table(*plan_rows(self.estimates), left=(0, 1))
            self.query_one(".columns", Card).show(self.lines[:1])
            self.list.show(
                range(len(self.estimates)),
                next((i for i, e in enumerate(self.estimates) if e.recommended), 0),
            )
            self._show_details(None)
            self.refresh_bindings()

    def say(self, words: str, style: str = "muted") -> None:
        self.query_one("#explanation", Card).show(lambda width, _: wrapped(clean(words), width, style))

    def _show_details(self, gradients: list[GradientQuality] | None) -> None:
        work = plain_table(*work_rows(self.estimates), right=range(2, 6))
        key = Text(
            "Real batches, and in brackets the textbook's. Edges: the share that a batch keeps.", "muted"
        )
        details = Group(*([gradients_view(gradients), ""] if gradients else []), work, "", key)
        self.query_one(Transcript).follow(partial(rendered, self.app.console, details))

    def _draw(self, row: int, width: int) -> Text:
        """Where there is room, bars set the memory and the time against the largest."""
        line, room = self.lines[row + 1].copy(), min((width - self.lines[0].cell_len) // 2 - 11, 30)
        for name, field in (
            {"memory": "peak_memory_bytes", "time": "seconds_per_epoch"}.items() if room >= 8 else ()
        ):
            amounts = [getattr(estimate, field) or 0 for estimate in self.estimates]
            style = "accent" if self.estimates[row].recommended else "muted"
            line.append(f"{name:>9} ", "faint").append(bar(room, (amounts[row] / (max(amounts) or 1), style)))
        return line

    def on_row_list_moved(self) -> None:
        if self.list.current is not None:
            self.query_one("#explanation", Card).show(
                partial(_explanation, self.estimates[self.list.current])
            )

    def on_row_list_chosen(self) -> None:
        self.action_use()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("use", "gradients") or bool(self.estimates)

    def action_use(self) -> None:
        overrides = self.estimates[self.list.cursor].overrides
        setup = self.app.setup
        setup.follow(setup.draft.with_change(reduce(overlay, map(parse_override, overrides), {})))
        setup.action_open_pane("sampler")
        self.dismiss()

    @work(exclusive=True, group="gradients")
    async def action_gradients(self) -> None:
        self.say("Starting…")
        if measured := await self.job.ask(lambda analyst: analyst.gradients, self.config, self.say):
            self._show_details(measured)
            self.on_row_list_moved()


def _explanation(estimate: Estimate, width: int, height: int) -> Sequence[Text]:
    return wrapped(clean(estimate.reason), width) + wrapped(" ".join(estimate.overrides), width, "muted")
