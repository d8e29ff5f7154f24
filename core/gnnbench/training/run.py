"""A run from its folder to its result: each repeat is trained, scored once on the test set, and stored."""

import statistics
from dataclasses import asdict
from time import perf_counter

import torch

from gnnbench.errors import InputError, RunError
from gnnbench.paths import replacing
from gnnbench.runs.events import Note, RepeatFinished, RepeatStarted, Result, Scores, Spread, Started
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.reporter import Reporter
from gnnbench.training import stored, transfer
from gnnbench.training.allocations import give_back
from gnnbench.training.assembly import Assembly
from gnnbench.training.auto import settle_sampler
from gnnbench.training.checkpoint import Position, Tensors, load_checkpoint, save_checkpoint
from gnnbench.training.devices import set_up_device
from gnnbench.training.diagnostics import diagnose
from gnnbench.training.evaluation import Evaluator
from gnnbench.training.experiment import Experiment, label, load_source, prepare
from gnnbench.training.loop import Loop
from gnnbench.training.memory import read_memory
from gnnbench.training.ranks import Brief, Ranks


def train_run(folder: RunFolder, reporter: Reporter, device: str, ranks: Ranks | None = None) -> Result:
    """Go on from the folder's checkpoint, if it has one. A stop saves one and raises Stopped."""
    return _Run(folder, reporter, torch.device(device), ranks).train()


