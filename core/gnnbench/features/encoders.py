"""Turning a table into a feature matrix, with everything that is learned from it taken from training rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gnnbench.dataset import Column, Matrix, Table
from gnnbench.errors import InputError
from gnnbench.features.matrices import column_moments, dense, scale_rows, side_by_side

MAX_CATEGORIES = 512
_FAR = 10.0


@dataclass(frozen=True)
class NumberEncoder:
    """Standardised, after a signed logarithm when the tail is heavy. A blank is the mean, and is flagged."""

    name: str
    logarithm: bool
    mean: float
    spread: float
    flag_blanks: bool

    @classmethod
    def fit(cls, name: str, values: np.ndarray) -> NumberEncoder:
        known = values[np.isfinite(values)].astype(np.float64)
        if not len(known):
            return cls(name, False, 0.0, 0.0, False)
        heavy = bool(np.abs(known - known.mean()).max() > _FAR * known.std())
        scaled = _signed_log(known) if heavy else known
        spread = float(scaled.std()) if np.ptp(known) else 0.0
        return cls(name, heavy, float(scaled.mean()), spread, len(known) < len(values))

    def encode(self, column: Column, rows: np.ndarray | slice) -> np.ndarray:
        if column.categories is not None:
            raise InputError(f'The column "{self.name}" held numbers in training, and holds text here.')
        values = column.values[rows].astype(np.float64)
        blank = ~np.isfinite(values)
        centred = np.where(blank, 0, (_signed_log(values) if self.logarithm else values) - self.mean)
        scaled = np.clip(centred / self.spread, -_FAR, _FAR) if self.spread else np.zeros(len(values))
        return np.column_stack([scaled, blank] if self.flag_blanks else [scaled]).astype(np.float32)


@dataclass(frozen=True)
class CategoryEncoder:
    """One-hot over the commonest training categories. Any other, or a blank, is all zeros."""

    name: str
    categories: tuple[str, ...]

    @classmethod
    def fit(cls, name: str, column: Column, rows: np.ndarray) -> CategoryEncoder:
        codes, names = column.as_categories()
        counts = np.bincount(codes[rows] + 1, minlength=len(names) + 1)[1:]
        commonest = np.argsort(-counts, kind="stable")[:MAX_CATEGORIES]
        return cls(name, tuple(names[code] for code in np.sort(commonest) if counts[code]))

    def encode(self, column: Column, rows: np.ndarray | slice) -> Matrix:
        from scipy.sparse import csr_array

        codes, names = column.as_categories()
        position = {name: number for number, name in enumerate(self.categories)}
        hot = np.array([*(position.get(name, -1) for name in names), -1], np.int32)[codes[rows]]
        indptr = np.concatenate([[0], np.cumsum(hot >= 0)]).astype(np.int32)
        ones = np.ones(indptr[-1], np.float32)
        return csr_array((ones, hot[hot >= 0], indptr), shape=(len(hot), len(self.categories)))


@dataclass(frozen=True)
class TableEncoder:
    matrix_width: int = 0
    normalize: Literal["none", "rows", "standard"] = "none"
    center: tuple[float, ...] = ()
    spread: tuple[float, ...] = ()
    numbers: tuple[NumberEncoder, ...] = ()
    categories: tuple[CategoryEncoder, ...] = ()

    @classmethod
    def fit(
        cls, table: Table, rows: np.ndarray, normalize: Literal["none", "rows", "standard"] = "none"
    ) -> TableEncoder:
        center, spread = (), ()
        if table.matrix is not None and normalize == "standard":
            center, spread = (tuple(moment.tolist()) for moment in column_moments(table.matrix[rows]))
        return cls(
            0 if table.matrix is None else table.matrix.shape[1],
            normalize,
            center,
            spread,
            tuple(
                NumberEncoder.fit(name, c.values[rows])
                for name, c in sorted(table.with_role("number").items())
            ),
            tuple(
                CategoryEncoder.fit(name, c, rows) for name, c in sorted(table.with_role("category").items())
            ),
        )

    def encode(self, table: Table, chosen: np.ndarray | None = None) -> Matrix:
        """Features of the chosen rows, or of all. A matrix that needs no change is not copied."""
        rows = slice(None) if chosen is None else chosen
        blocks = [self._matrix(table, chosen)] if self.matrix_width else []
        encoders: list[NumberEncoder | CategoryEncoder] = [*self.numbers, *self.categories]
        for encoder in encoders:
            if encoder.name not in table.columns:
                raise InputError(
                    f'The model was trained with a column "{encoder.name}", which this data lacks.'
                )
            blocks.append(encoder.encode(table.columns[encoder.name], rows))
        return side_by_side(blocks, table.rows if chosen is None else len(chosen))

    def _matrix(self, table: Table, chosen: np.ndarray | None) -> Matrix:
        width = 0 if table.matrix is None else table.matrix.shape[1]
        if table.matrix is None or width != self.matrix_width:
            raise InputError(
                f"The model was trained on {self.matrix_width} features, and this data has {width}."
            )
        matrix = table.matrix if chosen is None else table.matrix[chosen]
        if self.normalize == "rows":
            sums = np.asarray(abs(matrix).sum(axis=1)).ravel()
            return scale_rows(matrix, 1 / np.where(sums > 0, sums, 1))
        if self.normalize == "standard":
            return (dense(matrix) - np.array(self.center, np.float32)) / np.array(self.spread, np.float32)
        return matrix


def _signed_log(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.log1p(np.abs(values))
