"""The duties of whoever holds a run's lock: its state, its heartbeat, its telemetry and its ending."""

import json
import os
import threading
import time
from contextlib import closing, suppress
from dataclasses import asdict, replace
from typing import Any

from gnnbench.runs.failures import Failure
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.lines import Appender
from gnnbench.runs.state import State, claim, stored_state, unwritable, write_desire, write_state

_SPARE_BYTES = 1 << 16


def begin_attempt(folder: RunFolder) -> int:
    """Claim the run, clear what an earlier attempt left, and return the descriptor that holds the lock."""
    lock = claim(folder)
    try:
        write_desire(folder, "run")
        for leftover in (folder.failure, *folder.path.glob("**/.????????.*")):  # Half-written by `replacing`.
            if not leftover.is_dir():
                leftover.unlink(missing_ok=True)
        # Given back at the end, so that even a full disk has room for the news.
        folder.spare.write_bytes(os.urandom(_SPARE_BYTES))
        os.utime(lock)
        write_state(folder, State(status="queued", seconds=stored_state(folder).seconds))
    except OSError as error:
        os.close(lock)
        raise unwritable(folder, error) from None
    return lock


class Owner:
    """One attempt at a run, from `begin_attempt` to `end`."""

    def __init__(self, folder: RunFolder, lock: int) -> None:
        self.folder = folder
        self.lock = lock
        self.state = replace(stored_state(folder), supervisor=os.getpid())
        self._ended = threading.Event()
        self._recorder = threading.Thread(target=self._record, daemon=True)
        self._recorder.start()

    def update(self, **changes: Any) -> None:
        if (state := replace(self.state, **changes)) != self.state:
            self.state = state
            with suppress(OSError):  # On a full disk it is the trainer's error that should be told.
                write_state(self.folder, state)

    def train(self, pid: int, device: str) -> None:
        self.update(status="running", message="", pid=pid, device=device, since=time.time())

    def end(self, failure: Failure | None) -> None:
        """Record the ending and let go. A run that has neither a result nor a failure was stopped."""
        self._ended.set()
        self._recorder.join()
        with suppress(OSError):
            self.folder.spare.unlink(missing_ok=True)
            write_desire(self.folder, "run")
        ending: dict[str, Any] = {"status": "stopped", "message": ""}
        if self.folder.result.exists():
            ending["status"] = "finished"
        elif failure:
            ending = {"status": "failed", **asdict(failure)}
        self.update(**ending, seconds=self.state.elapsed, since=None, pid=None, supervisor=None)
        os.close(self.lock)

    def _record(self) -> None:
        trainer: Any = None
        while not self._ended.wait(1):
            # Imported late: a second in, it no longer delays the trainer's start.
            import psutil

            from gnnbench.runs.telemetry import take_sample

            with suppress(OSError, psutil.Error):
                os.utime(self.lock)
                if self.state.pid:
                    if not trainer or trainer.pid != self.state.pid:
                        trainer = psutil.Process(self.state.pid)
                    sample = take_sample(trainer, self.state.device or "cpu")
                    with closing(Appender(self.folder.telemetry)) as file:
                        file.write(json.dumps(asdict(sample)).encode() + b"\n")
