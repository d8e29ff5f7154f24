"""The ranks of `train.devices` on this machine, which their supervisor sees as one trainer."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import psutil

from gnnbench.runs.folder import RunFolder
from gnnbench.runs.limits import usable_cores
from gnnbench.runs.processes import EXIT_STOPPED, TRAINER, Trainer
from gnnbench.runs.queue import Device
from gnnbench.runs.torchrun import GPUS


class Team(Trainer):
    """torchrun gives each rank a session of its own, so no process group holds them all."""

    def __init__(self, folder: RunFolder, ranks: int, devices: Sequence[Device]) -> None:
        options = (
            "--standalone",
            f"--nproc-per-node={ranks}",
            "--no-python",
            sys.executable,
            "-P",
            "-m",
            TRAINER,
        )
        environment = {
            GPUS: ",".join(device.name for device in devices),
            "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", str(max(usable_cores() // ranks, 1))),
        }
        with folder.log.open("ab") as log:
            super().__init__("torch.distributed.run", *options, environment=environment, output=log.fileno())
        self._size = ranks
        self._ranks: dict[int, psutil.Process] = {}
        self._signalled = False

    def is_training(self, patience: float) -> bool:
        self._find_ranks()
        return super().is_training(patience)

    def send_signal(self, number: int) -> None:
        """The leader dismisses the others, or torchrun ends them when it dies."""
        self._signalled = True
        self._find_ranks()
        if 0 in self._ranks and number != signal.SIGKILL:
            with suppress(psutil.Error):
                self._ranks[0].send_signal(number)
        else:
            self._kill()

    def finish(self) -> int:
        self._kill()
        code = super().finish()
        return EXIT_STOPPED if self._signalled else code

    def _kill(self) -> None:
        ranks = set(self._ranks.values())
        if not self.has_ended:
            with suppress(psutil.Error):
                torchrun = psutil.Process(self.pid)
                torchrun.suspend()  # Or it could start a rank after they have been listed.
                ranks.update(torchrun.children())
            self._process.kill()
        for rank in ranks:
            with suppress(psutil.Error):
                rank.kill()

    def _find_ranks(self) -> None:
        if len(self._ranks) == self._size or self.has_ended:
            return
        with suppress(psutil.Error):
            for child in psutil.Process(self.pid).children():
                if rank := child.environ().get("RANK"):
                    self._ranks[int(rank)] = child
        if 0 in self._ranks:
            self.leader = self._ranks[0].pid
