"""Arrays in PyG's conventions (`edge_index`, `x`, `y`, masks) as the parts of a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gnnbench.data.validate import MAX_NODES
from gnnbench.dataset import TEST, TRAIN, UNUSED, VAL, Column, Dataset, Matrix, Role, Table
from gnnbench.errors import InputError

MASKS = ("train_mask", "val_mask", "test_mask")
ARRAY_NAMES = (
    "edge_index",
    "x",
    "y",
    *MASKS,
    "edge_attr",
    "edge_weight",
    "edge_label",
    "node_time",
    "edge_time",
    "num_nodes",
)
_SPARSE_WIDTH, _SPARSE_SHARE = 128, 0.11
_MAX_CLASSES = 100_000
_LONE_NODES = 1_000_000


def graph_dataset(name: str, arrays: Mapping[str, Any]) -> Dataset:
    """One graph with its edges as they are listed; `orient` finds out whether they have a direction."""
    listed, ids = _renumbered(arrays)
    edge_index = edge_array(listed)
    x, y = arrays.get("x"), arrays.get("y")
    rows = _count_nodes(edge_index, arrays)
    nodes = Table(
        rows,
        None if x is None else feature_matrix("x", x, rows),
        ({} if y is None else label_columns("y", y, rows)) | _column(arrays, "node_time", "time", rows),
        ids,
    )
    splits, notes = _splits_of_masks(arrays, rows)
    edges = _edge_table(arrays, edge_index.shape[1])
    return Dataset(name, edge_index, True, replace(nodes, splits=splits), edges, edges.rows, notes=notes)


def edge_array(edge_index: np.ndarray) -> np.ndarray:
    """int32 [2, E], refusing what the conversion would change."""
    if not edge_index.size:
        return np.empty((2, 0), np.int32)
    if edge_index.ndim != 2 or len(edge_index) != 2:
        step = (
            "Transpose it." if edge_index.shape[1:] == (2,) else "Give a row of sources and one of targets."
        )
        raise InputError(f"edge_index must be 2×E, not {_shape(edge_index)}. {step}")
    _require_numbers("edge_index", edge_index)
    if edge_index.dtype.kind == "f" and (edge_index != np.floor(edge_index)).any():
        raise InputError("edge_index holds numbers that are not whole. Give the positions of nodes.")
    low, high = edge_index.min(), edge_index.max()
    if low < 0 or high >= MAX_NODES:
        raise InputError(
            f"edge_index names node {low if low < 0 else high}, outside 0 to {MAX_NODES - 1:,}. "
            "Number the nodes from 0, or give the edges as a table (data.edges), whose ids may be anything."
        )
    return np.ascontiguousarray(edge_index, np.int32)


def feature_matrix(name: str, x: Matrix, rows: int) -> Matrix | None:
    """float32 [rows, d], as CSR when it is wide and mostly zero, which makes the first layer cheaper."""
    _require_numbers(name, x)
    _require_rows(name, x, rows)
    x = x.reshape(rows, 1) if x.ndim == 1 else x
    width = x.shape[1]
    if not width:
        return None
    with np.errstate(over="ignore"):  # What float32 cannot hold becomes infinite, and `validate` says where.
        x = x.astype(np.float32, copy=False)
    budget = _SPARSE_SHARE * rows * width
    if width < _SPARSE_WIDTH or (np.count_nonzero(x) if isinstance(x, np.ndarray) else x.nnz) > budget:
        return np.ascontiguousarray(x) if isinstance(x, np.ndarray) else x.toarray()
    csr = sparse.csr_array(x)
    csr.sum_duplicates()
    return sparse.csr_array((csr.data, csr.indices.astype(np.int32), csr.indptr.astype(np.int32)), csr.shape)


def label_columns(name: str, y: np.ndarray, rows: int, names: Sequence[str] = ()) -> dict[str, Column]:
    """Integers or text are classes, 0s and 1s are binary labels, and other numbers are targets.

    A negative integer, an empty text and NaN are blanks.
    """
    _require_rows(name, y, rows)
    y = y.reshape(rows, 1) if y.ndim == 1 else y
    width = y.shape[1]
    names = names or ([name] if width == 1 else [f"{name}{i}" for i in range(width)])
    if y.dtype.kind in "US":
        text = np.char.decode(y, errors="replace") if y.dtype.kind == "S" else y
        return {key: _classes(key, v, v != "") for key, v in zip(names, text.T, strict=True)}
    _require_numbers(name, y)
    whole = y.dtype.kind != "f"
    if np.isinf(y).any():
        raise InputError(f"{name} holds an infinite value. Write NaN where a target is unknown.")
    # Labels of -1 and 1 alone are two classes, not one class and blanks.
    signs = whole and (np.abs(y) == 1).all() and y.min(initial=0) < 0
    known = np.ones_like(y, bool) if signs else y >= 0 if whole else ~np.isnan(y)
    if not signs and ((y == 0) | (y == 1) | ~known).all():
        codes = np.where(known, y, -1).T.astype(np.int32, order="C")
        return {key: Column("label", v, ("0", "1")) for key, v in zip(names, codes, strict=True)}
    if signs or (whole and width == 1):
        return {key: _classes(key, y[:, i], known[:, i]) for i, key in enumerate(names)}
    return {key: Column("label", y[:, i].astype(np.float64)) for i, key in enumerate(names)}


def split_codes(rows: int, parts: Sequence[np.ndarray]) -> np.ndarray:
    """int8 [1, rows] from the positions of the training, validation and test rows."""
    codes = np.full(rows, UNUSED, np.int8)
    for code, part in zip((TRAIN, VAL, TEST), parts, strict=True):
        if part.size and not 0 <= part.min() <= part.max() < rows:
            raise InputError(f"The split names rows outside 0 to {rows - 1:,}. Is it another dataset's?")
        if (shared := part[codes[part] != UNUSED]).size:
            raise InputError(
                f"Row {shared[0]} is in two of training, validation and test ({len(shared):,} such rows). "
                "That would leak labels: keep the three apart."
            )
        codes[part] = code
    return codes[None]


def _renumbered(arrays: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray | None]:
    """With no row for each node, numbers far beyond the edges' count are ids, not billions of lone nodes."""
    listed = arrays["edge_index"]
    by_position = any(key in arrays for key in ("x", "y", "num_nodes", *MASKS))
    if by_position or listed.dtype.kind not in "iu" or listed.max(initial=0) < listed.size + _LONE_NODES:
        return listed, None
    ids, positions = np.unique(listed, return_inverse=True)
    return positions.reshape(listed.shape), ids.astype("S")


