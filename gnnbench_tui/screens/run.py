"""One run: its live view while it trains, and its results when it has finished."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import Container, Horizontal, Vertical

from gnnbench.analysis.sweeps.folder import SweepFolder, sweeps_dir
from gnnbench.errors import InputError
from gnnbench.runs.events import Diagnostics
from gnnbench.runs.folder import RunFolder, find_run
from gnnbench.runs.history import Summary, summarise
from gnnbench.runs.telemetry import read_machine
from gnnbench.runs.view import Repeat, RunView
from gnnbench_tui.bindings import Bindings, bind
from gnnbench_tui.cli.formats import metric_name
from gnnbench_tui.screens.curve_page import LENS, CurvePage
from gnnbench_tui.screens.predicting import ask_to_predict
from gnnbench_tui.screens.steering import STEERING, can_steer, steer
from gnnbench_tui.widgets import results
from gnnbench_tui.widgets.curves import extras_plot, loss_plot, metric_plot
from gnnbench_tui.widgets.lines import Card, Draw, Transcript, set_titles
from gnnbench_tui.widgets.machine import machine_lines, memory_lines
from gnnbench_tui.widgets.progress import log_lines, repeat_lines, split_lines, status_lines, time_lines

_POLL_SECONDS = 1.0
_MACHINE_SECONDS = 2.0
_PAGES = {
    "live": (("curves", "pooling"), ("speed", "memory", "record")),
    "results": (("scores", "errors"), ("fit", "embedding")),
}
"""On a large terminal a whole page is in sight: its shelves from the top, each with its panes."""
_CARDS = {
    "curves": {"loss": ("Loss", ""), "metric": ("Validation", "")},
    "pooling": {"pool-losses": ("DiffPool losses", ""), "occupancy": ("Cluster occupancy", "")},
    "speed": {"time": ("Where an epoch goes", ""), "parts": ("Split", "")},
    "memory": {"history": ("Memory", ""), "machine": ("Machine", "")},
    "record": {"repeats": ("Seeds and folds", "")},
    "scores": {"score-table": ("Scores", "")},
    "errors": {"confusion": ("Confusion", "a row for each true class")},
    "fit": {
        "roc": ("ROC", "true by false positive rate"),
        "recall": ("Precision-recall", "precision by recall"),
        "regression": ("Predictions", "predicted by true"),
    },
    "embedding": {"dots": ("Embeddings", "two principal components")},
}
_RESULTS = [pane for shelf in _PAGES["results"] for pane in shelf]


def _lost_its_sweep(folder: RunFolder) -> bool:
    """Whether it is a sweep's run, and not yet or not at all a winner."""
    with suppress(InputError):
        if sweep := folder.manifest().sweep:
            return folder.id not in SweepFolder(sweeps_dir() / sweep).winners()
    return False


