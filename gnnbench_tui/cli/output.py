"""Results go to stdout and all else to stderr. Strings are never read as markup."""

import json
import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gnnbench.progress import Progress
from gnnbench_tui.cli.formats import clean

if TYPE_CHECKING:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

ACCENT = "cyan"
STATUS_STYLES = {
    "queued": "yellow", "running": ACCENT, "paused": "yellow", "stopped": "dim", "finished": "green",
    "failed": "red", "lost": "red",
}  # fmt: skip


def console(*, stderr: bool = False) -> "Console":
    """In a pipe no line is wrapped or cut."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 1000
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def say(message: object, style: str | None = None) -> None:
    """A line on stderr, left for the terminal to wrap so that a path or a command can be copied."""
    if sys.stderr.isatty():
        console(stderr=True).print(clean(message), style=style, soft_wrap=True)
    else:
        print(clean(message), file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    print(json.dumps(value), flush=True)


def table(
    headers: Sequence[str], rows: Iterable[Sequence["str | Text"]], right: Iterable[int] = ()
) -> "Table":
    """`right` holds the positions of the columns of numbers."""
    from rich.table import Table

    drawn, numeric = Table(box=None, header_style="bold", pad_edge=False), set(right)
    for position, header in enumerate(headers):
        drawn.add_column(clean(header), justify="right" if position in numeric else "left", overflow="fold")
    for row in rows:
        drawn.add_row(*(clean(cell) if isinstance(cell, str) else cell for cell in row))
    return drawn


def print_plain_table(rows: Sequence[Sequence["str | Text"]], right: Container[int] = ()) -> None:
    """For a pipe, where Rich would take a millisecond for each row."""
    cells = [[clean(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (f"{cell:{'>' if at in right else '<'}{widths[at]}}" for at, cell in enumerate(row))
        print("  ".join(padded).rstrip())
    sys.stdout.flush()


def stage_text(name: str, done: int, total: int) -> str:
    return clean(name[:1].upper() + name[1:]) + (f" {min(done / total, 1):.0%}" if total > 0 else "")


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """For work in this process: one changing line on a terminal, and a line for each stage in a pipe."""
    from rich.live import Live

    screen = console(stderr=True)
    said: set[str] = set()

    def progress(stage: str, done: int = 0, total: int = 0) -> None:
        if screen.is_terminal:
            live.update(stage_text(stage, done, total), refresh=stage not in said)
        elif stage not in said:
            say(stage_text(stage, 0, 0))
        said.add(stage)

    live = Live(console=screen, transient=True, redirect_stdout=False)
    if not screen.is_terminal:
        yield progress
        return
    with live:
        yield progress
