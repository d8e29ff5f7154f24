"""How supervisors and trainers are started, told of their run, and hear signals.

Each is started before its run is known, so that torch loads while settings are checked and a device is
found. Its stdin is a socket: an order comes over it, and it reads as closed once the sender has gone.
Only the standard library is imported here, since all of that waits for this file.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gnnbench.runs.folder import RunFolder

Order = dict[str, Any]
"""The folder's `path`, the descriptor that holds its `lock`, and whatever else the sender gave."""

SUPERVISOR = "gnnbench.runs"
TRAINER = "gnnbench.training"
MESSAGE_BYTES = 1 << 16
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


class Child:
    """A Python module run as a process, with signals held back until it calls `on_stop_signal`."""

    def __init__(
        self,
        *command: str,
        environment: dict[str, str] | None = None,
        output: int = subprocess.DEVNULL,
        **options: Any,
    ) -> None:
        self._line, theirs = socket.socketpair()
        before = signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals())
        try:
            # -P keeps a user's own random.py or core/ in the working directory from being imported.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", *command],
                stdin=theirs.fileno(),
                stdout=output,
                stderr=output,
                env=TRAINER_ENVIRONMENT | dict(os.environ) | (environment or {}),
                **options,
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
            theirs.close()
        self.pid = self._process.pid

    def hand(self, folder: RunFolder, lock: int, **details: Any) -> None:
        """Give it a run. It shares the lock, so the run is alive for as long as either process is."""
        message = json.dumps({"path": str(folder.path), **details}).encode()
        # If it has died, its exit status says why.
        with folder.log.open("ab") as log, suppress(ConnectionError):
            socket.send_fds(self._line, [message], [lock, log.fileno()])

    def let_go(self) -> None:
        self._line.close()
        threading.Thread(target=self._process.wait, daemon=True).start()  # Or it would stay as a zombie.


def start_owner(*, foreground: bool, module: str = SUPERVISOR) -> Child:
    """In a session of its own, unless the run is to end with this process."""
    return Child(module, start_new_session=not foreground)


class Trainer(Child):
    """A training process, as its supervisor sees it."""

    def __init__(self, module: str = TRAINER, *arguments: str, **options: Any) -> None:
        super().__init__(module, *arguments, process_group=0, **options)
        self.leader = self.pid
        """The process that writes the run folder."""

    def is_training(self, patience: float) -> bool:
        if select.select([self._line], [], [], patience)[0]:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(patience)
        return self._process.poll() is None

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def finish(self) -> int:
        """The exit status. Whatever the trainer started goes with it."""
        if self._line.fileno() >= 0:  # Once only: its id may be another's by the second time.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            self._line.close()
        return self._process.wait()

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None


def next_order() -> Order | None:
    """Wait for an order, and print to its folder's log from then on. None when the sender has gone."""
    with socket.socket(fileno=os.dup(0)) as line, suppress(ConnectionError):
        message, descriptors, _, _ = socket.recv_fds(line, MESSAGE_BYTES, 2)
        if message:
            lock, log = descriptors
            os.dup2(log, 1)
            os.dup2(log, 2)
            os.close(log)
            return {**json.loads(message), "lock": lock}
    return None


def listen() -> SimpleQueue[Order]:
    """A trainer's orders as they come. When its supervisor goes, it is stopped, and ended if that fails."""
    orders: SimpleQueue[Order] = SimpleQueue()

    def pass_on() -> None:
        while order := next_order():
            orders.put(order)
        signal.alarm(GRACE_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=pass_on, daemon=True).start()
    return orders


def stop_signals() -> list[int]:
    """Under nohup, a hang-up stays ignored."""
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, *hang_up]


def on_stop_signal(react: Callable[[], None]) -> None:
    for number in stop_signals():
        signal.signal(number, lambda *_: react())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, stop_signals())
