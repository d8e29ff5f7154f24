"""The small process that owns a run: it waits for a device, runs the trainer and records how it ended."""

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gnnbench.runs.failures import Failure, explain_and_log, explain_exit
from gnnbench.runs.folder import RunFolder, read_json
from gnnbench.runs.limits import kernel_kills
from gnnbench.runs.owner import Owner
from gnnbench.runs.processes import EXIT_STOPPED, Trainer, on_stop_signal
from gnnbench.runs.queue import Device, Place, candidates
from gnnbench.runs.state import Desire, read_desire
from gnnbench.runs.torchrun import world_size

TICK = 0.1


class Supervisor:
    def __init__(
        self, owner: Owner, parent: int | None, start: Callable[[RunFolder, int, list[Device]], Trainer]
    ) -> None:
        """`start` sets a trainer going on a folder, its lock and its devices."""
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
        ranks = _ranks(self.folder)
        devices = candidates(_setting(self.folder, "device", "auto"), ranks)
        if world_size() > 1:
            devices = devices[:1]  # The user's torchrun has given the other GPUs to the other ranks.
        while self._desire() in ("run", "pause"):
            if held := self._hold(devices, min(ranks, len(devices))):
                return self._watch(held)
            self.on_wait()
            time.sleep(TICK)
        return None

    def request_stop(self) -> None:
        self.signalled = True

    def _desire(self) -> Desire:
        desire = read_desire(self.folder)
        orphaned = self.parent is not None and os.getppid() != self.parent
        return "stop" if desire != "kill" and (self.signalled or orphaned) else desire

    def _hold(self, devices: list[Device], count: int) -> list[Device]:
        """Keep the queue and the state in step with the user's wish. A paused run is out of the queue."""
        if self._desire() == "pause":
            self.leave_queue()
            self.owner.update(status="paused", message="")
            return []
        self.place = self.place or Place(self.folder.id, devices, count)
        if not self.place.advance():
            self.owner.update(status="queued", message=self.place.waiting_for)
        return self.place.held

    def leave_queue(self) -> None:
        if self.place:
            self.place.leave()
        self.place = None

    def _watch(self, held: list[Device]) -> Failure | None:
        kills = kernel_kills()
        trainer = self._start(self.folder, self.owner.lock, held)
        self.owner.train(trainer.leader, held[0].name)
        asked: Desire = "run"
        try:
            while trainer.is_training(TICK):
                desire = self._desire()
                if desire in ("run", "pause"):
                    if self._hold(held, len(held)):
                        self.owner.update(status="running", message="", pid=trainer.leader)
                elif desire != asked:
                    asked = desire
                    trainer.send_signal(signal.SIGTERM if desire == "stop" else signal.SIGKILL)
        finally:
            code = trainer.finish()
        if asked == "kill":
            return None
        if told := read_json(self.folder.failure):
            return Failure(**told)
        if code in (0, EXIT_STOPPED) or (asked == "stop" and code == -signal.SIGKILL):
            return None
        return explain_exit(code, self.folder, kernel_killed=kernel_kills() > kills)


def supervise(early: Trainer, path: str, lock: int, parent: int | None) -> None:
    """`early` is loading already. With a `parent`, the run stops when that process goes."""

    def start(folder: RunFolder, lock: int, devices: list[Device]) -> Trainer:
        trainer = early
        if (ranks := _ranks(folder)) > 1:
            from gnnbench.runs.team import Team

            early.finish()
            trainer = Team(folder, ranks, devices)
        elif early.has_ended:
            early.finish()
            trainer = Trainer()
        trainer.hand(folder, lock, device=devices[0].name)
        return trainer

    supervisor = Supervisor(Owner(RunFolder(Path(path)), lock), parent, start)
    supervisor.on_wait = early.finish  # Twenty queued runs should not each keep torch in memory.
    on_stop_signal(supervisor.request_stop)
    supervisor.run()


def _ranks(folder: RunFolder) -> int:
    """How many trainers to start. Under the user's own torchrun, this is one rank of theirs."""
    return 1 if world_size() > 1 else int(_setting(folder, "devices", 1))


def _setting(folder: RunFolder, key: str, default: object) -> Any:
    return folder.manifest().settings.get("train", {}).get(key, default)
