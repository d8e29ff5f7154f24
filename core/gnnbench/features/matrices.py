"""The few operations that must work alike on dense and on sparse feature matrices."""

from pathlib import Path

import numpy as np

from gnnbench.cache import cached_folder, map_array, new_array
from gnnbench.dataset import Matrix
from gnnbench.errors import InputError

_SPARSE_WIDTH = 128
_SPARSE_SHARE = 0.1
_CHUNK_NUMBERS = 2**24


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def side_by_side(blocks: list[Matrix], rows: int) -> Matrix:
    """One matrix, sparse when it is wide and mostly zeros. A single block that is so already is not copied."""
    blocks = [block for block in blocks if block.shape[1]]
    width = sum(block.shape[1] for block in blocks)
    stored = sum(block.size for block in blocks)  # Of a sparse block, the entries that are not zero.
    if width >= _SPARSE_WIDTH and stored <= _SPARSE_SHARE * rows * width:
        from scipy.sparse import csr_array, hstack

        return blocks[0] if len(blocks) == 1 else hstack([csr_array(b) for b in blocks], "csr", np.float32)
    if len(blocks) == 1:
        return dense(blocks[0])
    return np.hstack([np.empty((rows, 0), np.float32), *map(dense, blocks)], dtype=np.float32)


def halved(matrix: Matrix, key: str) -> Matrix:
    """A dense matrix as float16, mapped from the cache. It is written a few rows at a time."""
    if not isinstance(matrix, np.ndarray):
        return matrix

    def build(folder: Path) -> None:
        halves = new_array(folder / "x.npy", np.float16, matrix.shape)
        step, most = max(_CHUNK_NUMBERS // matrix.shape[1], 1), np.finfo(np.float16).max
        for start in range(0, len(matrix), step):
            if (largest := np.abs(rows := matrix[start : start + step]).max()) > most:
                raise InputError(
                    f"features.half holds numbers up to {most:,.0f}, and a feature is {largest:g}. "
                    'Set features.normalize = "standard" too.'
                )
            halves[start : start + step] = rows

    return map_array(cached_folder("halves", key, build) / "x.npy")


def scale_rows(matrix: Matrix, factors: np.ndarray) -> Matrix:
    factors = factors.astype(np.float32)
    if isinstance(matrix, np.ndarray):
        return matrix * factors[:, None]
    scaled = matrix.copy()
    scaled.data *= np.repeat(factors, np.diff(matrix.indptr))
    return scaled


def column_moments(matrix: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, the latter 1 where the column is constant."""
    values = dense(matrix)
    return values.mean(0, np.float64), np.where(np.ptp(values, axis=0) > 0, values.std(0, np.float64), 1)


def spread_rows(matrix: Matrix, positions: np.ndarray, rows: int) -> Matrix:
    """A taller matrix with these rows at the ascending `positions`, and zeros elsewhere."""
    if isinstance(matrix, np.ndarray):
        taller = np.zeros((rows, matrix.shape[1]), matrix.dtype)
        taller[positions] = matrix
        return taller
    indptr = matrix.indptr[np.searchsorted(positions, np.arange(rows + 1))]
    return type(matrix)((matrix.data, matrix.indices, indptr), shape=(rows, matrix.shape[1]))
