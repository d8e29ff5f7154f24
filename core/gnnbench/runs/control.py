"""What a user does to a run. Each function returns at once; a `RunView` shows what comes of it."""

import os
import shutil
from contextlib import ExitStack

from gnnbench.errors import InputError
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.owner import begin_attempt
from gnnbench.runs.processes import Child, start_owner
from gnnbench.runs.state import Desire, claim, read_desire, read_state, unwritable, write_desire


def launch(folder: RunFolder, *, foreground: bool = False, owner: Child | None = None) -> None:
    """Hand the run to a new supervisor, or to an `owner` that `start_owner` has started."""
    owner = owner or start_owner(foreground=foreground)
    with ExitStack() as stack:
        stack.callback(owner.let_go)
        lock = begin_attempt(folder)
        stack.callback(os.close, lock)
        owner.hand(folder, lock, parent=os.getpid() if foreground else None)


def resume(folder: RunFolder, *, foreground: bool = False, owner: Child | None = None) -> None:
    """Make the run go on, whether it is paused or has ended early. Otherwise nothing needs doing."""
    state = read_state(folder)
    if state.alive:
        proceed(folder)
    elif state.status != "finished":
        folder.config()
        launch(folder, foreground=foreground, owner=owner)


def pause(folder: RunFolder) -> None:
    """Hold the trainer between two steps. It keeps its memory, and the queue moves on."""
    if not read_state(folder).alive:
        raise InputError(f"Run {folder.id} has ended, so there is nothing to pause.")
    _ask(folder, "pause")


def proceed(folder: RunFolder) -> None:
    """Undo `pause`."""
    if read_desire(folder) == "pause":
        _ask(folder, "run")


def stop(folder: RunFolder, *, force: bool = False) -> None:
    """Have the trainer checkpoint and end, or with `force` end it now and keep the checkpoint before."""
    if read_state(folder).alive:
        _ask(folder, "kill" if force else "stop")


def remove(folder: RunFolder) -> None:
    """Delete a run that has ended."""
    lock = claim(folder)
    try:
        # Renamed first, so that no reader meets half a run.
        doomed = folder.path.rename(folder.path.with_name(f".{folder.id}.removed"))
    except OSError as error:
        raise unwritable(folder, error) from None
    finally:
        os.close(lock)
    if doomed.is_symlink():
        doomed.unlink()
    else:
        shutil.rmtree(doomed)


def _ask(folder: RunFolder, desire: Desire) -> None:
    try:
        write_desire(folder, desire)
    except OSError as error:
        raise unwritable(folder, error) from None
