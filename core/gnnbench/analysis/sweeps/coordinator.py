"""The process that owns a sweep, as a supervisor owns a run: it checks the trials and keeps the lanes going."""

import os
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from gnnbench.analysis.sweeps.folder import SweepFolder
from gnnbench.analysis.sweeps.jobs import Job, Worker
from gnnbench.runs.failures import Failure, explain_and_log, explain_exit
from gnnbench.runs.folder import read_json, write_json
from gnnbench.runs.limits import kernel_kills
from gnnbench.runs.owner import Owner
from gnnbench.runs.processes import next_order, on_stop_signal
from gnnbench.runs.state import Desire, read_desire, write_desire
from gnnbench.runs.supervisor import TICK

if TYPE_CHECKING:
    from gnnbench.analysis.sweeps.lane import Lane


class Coordinator:
    def __init__(self, folder: SweepFolder, lock: int, parent: int | None) -> None:
        self._folder, self._owner, self._parent = folder, Owner(folder, lock), parent
        self._stopping = False

    def run(self) -> None:
        try:
            failure = self._sweep()
        except Exception as error:
            failure = explain_and_log(error, self._folder)
        self._owner.end(failure)

    def request_stop(self) -> None:
        self._stopping = True

    def _desire(self) -> Desire:
        desire = read_desire(self._folder)
        orphaned = self._parent is not None and os.getppid() != self._parent
        return "stop" if desire != "kill" and (self._stopping or orphaned) else desire

    def _sweep(self) -> Failure | None:
        worker = Worker(self._owner.lock)
        try:
            # Imported while the worker loads torch.
            from gnnbench.analysis.sweeps.agenda import Agenda
            from gnnbench.analysis.sweeps.lane import Lane
            from gnnbench.analysis.sweeps.view import SweepView

            self._owner.update(status="running", since=time.time())
            if not self._folder.resolved.exists() and (failure := self._survey(worker)):
                return failure
            agenda = Agenda(self._folder)
            lanes = [Lane(self._owner, agenda, device, self._desire) for device in agenda.devices]
            lanes[0].worker = worker
            self._drive(lanes)
        finally:
            worker.dismiss()
        if self._desire() in ("run", "pause"):
            view = SweepView(self._folder)
            view.poll()
            winners = [row.run for row in view.comparison().rows if row.rank == 1]
            if not winners and (failed := [row for row in view.comparison().rows if row.status == "failed"]):
                bad_input = all(row.bad_input for row in failed)
                return Failure(f"No run finished. {failed[0].label}: {failed[0].message}", bad_input)
            write_json(self._folder.result, {"winners": winners})
        return None

    def _survey(self, worker: Worker) -> Failure | None:
        self._owner.update(message="Checking the settings against the data")
        kills = kernel_kills()
        worker.take(Job(str(self._folder.path)), self._owner.lock)
        while worker.is_training(TICK):
            if self._desire() in ("stop", "kill"):
                return None
        code = worker.finish()
        if told := read_json(self._folder.failure):
            return Failure(**told)
        return explain_exit(code, self._folder, kernel_killed=kernel_kills() > kills) if code else None

    def _drive(self, lanes: list[Lane]) -> None:
        """Pass the user's wishes on to the runs under way, until the lanes have ended."""
        told: dict[str, Desire] = {}
        with ThreadPoolExecutor(len(lanes)) as pool:
            for lane in lanes:
                lane.others = lanes
            working = [pool.submit(lane.work) for lane in lanes]
            while wait(working, TICK).not_done:
                if any(lane.done() and lane.exception() for lane in working):
                    self.request_stop()
                desire, runs = self._desire(), [run for lane in lanes if (run := lane.run)]
                for run in runs:
                    if told.get(run.id, "run") != desire:
                        told[run.id] = desire
                        with suppress(OSError):
                            write_desire(run, desire)
                waiting = "" if runs or desire != "run" else max(lane.waiting_for for lane in lanes)
                self._owner.update(status="queued" if waiting else "running", message=waiting)
        for outcome in working:
            outcome.result()


def main(path: str, lock: int, parent: int | None) -> None:
    coordinator = Coordinator(SweepFolder(Path(path)), lock, parent)
    on_stop_signal(coordinator.request_stop)
    coordinator.run()


if __name__ == "__main__":
    if order := next_order():
        main(**order)
    os._exit(0)  # Readers take the freed lock to mean that nothing of the sweep is left.
