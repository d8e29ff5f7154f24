"""The small process that owns a run: it waits for a device, starts the trainer and records how it ended.

Usage: python -m gnnbench.runs.supervisor FOLDER LOCK [PARENT]. With PARENT, the run stops when that goes.
"""

import os
import select
import signal
import socket
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

from gnnbench.errors import InputError
from gnnbench.runs.failures import Failure, explain_error, explain_exit
from gnnbench.runs.folder import RunFolder, read_json
from gnnbench.runs.limits import kernel_kills
from gnnbench.runs.owner import Owner
from gnnbench.runs.processes import EXIT_STOPPED, on_stop_signal, spawn
from gnnbench.runs.queue import Device, Place, candidates
from gnnbench.runs.state import Desire, read_desire

TICK = 0.1


class Supervisor:
    def __init__(self, owner: Owner, parent: int | None) -> None:
        self.owner, self.folder = owner, owner.folder
        self.parent = parent
        self.signalled = False
        self.place: Place | None = None

    def run(self) -> Failure | None:
        wanted = self.folder.manifest().settings.get("train", {}).get("device", "auto")
        devices = candidates(wanted)
        while self._desire() in ("run", "pause"):
            if device := self._hold(devices):
                return self._watch(device)
            time.sleep(TICK)
        return None

    def request_stop(self) -> None:
        self.signalled = True

    def _desire(self) -> Desire:
        desire = read_desire(self.folder)
        orphaned = self.parent is not None and os.getppid() != self.parent
        return "stop" if desire != "kill" and (self.signalled or orphaned) else desire

    def _hold(self, devices: list[Device]) -> Device | None:
        """Keep the queue and the state in step with the user's wish. A paused run is out of the queue."""
        if self._desire() == "pause":
            self.leave_queue()
            self.owner.update(status="paused", message="")
            return None
        self.place = self.place or Place(self.folder.id, devices)
        if not self.place.advance():
            self.owner.update(status="queued", message=self.place.waiting_for)
        return self.place.device

    def leave_queue(self) -> None:
        if self.place:
            self.place.leave()
        self.place = None

    def _watch(self, device: Device) -> Failure | None:
        kills = kernel_kills()
        # The trainer's stdin. Nothing is sent: each end reads as closed when the other process has gone.
        lifeline, theirs = socket.socketpair()
        with theirs:
            arguments = ["-m", "gnnbench.training", str(self.folder.path), device.name]
            trainer = spawn(self.folder, arguments, stdin=theirs, pass_fds=[self.owner.lock], process_group=0)
        self.owner.train(trainer.pid, device.name)
        asked: Desire = "run"
        try:
            while trainer.poll() is None:
                desire = self._desire()
                if desire in ("run", "pause"):
                    if self._hold([device]):
                        self.owner.update(status="running", message="")
                elif desire != asked:
                    asked = desire
                    trainer.send_signal(signal.SIGTERM if desire == "stop" else signal.SIGKILL)
                if select.select([lifeline], [], [], TICK)[0]:
                    with suppress(subprocess.TimeoutExpired):
                        trainer.wait(TICK)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(trainer.pid, signal.SIGKILL)  # Whatever it started goes with it.
            code = trainer.wait()
        if told := read_json(self.folder.failure):
            return Failure(**told)
        if code in (0, EXIT_STOPPED) or (asked != "run" and code == -signal.SIGKILL):
            return None
        return explain_exit(code, self.folder, kernel_killed=kernel_kills() > kills)


def main(path: str, lock: str, parent: str | None = None) -> None:
    owner = Owner(RunFolder(Path(path)), int(lock))
    supervisor = Supervisor(owner, int(parent) if parent else None)
    on_stop_signal(supervisor.request_stop)
    try:
        failure = supervisor.run()
    except Exception as error:
        failure = explain_error(error, owner.folder)
        if not isinstance(error, InputError):
            with suppress(OSError):
                traceback.print_exc()
    supervisor.leave_queue()
    owner.end(failure)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # Readers take the freed lock to mean that nothing of the run is left.
