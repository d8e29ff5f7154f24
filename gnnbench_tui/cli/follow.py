"""Following a run to its end: what signals mean, what is printed last, and the exit code."""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NoReturn

import typer

from gnnbench.analysis.sweeps.folder import SweepFolder
from gnnbench.errors import InputError, RunError
from gnnbench.runs import control
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.processes import EXIT_STOPPED, Child, stop_signals
from gnnbench.runs.state import State, read_state
from gnnbench_tui.cli.compare import Report
from gnnbench_tui.cli.output import print_json, say

if TYPE_CHECKING:
    from gnnbench.analysis.sweeps.view import SweepView
    from gnnbench.runs.view import RunView


@dataclass(frozen=True)
class Mode:
    as_json: bool = False
    detach: bool = False
    foreground: bool = False
    report: Report = Report()  # noqa: RUF009
    """For a sweep."""

    def __post_init__(self) -> None:
        if self.detach and self.foreground:
            raise InputError("--detach returns at once and --foreground stays to the end. Choose one.")


def start(folder: RunFolder, mode: Mode, owner: Child | None = None) -> None:
    """Set a new or interrupted run going, and follow it unless told to detach."""
    leaving = () if mode.foreground else (signal.SIGHUP, signal.SIGQUIT)
    with _hearing_signals() as heard:
        if isinstance(folder, SweepFolder):
            from gnnbench.analysis.sweeps.control import resume_sweep

            resume_sweep(folder, foreground=mode.foreground)
        else:
            control.resume(folder, foreground=mode.foreground, owner=owner)
        if not mode.detach:
            _follow(folder, mode, heard, leaving)
    if mode.as_json:
        print_json({folder.noun: folder.id, "status": read_state(folder).status})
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
    if isinstance(folder, SweepFolder):
        from gnnbench.analysis.sweeps.view import SweepView
        from gnnbench_tui.cli.live_sweep import showing_sweep

        sweep = SweepView(folder)
        _wait(sweep, showing_sweep(sweep, can_detach=bool(leaving)), heard, leaving)
        _conclude_sweep(sweep, mode)
    from gnnbench.runs.view import RunView
    from gnnbench_tui.cli.live import showing_run

    view = RunView(folder)
    _wait(view, showing_run(view, can_detach=bool(leaving)), heard, leaving)
    _conclude(view, mode.as_json)


def _wait(
    view: "RunView | SweepView",
    showing: AbstractContextManager[Callable[[bool], None]],
    heard: list[int],
    leaving: tuple[int, ...],
) -> None:
    folder, stopping = view.folder, False
    try:
        with showing as show:
            while True:
                view.poll()
                if view.state.alive and any(number not in leaving for number in heard):
                    control.stop(folder, force=heard.count(signal.SIGINT) > 1)
                    stopping = True
                show(stopping)
                if not view.state.alive or any(number in leaving for number in heard):
                    break
                time.sleep(0.05 if view.state.elapsed < 3 else 0.25)
        if view.state.alive:
            say(f"Detached. The {folder.noun} goes on: gnnbench attach {folder.id}")
    except OSError:
        os._exit(EXIT_STOPPED)  # The terminal has gone, and flushing to it at exit would fail too.


def _conclude_sweep(view: "SweepView", mode: Mode) -> NoReturn:
    sweep, state, report = view.folder.id, view.state, mode.report
    if mode.as_json or (view.rows and not state.alive):
        comparison = view.comparison(reveal=report.reveal, target=report.target)
        report = report if state.status == "finished" else replace(report, exports=())
        about = {"sweep": sweep, "status": state.status, "winners": view.folder.winners()}
        report.show(comparison, mode.as_json, **about | ({"message": state.message} if state.message else {}))
    if state.status == "finished":
        say(f"Curves and exports: gnnbench compare {sweep}", "dim")
        raise typer.Exit
    _end_unfinished(sweep, state)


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
    _end_unfinished(run, state)


def _end_unfinished(run: str, state: State) -> NoReturn:
    if state.status in ("failed", "lost"):
        raise (InputError if state.bad_input else RunError)(state.message)
    if state.status == "stopped":
        say(f"Stopped. Go on with: gnnbench resume {run}")
    raise typer.Exit(EXIT_STOPPED)
