"""One device's share of a sweep: it queues like any run, and supervises each run that it takes."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from gnnbench.analysis.sweeps.agenda import Agenda, Turn
from gnnbench.analysis.sweeps.jobs import Job, Worker
from gnnbench.errors import InputError
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.gpus import read_gpu
from gnnbench.runs.owner import Owner, begin_attempt
from gnnbench.runs.queue import Device, Place
from gnnbench.runs.state import Desire
from gnnbench.runs.supervisor import TICK, Supervisor

_BUSY_SHARE = 0.2
"""A GPU with more of its memory in use is someone else's."""


class Lane:
    def __init__(self, sweep: Owner, agenda: Agenda, device: Device, desire: Callable[[], Desire]) -> None:
        self.device = device
        self.worker: Worker | None = None
        self.run: RunFolder | None = None
        """The one under way."""
        self.waiting_for = ""
        self.others: list[Lane] = []
        self._sweep, self._agenda, self._desire = sweep, agenda, desire
        self._deterministic: bool | None = None

    def work(self) -> None:
        try:
            while place := self._queue():
                try:
                    if turn := self._agenda.take(self.device):
                        self._supervise(turn, place)
                        self._agenda.give_back(turn)
                finally:
                    self.run = None
                    place.leave()
        finally:
            self._dismiss()

    def _queue(self) -> Place | None:
        """Wait for the device. A run that was queued meanwhile goes first."""
        place = None
        while (desire := self._desire()) in ("run", "pause") and (rivals := self._agenda.rivals(self.device)):
            if desire == "run" and self._is_free(rivals):
                place = place or Place(self._sweep.folder.id, [self.device])
                if place.advance():
                    self.waiting_for = ""
                    return place
                self.waiting_for = place.waiting_for
            elif place:
                place.leave()
                place = None
            time.sleep(TICK)
        if place:
            place.leave()
        return None

    def _is_free(self, rivals: list[Device]) -> bool:
        """A GPU that others use is taken only when the sweep has no better one."""
        if self.device.gpu is None or _used_share(self.device) < _BUSY_SHARE:
            return True
        training = any(lane.run for lane in self.others if lane.device in rivals)
        return not training and min(rivals, key=_used_share) == self.device

    def _supervise(self, turn: Turn, place: Place) -> None:
        with suppress(InputError):  # Raised when the user has resumed this run by itself.
            deterministic = turn.run.config().train.deterministic
            if self._deterministic not in (None, deterministic):
                self._dismiss()  # cuBLAS cannot change its mind.
            self._deterministic = deterministic
            gradients = any(axis.key.startswith("sampler.") for axis in self._agenda.design.axes)
            job = Job(str(turn.run.path), gradients=gradients, bars=turn.bars)
            supervisor = Supervisor(
                Owner(turn.run, begin_attempt(turn.run)),
                None,
                lambda _, lock, held: self._fit_worker().take(replace(job, device=held[0].name), lock),
            )
            supervisor.place, self.run = place, turn.run
            supervisor.run()

    def _fit_worker(self) -> Worker:
        self.worker = Worker.fit(self.worker, self._sweep.lock)
        return self.worker

    def _dismiss(self) -> None:
        if self.worker:
            self.worker.dismiss()
        self.worker = None


def _used_share(device: Device) -> float:
    gpu = None if device.gpu is None else read_gpu(device.gpu)
    return gpu.used / gpu.total if gpu and gpu.used and gpu.total else 0
