"""A sweep's progress on stderr: a line for each run that ends, and on a terminal the runs under way."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from gnnbench.analysis.comparison.rows import Row
from gnnbench.analysis.sweeps.view import SweepView
from gnnbench_tui.cli.formats import clean, duration, metric_name, number, spread
from gnnbench_tui.cli.live import FRAME_SECONDS, STOPPING, WIDEST, bar, doing, keys_hint
from gnnbench_tui.cli.output import ACCENT, STATUS_STYLES, console, say


@contextmanager
def showing_sweep(view: SweepView, *, can_detach: bool) -> Iterator[Callable[[bool], None]]:
    """Yield the function to call after each poll, with whether a stop has been asked for."""
    screen = console(stderr=True)
    live = Live(
        console=screen, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    told: set[str] = set()
    due = 0.0

    def tell(key: str, line: str) -> None:
        if line and key not in told:
            told.add(key)
            screen.print(clean(line), style="dim") if screen.is_interactive else say(line)

    def show(stopping: bool) -> None:
        nonlocal due
        tell("", f"Sweep {view.folder.id}")
        for place, row in enumerate(view.rows.values(), 1):
            if row.has_ended:
                tell(row.run, f"{place:>{len(str(view.total))}}/{view.total}  {row.label}  {_outcome(row)}")
        if not view.state.alive:
            return
        if not screen.is_interactive:
            news = STOPPING if stopping else view.state.message
            tell(news, news)
        elif time.monotonic() >= due:
            due = time.monotonic() + FRAME_SECONDS
            live.update(
                _panel(view, STOPPING if stopping else keys_hint(can_detach), screen.width), refresh=True
            )

    with live if screen.is_interactive else nullcontext():
        yield show


def _outcome(row: Row) -> str:
    score = "" if row.val is None else f"val {metric_name(row.metric)} {spread(row.val, row.val_std)}"
    return score if row.status == "finished" else f"{row.status}  {score}".strip()


def _panel(view: SweepView, footer: str, width: int) -> RenderableType:
    state = view.state
    body = Table.grid(expand=True, padding=(0, 2))
    body.width = min(width, WIDEST)
    body.add_column(no_wrap=True, ratio=1)
    body.add_column(ratio=1, no_wrap=True)
    body.add_column(justify="right", no_wrap=True, min_width=18)
    ended = len(view.ended)
    body.add_row(
        Text.assemble((view.folder.id, f"bold {ACCENT}"), f"  {ended}/{view.total}" if view.total else ""),
        bar((ended + sum(run.fraction for run in view.active)) / max(view.total, 1)),
        Text.assemble((state.status, STATUS_STYLES[state.status]), f" {duration(math.ceil(state.elapsed))}"),
    )
    for run in view.active:
        row = view.rows[run.folder.id]
        score = "" if row.val is None else f"val {number(row.val)}  "
        device = clean(row.device or "")
        body.add_row(clean(row.label), doing(run) or bar(run.fraction), score + device.partition(" ")[0])
    return Group(body, Text(clean(state.message), style="yellow"), Text(footer, style="dim"))
