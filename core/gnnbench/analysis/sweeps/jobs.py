"""What a coordinator asks of a worker, and the worker as the coordinator sees it."""

import json
import select
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from gnnbench.runs.folder import RunFolder
from gnnbench.runs.processes import MESSAGE_BYTES, Trainer


@dataclass(frozen=True)
class Job:
    folder: str
    device: str | None = None
    """None asks for the survey of the sweep in `folder`."""
    train: bool = True
    gradients: bool = False
    """Measure the gradient variance, after any training."""
    bars: list[tuple[int, float]] = field(default_factory=list)
    """(epoch, score): the run is pruned if its best validation score is worse by then."""


class Worker(Trainer):
    """A trainer that outlives its run. It answers each job with a status, and whether it can take another."""

    def __init__(self, lock: int) -> None:
        super().__init__("gnnbench.analysis.sweeps.worker", pass_fds=[lock])
        self._status: int | None = None
        self._fit = True

    @staticmethod
    def fit(worker: Worker | None, lock: int) -> Worker:
        """`worker` if it can take a job, or else a new one."""
        if worker and worker._fit and not worker.has_ended:
            return worker
        if worker:
            worker.dismiss()
        return Worker(lock)

    def take(self, job: Job, lock: int) -> Worker:
        self._status = None
        self.hand(RunFolder(Path(job.folder)), lock, job=asdict(job))
        return self

    def is_training(self, patience: float) -> bool:
        if not select.select([self._line], [], [], patience)[0]:
            return not self.has_ended
        with suppress(OSError, ValueError):
            self._status, fit = json.loads(self._line.recv(MESSAGE_BYTES))
            self._fit &= fit
            return False
        return super().is_training(patience)

    def send_signal(self, number: int) -> None:
        self._fit = False  # It might be heard only during the next job.
        super().send_signal(number)

    def finish(self) -> int:
        if self._status is not None and self._fit:
            return self._status
        code = self.dismiss()
        return code if self._status is None else self._status

    def dismiss(self) -> int:
        self._fit = False
        return super().finish()
