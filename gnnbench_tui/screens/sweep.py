"""Starting a sweep, and following it as a comparison that grows."""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text

from gnnbench.analysis.comparison.table import Comparison
from gnnbench.analysis.sweeps.control import create_sweep, read_design, resume_sweep
from gnnbench.analysis.sweeps.folder import SweepFolder, all_sweeps
from gnnbench.analysis.sweeps.view import SweepView
from gnnbench.errors import InputError
from gnnbench.runs.state import read_state
from gnnbench_tui.bindings import Bindings
from gnnbench_tui.cli.formats import ago, clean, duration
from gnnbench_tui.cli.output import STATUS_STYLES
from gnnbench_tui.draft import Draft
from gnnbench_tui.screens.compare import Compare
from gnnbench_tui.screens.dialogs import Ask, Option, Pick
from gnnbench_tui.screens.page import Page
from gnnbench_tui.screens.steering import STEERING, can_steer, steer
from gnnbench_tui.widgets.columns import bar, between

if TYPE_CHECKING:
    from gnnbench_tui.app import Workbench

_QUESTION = """\
Keys to vary over the settings in the panels, with spaces between them:
  sampler.kind=all                          races the strategies
  train.lr=0.01,0.001 model.layer=gcn,gat   trains the whole grid
  train.lr=0.0001..0.1:log trials=20        searches a range"""


def ask_for_sweep(app: "Workbench", draft: Draft) -> None:
    started: list[SweepFolder] = []

    def start(typed: str) -> None:
        try:
            words = shlex.split(typed)
            trials = [int(word.partition("=")[2]) for word in words if word.startswith("trials=")]
        except ValueError:
            raise InputError("Close every quote, and give trials a whole number, as in trials=20.") from None
        vary = [word for word in words if not word.startswith("trials=")]
        folder = create_sweep(draft.settings, vary, trials[-1] if trials else 0, draft.preset)
        resume_sweep(folder)
        started.append(folder)

    app.ask(Ask("Sweep", _QUESTION, "sampler.kind=all", start), lambda _: _show(app, started[0]))


def pick_sweep(app: "Workbench") -> None:
    with app.reporting():
        options = [
            Option(
                folder,
                folder.id,
                f"{read_state(folder).status} · {ago(folder.manifest().created)} · {_varied(folder)}",
            )
            for folder in all_sweeps()
        ]
        if not options:
            raise InputError("There is no sweep yet. Press 1 for the panels, then w to start one.")
        app.ask(Pick("Open a sweep", options), lambda option: _show(app, option.value))


def _varied(folder: SweepFolder) -> str:
    return ", ".join(axis.key for axis in read_design(folder).axes)


def _show(app: "Workbench", folder: SweepFolder) -> None:
    app.open_over("history", Sweep(folder))


class Sweep(Compare, inherit_bindings=False):
    BINDINGS: ClassVar[Bindings] = [
        *(key for key in STEERING if key.id != "clone"),
        *Compare.BINDINGS,
        *Page.BINDINGS,
    ]

    def __init__(self, folder: SweepFolder) -> None:
        super().__init__()
        self.folder, self.varied = folder, _varied(folder)
        self.view = SweepView(folder)
        self._progress: tuple[float, str] = (0, "")

    def read(self) -> Comparison:
        view = self.view
        view.poll()
        ended, active = len(view.ended), view.active
        words = f"{ended:,} of {view.total:,} runs" if view.total else "Preparing"
        for run in active:
            if run.started and run.folder.id in view.rows:
                words += (
                    f" · {view.rows[run.folder.id].label} {int(run.epochs_done):,}/{run.started.epochs:,}"
                )
        self._progress = (ended + sum(run.fraction for run in active)) / max(view.total, 1), words
        return view.comparison(reveal=self.reveal)

    def forget(self) -> None:
        self.view = SweepView(self.folder)

    def is_live(self) -> bool:
        return self.view.state.alive

    def status(self, width: int, height: int) -> Sequence[Text]:
        state, (fraction, words) = self.view.state, self._progress
        style = STATUS_STYLES[state.status]
        title = Text.assemble(
            (f"● {state.status}", style), "  ", (self.folder.id, "bold"), (f"  {self.varied}", "muted")
        )
        progress = Text.assemble(bar(width // 4, (fraction, "accent")), "  ", clean(words))
        return [
            between(title, Text(duration(state.elapsed)), width),
            Text(clean(state.message), style) or progress,
        ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "steer":
            return can_steer(parameters[0], self.view.state.status)
        return super().check_action(action, parameters)

    def action_steer(self, verb: str) -> None:
        steer(
            self.app,
            verb,
            self.folder,
            lambda: self.reload() if self.folder.path.exists() else self.dismiss(),
        )
