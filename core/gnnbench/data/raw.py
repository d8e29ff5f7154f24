"""Reading one raw file, with any failure turned into a message that names it. No code in a file is run."""

import collections
import pickle
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gnnbench.data.validate import DamagedFile
from gnnbench.errors import InputError

_DAMAGE = (OSError, EOFError, ValueError, LookupError, zipfile.BadZipFile, zlib.error, pickle.UnpicklingError)
_REBUILD_ARRAY = np.empty(0).__reduce__()[0]
ARRAY_GLOBALS: dict[str, Any] = {
    "numpy.core.multiarray._reconstruct": _REBUILD_ARRAY,
    "numpy._core.multiarray._reconstruct": _REBUILD_ARRAY,
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
}
"""The names that a pickle of numpy arrays refers to."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
        raise DamagedFile(f"{path} cannot be read: {cause.rstrip('.')}. Correct or replace it.") from error


def read_numbers(file: Path, dtype: type, *, blanks: bool = False) -> np.ndarray:
    """[rows, columns] from comma-separated text, gzipped or not. With `blanks`, an empty cell is NaN."""
    convert = (lambda cell: float(cell or "nan")) if blanks else None
    with reading(file), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*contained no data")
        return np.loadtxt(
            file, dtype, delimiter=",", quotechar='"', ndmin=2, converters=convert, encoding="utf-8-sig"
        )


def read_rows(file: Path, dtype: type, rows: int, *, blanks: bool = False) -> np.ndarray:
    """The same, of a file that describes things whose number is known."""
    values = read_numbers(file, dtype, blanks=blanks)
    if len(values) != rows:
        raise InputError(f"{file} has {len(values):,} rows, but the files beside it call for {rows:,}.")
    return values


def read_pairs(file: Path) -> np.ndarray:
    """int64 [2, rows] from a file with one edge on each line."""
    pairs = read_numbers(file, np.int64)
    if len(pairs) and pairs.shape[1] != 2:
        raise InputError(f"{file} must have two node numbers on each line, not {pairs.shape[1]}.")
    return pairs.reshape(-1, 2).T


def read_npz(file: Path, keys: tuple[str, ...]) -> dict[str, np.ndarray]:
    with reading(file), np.load(file) as archive:
        return {key: archive[key] for key in keys}


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = ARRAY_GLOBALS | {
            "scipy.sparse.csr.csr_matrix": sparse.csr_matrix,
            "collections.defaultdict": collections.defaultdict,
            "__builtin__.list": list,
        }
        if f"{module}.{name}" not in allowed:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not plain data")
        return allowed[f"{module}.{name}"]


def read_planetoid_part(file: Path) -> Any:
    """Planetoid is published as Python 2 pickles. Only arrays, CSR matrices and lists are rebuilt."""
    with reading(file), file.open("rb") as stream:
        return _DataUnpickler(stream, encoding="latin1").load()
