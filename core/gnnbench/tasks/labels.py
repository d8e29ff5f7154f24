"""Columns of a table as the targets of classification or regression."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gnnbench.config.tasks import EdgeTask, GraphTask, NodeTask
from gnnbench.dataset import Column, Table
from gnnbench.errors import InputError, suggest

LabelKind = Literal["binary", "multiclass", "multilabel", "regression"]
LabelledTask = NodeTask | EdgeTask | GraphTask
MAX_CLASSES = 10_000


@dataclass(frozen=True)
class Target:
    """What the model's outputs mean."""

    kind: LabelKind
    names: tuple[str, ...]
    """The label columns."""
    classes: tuple[str, ...] = ()
    """Of two, the positive one is last."""

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.kind == "multiclass" else len(self.names)


def label_columns(names: tuple[str, ...], table: Table, level: str) -> dict[str, Column]:
    """The named columns, in any letter case; with no names, the table's own labels."""
    if not names:
        return table.with_role("label")
    by_lower = {name.lower(): name for name in table.columns}
    found = {}
    for name in names:
        actual = name if name in table.columns else by_lower.get(name.strip().lower())
        if actual is None:
            raise InputError(
                f'task.label: the {level}s have no column "{name}". {suggest(name, table.columns)}'
            )
        found[actual] = table.columns[actual]
    return found


def read_labels(task: LabelledTask, columns: dict[str, Column]) -> tuple[Target, np.ndarray]:
    """The target, and its values as float64 [rows, columns] with NaN for a blank: class numbers, or numbers."""
    names = tuple(columns)
    if task.below is not None:
        numbers = np.column_stack([_as_numbers(*item) for item in columns.items()])
        classes: tuple[str, ...] = (f"at least {task.below:g}", f"below {task.below:g}")
        values = np.where(np.isnan(numbers), np.nan, numbers < task.below)
        return Target("binary" if len(names) == 1 else "multilabel", names, classes), values
    if _regresses(task, list(columns.values())):
        return Target("regression", names), np.column_stack([_as_numbers(*item) for item in columns.items()])
    coded = [_as_classes(*item) for item in columns.items()]
    classes = tuple(sorted({name for _, own in coded for name in own})) if len(names) > 1 else coded[0][1]
    if len(classes) < 2:
        raise InputError(
            f'The label "{names[0]}" has {"one class" if classes else "no values"}, so there is nothing to learn.'
        )
    if len(names) > 1 and len(classes) > 2:
        raise InputError(
            f"Several label columns must share two classes, such as 0 and 1, and these hold {len(classes)}. "
            'Choose one column, or set task.loss = "mse".'
        )
    classes = _positive_last(classes, task.positive)
    values = np.column_stack([renumber(codes, own, classes) for codes, own in coded])
    kind: LabelKind = "multilabel" if len(names) > 1 else "binary" if len(classes) == 2 else "multiclass"
    return Target(kind, names, classes), values


def renumber(codes: np.ndarray, own: tuple[str, ...], classes: tuple[str, ...]) -> np.ndarray:
    """Codes into `own` as positions in `classes`; NaN for a blank or for a class that is not there."""
    position = {name: number for number, name in enumerate(classes)}
    return np.array([*(position.get(name, np.nan) for name in own), np.nan], np.float64)[codes]


def _regresses(task: LabelledTask, columns: list[Column]) -> bool:
    if task.loss:
        return task.loss == "mse"
    if task.metric:
        return task.metric in ("rmse", "mae", "r2")
    return not all(_looks_like_classes(column, alone=len(columns) == 1) for column in columns)


def _looks_like_classes(column: Column, alone: bool) -> bool:
    """Text does, and so do two whole numbers, or a few that are not negative and each recur."""
    if column.categories is not None:
        return True
    known = column.values[~np.isnan(column.values)]
    distinct = np.unique(known)
    if (distinct != np.round(distinct)).any():
        return False
    return len(distinct) <= 2 or (alone and distinct[0] >= 0 and len(distinct) <= min(100, len(known) / 4))


def _as_numbers(name: str, column: Column) -> np.ndarray:
    if column.categories is None:
        numbers = column.values.astype(np.float64)
    else:
        try:
            numbers = np.array([*map(float, column.categories), np.nan])[column.values]
        except ValueError as error:
            raise InputError(f'The label "{name}" must hold numbers here, but {error}.') from None
    if np.isinf(numbers).any():
        raise InputError(
            f'The label "{name}" is infinite in row {np.isinf(numbers).argmax() + 1}. Leave it blank.'
        )
    return numbers


def _as_classes(name: str, column: Column) -> tuple[np.ndarray, tuple[str, ...]]:
    codes, classes = column.as_categories()
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f'The label "{name}" has more than {MAX_CLASSES:,} classes. For numbers, set task.loss = "mse".'
        )
    return codes, classes


def _positive_last(classes: tuple[str, ...], positive: str | None) -> tuple[str, ...]:
    if positive is None:
        return classes
    if len(classes) > 2:
        raise InputError(f"task.positive picks one of two classes, and this label has {len(classes)}.")
    if positive.lower() not in (name.lower() for name in classes):
        raise InputError(f'task.positive: there is no class "{positive}". {suggest(positive, classes)}')
    return tuple(sorted(classes, key=lambda name: (name.lower() == positive.lower(), name == positive)))
