"""The small process that owns a run: it waits for a device, runs the trainer and records how it ended."""

import os
import signal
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
        self.on_wait: Callable[[], object] = lambda: None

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
            self.on_wait()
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


def supervise(early: Trainer, path: str, lock: int, parent: int | None) -> None:
    """`early` is loading already. With a `parent`, the run stops when that process goes."""

    def start(folder: RunFolder, lock: int, device: str) -> Trainer:
        trainer = early
        if early.has_ended:
            early.finish()
            trainer = Trainer()
        trainer.hand(folder, lock, device=device)
        return trainer

    supervisor = Supervisor(Owner(RunFolder(Path(path)), lock), parent, start)
    supervisor.on_wait = early.finish  # Twenty queued runs should not each keep torch in memory.
    on_stop_signal(supervisor.request_stop)
    supervisor.run()
