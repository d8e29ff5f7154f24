"""What a user does to a run. Each function returns at once; a `RunView` shows what comes of it."""

import os
import shutil
import subprocess
import threading

from gnnbench.errors import InputError
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.owner import begin_attempt
from gnnbench.runs.processes import spawn
from gnnbench.runs.state import Desire, claim, read_desire, read_state, unwritable, write_desire


def launch(folder: RunFolder, *, foreground: bool = False, program: str = "gnnbench.runs.supervisor") -> None:
    """Start a supervisor, in a session of its own unless the run is to end with this process."""
    lock = begin_attempt(folder)
    arguments = [str(folder.path), str(lock), *([str(os.getpid())] if foreground else [])]
    try:
        supervisor = spawn(
            folder,
            ["-m", program, *arguments],
            stdin=subprocess.DEVNULL,
            pass_fds=[lock],
            start_new_session=not foreground,
        )
    finally:
        os.close(lock)
    threading.Thread(target=supervisor.wait, daemon=True).start()  # Or it would stay as a zombie.


def resume(folder: RunFolder, *, foreground: bool = False) -> None:
    """Make the run go on, whether it is paused or has ended early. Otherwise nothing needs doing."""
    state = read_state(folder)
    if state.alive:
        proceed(folder)
    elif state.status != "finished":
        folder.config()
        launch(folder, foreground=foreground)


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
