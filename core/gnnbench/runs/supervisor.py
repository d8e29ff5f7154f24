"""The small process that owns a run: it waits for a device, starts the trainer and records how it ended.

Usage: python -m gnnbench.runs.supervisor FOLDER LOCK [PARENT]. With PARENT, the run stops when that goes.
"""

import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

from gnnbench.runs.failures import Failure, explain_and_log, explain_exit
from gnnbench.runs.folder import RunFolder, read_json
from gnnbench.runs.limits import kernel_kills
from gnnbench.runs.owner import Owner
from gnnbench.runs.processes import EXIT_STOPPED, Trainer, on_stop_signal
from gnnbench.runs.queue import Device, Place, candidates
from gnnbench.runs.state import Desire, read_desire

TICK = 0.1


class Supervisor:
    def __init__(
        self, owner: Owner, parent: int | None, start: Callable[[RunFolder, int, str], Trainer]
    ) -> None:
        """`start` sets a trainer going on a folder, its lock and a device."""
        self.owner, self.folder = owner, owner.folder
        self.parent, self._start = parent, start
        self.signalled = False
        self.place: Place | None = None

    def run(self) -> None:
        """See the run to its end, and record that."""
        try:
            failure = self._train()
        except Exception as error:
            failure = explain_and_log(error, self.folder)
        self.leave_queue()
        self.owner.end(failure)

    def _train(self) -> Failure | None:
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
        trainer = self._start(self.folder, self.owner.lock, device.name)
        self.owner.train(trainer.pid, device.name)
        asked: Desire = "run"
        try:
            while trainer.is_training(TICK):
                desire = self._desire()
                if desire in ("run", "pause"):
                    if self._hold([device]):
                        self.owner.update(status="running", message="")
                elif desire != asked:
                    asked = desire
                    trainer.send_signal(signal.SIGTERM if desire == "stop" else signal.SIGKILL)
        finally:
            code = trainer.finish()
        if told := read_json(self.folder.failure):
            return Failure(**told)
        if code in (0, EXIT_STOPPED) or (asked != "run" and code == -signal.SIGKILL):
            return None
        return explain_exit(code, self.folder, kernel_killed=kernel_kills() > kills)


def _start_trainer(folder: RunFolder, lock: int, device: str) -> Trainer:
    return Trainer(folder, ["-m", "gnnbench.training", str(folder.path), device], lock)


def main(path: str, lock: str, parent: str | None = None) -> None:
    owner = Owner(RunFolder(Path(path)), int(lock))
    supervisor = Supervisor(owner, int(parent) if parent else None, _start_trainer)
    on_stop_signal(supervisor.request_stop)
    supervisor.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # Readers take the freed lock to mean that nothing of the run is left.