def _count_nodes(edge_index: np.ndarray, arrays: Mapping[str, Any]) -> int:
    if "num_nodes" in arrays:
        count = np.asarray(arrays["num_nodes"])
        if count.size != 1 or count.dtype.kind not in "iu" or not 0 <= count.item() <= MAX_NODES:
            raise InputError(f"num_nodes must be one whole number up to {MAX_NODES:,}.")
        return int(count.item())
    sizes = (arrays[key].shape[0] for key in ("x", "y") if key in arrays and arrays[key].ndim)
    masks = (len(arrays[key]) for key in MASKS if key in arrays and arrays[key].ndim)
    return int(next(sizes, max(edge_index.max(initial=-1) + 1, 0, *masks)))


def _edge_table(arrays: Mapping[str, Any], rows: int) -> Table:
    columns = label_columns("edge_label", arrays["edge_label"], rows) if "edge_label" in arrays else {}
    columns |= _column(arrays, "edge_weight", "weight", rows) | _column(arrays, "edge_time", "time", rows)
    features = arrays.get("edge_attr")
    return Table(rows, None if features is None else feature_matrix("edge_attr", features, rows), columns)


def _column(arrays: Mapping[str, Any], name: str, role: Role, rows: int) -> dict[str, Column]:
    if name not in arrays:
        return {}
    _require_numbers(name, arrays[name])
    _require_rows(name, arrays[name], rows)
    return {name: Column(role, arrays[name].astype(np.float64).reshape(-1))}


def _classes(name: str, values: np.ndarray, known: np.ndarray) -> Column:
    classes, inverse = np.unique(values[known], return_inverse=True)
    if len(classes) > _MAX_CLASSES:
        raise InputError(
            f"{name} has {len(classes):,} classes, over the limit of {_MAX_CLASSES:,}. "
            "If these are quantities, save them as floats."
        )
    codes = np.full(len(values), -1, np.int32)
    codes[known] = inverse
    return Column("label", codes, tuple(str(value) for value in classes))


def _splits_of_masks(arrays: Mapping[str, Any], rows: int) -> tuple[np.ndarray | None, tuple[str, ...]]:
    masks = {name: _mask(name, arrays[name], rows) for name in MASKS if name in arrays}
    masks = {name: mask for name, mask in masks.items() if mask.any()}
    if not masks:
        return None, ()
    count = max(mask.shape[1] for mask in masks.values())
    if any(mask.shape[1] not in (1, count) for mask in masks.values()):
        found = ", ".join(f"{name} has {mask.shape[1]}" for name, mask in masks.items())
        raise InputError(f"The masks need one column for each split, or one for all, but {found}.")
    missing = [name for name in MASKS if name not in masks]
    # Nodes in no mask train if nothing else does, and are otherwise shared among the parts with no mask.
    heirs = missing[:1] if "train_mask" in missing else missing
    splits = []
    for index in range(count):
        parts = {name: np.flatnonzero(mask[:, index % mask.shape[1]]) for name, mask in masks.items()}
        if heirs:
            rest = np.delete(np.arange(rows), np.concatenate(list(parts.values())))
            np.random.default_rng(0).shuffle(rest)
            parts |= {name: rest[i :: len(heirs)] for i, name in enumerate(heirs)}
        splits.append(split_codes(rows, [parts.get(name, np.empty(0, int)) for name in MASKS]))
    note = f"There is no {' or '.join(missing)}: nodes in no mask stand in, or else some training nodes."
    return np.concatenate(splits), (note,) if missing else ()


def _mask(name: str, mask: np.ndarray, rows: int) -> np.ndarray:
    _require_numbers(name, mask)
    if not np.isin(mask, (0, 1)).all():
        raise InputError(
            f"{name} must be true or false for each node. If it lists nodes, make a mask of them."
        )
    _require_rows(name, mask, rows)
    return (mask[:, None] if mask.ndim == 1 else mask).astype(bool)


def _require_numbers(name: str, array: Matrix) -> None:
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}. Convert it first.")


def _require_rows(name: str, array: Matrix, rows: int) -> None:
    if array.ndim not in (1, 2) or array.shape[0] != rows:
        raise InputError(f"{name} must be a vector or a matrix of {rows:,} rows, but it is {_shape(array)}.")


def _shape(array: Matrix) -> str:
    return "×".join(map(str, array.shape)) or "a single value"
