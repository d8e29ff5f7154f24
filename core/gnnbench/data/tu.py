"""The TU format: many small graphs as NAME_A.txt, NAME_graph_indicator.txt and their companions."""

from pathlib import Path

import numpy as np
from scipy import sparse

from gnnbench.data.arrays import feature_matrix, label_columns
from gnnbench.data.direction import pack_pairs
from gnnbench.data.raw import read_numbers, read_pairs, read_rows
from gnnbench.dataset import Column, Dataset, Table
from gnnbench.errors import InputError

_MAX_LABEL_SPAN = 100_000


def read_tu(folder: Path, *, attributes: bool) -> Dataset:
    """Node and edge labels become one-hot features. Published scores leave the `attributes` out."""
    edge_files = [*folder.glob("*_A.txt")] or [*folder.glob("raw/*_A.txt")]
    if len(edge_files) != 1:
        found = ", ".join(sorted(file.name for file in edge_files)) or "none"
        raise InputError(f"A TU folder has one NAME_A.txt, but {folder} has {found}.")
    edge_file = edge_files[0]
    name = edge_file.name.removesuffix("_A.txt")

    def file_of(part: str) -> Path:
        return edge_file.with_name(f"{name}_{part}.txt")

    def table(level: str, rows: int, order: np.ndarray) -> Table:
        matrix, names, columns = None, None, {}
        if len(order) and (file := file_of(f"{level}_labels")).exists():
            coded, names = _one_hot(file, read_rows(file, np.int64, rows))
            matrix = feature_matrix(file.name, coded[order], len(order))
        if attributes and (file := file_of(f"{level}_attributes")).exists():
            values = read_rows(file, np.float64, rows)[order]
            columns = {f"attribute{i}": Column("number", column) for i, column in enumerate(values.T)}
        return Table(len(order), matrix, columns, matrix_columns=names)

    indicator = file_of("graph_indicator")
    owner = read_numbers(indicator, np.int64)[:, 0] - 1
    if not len(owner) or owner.min() < 0 or owner.max() >= 2 * len(owner):
        raise InputError(f"{indicator} must give each node's graph, with graphs numbered 1, 2, 3 and so on.")
    sizes = np.bincount(owner)
    order = np.argsort(owner, kind="stable")

    ends = read_pairs(edge_file) - 1
    if ends.size and not 0 <= ends.min() <= ends.max() < len(owner):
        raise InputError(
            f"{edge_file} must number nodes from 1 to {len(owner):,}, the rows of {indicator.name}."
        )
    ends = np.argsort(order).astype(np.int32)[ends]
    # As in PyG, loops and repeated edges are left out.
    kept = np.unique(pack_pairs(*ends), return_index=True)[1]
    kept = kept[ends[0, kept] != ends[1, kept]]
    dropped = ends.shape[1] - len(kept)
    return Dataset(
        name,
        ends[:, kept],
        True,
        table("node", len(owner), order),
        table("edge", ends.shape[1], kept),
        len(kept),
        Table(len(sizes), columns=_labels(file_of("graph_labels"), file_of("graph_attributes"), len(sizes))),
        np.concatenate([[0], np.cumsum(sizes)]),
        notes=(f"{dropped:,} loops and repeated edges of {edge_file.name} were left out.",)
        if dropped
        else (),
    )


def _labels(classes: Path, targets: Path, graphs: int) -> dict[str, Column]:
    if classes.exists():
        values = read_rows(classes, np.int64, graphs)
        if values.shape[1] > 1:
            return label_columns("y", values, graphs)
        # Here -1 is a class like any other.
        names, codes = np.unique(values[:, 0], return_inverse=True)
        return {"y": Column("label", codes.astype(np.int32), tuple(map(str, names)))}
    return label_columns("y", read_rows(targets, np.float64, graphs), graphs) if targets.exists() else {}


def _one_hot(file: Path, labels: np.ndarray) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """For each column of labels, one column for each value from its least to its greatest, and their names."""
    least, most = labels.min(0), labels.max(0)
    spans = [range(low, high + 1) for low, high in zip(least.tolist(), most.tolist(), strict=True)]
    if any(span.stop - span.start > _MAX_LABEL_SPAN for span in spans):
        raise InputError(f"The labels in {file} span over {_MAX_LABEL_SPAN:,} values. Number them 0, 1, 2…")
    names = tuple(f"label{i}={value}" for i, span in enumerate(spans) for value in span)
    widths = most - least + 1
    columns = (labels - least + np.cumsum(widths) - widths).reshape(-1)
    starts = np.arange(0, labels.size + 1, labels.shape[1])
    return sparse.csr_array(
        (np.ones(labels.size, np.float32), columns, starts), (len(labels), len(names))
    ), names
