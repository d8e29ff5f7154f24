"""The commands that list and steer runs."""

import time
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gnnbench.analysis.sweeps.folder import SweepFolder
from gnnbench.runs import control
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.state import read_state
from gnnbench_tui.cli.follow import Mode, start, watch
from gnnbench_tui.cli.formats import ago, clean, metric_name, number
from gnnbench_tui.cli.options import Detach, Foreground, Json, Run, Runs, find_run_or_sweep
from gnnbench_tui.cli.output import STATUS_STYLES, console, print_json, print_plain_table, say, table

if TYPE_CHECKING:
    from gnnbench.runs.history import Summary

SHOWN = 20


def runs(
    as_json: Json = False,
    every: Annotated[
        bool, typer.Option("--all", "-a", help=f"On a terminal, list more than {SHOWN}.")
    ] = False,
) -> None:
    """List the runs, newest first."""
    from gnnbench.runs.history import list_runs

    found = list_runs()
    if as_json:
        print_json([_as_json(run) for run in found])
    elif found:
        _print_runs(found, every)
    else:
        say("There are no runs yet. Start one with: gnnbench --preset demo")


def attach(run: Run, as_json: Json = False) -> None:
    """Follow a run to its end, and print its result."""
    watch(find_run_or_sweep(run), Mode(as_json))


def resume(run: Run, as_json: Json = False, detach: Detach = False, foreground: Foreground = False) -> None:
    """Go on with a paused run, or from the checkpoint of one that ended early."""
    start(find_run_or_sweep(run), Mode(as_json, detach, foreground))


def pause(run: Run) -> None:
    """Hold a run between two steps, and let the next in the queue have its device."""
    folder = find_run_or_sweep(run)
    control.pause(folder)
    say(f"Paused. Go on with: gnnbench resume {folder.id}")


def stop(
    refs: Runs,
    force: Annotated[bool, typer.Option("--force", "-f", help="Do not wait for a new checkpoint.")] = False,
    as_json: Json = False,
) -> None:
    """Checkpoint and stop runs, and wait until they have."""
    folders = _end(refs, force)
    for folder in folders:
        status = read_state(folder).status
        if as_json:
            print_json({"run": folder.id, "status": status})
        elif status == "stopped":
            say(f"Stopped. Go on with: gnnbench resume {folder.id}")
        else:
            say(f"Run {folder.id} has already ended: {status}.")


def rm(
    refs: Runs,
    force: Annotated[bool, typer.Option("--force", "-f", help="Also remove runs that are alive.")] = False,
) -> None:
    """Delete runs, with their weights and logs. A sweep takes its runs with it."""
    from gnnbench.analysis.sweeps.control import remove_sweep

    for folder in _end(refs, force=True) if force else _find(refs):
        remove_sweep(folder) if isinstance(folder, SweepFolder) else control.remove(folder)
        say(f"Removed {folder.id}.")


def _find(refs: list[str]) -> list[RunFolder]:
    """All of them before any is touched, so that a typo changes nothing."""
    return list(dict.fromkeys(map(find_run_or_sweep, refs)))


def _end(refs: list[str], force: bool) -> list[RunFolder]:
    folders = _find(refs)
    for folder in folders:
        control.stop(folder, force=force)
    patience = time.monotonic() + 5
    while any(read_state(folder).alive for folder in folders):
        if time.monotonic() > patience:
            say("Waiting for the trainer to reach a checkpoint. --force ends it now.")
            patience = float("inf")
        time.sleep(0.05)
    return folders


def _as_json(run: "Summary") -> dict[str, Any]:
    from_state = ("status", "pid", "device", "host", "message")
    from_summary = ("epoch", "repeat", "created", "preset", "dataset", "task", "sampler", "layer", "metric")
    return {
        "run": run.id,
        **{name: getattr(run.state, name) for name in from_state},
        **{name: getattr(run, name) for name in (*from_summary, "val", "test")},
        "folder": str(run.folder.path),
    }


def _print_runs(found: list["Summary"], every: bool) -> None:
    from rich.text import Text

    screen = console()
    cut = screen.is_terminal and not every
    shown = [run for place, run in enumerate(found) if not cut or place < SHOWN or run.state.alive]
    rows: list[list[str | Text]] = [
        [
            run.id,
            Text(run.status, style=STATUS_STYLES.get(run.status, "")),
            Text(clean(run.dataset), no_wrap=True, overflow="ellipsis"),
            f"{run.layer} {run.sampler}".strip(),
            f"{run.epoch:,}" if run.epoch else "",
            f"{number(run.test)} {metric_name(run.metric)}".replace("average precision", "AP")
            if run.test is not None
            else "",
            ago(run.created).removesuffix(" ago"),
        ]
        for run in shown
    ]
    headers, numeric = ["run", "status", "data", "model", "epoch", "test", "age"], (4, 6)
    if screen.is_terminal:
        drawn = table(headers, rows, numeric)
        for column in drawn.columns:
            column.no_wrap = column.header not in ("data", "model")
        screen.print(drawn)
    else:
        print_plain_table([headers, *rows], numeric)
    for run in shown:
        if run.status == "queued" and run.state.message:
            say(f"{run.id}: {run.state.message}", "dim")
    if len(shown) < len(found):
        say(f"{len(found) - len(shown):,} older runs are listed by --all.", "dim")
