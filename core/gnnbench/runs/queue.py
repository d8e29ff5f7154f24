"""One run to a device, first come first served, with no server: a place and a device are each a lock.

So a run that dies holds nothing up.
"""

import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gnnbench.errors import InputError
from gnnbench.paths import home
from gnnbench.runs.gpus import cuda_uuids, read_gpu, why_none
from gnnbench.runs.limits import allowed_cores
from gnnbench.runs.locks import is_held, try_lock
from gnnbench.runs.state import HOST


@dataclass(frozen=True)
class Device:
    name: str
    """As torch spells it for this process."""
    key: str
    """The same for every process, whichever devices it is shown."""
    gpu: int | None = None


def candidates(wanted: str) -> list[Device]:
    """The devices that would do for `train.device`."""
    gpus = [] if wanted == "cpu" else [Device(f"cuda:{n}", key, n) for n, key in enumerate(cuda_uuids())]
    if not gpus:
        # torch calls AMD's GPUs "cuda" too, so where there is one the trainer has the last word.
        if wanted.startswith("cuda") and not Path("/dev/kfd").exists():
            raise InputError(f'train.device is "{wanted}". {why_none()} Set train.device to "cpu" or "auto".')
        # Jobs that a scheduler has given different cores do not wait for each other.
        return [Device(wanted, f"cpu-{zlib.crc32(str(sorted(allowed_cores())).encode()):08x}")]
    if ":" not in wanted:
        return gpus
    if (index := int(wanted.partition(":")[2])) >= len(gpus):
        names = ", ".join(gpu.name for gpu in gpus)
        raise InputError(f'train.device is "{wanted}", but the GPUs here are {names}. Choose one, or "auto".')
    return [gpus[index]]


class Place:
    """A run's place in the queue, and then its hold on a device."""

    def __init__(self, run: str, devices: Sequence[Device]) -> None:
        self.device: Device | None = None
        self.waiting_for = ""
        self._run, self._devices = run, devices
        self._folder = home() / "queue" / HOST
        self._folder.mkdir(parents=True, exist_ok=True)
        self._ticket = self._folder / f"{time.time_ns():020}.{run}.ticket"
        # Locked before it has its name, or another run could sweep it away as dead.
        draft = self._ticket.with_suffix(".draft")
        self._lock = try_lock(draft)
        draft.write_text(" ".join(device.key for device in devices))
        draft.rename(self._ticket)

    def advance(self) -> Device | None:
        """Take the freest device that is idle and that no earlier run waits for, if there is one."""
        if self.device:
            return self.device
        ahead = self._ahead()
        spoken_for = set().union(*ahead)
        for device in sorted((d for d in self._devices if d.key not in spoken_for), key=_crowding):
            if (lock := try_lock(self._folder / device.key)) is not None:
                with suppress(OSError):
                    os.pwrite(lock, self._run.ljust(64).encode(), 0)
                self.leave()
                self.device, self._lock = device, lock
                return device
        users = sorted(
            {user for device in self._devices if (user := _text(self._folder / device.key).strip())}
        )
        first = self._devices[0]
        what = "the CPU" if first.gpu is None else first.name if len(self._devices) == 1 else "a GPU"
        self.waiting_for = f"Waiting for {what}"
        self.waiting_for += f", in use by {', '.join(users)}" if users else ""
        self.waiting_for += f", with {len(ahead)} more ahead." if ahead else "."
        return None

    def leave(self) -> None:
        self._ticket.unlink(missing_ok=True)
        if self._lock is not None:
            os.close(self._lock)
        self.device = self._lock = None

    def _ahead(self) -> list[set[str]]:
        """For each earlier run that competes with this one, the devices that it would take."""
        mine, found = {device.key for device in self._devices}, []
        for ticket in self._folder.glob("*.ticket"):
            if ticket.name >= self._ticket.name:
                continue
            if not is_held(ticket):
                ticket.unlink(missing_ok=True)
            elif (keys := set(_text(ticket).split())) & mine:
                found.append(keys)
        return found


def _crowding(device: Device) -> int:
    return 0 if device.gpu is None else -(read_gpu(device.gpu).free or 0)


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
