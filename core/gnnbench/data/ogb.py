"""OGB's folders, read from `raw` and `split`. Its package prompts, calls home and unpickles."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np

from gnnbench.config.catalogue import Entry
from gnnbench.data.arrays import edge_array, feature_matrix, label_columns, split_codes
from gnnbench.data.molecules import ATOM_LAYOUT, BOND_LAYOUT, one_hot
from gnnbench.data.raw import ARRAY_GLOBALS, read_numbers, read_pairs, read_rows, reading
from gnnbench.data.validate import require_size
from gnnbench.dataset import Column, Dataset, Matrix, Table
from gnnbench.errors import InputError
from gnnbench.progress import Progress

_PARTS = ("train", "valid", "test")


def read_ogb(folder: Path, entry: Entry | None, progress: Progress) -> Dataset:
    """`entry` says what the files cannot: the metric, and whether an edge listed once has a direction."""
    raw = folder / "raw"
    if not (raw / "edge.csv.gz").exists():
        raise InputError(
            f"{raw} has no edge.csv.gz. OGB's binary and heterogeneous layouts are not read: "
            "load the graph in Python and pass it to gnnbench.train."
        )
    sizes = read_numbers(raw / "num-node-list.csv.gz", np.int64)[:, 0]
    if not len(sizes) or sizes.min() < 0:
        raise InputError(f"{raw / 'num-node-list.csv.gz'} must give the number of nodes of each graph.")
    require_size(sum(sizes.tolist()), 0)
    split = _split_folder(folder, entry)
    progress("Reading nodes")
    nodes = _table(raw, "node", int(sizes.sum()), entry)
    progress("Reading edges")
    if split and (split / "train.pt").exists():
        dataset = _links(folder.name, nodes, split)
    else:
        dataset = _graphs(folder.name, nodes, sizes, raw, entry)
        if split:
            parts = [read_numbers(split / f"{part}.csv.gz", np.int64)[:, 0] for part in _PARTS]
            table = dataset.graphs or nodes
            table = replace(table, splits=split_codes(table.rows, parts))
            dataset = replace(dataset, graphs=table) if dataset.graphs else replace(dataset, nodes=table)
    if entry is None:
        return dataset
    return replace(dataset, directed=entry.directed, metric=entry.metric, hits_k=entry.hits_k)


def _split_folder(folder: Path, entry: Entry | None) -> Path | None:
    if entry and (published := (folder / entry.files[-1]).parent).is_dir():
        return published
    found = sorted(file.parent for file in folder.glob("split/*/train.*"))
    if len(found) > 1:
        names = ", ".join(split.name for split in found)
        raise InputError(f"{folder / 'split'} holds several splits ({names}). Keep the one to use.")
    return found[0] if found else None


def _table(raw: Path, level: str, rows: int, entry: Entry | None) -> Table:
    matrix: Matrix | None = None
    columns: dict[str, Column] = {}
    if (file := raw / f"{level}-feat.csv.gz").exists():
        values = read_rows(file, np.float32, rows)
        layout = ATOM_LAYOUT if level == "node" else BOND_LAYOUT
        coded = _holds_molecules(raw.parent, entry) and values.shape[1] == len(layout)
        matrix = one_hot(values, layout) if coded else feature_matrix(file.name, values, rows)
    if (file := raw / f"{level}-label.csv.gz").exists():
        y = read_rows(file, np.float64, rows, blanks=True)
        known = y[~np.isnan(y)]
        classes = y.shape[1] == 1 and (known == np.floor(known)).all() and (known >= 0).all()
        columns |= label_columns("y", np.nan_to_num(y, nan=-1).astype(np.int64) if classes else y, rows)
    if (file := raw / f"{level}_year.csv.gz").exists():
        columns["year"] = _years(read_rows(file, np.int64, rows)[:, 0])
    return Table(rows, matrix, columns)


def _holds_molecules(folder: Path, entry: Entry | None) -> bool:
    return entry.name.startswith("ogbg-mol") if entry else (folder / "mapping" / "mol.csv.gz").exists()


def _graphs(name: str, nodes: Table, sizes: np.ndarray, raw: Path, entry: Entry | None) -> Dataset:
    """Each graph's edges follow the last one's, and number its nodes from 0."""
    ends = read_pairs(raw / "edge.csv.gz")
    rows = ends.shape[1]
    counts = read_rows(raw / "num-edge-list.csv.gz", np.int64, len(sizes))[:, 0]
    if counts.min() < 0 or sum(counts.tolist()) != rows:
        raise InputError(
            f"{raw / 'num-edge-list.csv.gz'} does not add up to the {rows:,} rows of edge.csv.gz."
        )
    edges = _table(raw, "edge", rows, entry)
    if len(sizes) == 1:
        return Dataset(name, edge_array(ends), True, nodes, edges, rows)
    pointers = np.concatenate([[0], np.cumsum(sizes)])
    edge_index = edge_array(ends + np.repeat(pointers[:-1], counts))
    graphs = _table(raw, "graph", len(sizes), entry)
    directed = not _holds_molecules(raw.parent, entry)
    return Dataset(name, edge_index, directed, nodes, edges, rows, graphs, pointers)


def _links(name: str, nodes: Table, split: Path) -> Dataset:
    """The raw edges are only the training ones, so the edges of all three parts come from the split."""
    parts = [_read_link_part(split / f"{part}.pt") for part in _PARTS]
    ends, negatives = [], {}
    for key, part in zip(("train", "val", "test"), parts, strict=True):
        with reading(split):
            ends.append(
                part["edge"].T if "edge" in part else np.stack([part["source_node"], part["target_node"]])
            )
            if "target_node_neg" in part:
                pairs = np.broadcast_arrays(part["source_node"][:, None], part["target_node_neg"])
                negatives[key] = np.stack(pairs, -1, dtype=np.int32)
            elif "edge_neg" in part and key != "train":
                negatives[key] = edge_array(part["edge_neg"].T).T
    edge_index = edge_array(np.concatenate(ends, 1))
    columns: dict[str, Column] = {}
    if all("weight" in part for part in parts):
        columns["weight"] = Column("weight", np.concatenate([p["weight"] for p in parts]).astype(np.float64))
    if all("year" in part for part in parts):
        columns["year"] = _years(np.concatenate([part["year"] for part in parts]))
    splits = np.repeat(np.arange(3, dtype=np.int8), [part.shape[1] for part in ends])[None]
    edges = Table(edge_index.shape[1], columns=columns, splits=splits)
    directed = "source_node" in parts[0]
    return Dataset(name, edge_index, directed, nodes, edges, edges.rows, negatives=negatives)


def _read_link_part(file: Path) -> dict[str, np.ndarray]:
    import torch

    allowed = [(value, name) for name, value in ARRAY_GLOBALS.items()]
    dtypes = [type(np.dtype(kind)) for kind in (np.int32, np.int64, np.float32, np.float64)]
    with reading(file), torch.serialization.safe_globals([*allowed, *dtypes]):
        try:
            return {key: np.asarray(value) for key, value in torch.load(file, weights_only=True).items()}
        except (pickle.UnpicklingError, RuntimeError, AttributeError) as error:
            raise ValueError("it is damaged, or holds more than a dictionary of arrays") from error


def _years(years: np.ndarray) -> Column:
    start = (years.reshape(-1).astype(np.int64) - 1970).astype("datetime64[Y]")
    return Column("time", start.astype("datetime64[s]").astype(np.float64))
