"""What `predict` gives: named columns in the order of the user's rows, and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gnnbench.dataset import Column, Table
from gnnbench.runs.events import Scores


@dataclass(frozen=True, eq=False)
class Text:
    """A column of text, as codes into its names. -1 is a blank."""

    codes: np.ndarray
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice | int) -> Text:
        return Text(self.codes[rows], self.names)

    def as_array(self) -> np.ndarray:
        return np.array([*self.names, None], object)[self.codes]


Cells = np.ndarray | Text


@dataclass(frozen=True, eq=False)
class Predictions:
    run: str
    repeat: int
    metric: str
    cells: dict[str, Cells]
    scores: dict[str, Scores] = field(default_factory=dict)
    """Of the "test" rows; for new data of the "new" rows with a label, and those of them "unseen" in the run."""
    notes: tuple[str, ...] = ()
    embeddings: np.ndarray | None = None
    """float32 [rows, width], when they were asked for."""

    def __len__(self) -> int:
        return len(self.cells["id"])

    def head(self, rows: int) -> Predictions:
        return replace(self, cells={name: cells[:rows] for name, cells in self.cells.items()})

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """As `pandas.DataFrame` takes them. A blank is None in text, and NaN among numbers."""
        return {name: as_array(cells) for name, cells in self.cells.items()}


def as_array(cells: Cells) -> np.ndarray:
    return cells.as_array() if isinstance(cells, Text) else cells


def id_cells(table: Table, rows: np.ndarray) -> Cells:
    if table.ids is None:
        return rows.astype(np.int64)
    return Text(rows, [name.decode(errors="replace") for name in table.ids.tolist()])


def column_cells(column: Column) -> Cells:
    return column.values if column.categories is None else Text(column.values, column.categories)
