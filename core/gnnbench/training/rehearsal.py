"""What a run will cost, from running its own code on real batches, shrunken where they are large.

Cost is linear in a batch's size, so two sizes give the real one's. Nothing here knows how a layer computes.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from time import perf_counter

import numpy as np
import torch

from gnnbench.examples import Part
from gnnbench.graph import Batch
from gnnbench.kernels.buffers import POOLED, release
from gnnbench.kernels.device import CHUNK
from gnnbench.kernels.replay import REPLAYED
from gnnbench.training.allocations import Usage, counting
from gnnbench.training.assembly import Assembly
from gnnbench.training.bounds import WEIGHT_COPIES, step_ceiling
from gnnbench.training.diagnostics import diagnose
from gnnbench.training.evaluation import Evaluator
from gnnbench.training.feeder import Feeder, Ready
from gnnbench.training.miniature import Miniature, Variant
from gnnbench.training.optimizer import Adam
from gnnbench.training.step import backpropagate

_ENOUGH_BATCHES, _MOST_BATCHES, _MOST_DRAWS, _MOST_MESSAGES = 4, 8, 64, 1_000_000
_MOST_GRAPHS = 4096
_PROBE_BYTES = 2**28
_SMALLER = 16
_STEP_SECONDS, _TIMING_SECONDS = 0.12, 0.15
# A checkpoint copies the weights, the best weights and two moments, and then serialises them twice over.
_CHECKPOINT_COPIES = 12


@dataclass(frozen=True)
class Scoring:
    """The memory of evaluation, which is the same whatever sampler trains."""

    staging: Usage
    validating: Usage
    testing: Usage


class Rehearsal:
    """One strategy's training. It stays within `free` bytes."""

    def __init__(self, assembly: Assembly, cores: int, free: int) -> None:
        self.assembly, self._cores, self._free = assembly, cores, free
        self.batches: list[Batch] = []
        """The first that the run will draw."""
        self._numbers = count(assembly.sampler.steps)
        self._drawing: list[float] = []
        for draws in range(1, _MOST_DRAWS + 1):
            self.batches += [batch] if (batch := self._draw()) else []
            whole_epochs = len(self.batches) >= _ENOUGH_BATCHES and draws % assembly.sampler.steps == 0
            plenty = len(self.batches) == _MOST_BATCHES or sum(map(_size, self.batches)) > _MOST_MESSAGES
            if draws > 1 and (whole_epochs or plenty):
                break
        self.steps = assembly.sampler.steps * len(self.batches) / draws
        """Of an epoch. A batch with no training example makes none."""

    def sources(self, batch: Batch) -> int:
        return self.assembly.job.graph.num_nodes if batch.nodes is None else len(batch.nodes)

    def working_bytes(self, scoring: Scoring) -> int:
        """The most that the run holds at once, beside its scenes."""
        assembly, (staging, step) = self.assembly, self._step_usage
        again = Variant(assembly, assembly.config)
        again.job = assembly.job
        with counting(assembly.device) as building:
            sampler = again.sampler
        with counting(assembly.device) as drawing:
            drawn = sampler.sample(1, 0)
        del drawn
        weights = sum(parameter.nbytes for parameter in assembly.network.parameters())
        batch, workers = drawing.kept + staging.kept, self._workers
        preparing = max(drawing.peak, drawing.kept + staging.peak)
        waiting = batch * (sampler.fixed + workers + 1 if workers else sampler.fixed)
        stages = (
            preparing,
            batch + step.peak + (waiting + workers * (preparing - batch) if workers else 0),
            waiting + _CHECKPOINT_COPIES * weights * (assembly.device.type == "cpu"),
            batch * sampler.fixed + scoring.validating.peak,
        )
        held = WEIGHT_COPIES * weights + building.kept + assembly.sums_bytes
        most = max(scoring.staging.peak, scoring.staging.kept + max(stages), scoring.testing.peak)
        return int(max(building.peak, held + most))

    def seconds_per_epoch(self) -> float:
        """Timed on the largest batches that are quick and that fit."""
        by = self._probe_factor
        if by > 1:
            staging, step = self._step_usage
            slow = self._probe_seconds * by / _STEP_SECONDS
            by = math.ceil(max(slow, 3 * (staging.peak + step.peak) / self._free, 1))
        staging_seconds, stepping = _full_size(by, self._time)
        preparing = (
            statistics.median(self._drawing) * self.assembly.sampler.steps + staging_seconds * self.steps
        )
        stepping *= self.steps
        return float(max(preparing / self._workers, stepping) if self._workers else preparing + stepping)

    def _draw(self) -> Batch | None:
        sampler = self.assembly.sampler
        return sampler.sample(*divmod(next(self._numbers), sampler.steps))

    @cached_property
    def _largest(self) -> Batch:
        return max(self.batches, key=_size)

    @cached_property
    def _probe_factor(self) -> int:
        batch = self._largest
        messages = max((len(block.indices) for block in batch.blocks), default=0)
        return _factor(self.assembly, self._free, self.sources(batch), messages, len(batch.seeds))

    @cached_property
    def _optimizer(self) -> Adam:
        train, encoder = self.assembly.config.train, self.assembly.network.encoder
        if self.assembly.config.model.freeze:
            for name, parameter in encoder.named_parameters():
                parameter.requires_grad_(name in encoder.output_keys)
        return Adam(self.assembly.network.parameters(), train.weight_decay, train.clip)

    @cached_property
    def _workers(self) -> int:
        return Feeder(self.assembly, self._cores).workers

    @cached_property
    def _step_usage(self) -> list[Usage]:
        """Of staging a batch, and of a step on it."""

        def measure(by: int) -> list[Usage]:
            miniature = Miniature(self.assembly, by, [self._largest])
            self._step(Feeder(miniature, 1).ready(1, 0))  # Loading compiled code must not be counted.
            with counting(miniature.device) as staging:
                feeder = Feeder(miniature, 1)
                ready = feeder.ready(1, 0)
            with counting(miniature.device) as step:
                seconds = self._step(ready)
            if by == self._probe_factor:
                self._probe_seconds = seconds
            return [staging, step]

        return _full_usage(self._probe_factor, measure)

    def _time(self, by: int) -> np.ndarray:
        """Seconds to stage the mean batch and to step on it. Of large batches, one stands for all.

        Real batches are learned from, as the first few updates leave more zeros for the products to skip.
        """
        lr = self.assembly.config.train.lr if by == 1 else 0
        batches = self.batches if self._probe_factor == 1 else [self._largest]
        feeder, began = Feeder(Miniature(self.assembly, by, batches), 1), perf_counter()
        budget = _TIMING_SECONDS if by < _SMALLER * self._probe_factor else 0
        rounds: list[list[tuple[float, float]]] = []
        while len(rounds) < 3 or perf_counter() - began < budget:
            rounds.append([self._stage_and_step(feeder, step, lr) for step in range(len(batches))])
        share = statistics.fmean(map(_size, self.batches)) / statistics.fmean(map(_size, batches))
        return share * np.quantile(rounds[len(rounds) // 2 :], 0.5, axis=0, method="lower").mean(0)

    def _stage_and_step(self, feeder: Feeder, step: int, lr: float) -> tuple[float, float]:
        """A real batch is drawn and dropped before each, as it is between a run's steps."""
        began = perf_counter()
        self._draw()
        self._drawing.append(perf_counter() - began)
        began = perf_counter()
        ready = feeder.ready(1, step)
        return perf_counter() - began, self._step(ready, lr)

    def _step(self, ready: Ready | None, lr: float = 0) -> float:
        """Its seconds. With no learning rate the weights stay finite, whatever the shrunken batch holds."""
        assert ready is not None
        optimizer, began = self._optimizer, perf_counter()
        backpropagate(self.assembly, ready, 0, 0)
        optimizer.step(lr)
        if self.assembly.device.type == "cuda":
            torch.cuda.synchronize(self.assembly.device)
        return perf_counter() - began


def rehearse_scoring(assembly: Assembly, free: int) -> Scoring:
    _, val, test = assembly.parts

    def shrunken(miniature: Miniature, part: Part) -> Part:
        if assembly.whole_graphs:  # They are scored a few at a time, however many there are.
            return Part(part.scope, part.rows[:_MOST_GRAPHS])
        return miniature.shrink_part(part)

    def score_test(miniature: Miniature, by: int) -> None:
        evaluator = Evaluator(miniature, shrunken(miniature, test))
        predictions = evaluator.finish()
        release()
        evaluator.all_scores(predictions, 0.5)
        diagnose(assembly.experiment.target, evaluator, predictions, 0.5, by)

    def measure(by: int) -> list[Usage]:
        miniature = Miniature(assembly, by)
        Evaluator(miniature, shrunken(miniature, val)).predict()
        score_test(miniature, by)
        with counting(assembly.device) as staging:
            validation = Evaluator(miniature, shrunken(miniature, val))
        with counting(assembly.device) as validating:
            validation.predict()
        with counting(assembly.device) as testing:
            score_test(miniature, by)
        return [staging, validating, testing]

    graph, seeds = assembly.scene(test.scope).view.graph, len(test.rows) + test.negatives.size // 2
    by = 1 if assembly.whole_graphs else _factor(assembly, free, graph.num_nodes, len(graph.indices), seeds)
    return Scoring(*_full_usage(by, measure))


def _size(batch: Batch) -> int:
    return batch.messages + len(batch.seeds)


def _factor(assembly: Assembly, free: int, nodes: int, messages: int, seeds: int) -> int:
    """What to shrink by. A power of two, so that it does not follow small changes in `free`."""
    shape = assembly.shape
    ceiling = step_ceiling(assembly.config, shape.features, shape.outputs, nodes, messages, seeds)
    return 2 ** math.ceil(math.log2(max(ceiling / max(min(_PROBE_BYTES, free), 2**20), 1)))


def _full_size(by: int, measure: Callable[[int], np.ndarray]) -> np.ndarray:
    """What `measure` would give unshrunken. A far smaller size shows the part that does not grow."""
    if by == 1:
        return measure(1)
    small, large = measure(by * _SMALLER), measure(by)
    return large + np.maximum(large - small, 0) * (by - 1) / (1 - 1 / _SMALLER)


def _full_usage(by: int, measure: Callable[[int], Sequence[Usage]]) -> list[Usage]:
    def with_shrunken_thresholds(by: int) -> np.ndarray:
        for threshold in (CHUNK, POOLED, REPLAYED):
            threshold.set(max(threshold.get() // by, 1))
        return np.array([(usage.kept, usage.peak) for usage in measure(by)])

    table = _full_size(by, lambda by: copy_context().run(with_shrunken_thresholds, by))
    return [Usage(*row) for row in table.tolist()]
