"""The one training loop, for every task and strategy."""

import math
from collections.abc import Callable
from time import perf_counter

from gnnbench.config.schema import Train
from gnnbench.config.tasks import LOWER_IS_BETTER
from gnnbench.errors import InputError, RunError, Stopped
from gnnbench.runs.events import Epoch, Step
from gnnbench.runs.reporter import Reporter
from gnnbench.training.assembly import Assembly
from gnnbench.training.checkpoint import Position, Tally, Tensors
from gnnbench.training.evaluation import Evaluator
from gnnbench.training.feeder import Feeder, Ready
from gnnbench.training.memory import read_memory
from gnnbench.training.optimizer import Adam
from gnnbench.training.ranks import Ranks
from gnnbench.training.step import Counts, Shown, backpropagate

_CHECKPOINT_SECONDS = 2.0
_CHECKPOINT_SHARE = 0.01
_TIMED_EPOCHS = 1000
_MOST_IDLE_EPOCHS = 20


def learning_rate(train: Train, epoch: int) -> float:
    done = (epoch - 1) / train.epochs
    match train.schedule:
        case "cosine":
            return train.lr * (1 + math.cos(math.pi * done)) / 2
        case "step":
            return train.lr * 0.5 ** int(4 * done)
    return train.lr


class Loop:
    """Trains one repeat from `position`, which it advances. `save` stores that with the tensors it is given."""

    def __init__(
        self,
        assembly: Assembly,
        repeat: int,
        position: Position,
        reporter: Reporter,
        save: Callable[[dict[str, Tensors]], None],
        cores: int,
        ranks: Ranks | None = None,
    ) -> None:
        self._assembly, self._train, self._network = assembly, assembly.config.train, assembly.network
        self._repeat, self._at, self._reporter, self._save = repeat, position, reporter, save
        self._feeder, self._ranks = Feeder(assembly, cores), ranks
        self._optimizer = Adam(self._network.parameters(), self._train.weight_decay, self._train.clip)
        self._weights: Tensors = dict(self._network.state_dict())
        self._sums: Shown = {}
        self._next_checkpoint = perf_counter() + _CHECKPOINT_SECONDS
        self.validation = Evaluator(assembly, assembly.parts[1])
        self.best: Tensors = {}

    def restore(self, groups: dict[str, Tensors]) -> None:
        device = self._assembly.device
        self._network.load_state_dict(groups["weights"])
        self._optimizer.load(groups["optimizer"])
        self.best = {name: tensor.to(device) for name, tensor in groups.get("best", {}).items()}
        self._sums = dict(self._at.tally.sums)

    def run(self) -> None:
        """Leaves the network with the weights of its best validation."""
        at, train, idle = self._at, self._train, 0
        while at.epoch <= train.epochs and not self._out_of_patience():
            self._train_epoch()
            idle = 0 if at.tally.batches else idle + 1
            if idle == min(_MOST_IDLE_EPOCHS, train.epochs):
                raise InputError(
                    "No batch held a training example. Make the batches larger, or choose neighbor."
                )
            self._close_epoch()
        self._network.load_state_dict(self.best)

    def _out_of_patience(self) -> bool:
        at, train = self._at, self._train
        last = at.epoch - 1
        return bool(
            train.patience
            and at.best
            and last % train.eval_every == 0
            and last - at.best_epoch >= train.patience
        )

    def _train_epoch(self) -> None:
        at, tally, reporter = self._at, self._at.tally, self._reporter
        lr, mark = learning_rate(self._train, at.epoch), perf_counter()
        steps, stride = self._assembly.sampler.steps, self._ranks.size if self._ranks else 1
        for ready in self._feeder.epoch(at.epoch, tally.steps, stride):
            if ready:
                waited = perf_counter() - mark
                drawing = waited * ready.sampling / (ready.sampling + ready.staging) if ready.staging else 0
                tally.sampling, tally.transfer = tally.sampling + drawing, tally.transfer + waited - drawing
            self._step(ready, lr)
            del ready  # The next batch should not have to fit beside this one.
            tally.steps = min(tally.steps + stride, steps)
            if tally.steps == steps:
                self._read_sums()  # Waits for a GPU, so that the epoch's time is whole.
            now = perf_counter()
            tally.seconds += now - mark
            if reporter.due():
                reporter.emit(
                    Step(repeat=self._repeat, epoch=at.epoch, step=tally.steps, loss=self._read_sums())
                )
                reporter.emit(read_memory(self._assembly.device))
            if (stopping := reporter.should_stop()) or now >= self._next_checkpoint:
                self._checkpoint()
            if stopping:
                raise Stopped
            mark = perf_counter()

    def _step(self, ready: Ready | None, lr: float) -> None:
        """With no training example in the batch, or in any rank's, the weights stay as they are."""
        tally, when = self._at.tally, (self._at.epoch, self._at.tally.steps)
        if self._ranks:
            self._ranks.order(self._repeat, *when)
            counts, shown = self._ranks.backpropagate(self._assembly, self._optimizer, ready, *when)
        else:
            counts, shown = Counts.of(ready), backpropagate(self._assembly, ready, *when) if ready else {}
        if not counts.batches:
            return
        self._optimizer.step(lr)
        for name, value in shown.items():
            self._sums[name] = self._sums[name] + value if name in self._sums else value
        tally.batches += counts.batches
        tally.examples += counts.examples
        tally.nodes += counts.nodes
        tally.messages += counts.messages

    def _read_sums(self) -> float:
        """Bring the sums from the device into the tally, and return the mean loss."""
        tally = self._at.tally
        tally.sums = {name: float(total) for name, total in self._sums.items()}
        return self._finite(tally.sums.get("loss", 0) / max(tally.examples, 1))

    def _finite(self, loss: float) -> float:
        if math.isfinite(loss):
            return loss
        kept = f" The weights of epoch {self._at.best_epoch}, the best, are kept." if self.best else ""
        raise RunError(
            f"The loss diverged to {loss} in epoch {self._at.epoch}. Lower train.lr from {self._train.lr:g}, "
            f"or set train.clip = 1.{kept}"
        )

    def _close_epoch(self) -> None:
        at, tally, began = self._at, self._at.tally, perf_counter()
        val_loss = val_metric = None
        if at.epoch % self._train.eval_every == 0 or at.epoch == self._train.epochs:
            val_loss, val_metric = self._validate()
        evaluation = perf_counter() - began
        at.elapsed += tally.seconds + evaluation
        means = {name: total / tally.examples for name, total in tally.sums.items()}
        row = Epoch(
            repeat=self._repeat,
            epoch=at.epoch,
            elapsed=at.elapsed,
            loss=means.pop("loss", math.nan),
            lr=learning_rate(self._train, at.epoch),
            val_loss=val_loss,
            val_metric=val_metric,
            best=at.best_epoch == at.epoch,
            sampling=tally.sampling,
            transfer=tally.transfer,
            compute=tally.seconds - tally.sampling - tally.transfer,
            evaluation=evaluation,
            examples=tally.examples,
            batches=tally.batches,
            nodes=tally.nodes / max(tally.batches, 1),
            messages=tally.messages / max(tally.batches, 1),
            extras=means,
        )
        self._reporter.epoch(row)
        at.epoch_seconds.append(tally.seconds)
        del at.epoch_seconds[:-_TIMED_EPOCHS]
        at.epoch, at.tally, self._sums = at.epoch + 1, Tally(), {}

    def _validate(self) -> tuple[float, float | None]:
        """The loss breaks ties of the metric, and stands in for one that is undefined."""
        at, metric, predictions = self._at, self._assembly.experiment.metric, self.validation.predict()
        loss, score = self._finite(predictions.loss), self.validation.score(metric, predictions)
        key = (loss, loss)
        if score is not None and self._train.select == "metric":
            key = (score if metric in LOWER_IS_BETTER else -score, loss)
        if at.best is None or key < at.best:
            at.best, at.best_epoch = key, at.epoch
            self.best = {name: tensor.clone() for name, tensor in self._weights.items()}
        return loss, score

    def _checkpoint(self) -> None:
        """Only finite weights replace the last checkpoint, and seldom enough to cost 1% of the time."""
        began = perf_counter()
        self._read_sums()
        self._finite(sum(tensor.sum().item() for tensor in self._weights.values()))
        self._reporter.flush()
        self._save({"weights": self._weights, "best": self.best, "optimizer": self._optimizer.state()})
        now = perf_counter()
        self._next_checkpoint = now + max(_CHECKPOINT_SECONDS, (now - began) / _CHECKPOINT_SHARE)
