"""A run's events as TensorBoard scalars, in one folder for each repeat."""

from pathlib import Path
from typing import Any

from gnnbench.errors import missing_extra
from gnnbench.runs.events import Epochs, Event, RepeatFinished, RepeatStarted, Started


class TensorBoard:
    def __init__(self, folder: Path) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError:
            raise missing_extra("tensorboard", "train.tensorboard") from None
        self._open = SummaryWriter
        self._root = self._folder = folder
        self._metric = "metric"
        self._writer: Any = None

    def write(self, event: Event) -> None:
        match event:
            case Started():
                self._metric = event.metric
            case RepeatStarted():
                self.close()
                self._folder = self._root / f"seed-{event.seed}-fold-{event.fold}"
            case Epochs():
                for row in event.rows:
                    train = {"train/loss": row.loss, "train/lr": row.lr}
                    train |= {f"train/{name}": value for name, value in row.extras.items()}
                    self._add(
                        train | {"val/loss": row.val_loss, f"val/{self._metric}": row.val_metric}, row.epoch
                    )
            case RepeatFinished():
                self._add({f"test/{name}": value for name, value in event.test.items()}, event.epochs)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
        self._writer = None

    def _add(self, scalars: dict[str, Any], epoch: int) -> None:
        # The purge step hides what an interrupted attempt logged after its checkpoint.
        self._writer = self._writer or self._open(
            str(self._folder), purge_step=epoch, max_queue=1000, flush_secs=5
        )
        for tag, value in scalars.items():
            if value is not None:
                self._writer.add_scalar(tag, value, epoch)
