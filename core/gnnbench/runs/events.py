"""What a trainer tells its readers: the lines of `events.jsonl`, and the records that it stores.

A run trains one model for each *repeat*: a seed, on one fold or published split. Epochs count from 1.
A resumed run repeats the epochs since its checkpoint, and a later row replaces an earlier one.
"""

import time
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings", defer_build=True)


Scores = dict[str, float | None]
"""Metric name to value. None is undefined, as ROC-AUC is on one class."""


class DataSize(Record):
    nodes: int
    edges: int
    graphs: int
    features: int


class PartSize(Record):
    """One of training, validation and test."""

    examples: int
    """Labelled nodes or graphs, or supervision edges."""
    nodes: int
    message_edges: int


class Stage(Record):
    """Preparation under way. `total` is 0 when the amount of work is unknown."""

    type: Literal["stage"] = "stage"
    name: str
    done: int = 0
    total: int = 0


class Note(Record):
    type: Literal["note"] = "note"
    text: str
    warning: bool = False


class Started(Record):
    """The data is loaded and every default is chosen. Written again by each resume."""

    type: Literal["started"] = "started"
    data: DataSize
    task: str
    sampler: str
    metric: str
    device: str
    """Such as "cpu" or "cuda:0 (NVIDIA H100)"."""
    repeats: int
    epochs: int


class RepeatStarted(Record):
    type: Literal["repeat_started"] = "repeat_started"
    repeat: int
    seed: int
    fold: int
    steps: int
    """Batches in an epoch."""
    parameters: int
    parts: dict[str, PartSize]
    """By "train", "val" and "test"."""
    preparation_seconds: float


class Step(Record):
    """Progress inside a long epoch."""

    type: Literal["step"] = "step"
    repeat: int
    epoch: int
    step: int
    loss: float


class Memory(Record):
    """The trainer's bytes on its device. On a CPU `used` is resident memory and `reserved` is None."""

    type: Literal["memory"] = "memory"
    used: int
    peak: int
    reserved: int | None = None
    total: int | None = None
    time: float = Field(default_factory=time.time)


class Epoch(Record):
    repeat: int
    epoch: int
    elapsed: float
    """Seconds of training and validation in this repeat so far."""
    loss: float
    lr: float
    val_loss: float | None = None
    val_metric: float | None = None
    best: bool = False
    """The best validation so far in this repeat."""
    sampling: float = 0
    """Seconds spent waiting for batches. With `transfer` and `compute` it makes the training epoch."""
    transfer: float = 0
    compute: float = 0
    evaluation: float = 0
    examples: int = 0
    batches: int = 0
    nodes: float = 0
    """Mean for a batch, as is `messages`."""
    messages: float = 0
    extras: dict[str, float] = Field(default_factory=dict)
    """DiffPool's "link_loss", "entropy_loss" and "occupancy"."""


class Epochs(Record):
    """The epochs since the last line: fast runs finish many between two lines."""

    type: Literal["epochs"] = "epochs"
    rows: list[Epoch]


class RepeatFinished(Record):
    type: Literal["repeat_finished"] = "repeat_finished"
    repeat: int
    seed: int
    fold: int
    best_epoch: int
    epochs: int
    val: Scores
    test: Scores
    baselines: dict[str, Scores] = Field(default_factory=dict)
    """Test scores with no model, such as "common_neighbors"."""
    threshold: float | None = None
    """Of two classes, the probability chosen on validation from which the positive one is predicted."""
    seconds_per_epoch: float
    preparation_seconds: float


Event = Annotated[
    Stage | Note | Started | RepeatStarted | Step | Memory | Epochs | RepeatFinished,
    Field(discriminator="type"),
]


class Spread(Record):
    mean: float | None
    std: float | None


class Result(Record):
    """What a finished run prints with `--json`."""

    run: str
    status: Literal["finished"] = "finished"
    metric: str
    val: dict[str, Spread]
    test: dict[str, Spread]
    baselines: dict[str, dict[str, Spread]] = Field(default_factory=dict)
    seconds_per_epoch: float
    preparation_seconds: float
    peak_memory_bytes: int
    data: DataSize
    task: str
    sampler: str
    device: str
    repeats: list[RepeatFinished]
    notes: list[str] = Field(default_factory=list)


Points = list[tuple[float, float]]


class Diagnostics(Record):
    """Pictures of the first repeat's test set, each cut down to what a screen can show."""

    classes: list[str] = Field(default_factory=list)
    confusion: list[list[int]] | None = None
    """[true][predicted], in the order of `classes`."""
    roc: Points | None = None
    precision_recall: Points | None = None
    """(recall, precision)"""
    true_against_predicted: Points | None = None
    embedding: list[tuple[float, float, int]] | None = None
    """The two principal components of each embedding, and its index in `classes` (-1 for none)."""