class Run(CurvePage):
    HELP = (
        "The run is a process of its own: leaving this screen or the workbench does not touch it. "
        "◆ marks the epoch that validated best, and faint curves are the other seeds and folds."
    )
    PANES: ClassVar[dict[str, str]] = {
        "curves": "Curves", "pooling": "DiffPool", "speed": "Speed", "memory": "Memory",
        "record": "Log", "scores": "Scores", "errors": "Errors", "fit": "Fit", "embedding": "Embeddings",
    }  # fmt: skip
    BINDINGS: ClassVar[Bindings] = [
        bind("v", "results", "Results", "Switch between the live view and the results"),
        bind("w", "predict", "Predict", "Write predictions or embeddings to a file, also for new data"),
        *STEERING,
        bind("t", "reveal", "Test scores", "Show the test scores of this run of a sweep"),
        *LENS,
        bind(
            "left_square_bracket", "repeat(-1)", "Previous seed", "Show the previous seed or fold", show=False
        ),
        bind("right_square_bracket", "repeat(1)", "Next seed", "Show the next seed or fold", show=False),
    ]

    view: RunView | None = None
    summary: Summary
    pinned: int | None = None
    """The repeat that the user turned to. None follows the run."""
    concealed = False
    _logged: object = None

    def compose_above_tabs(self) -> ComposeResult:
        yield Card(id="status")

    def compose_body(self) -> ComposeResult:
        for page, shelves in _PAGES.items():
            with Vertical(id=page, classes="page"):
                for number, panes in enumerate(shelves):
                    yield Horizontal(*map(self._pane, panes), id=f"{page}-{number}", classes="shelf")

    def _pane(self, name: str) -> Container:
        cards = [Card(*titles, id=card, classes="card") for card, titles in _CARDS[name].items()]
        log = [Transcript("Log", tail=True, id="log", classes="card")] if name == "record" else []
        return Container(*cards, *log, id=name, classes="pane bare")

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self.poll)

    def on_screen_resume(self) -> None:
        folder = self.app.watched
        if folder is None or not folder.path.exists():
            try:
                folder = self.app.watched = find_run("last")
            except InputError:
                folder = None
        if self.view and self.view.folder == folder:
            self.poll()
            return
        self.view, self.pinned = None, None
        self.add_class("-empty").show_tabs()
        words = "Opening…" if folder else "No run yet. Press 1 for the panels, then t to train."
        self._card("status", [Text(words, "muted")])
        self.refresh_bindings()
        if folder:
            self._open(folder)

    @work(exclusive=True)
    async def _open(self, folder: RunFolder, *, reveal: bool = False) -> None:
        view = RunView(folder)
        await asyncio.to_thread(view.poll)
        self.concealed = not reveal and _lost_its_sweep(folder)
        self._conceal(view)
        self.view, self.summary = view, summarise(folder)
        self.remove_class("-empty")
        self._draw(view)
        self._draw_results(view)
        self.action_open_pane(self.pane if reveal else "curves")
        self.show_tabs()
        self.refresh_bindings()
        self._watch_machine(view)

    def _conceal(self, view: RunView) -> None:
        """Seeing the test scores of a sweep's runs is choosing among them on the test set."""
        hidden: dict[str, object] = {"test": {}, "baselines": {}}
        if self.concealed:
            view.result = view.result and view.result.model_copy(update=hidden)
            for repeat in view.repeats.values():
                repeat.finished = repeat.finished and repeat.finished.model_copy(update=hidden)

    def poll(self) -> None:
        if not (self.view and self.is_current):
            return
        view = self.view
        if not view.folder.path.exists():
            self.on_screen_resume()
            return
        before = view.status, view.started, view.result
        if view.poll() or view.state.alive:
            self._conceal(view)
            if before != (view.status, view.started, view.result):
                self.summary = summarise(view.folder)
                self._draw_results(view)
                self.refresh_bindings()
            self._draw(view)

    @work(exclusive=True, group="machine")
    async def _watch_machine(self, view: RunView) -> None:
        while view is self.view:
            if self.is_current:
                machine = await asyncio.to_thread(read_machine)
                self.set_class(bool(machine.gpus), "-gpus")
                self._card("machine", partial(machine_lines, machine, view))
            await asyncio.sleep(_MACHINE_SECONDS)

    def _card(self, name: str, content: Draw | list[Text] | None) -> None:
        """None takes the card off the screen."""
        card = self.query_one(f"#{name}", Card)
        card.display = content is not None
        card.show(content or [])

    def _repeat(self, view: RunView) -> Repeat:
        return view.current if self.pinned is None else view.repeats.get(self.pinned, view.current)

    def _draw(self, view: RunView) -> None:
        repeat, status = self._repeat(view), self.query_one("#status", Card)
        status.styles.height = len(status_lines(view, self.summary, self.size.width - 2))
        status.show(lambda width, _: status_lines(view, self.summary, width))
        self._card("time", lambda width, _: time_lines(view, repeat, width))
        self._card("parts", lambda width, _: split_lines(view, repeat, width))
        self._card("history", lambda width, height: memory_lines(view, width, height))
        self._card("repeats", lambda _, height: repeat_lines(view, repeat, height))
        logged = (view, view.started, view.state.message, len(view.notes), len(view.finished), view.log())
        if logged != self._logged:  # Wrapping a long log each second would be most of the cost of watching.
            self._logged = logged
            self.query_one(Transcript).follow(partial(log_lines, view))
        self.draw_curves()

    def draw_curves(self) -> None:
        if not (view := self.view):
            return
        repeat, lens = self._repeat(view), self.lens
        metric = metric_name(view.started.metric) if view.started else ""
        set_titles(self.query_one("#loss"), subtitle=lens.caption(log=True))
        set_titles(self.query_one("#metric"), f"Validation {metric}".strip(), lens.caption(log=False))
        self._card("loss", lambda *size: loss_plot(repeat, lens)(*size))
        self._card("metric", lambda *size: metric_plot(view, repeat, lens)(*size))
        pooled = any(one.last and one.last.extras for one in view.repeats.values())
        self._present("pooling", pooled)
        if pooled:
            losses = {"link_loss": "link", "entropy_loss": "entropy"}
            self._card("pool-losses", lambda *size: extras_plot(repeat, lens, losses)(*size))
            self._card(
                "occupancy",
                lambda *size: extras_plot(repeat, lens, {"occupancy": "in use"}, "occupancy")(*size),
            )

    def _draw_results(self, view: RunView) -> None:
        result = view.result
        pictures = (view.diagnostics() if result and not self.concealed else None) or Diagnostics()
        roc, recall, points = pictures.roc, pictures.precision_recall, pictures.true_against_predicted
        cards: dict[str, Draw | None] = {
            "score-table": (lambda width, _: results.score_lines(result, width)) if result else None,
            "confusion": partial(results.confusion_lines, pictures) if pictures.confusion else None,
            "roc": results.roc_plot(roc) if roc else None,
            "recall": results.precision_recall_plot(recall) if recall else None,
            "regression": results.regression_plot(points) if points else None,
            "dots": results.embedding_plot(pictures, lettered=self.app.no_color)
            if pictures.embedding
            else None,
        }
        for name, content in cards.items():
            self._card(name, content)
        for pane in _RESULTS:
            self._present(pane, any(cards[name] for name in _CARDS[pane]))

    def _present(self, name: str, present: bool) -> None:
        pane = self.query_one(f"#{name}")
        if pane.has_class("-absent") == present:
            pane.set_class(not present, "-absent")
            self.show_tabs()

    def tabs(self) -> dict[str, str]:
        if not self.view:
            return {}
        if self.has_class("-wide", "-tall"):
            return {"record": "Live"} | ({"scores": "Results"} if self.view.result else {})
        return {
            pane: label
            for pane, label in self.PANES.items()
            if not self.query_one(f"#{pane}").has_class("-absent")
        }

    def open_tab(self) -> str:
        if self.has_class("-wide", "-tall"):
            return "scores" if self.pane in _RESULTS else "record"
        return self.pane

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "steer":
            return bool(self.view and can_steer(parameters[0], self.view.status))
        if action == "reveal":
            return bool(self.view and self.concealed)
        if action in ("results", "predict"):
            return bool(self.view and self.view.result)
        return action == "turn" or bool(self.view)

    def action_steer(self, verb: str) -> None:
        if self.view:
            steer(self.app, verb, self.view.folder, self.poll)

    def action_reveal(self) -> None:
        if self.view:
            self._open(self.view.folder, reveal=True)

    def action_predict(self) -> None:
        if self.view:
            ask_to_predict(self.app, self.view.folder)

    def action_results(self) -> None:
        self.action_open_pane("curves" if self.pane in _RESULTS else "scores")

    def action_repeat(self, step: int) -> None:
        if self.view and (numbers := list(self.view.repeats)):
            place = (numbers.index(self.pinned) if self.pinned in numbers else len(numbers) - 1) + step
            self.pinned = numbers[max(place, 0)] if place < len(numbers) - 1 else None
            self._draw(self.view)
