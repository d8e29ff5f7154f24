"""The checks that every dataset passes before a kernel, which checks no bounds, reads it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from gnnbench.dataset import TEST, UNUSED, Column, Dataset, Matrix, Table
from gnnbench.errors import InputError

MAX_NODES = 500_000_000
MAX_EDGES = 1_000_000_000
"""Both directions of each edge, and a loop on each node, can still be counted in 32 bits."""
MAX_FEATURES = 10_000_000
_CHUNK = 1 << 22


class DamagedFile(InputError):
    """A file is not in its format at all."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Say which source a complaint about its arrays is about."""
    try:
        yield
    except InputError as error:
        if str(source) in str(error):
            raise
        raise InputError(f"{source}: {error}") from error


def validate(dataset: Dataset) -> Dataset:
    """Return the dataset if it keeps the promises of `Dataset`, else raise an InputError."""
    nodes, edges = dataset.nodes.rows, dataset.edges.rows
    if nodes < 1:
        raise InputError("There are no nodes. Give at least one edge or one row of features.")
    require_size(nodes, edges)
    _require("edge_index", dataset.edge_index, np.int32, (2, edges))
    _check_node_ids("An edge", dataset.edge_index, nodes)
    for part, pairs in dataset.negatives.items():
        _require(f"The {part} negatives", pairs, np.int32, (*pairs.shape[:-1], 2))
        _check_node_ids(f"A {part} negative", pairs, nodes)
    _check_table("node", dataset.nodes)
    _check_table("edge", dataset.edges)
    if dataset.graphs is not None:
        _check_table("graph", dataset.graphs)
        _check_graphs(dataset, dataset.graphs.rows)
    return dataset


def require_size(nodes: int, edges: int) -> None:
    for count, limit, what in ((nodes, MAX_NODES, "nodes"), (edges, MAX_EDGES, "edges")):
        if count > limit:
            raise InputError(f"{count:,} {what} are over the limit of {limit:,}. Use a part of the graph.")


def _require(name: str, array: np.ndarray | None, dtype: type, shape: tuple[int, ...]) -> None:
    if array is None or not np.issubdtype(array.dtype, dtype) or array.shape != shape:
        found = "missing" if array is None else f"{array.dtype} {list(array.shape)}"
        raise InputError(f"{name} must be {dtype.__name__} {list(shape)}, but is {found}.")


def _within(values: np.ndarray, low: int, end: int) -> bool:
    return not values.size or bool(low <= values.min() and values.max() < end)


def _check_node_ids(what: str, ids: np.ndarray, nodes: int) -> None:
    if not _within(ids, 0, nodes):
        raise InputError(
            f"{what} names node {ids.min() if ids.min() < 0 else ids.max()}, but the {nodes:,} nodes are "
            f"0 to {nodes - 1}. Number them from 0, with one row of features and labels for each."
        )


def _check_table(level: str, table: Table) -> None:
    if table.matrix is not None:
        _check_matrix(level, table.matrix, table.rows)
    for name, column in table.columns.items():
        _check_column(f'The {level} column "{name}"', column, table.rows)
    if table.ids is not None:
        _require(f"The {level} ids", table.ids, np.bytes_, (table.rows,))
    if table.splits is not None:
        _require(f"The {level} splits", table.splits, np.int8, (len(table.splits), table.rows))
        if not _within(table.splits, UNUSED, TEST + 1):
            raise InputError(f"The {level} splits hold codes other than {UNUSED} to {TEST}.")


def _check_matrix(level: str, matrix: Matrix, rows: int) -> None:
    name, width = f"The {level} features", matrix.shape[-1]
    if width > MAX_FEATURES:
        raise InputError(f"{name} are {width:,} wide, over the limit of {MAX_FEATURES:,}. Keep fewer.")
    _require(name, matrix, np.float32, (rows, width))
    if not isinstance(matrix, np.ndarray):
        _require(f"{name}' indices", matrix.indices, np.int32, matrix.data.shape)
        if not _within(matrix.indices, 0, width) or not _is_partition(matrix.indptr, len(matrix.data)):
            raise InputError(f"{name} are not a well-formed sparse matrix. Save them again.")
    values = matrix.reshape(-1) if isinstance(matrix, np.ndarray) else matrix.data
    for start in range(0, len(values), _CHUNK):
        finite = np.isfinite(values[start : start + _CHUNK])
        if not finite.all():
            at = start + int(finite.argmin())
            row = (
                at // width
                if isinstance(matrix, np.ndarray)
                else np.searchsorted(matrix.indptr, at, "right") - 1
            )
            raise InputError(
                f"{name} hold {values[at]} in row {row}. They must be finite in float32: fill in or drop "
                "such values."
            )


def _check_column(name: str, column: Column, rows: int) -> None:
    values = column.values
    if column.categories is not None:
        _require(name, values, np.int32, (rows,))
        if not _within(values, -1, len(column.categories)):
            raise InputError(f"{name} has codes beyond its {len(column.categories)} categories.")
    elif column.role != "ignored":
        _require(name, values, np.floating, (rows,))
        if (infinite := np.isinf(values)).any():
            raise InputError(f"{name} is infinite in row {infinite.argmax()}. Leave it blank or correct it.")
        if column.role == "weight" and (negative := values < 0).any():
            raise InputError(
                f"{name} is a weight, but negative in row {negative.argmax()}. Use it as a feature instead."
            )


def _is_partition(pointers: np.ndarray, total: int) -> bool:
    return bool(pointers[0] == 0 and pointers[-1] == total and (np.diff(pointers) >= 0).all())


def _check_graphs(dataset: Dataset, graphs: int) -> None:
    pointers = dataset.graph_ptr
    _require("graph_ptr", pointers, np.int64, (graphs + 1,))
    assert pointers is not None
    if not _is_partition(pointers, dataset.nodes.rows):
        raise InputError(f"The graphs' sizes do not add up to the {dataset.nodes.rows:,} nodes.")
    owners = np.repeat(np.arange(graphs, dtype=np.int32), np.diff(pointers))[dataset.edge_index]
    if (crossing := owners[0] != owners[1]).any():
        edge = crossing.argmax()
        raise InputError(
            f"Edge {edge} joins graph {owners[0, edge]} to graph {owners[1, edge]} (all counted from 0). "
            "An edge must stay inside its graph."
        )
