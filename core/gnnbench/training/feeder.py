"""Batches made ready for the device, on threads that run ahead of the step that computes."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from time import perf_counter

import numpy as np
from torch import Tensor

from gnnbench.graph import Batch
from gnnbench.kernels.device import compiled, upload_all
from gnnbench.kernels.gather import gather
from gnnbench.kernels.replay import REPLAYED, Replay
from gnnbench.models.network import Staged
from gnnbench.training.assembly import Assembly

_MOST_WORKERS = 8


@dataclass(eq=False)
class Ready:
    staged: Staged
    targets: Tensor
    pair_x: Tensor | None
    loss_weight: Tensor | None
    examples: int
    nodes: int
    messages: int
    sampling: float = 0
    """Seconds that drawing it took, beside `staging`."""
    staging: float = 0
    replay: Replay[dict[str, Tensor]] | None = None
    """Given if later steps get these same arrays."""


class Feeder:
    def __init__(self, assembly: Assembly, cores: int) -> None:
        self._assembly, self._sampler, self._network = assembly, assembly.sampler, assembly.network
        self._inputs, rows = assembly.training_scene.inputs, assembly.parts[0].rows
        self._targets = assembly.fitted.objective.targets(assembly.experiment.labels[rows]).numpy()
        pair_x = assembly.pair_features(rows)
        self._pair_x = None if pair_x is None else pair_x.numpy()
        self._sums = assembly.sums
        self._kept: Ready | None = None
        self._refilled: dict[int, tuple[Ready, Tensor, np.ndarray]] = {}
        self._table, seeds = self._plain_rows(), self._sampler.job.seeds
        # A few examples' rows are quicker to read from a copy of their own, which stays in the cache.
        self._is_compact = self._table is not None and 4 * len(seeds) * self._table.shape[1] < REPLAYED.get()
        if self._table is not None and self._is_compact:
            self._table = gather(self._table, seeds[:, 0])
        # On a CPU the step wants the same cores, and a preempted OpenMP thread stalls all the others.
        spare = cores // 4 if assembly.device.type == "cpu" else max(cores - 1, 1)
        self.workers = 0 if self._sampler.steps == 1 or self._table is not None else min(spare, _MOST_WORKERS)

    def epoch(self, epoch: int, first_step: int = 0, stride: int = 1) -> Iterator[Ready | None]:
        steps = iter(range(first_step, self._sampler.steps, stride))
        if not self.workers:
            yield from (self.ready(epoch, step) for step in steps)
            return
        with ThreadPoolExecutor(self.workers, "sampler") as pool:
            ahead: deque[Future[Ready | None]] = deque()
            while True:
                ahead.extend(
                    pool.submit(self.ready, epoch, s) for s in islice(steps, self.workers + 1 - len(ahead))
                )
                if not ahead:
                    return
                yield ahead.popleft().result()

    def ready(self, epoch: int, step: int) -> Ready | None:
        began = perf_counter()
        if (batch := self._sampler.sample(epoch, step)) is None:
            return None
        if self._kept and not self._sampler.job.negatives:
            return self._kept
        drawn = perf_counter()
        if self._kept:
            ready = self._with_new_pairs(batch, self._kept)
        elif self._table is not None:
            ready = self._refill(batch, self._table)
        else:
            staged = self._network.stage(batch, self._inputs, reuse=self._sampler.fixed, sums=self._sums)
            ready = self._dress(batch, staged)
        if self._sampler.fixed:
            self._kept, ready.replay = ready, ready.replay or Replay()
        ready.sampling, ready.staging = drawn - began, perf_counter() - drawn
        return ready

    def _with_new_pairs(self, batch: Batch, kept: Ready) -> Ready:
        """On the CPU they overwrite the last ones, if they are as many."""
        seeds = kept.staged.seeds
        if not compiled(seeds) or seeds.shape != batch.seeds.shape:
            return self._dress(batch, kept.staged.with_seeds(batch.seeds))
        seeds.numpy()[:] = batch.seeds
        return kept

    def _plain_rows(self) -> Tensor | None:
        """The features, if each batch is a few rows of them with their labels, and nothing else."""
        sampler, table = self._sampler, self._inputs.gatherable
        if table is None or not sampler.rows_alone:
            return None
        is_small = 8 * len(sampler.job.seeds) / sampler.steps * table.shape[1] < REPLAYED.get()
        return table if is_small and self._network.encoder.embedding is None else None

    def _refill(self, batch: Batch, table: Tensor) -> Ready:
        """It overwrites the last batch of its size."""
        assert batch.nodes is not None
        if last := self._refilled.get(len(batch.items)):
            ready, x, targets = last
            gather(table, batch.items if self._is_compact else batch.nodes, x)
            self._targets.take(batch.items, 0, targets)
            return ready
        ready = self._dress(batch, self._network.stage(batch, self._inputs))
        assert isinstance(ready.staged.feed.x, Tensor)
        self._refilled[len(batch.items)] = ready, ready.staged.feed.x, ready.targets.numpy()
        ready.replay = Replay()
        return ready

    def _dress(self, batch: Batch, staged: Staged) -> Ready:
        device, targets = self._assembly.device, self._targets[batch.items]
        if negatives := len(batch.seeds) - len(batch.items):
            targets = np.concatenate([targets, np.zeros((negatives, 1), targets.dtype)])
        pair_x = None if self._pair_x is None else self._pair_x[batch.items]
        weight = None if batch.loss_weight is None else batch.loss_weight.astype(np.float32, copy=False)
        there = upload_all([targets, pair_x, weight], device)
        return Ready(
            staged,
            there[0],
            there[1],
            there[2],
            len(batch.items),
            self._sampler.job.graph.num_nodes if batch.nodes is None else len(batch.nodes),
            batch.messages,
        )