class _Run:
    def __init__(
        self, folder: RunFolder, reporter: Reporter, device: torch.device, ranks: Ranks | None
    ) -> None:
        self._folder, self._reporter, self._device, self._ranks = folder, reporter, device, ranks
        self._preparing_since = perf_counter()
        self._state, self._tensors = load_checkpoint(folder.checkpoint)
        self._cores = set_up_device(folder.config().train, device, ranks.on_this_machine if ranks else 1)
        self._experiment = experiment = self._open_experiment()
        if ranks:
            job = Brief(
                str(folder.path),
                folder.config().as_dict(),
                experiment.config.as_dict(),
                experiment.source.fingerprint,
                device.type == "cuda",
            )
            ranks.brief(job)
            ranks.use(device)

    def train(self) -> Result:
        experiment, reporter, finished = self._experiment, self._reporter, self._state.finished
        config, repeats = experiment.config, experiment.repeats
        name = f" ({torch.cuda.get_device_name(self._device)})" if self._device.type == "cuda" else ""
        name += f" × {self._ranks.size}" if self._ranks else ""
        started = Started(
            data=experiment.size,
            task=config.task.kind,
            sampler=config.sampler.kind,
            metric=experiment.metric,
            device=f"{self._device}{name}",
            repeats=len(repeats),
            epochs=config.train.epochs,
        )
        reporter.emit(started)
        for text in experiment.source.notes:
            self._note(text)
        if finished:
            reporter.emit(finished[-1])  # A kill may have come between its checkpoint and its event.
        assembly = None
        for seed, fold in repeats[len(finished) :]:
            first = Assembly(experiment, seed, fold, self._device, reporter.progress)
            assembly = assembly.successor(seed, fold) if assembly else first
            self._train_repeat(assembly, len(finished))
        reporter.emit(memory := read_memory(self._device))
        return Result(
            run=self._folder.id,
            metric=experiment.metric,
            val=_spreads([repeat.val for repeat in finished]),
            test=_spreads([repeat.test for repeat in finished]),
            baselines={
                name: _spreads([r.baselines[name] for r in finished]) for name in finished[0].baselines
            },
            seconds_per_epoch=statistics.median(repeat.seconds_per_epoch for repeat in finished),
            preparation_seconds=sum(repeat.preparation_seconds for repeat in finished),
            peak_memory_bytes=max(self._state.peak_memory, memory.peak),
            data=started.data,
            task=started.task,
            sampler=started.sampler,
            device=started.device,
            repeats=finished,
            notes=self._state.notes,
        )

    def _open_experiment(self) -> Experiment:
        """A resumed run keeps the choices that it made, and needs the data that it made them on."""
        asked, progress = self._folder.config(), self._reporter.progress
        source = load_source(asked, progress)
        if self._folder.checkpoint.exists() and (resolved := stored.load_resolved(self._folder)):
            if resolved.fingerprint != source.fingerprint:
                raise InputError(
                    "The data has changed since this run began. Restore it and resume, or start a new run."
                )
            return label(resolved.config, source, progress)
        experiment = settle_sampler(asked, prepare(asked, source, progress), self._device, self._reporter)
        stored.save_outline(self._folder, experiment.config, source)
        stored.save_resolved(self._folder, experiment.config, source.fingerprint)
        return experiment

    def _train_repeat(self, assembly: Assembly, repeat: int) -> None:
        reporter, at, network = self._reporter, self._state.position, assembly.network
        stored.save_split(self._folder, repeat, assembly.parts)
        transfer.initialise(assembly, repeat)
        loop = Loop(assembly, repeat, at, reporter, self._save, self._cores, self._ranks)
        if self._tensors:
            loop.restore(self._tensors)
            self._tensors = {}
        reporter.progress("Preparing the first step")
        started = RepeatStarted(
            repeat=repeat,
            seed=assembly.seed,
            fold=assembly.fold,
            steps=assembly.sampler.steps,
            parameters=sum(parameter.numel() for parameter in network.parameters()),
            parts=assembly.part_sizes(),
            preparation_seconds=perf_counter() - self._preparing_since,
        )
        reporter.emit(started)
        try:
            loop.run()
        except RunError:
            if loop.best:
                self._store_model(assembly, repeat, loop.best, 0.5)
            raise
        validation, best = loop.validation, loop.best
        del loop  # Its batches and moments make room for the test set.
        give_back()
        self._state.finished.append(self._score(assembly, started, validation, best))
        self._state.position = Position()
        self._save({})
        reporter.emit(self._state.finished[-1])
        self._preparing_since = perf_counter()

    def _score(
        self, assembly: Assembly, started: RepeatStarted, validation: Evaluator, best: Tensors
    ) -> RepeatFinished:
        """The one look at the test set, with the epoch and the threshold that validation chose."""
        at, target = self._state.position, self._experiment.target
        validated = validation.finish()
        threshold = validation.threshold(validated)
        self._store_model(assembly, started.repeat, best, threshold)
        give_back()  # The layers make room for the metrics.
        val = validation.all_scores(validated, threshold)
        del validated
        give_back()
        test = Evaluator(assembly, assembly.parts[2])
        tested = test.finish()
        give_back()
        if undefined := test.undefined_columns():
            self._note(
                f"Test ROC-AUC and average precision are means over {target.outputs - undefined} of "
                f"{target.outputs} labels: the rest have one class there."
            )
        if started.repeat == 0:
            with replacing(self._folder.diagnostics) as temporary:
                temporary.write_text(
                    diagnose(target, test, tested, threshold).model_dump_json(), encoding="utf-8"
                )
        return RepeatFinished(
            repeat=started.repeat,
            seed=assembly.seed,
            fold=assembly.fold,
            best_epoch=at.best_epoch,
            epochs=at.epoch - 1,
            val=val,
            test=test.all_scores(tested, threshold),
            baselines=test.baselines(),
            threshold=threshold if target.kind == "binary" else None,
            seconds_per_epoch=statistics.median(at.epoch_seconds),
            preparation_seconds=started.preparation_seconds,
        )

    def _store_model(self, assembly: Assembly, repeat: int, weights: Tensors, threshold: float) -> None:
        stored.save_model(
            self._folder,
            repeat,
            weights,
            shape=asdict(assembly.shape),
            fitted=asdict(assembly.fitted),
            threshold=threshold,
            metric=self._experiment.metric,
            seed=assembly.seed,
            fold=assembly.fold,
            output_keys=sorted(assembly.network.encoder.output_keys),
        )

    def _save(self, groups: dict[str, Tensors]) -> None:
        self._state.peak_memory = max(self._state.peak_memory, read_memory(self._device).peak)
        save_checkpoint(self._folder.checkpoint, self._state, groups)

    def _note(self, text: str) -> None:
        if text not in self._state.notes:
            self._state.notes.append(text)
            self._reporter.emit(Note(text=text))


def _spreads(repeats: list[Scores]) -> dict[str, Spread]:
    """Mean and standard deviation over the repeats in which each score is defined."""
    defined = {
        name: [value for scores in repeats if (value := scores[name]) is not None] for name in repeats[0]
    }
    return {
        name: Spread(mean=statistics.fmean(values), std=statistics.pstdev(values))
        if values
        else Spread(mean=None, std=None)
        for name, values in defined.items()
    }
