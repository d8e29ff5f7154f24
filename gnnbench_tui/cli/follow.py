"""Following a run to its end: what signals mean, what is printed last, and the exit code."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

import typer

from gnnbench.errors import InputError, RunError
from gnnbench.runs import control
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.processes import EXIT_STOPPED, stop_signals
from gnnbench.runs.state import read_state
from gnnbench_tui.cli.output import print_json, say

if TYPE_CHECKING:
    from gnnbench.runs.view import RunView


@dataclass(frozen=True)
class Mode:
    as_json: bool = False
    detach: bool = False
    foreground: bool = False

    def __post_init__(self) -> None:
        if self.detach and self.foreground:
            raise InputError("--detach returns at once and --foreground stays to the end. Choose one.")


def start(folder: RunFolder, mode: Mode) -> None:
    """Set a new or interrupted run going, and follow it unless told to detach."""
    leaving = () if mode.foreground else (signal.SIGHUP, signal.SIGQUIT)
    with _hearing_signals() as heard:
        control.resume(folder, foreground=mode.foreground)
        if not mode.detach:
            _follow(folder, mode, heard, leaving)
    if mode.as_json:
        print_json({"run": folder.id, "status": read_state(folder).status})
    else:
        print(folder.id)
    say(f"Watch it with: gnnbench attach {folder.id}", "dim")


def watch(folder: RunFolder, mode: Mode) -> None:
    """Follow a run that another command started. A SIGTERM is meant for the watcher alone."""
    with _hearing_signals() as heard:
        _follow(folder, mode, heard, (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM))


@contextmanager
def _hearing_signals() -> Iterator[list[int]]:
    heard: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: heard.append(number)) for number in stop_signals()
    }
    try:
        yield heard
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _follow(folder: RunFolder, mode: Mode, heard: list[int], leaving: tuple[int, ...]) -> None:
    # Imported only now, while the trainer is loading torch.
    from gnnbench.runs.view import RunView
    from gnnbench_tui.cli.live import showing_run

    view, stopping = RunView(folder), False
    try:
        with showing_run(view, can_detach=bool(leaving)) as show:
            while True:
                view.poll()
                if view.state.alive and any(number not in leaving for number in heard):
                    control.stop(folder, force=heard.count(signal.SIGINT) > 1)
                    stopping = True
                show(stopping)
                if not view.state.alive or any(number in leaving for number in heard):
                    break
                time.sleep(0.05 if view.state.elapsed < 30 else 0.25)
        if view.state.alive:
            say(f"Detached. The run goes on: gnnbench attach {folder.id}")
    except OSError:
        os._exit(EXIT_STOPPED)  # The terminal has gone, and flushing to it at exit would fail too.
    _conclude(view, mode.as_json)


def _conclude(view: "RunView", as_json: bool) -> NoReturn:
    from gnnbench_tui.cli.result import print_result

    run, state = view.folder.id, view.state
    if view.result:
        print_result(view.result, as_json)
        raise typer.Exit
    if state.status == "finished":
        raise RunError(f"{view.folder.result} is damaged. Delete it, then run: gnnbench resume {run}")
    if as_json:
        with suppress(OSError):
            print_json(
                {"run": run, "status": state.status} | ({"message": state.message} if state.message else {})
            )
    if state.status in ("failed", "lost"):
        raise (InputError if state.bad_input else RunError)(state.message)
    if state.status == "stopped":
        say(f"Stopped. Go on with: gnnbench resume {run}")
    raise typer.Exit(EXIT_STOPPED)
