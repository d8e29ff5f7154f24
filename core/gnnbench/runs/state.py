"""Where a run stands, whether it is alive, and what its user wants of it."""

import os
import time
from dataclasses import asdict, dataclass, replace
from typing import Literal

from gnnbench.errors import InputError
from gnnbench.runs.folder import RunFolder, read_json, write_json
from gnnbench.runs.locks import is_held, try_lock

Status = Literal["queued", "running", "paused", "stopped", "finished", "failed", "lost"]
Desire = Literal["run", "pause", "stop", "kill"]

LIVE: tuple[Status, ...] = ("queued", "running", "paused")
HOST = os.uname().nodename
HEARTBEAT_TIMEOUT = 30

_REQUESTS: tuple[Desire, ...] = ("kill", "stop", "pause")  # The stronger wins.


@dataclass(frozen=True)
class State:
    status: Status = "stopped"
    message: str = ""
    """What a queued run waits for, or why a run failed or was lost and what to do next."""
    bad_input: bool = False
    """It failed because of a setting or a file."""
    host: str = HOST
    device: str | None = None
    pid: int | None = None
    """The trainer's."""
    supervisor: int | None = None
    seconds: float = 0
    """Time on the device in the attempts that have ended."""
    since: float | None = None
    """When this attempt got its device."""

    @property
    def alive(self) -> bool:
        return self.status in LIVE

    @property
    def elapsed(self) -> float:
        return self.seconds + (time.time() - self.since if self.since and self.alive else 0)


def stored_state(folder: RunFolder) -> State:
    """As last written, which a process that was killed could not put right."""
    try:
        return State(**read_json(folder.state) or {})
    except TypeError:
        return State()


def write_state(folder: RunFolder, state: State) -> None:
    write_json(folder.state, asdict(state))


def read_state(folder: RunFolder) -> State:
    """As it is. A run counts as alive until its last process has gone."""
    held = is_held(folder.lock)  # First: once it is free, the state read below is the final one.
    state = stored_state(folder)
    if held or _beats_elsewhere(folder, state):
        if not state.alive:
            return replace(state, status="running", message="")
        if state.status == "running" and read_desire(folder) == "pause":
            return replace(state, status="paused")
        return state
    state = replace(state, pid=None, supervisor=None)
    if folder.result.exists():
        return replace(state, status="finished", message="")
    if state.alive or state.status == "finished":
        cause = "Its result is missing" if state.status == "finished" else _VANISHED.format(state.host)
        return replace(state, status="lost", message=f"{cause}. Go on with: gnnbench resume {folder.id}")
    return state


_VANISHED = "Its processes on {} ended without a word, as after a kill, a reboot or a logout that ends them"


def claim(folder: RunFolder) -> int:
    """Become the run's one owner for as long as the returned descriptor stays open."""
    state = stored_state(folder)
    try:
        lock = None if _beats_elsewhere(folder, state) else try_lock(folder.lock, patience=0.5)
    except OSError as error:
        raise unwritable(folder, error) from None
    if lock is None:
        raise InputError(
            f"Run {folder.id} is still alive on {state.host}. "
            f"Watch it with: gnnbench attach {folder.id}, or end it with: gnnbench stop {folder.id}"
        )
    return lock


def unwritable(folder: RunFolder, error: OSError) -> InputError:
    return InputError(f"Cannot write to {folder.path}: {error.strerror}. Put that right and try again.")


def read_desire(folder: RunFolder) -> Desire:
    return next((desire for desire in _REQUESTS if folder.request(desire).exists()), "run")


def write_desire(folder: RunFolder, desire: Desire) -> None:
    if desire != "run":
        folder.request(desire).touch()
        return
    for request in _REQUESTS:
        folder.request(request).unlink(missing_ok=True)


def _beats_elsewhere(folder: RunFolder, state: State) -> bool:
    """A shared file system may not carry locks between hosts, so the owner also touches its lock."""
    if state.host == HOST or not state.alive:
        return False
    try:
        with folder.lock.open("rb") as stream:  # Opening makes NFS refresh the times.
            return time.time() - os.fstat(stream.fileno()).st_mtime < HEARTBEAT_TIMEOUT
    except OSError:
        return False
