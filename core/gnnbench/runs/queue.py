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


def candidates(wanted: str, count: int = 1) -> list[Device]:
    """The devices that would do for `train.device`. Of GPUs there are at least `count`."""
    gpus = [] if wanted == "cpu" else [Device(f"cuda:{n}", key, n) for n, key in enumerate(cuda_uuids())]
    if not gpus:
        # torch calls AMD's GPUs "cuda" too, so where there is one the trainer has the last word.
        if wanted.startswith("cuda") and not Path("/dev/kfd").exists():
            raise InputError(f'train.device is "{wanted}". {why_none()} Set train.device to "cpu" or "auto".')
        # Jobs that a scheduler has given different cores do not wait for each other.
        return [Device(wanted, f"cpu-{zlib.crc32(str(sorted(allowed_cores())).encode()):08x}")]
    if count > len(gpus):
        raise InputError(f"train.devices is {count}, but this machine shows {len(gpus)} of them. Lower it.")
    if ":" not in wanted:
        return gpus
    if (index := int(wanted.partition(":")[2])) >= len(gpus):
        names = ", ".join(gpu.name for gpu in gpus)
        raise InputError(f'train.device is "{wanted}", but the GPUs here are {names}. Choose one, or "auto".')
    return [gpus[index]]


class Place:
    """A run's place in the queue, and then its hold on `count` of the devices."""

    def __init__(self, run: str, devices: Sequence[Device], count: int = 1) -> None:
        self.held: list[Device] = []
        self.waiting_for = ""
        self._run, self._devices, self._count = run, devices, count
        self._folder = home() / "queue" / HOST
        self._folder.mkdir(parents=True, exist_ok=True)
        self._ticket = self._folder / f"{time.time_ns():020}.{run}.ticket"
        # Locked before it has its name, or another run could sweep it away as dead.
        draft = self._ticket.with_suffix(".draft")
        self._locks = [try_lock(draft)]
        draft.write_text(" ".join(device.key for device in devices))
        draft.rename(self._ticket)

    def advance(self) -> list[Device]:
        """Take the freest devices that are idle and that no earlier run waits for: all it needs, or none."""
        if self.held:
            return self.held
        ahead = self._ahead()
        spoken_for = set().union(*ahead)
        taken: dict[Device, int] = {}
        for device in sorted((d for d in self._devices if d.key not in spoken_for), key=_crowding):
            if (lock := try_lock(self._folder / device.key)) is not None:
                taken[device] = lock
            if len(taken) == self._count:
                self.leave()
                self.held, self._locks = list(taken), list(taken.values())
                for lock in taken.values():
                    with suppress(OSError):
                        os.pwrite(lock, self._run.ljust(64).encode(), 0)
                return self.held
        for lock in taken.values():
            os.close(lock)
        users = sorted(
            {
                user
                for device in set(self._devices) - set(taken)
                if (user := _text(self._folder / device.key).strip())
            }
        )
        first = self._devices[0]
        what = "the CPU" if first.gpu is None else first.name if len(self._devices) == 1 else "a GPU"
        self.waiting_for = f"Waiting for {what if self._count == 1 else f'{self._count} GPUs'}"
        self.waiting_for += f", in use by {', '.join(users)}" if users else ""
        self.waiting_for += f", with {len(ahead)} more ahead." if ahead else "."
        return []

    def leave(self) -> None:
        self._ticket.unlink(missing_ok=True)
        for lock in self._locks:
            if lock is not None:
                os.close(lock)
        self.held, self._locks = [], []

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
