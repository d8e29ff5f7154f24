"""A run's progress on stderr: a redrawn panel on a terminal, plain lines in a pipe."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from gnnbench.runs.events import DataSize, RepeatFinished
from gnnbench.runs.view import RunView
from gnnbench_tui.cli.formats import clean, count, duration, metric_name, number, size
from gnnbench_tui.cli.output import ACCENT, STATUS_STYLES, console, say, stage_text

FRAME_SECONDS = 0.25
LINE_SECONDS = 5
WIDEST = 110
STOPPING = "Saving a checkpoint. Ctrl+C again ends the run without it."


@contextmanager
def showing_run(view: RunView, *, can_detach: bool) -> Iterator[Callable[[bool], None]]:
    """Yield the function to call after each poll, with whether a stop has been asked for."""
    screen = console(stderr=True)
    if not screen.is_interactive:
        yield _Lines(view).show
        return
    told: set[str] = set()
    due = 0.0
    keys = keys_hint(can_detach)

    def show(stopping: bool) -> None:
        nonlocal due
        if time.monotonic() < due and view.state.alive:
            return
        due = time.monotonic() + FRAME_SECONDS
        for line, style in _milestones(view):
            if line not in told:
                told.add(line)
                screen.print(line, style=style)
        live.update(panel(view, STOPPING if stopping else keys, screen.width), refresh=True)

    with Live(console=screen, auto_refresh=False, redirect_stdout=False, redirect_stderr=False) as live:
        yield show


def keys_hint(can_detach: bool) -> str:
    return "Ctrl+C checkpoints and stops" + (" · Ctrl+\\ detaches" if can_detach else "")


def panel(view: RunView, footer: str, width: int) -> RenderableType:
    started, current, width = view.started, view.current, min(width, WIDEST)
    title = Table.grid(expand=True, padding=(0, 1))
    title.add_column(no_wrap=True, ratio=1)
    title.add_column(no_wrap=True)
    about = f"  {started.task} · {started.sampler} · {clean(started.device)}" if started else ""
    title.add_row(
        Text.assemble((clean(view.folder.id), f"bold {ACCENT}"), about),
        Text.assemble(
            (view.status, STATUS_STYLES[view.status]), f" {duration(math.ceil(view.state.elapsed))}"
        ),
    )
    title.width = width
    body = Table.grid(expand=True, padding=(0, 2))
    body.width = width
    body.add_column(style="dim", no_wrap=True)
    body.add_column(justify="right", no_wrap=True, min_width=9)
    body.add_column(ratio=1, no_wrap=True)
    body.add_column(justify="right", no_wrap=True, min_width=20)
    if started and current.started:
        if started.repeats > 1:
            done = len(view.finished)
            body.add_row("Repeats", f"{done}/{started.repeats}", bar(view.fraction), _which(view))
        epochs = f"{count(math.floor(view.epochs_done))}/{count(started.epochs)}"
        body.add_row("Epoch", epochs, bar(view.epochs_done / started.epochs), _time_left(view))
        _add_curves(body, view, metric_name(started.metric))
    lines: list[RenderableType] = [title]
    if started:
        lines += [Text(describe_data(started.data), style="dim"), "", body]
    if costs := _costs(view):
        lines += ["", Text(costs, no_wrap=True, overflow="ellipsis")]
    if view.state.alive:
        lines += [
            Text(doing(view), style="yellow", no_wrap=True, overflow="ellipsis"),
            Text(footer, style="dim"),
        ]
    else:
        lines.append("")
    return Group(*lines)


def _add_curves(body: Table, view: RunView, metric: str) -> None:
    rows, best = view.current.rows, view.current.best
    best_text = f"best {number(best.val_metric)} at {count(best.epoch)}" if best else ""
    losses = [row.loss for row in rows] + ([view.step.loss] if view.step else [])
    for label, values, remark in (
        ("Train loss", losses, ""),
        ("Val loss", [row.val_loss for row in rows if row.val_loss is not None], ""),
        (f"Val {metric}", [row.val_metric for row in rows if row.val_metric is not None], best_text),
    ):
        body.add_row(label, number(values[-1]) if values else "", Sparkline(values), remark)


@dataclass(frozen=True)
class Sparkline:
    """The whole series in the width that it is given, each cell the mean of its share."""

    values: Sequence[float]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        values = [value for value in self.values if math.isfinite(value)]
        cells = min(options.max_width, len(values))
        shares = [
            values[cell * len(values) // cells : (cell + 1) * len(values) // cells] for cell in range(cells)
        ]
        means = [sum(share) / len(share) for share in shares]
        low, high = min(means, default=0), max(means, default=0)
        marks = "_.-=+*#@" if options.ascii_only else "▁▂▃▄▅▆▇█"
        yield Text(
            "".join(marks[round((mean - low) / (high - low or 1) * 7)] for mean in means), style=ACCENT
        )


class _Lines:
    """Each thing once, and the current epoch every few seconds."""

    def __init__(self, view: RunView) -> None:
        self.view = view
        self.told: set[str] = set()
        self.last = ""
        self.due = 0.0

    def show(self, stopping: bool) -> None:
        view = self.view
        lines = [f"Run {view.folder.id}"]
        if started := view.started:
            lines.append(f"{started.task} task, {started.sampler} sampler, on {started.device}")
            lines.append(describe_data(started.data))
        lines += [line for line, _ in _milestones(view)]
        for line in lines:
            if line not in self.told:
                self.told.add(line)
                say(line)
        if not view.state.alive:
            return
        news = STOPPING if stopping else doing(view, with_share=False)
        if news and news != self.last:
            say(news)
        elif time.monotonic() >= self.due and (line := self._progress()):
            self.due = time.monotonic() + max(LINE_SECONDS, view.state.elapsed / 50)
            say(line)
        self.last = news

    def _progress(self) -> str:
        view, row = self.view, self.view.step or self.view.current.last
        if view.status != "running":
            return ""
        if view.stage:
            return doing(view) if view.stage.done else ""
        if not (view.started and row) or view.current.finished:
            return ""
        parts = [_which(view), f"epoch {row.epoch}/{view.started.epochs}", f"loss {number(row.loss)}"]
        if best := view.current.best:
            parts.append(f"best val {metric_name(view.started.metric)} {number(best.val_metric)}")
        return "  ".join(filter(None, (*parts, _time_left(view))))


def describe_data(data: DataSize) -> str:
    graphs = f"{data.graphs:,} graphs, " if data.graphs > 1 else ""
    return f"{graphs}{data.nodes:,} nodes, {data.edges:,} edges, {data.features:,} features"


def _milestones(view: RunView) -> Iterator[tuple[str, str]]:
    """The lines that stay on the screen, with their styles."""
    for note in view.notes:
        yield (f"Warning: {clean(note.text)}", "yellow") if note.warning else (clean(note.text), "dim")
    if view.started and view.started.repeats > 1:
        for repeat in view.finished:
            yield _finished_line(repeat, view.started.metric, view.started.repeats), "dim"


def _finished_line(repeat: RepeatFinished, metric: str, repeats: int) -> str:
    return (
        f"{repeat.repeat + 1:>{len(str(repeats))}}/{repeats}  seed {repeat.seed}, fold {repeat.fold}  "
        f"val {number(repeat.val.get(metric))}  test {number(repeat.test.get(metric))}  "
        f"best epoch {repeat.best_epoch} of {repeat.epochs}"
    )


def doing(view: RunView, *, with_share: bool = True) -> str:
    if view.status == "paused":
        return f"Paused. Go on with: gnnbench resume {view.folder.id}"
    if view.status == "queued":
        return clean(view.state.message)
    if stage := view.stage:
        return stage_text(stage.name, stage.done, stage.total if with_share else 0)
    return "" if view.started else "Starting"


def _costs(view: RunView) -> str:
    parts = []
    if view.seconds_per_epoch:
        parts.append(f"{duration(view.seconds_per_epoch)}/epoch")
        parts.append(f"{count(view.examples_per_second)} examples/s")
    if memory := view.memory.last:
        parts.append(
            f"{size(memory.used)}, peak {size(memory.peak)}"
            + f" of {size(memory.total)}" * bool(memory.total)
        )
    return " · ".join(parts)


def _which(view: RunView) -> str:
    repeat = view.current.started
    return f"seed {repeat.seed}, fold {repeat.fold}" if repeat else ""


def _time_left(view: RunView) -> str:
    return "" if (left := view.seconds_left) is None else f"{duration(math.ceil(left))} left"


def bar(fraction: float) -> ProgressBar:
    return ProgressBar(total=1, completed=fraction, complete_style=ACCENT, finished_style=ACCENT)
