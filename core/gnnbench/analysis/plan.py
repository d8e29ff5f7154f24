"""`plan`: each strategy's work, memory and time on this graph and this machine, before any training."""

import mmap

import numpy as np
import psutil

from gnnbench.analysis.reports import Estimate, Work
from gnnbench.analysis.textbook import textbook
from gnnbench.cache import mapping_of
from gnnbench.config.schema import Config
from gnnbench.config.settings import as_overrides
from gnnbench.graph import Batch
from gnnbench.tasks.build import facts_for
from gnnbench.training.allocations import give_back
from gnnbench.training.assembly import Assembly, Scene
from gnnbench.training.auto import choose
from gnnbench.training.forecast import Forecaster, scene_arrays
from gnnbench.training.rehearsal import Rehearsal
from gnnbench.training.strategies import on_auto, strategies


class Planner:
    """For configs that share the data, task and split of `base`."""

    def __init__(self, base: Assembly, cores: int) -> None:
        self.forecaster = Forecaster(base, cores)
        self._runtime: int | None = None

    def plan(self, asked: Config) -> list[Estimate]:
        """The recommendation is what `auto` takes. Where that differs from the user's own strategy in its
        settings alone, theirs is recommended if it fits."""
        base, is_auto = self.forecaster.base, asked.sampler.kind == "auto"
        choice = choose(asked if is_auto else on_auto(asked), self.forecaster)
        configs = strategies(asked, facts_for(asked, base.experiment.source))
        estimates = []
        for done, config in enumerate(configs):
            base.progress("Rehearsing each strategy", done, len(configs))
            reason = choice.reason if config.sampler.kind == choice.asked.sampler.kind else ""
            is_own = config.sampler.kind == asked.sampler.kind and not is_auto
            if is_own or not reason:
                estimates.append(self._estimate(asked, config, reason))
            if reason and (not is_own or (choice.fits and not estimates[-1].fits)):
                estimates.append(self._estimate(asked, choice.asked, reason))
        return estimates

    def estimate(self, asked: Config) -> Estimate:
        self.forecaster.base.progress("Rehearsing")
        if asked.sampler.kind != "auto":
            return self._estimate(asked, asked, "")
        choice = choose(asked, self.forecaster)
        return self._estimate(asked, choice.asked, choice.reason)

    def _estimate(self, asked: Config, strategy: Config, reason: str) -> Estimate:
        """With a reason, the strategy is recommended if it fits."""
        config = self.forecaster.resolved(strategy)
        forecast = self.forecaster.forecast(config)
        rehearsal = forecast.rehearsal
        held = self._runtime_bytes(rehearsal) + forecast.scenes
        fits = rehearsal is not None and forecast.working <= forecast.free
        estimate = Estimate(
            sampler=config.sampler.kind,
            peak_memory_bytes=held + forecast.working,
            seconds_per_epoch=rehearsal.seconds_per_epoch() if rehearsal else None,
            fits=fits,
            available_bytes=held + forecast.free,
            device=str(self.forecaster.base.device),
            overrides=as_overrides(strategy, asked),
            settings=config.as_dict(complete=True)["sampler"],
            recommended=bool(reason) and fits,
            reason=reason if fits else forecast.obstacle,
        )
        return estimate.model_copy(update=_work(rehearsal)) if rehearsal else estimate

    def _runtime_bytes(self, rehearsal: Rehearsal | None) -> int:
        """What a trainer holds beside its scenes and its work: the libraries, the labels and the split.

        This process holds the same once it has rehearsed, and before it has read much of any mapped file.
        """
        if self.forecaster.base.device.type != "cpu":
            return 0
        if self._runtime is not None:
            return self._runtime
        give_back()
        runtime = psutil.Process().memory_info().rss
        if rehearsal:
            assembly = rehearsal.assembly
            runtime -= sum(map(_resident_bytes, {assembly.scene(part.scope) for part in assembly.parts}))
            self._runtime = runtime = runtime - assembly.sums_bytes
        return runtime


def _work(rehearsal: Rehearsal) -> dict[str, object]:
    assembly, batches = rehearsal.assembly, rehearsal.batches
    config, job, steps = assembly.config, assembly.job, assembly.sampler.steps
    nodes, messages = np.mean([(rehearsal.sources(batch), batch.messages) for batch in batches], 0)
    work: dict[str, object] = {
        "steps": steps,
        "batch": Work(nodes=nodes, messages=messages),
        "epoch": Work(nodes=nodes * rehearsal.steps, messages=messages * rehearsal.steps),
    }
    # Walks reach nodes that share no edge with where they began.
    if config.sampler.kind != "restart-walk" and (edges := sum(_incoming(assembly, b) for b in batches)):
        work["edges_kept"] = sum(batch.messages for batch in batches) / edges
    seeds = batches[0].seeds.size
    if not assembly.whole_graphs and (
        found := textbook(config, job.graph.num_nodes, len(job.graph.indices), seeds)
    ):
        formula, each = found
        epoch = Work(nodes=each.nodes * steps, messages=each.messages * steps)
        work |= {"formula": formula, "textbook_batch": each, "textbook_epoch": epoch}
    return work


def _incoming(assembly: Assembly, batch: Batch) -> int:
    """The messages that the batch's layers would pass if it kept every edge into the nodes they compute."""
    indptr = assembly.job.graph.indptr
    counts = np.diff(indptr) if batch.nodes is None else indptr[batch.nodes + 1] - indptr[batch.nodes]
    return sum(int(counts[: block.num_dst].sum()) for block in batch.blocks)


def _resident_bytes(scene: Scene) -> int:
    """Of its arrays. A mapped one is put out of memory first, as there is no asking how much of it is in."""
    resident = 0
    for array in scene_arrays(scene):
        if owner := mapping_of(array):
            before = psutil.Process().memory_info().rss
            owner.madvise(mmap.MADV_DONTNEED)
            resident += before - psutil.Process().memory_info().rss
        else:
            resident += array.nbytes
    return resident
