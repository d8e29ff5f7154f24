"""Data-parallel training among the processes that torchrun starts.

Rank 0 leads: it is the trainer of any other run, and alone validates, checkpoints and writes the folder.
In each step rank r draws batch `step + r` of the one sampler. The others keep no state, since they are sent
the weights and send back a gradient. So stopping, pausing and resuming need nothing of them.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from gnnbench.errors import RunError
from gnnbench.training.assembly import Assembly
from gnnbench.training.feeder import Ready
from gnnbench.training.optimizer import Adam
from gnnbench.training.step import Counts, Shown, backpropagate

_MEETING = timedelta(minutes=5)
# The others wait while the leader prepares, validates or is paused. A death closes its sockets at once.
_WAITING = timedelta(days=365)


class Brief(NamedTuple):
    """What the leader has settled, and the others need before the first step."""

    path: str
    asked: dict[str, Any]
    """The config before it was resolved, which is what the dataset is cached under."""
    config: dict[str, Any]
    fingerprint: str
    gpu: bool


class Ranks:
    """Orders and counts go over gloo, so that reading them never waits for a GPU."""

    def __init__(self) -> None:
        with _talking():
            dist.init_process_group("gloo", timeout=_MEETING)
            self._host: Any = dist.new_group(backend="gloo", timeout=_WAITING)
        self._device: Any = self._host
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.on_this_machine = int(os.environ["LOCAL_WORLD_SIZE"])
        self._briefed = self._await_orders = False

    def brief(self, job: Brief | None = None) -> Brief | None:
        """The leader's `job`, on every rank. None dismisses them."""
        self._briefed = True
        text = torch.tensor(list(json.dumps(job).encode()), dtype=torch.uint8)
        text.resize_(int(self._from_leader(torch.tensor(len(text)))))
        heard = json.loads(bytes(self._from_leader(text).tolist()))
        self._await_orders = bool(heard)
        return Brief(*heard) if heard else None

    def use(self, device: torch.device) -> None:
        if device.type == "cuda":
            self._device = dist.new_group(backend="nccl", timeout=_WAITING)

    def order(self, repeat: int = 0, epoch: int = 0, step: int = 0) -> list[int]:
        """The leader's next step, on every rank. Epoch 0 dismisses them."""
        self._await_orders = False
        return self._from_leader(torch.tensor([repeat, epoch, step])).tolist()

    def dismiss(self) -> None:
        """Ranks that are in the middle of a step learn of the end when this process goes."""
        with suppress(RunError):
            if not self._briefed:
                self.brief()
            elif self._await_orders:
                self.order()

    def backpropagate(
        self, assembly: Assembly, optimizer: Adam, ready: Ready | None, epoch: int, step: int
    ) -> tuple[Counts, Shown]:
        """Leave with the leader the gradient of all the ranks' batches, as if they were one."""
        counts, names = torch.tensor(Counts.of(ready)), ("loss", *assembly.network.extras)
        with _talking():
            dist.all_reduce(counts, group=self._host)
            dist.broadcast(optimizer.weights, 0, self._device)
        total, sums = Counts(*counts.tolist()), optimizer.weights.new_zeros(len(names))
        optimizer.gradient.zero_()
        if ready:
            shown = backpropagate(assembly, ready, epoch, step + self.rank)
            optimizer.gradient *= ready.examples / total.examples
            sums = torch.stack([torch.as_tensor(shown[name]) for name in names])
        both = torch.cat([optimizer.gradient, sums])
        with _talking():
            dist.reduce(both, 0, group=self._device)
        optimizer.gradient.copy_(both[: -len(names)])
        self._await_orders = True
        return total, dict(zip(names, both[-len(names) :].clone(), strict=True))

    def _from_leader(self, tensor: Tensor) -> Tensor:
        with _talking():
            dist.broadcast(tensor, 0, self._host)
        return tensor


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RunError(
            "One of the ranks has ended or cannot be reached, which ends them all. "
            "`gnnbench resume` goes on from the last checkpoint."
        ) from error
