"""How the supervisor and the trainer are started, and how they hear signals."""

import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from gnnbench.runs.folder import RunFolder

EXIT_STOPPED = 130
GRACE_SECONDS = 60
"""How long a trainer whose supervisor has gone may take to reach a checkpoint."""

TRAINER_ENVIRONMENT = {
    # Huge pages halve the page faults of fresh tensors. torch reads this when it loads.
    "THP_MEM_ALLOC_ENABLE": "1",
    # A native crash leaves the Python stack in the log.
    "PYTHONFAULTHANDLER": "1",
    "PYTHONUNBUFFERED": "1",
}
"""Defaults: the user's own values win."""


def spawn(folder: RunFolder, arguments: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
    """Start Python with its output in the run's log, and with signals held back until `on_stop_signal`."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals())
    try:
        with folder.log.open("ab") as log:
            # -P keeps a user's own random.py or core/ in the working directory from being imported.
            command = [sys.executable, "-P", *arguments]
            environment = TRAINER_ENVIRONMENT | dict(os.environ)
            return subprocess.Popen(command, stdout=log, stderr=log, env=environment, **options)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Trainer:
    """A training process, as its supervisor sees it. It shares `lock`, so a run lives as long as either."""

    def __init__(self, folder: RunFolder, arguments: Sequence[str], lock: int) -> None:
        # The trainer's stdin: each end reads as closed when the other process has gone.
        self._line, theirs = socket.socketpair()
        with theirs:
            self._process = spawn(folder, arguments, stdin=theirs, pass_fds=[lock], process_group=0)
        self.pid = self._process.pid

    def is_training(self, patience: float) -> bool:
        if select.select([self._line], [], [], patience)[0]:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
        return self._process.poll() is None

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def finish(self) -> int:
        """The exit status. Whatever the trainer started goes with it."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._line.close()
        return self._process.wait()


def stop_orphan() -> None:
    signal.alarm(GRACE_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)


def stop_signals() -> list[int]:
    """Under nohup, a hang-up stays ignored."""
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, *hang_up]


def on_stop_signal(react: Callable[[], None]) -> None:
    for number in stop_signals():
        signal.signal(number, lambda *_: react())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stop_signals())
