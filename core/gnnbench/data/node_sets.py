"""The raw formats of the published node datasets. Each reader gives the arrays that PyG's class would."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from gnnbench.data.arrays import MASKS
from gnnbench.data.direction import distinct_edges
from gnnbench.data.raw import read_npz, read_numbers, read_planetoid_part, reading

Arrays = dict[str, Any]
_PLANETOID_VALIDATION = 500


def planetoid(raw: Path, name: str) -> Arrays:
    """Test rows are stored apart, in the order of `test.index`. CiteSeer's leave gaps, which stay zero."""
    tx, allx, y, ty, ally, graph = (
        read_planetoid_part(raw / f"ind.{name}.{part}") for part in ("tx", "allx", "y", "ty", "ally", "graph")
    )
    test = read_numbers(raw / f"ind.{name}.test.index", np.int64)[:, 0]
    nodes = np.arange(test.max() + 1)
    position = np.concatenate([nodes[: len(ally)], test])
    x = sparse.vstack([_checked(allx), _checked(tx)]).tocoo()
    labels = np.zeros(len(nodes), np.int64)
    labels[position] = np.concatenate([ally, ty]).argmax(1)
    source = np.repeat(list(graph), [len(neighbors) for neighbors in graph.values()])
    target = np.concatenate(list(graph.values())).astype(np.int64)
    return {
        "edge_index": distinct_edges(source[source != target], target[source != target]),
        "x": sparse.coo_array((x.data, (position[x.row], x.col)), (len(nodes), x.shape[1])),
        "y": labels,
        "train_mask": nodes < len(y),
        "val_mask": (nodes >= len(y)) & (nodes < len(y) + _PLANETOID_VALIDATION),
        "test_mask": np.isin(nodes, test),
    }


def bag_of_words(file: Path) -> Arrays:
    """Amazon, Coauthor and CitationFull: CSR parts of the adjacency and of word counts, made binary."""
    adjacency = _csr_of(file, "adj_").tocoo()
    source, target = (ends[adjacency.row != adjacency.col] for ends in (adjacency.row, adjacency.col))
    x = _csr_of(file, "attr_")
    x.sum_duplicates()
    x.data[x.data > 0] = 1
    y = read_npz(file, ("labels",))["labels"].astype(np.int64)
    return {"edge_index": distinct_edges(source, target, both_ways=True), "x": x, "y": y}


def geom_gcn(files: list[Path], *, lists_words: bool) -> Arrays:
    """WebKB gives each node's whole vector, and Actor the positions of its ones."""
    node_file, edge_file, *split_files = files
    with reading(node_file):
        rows = sorted(
            (line.split("\t") for line in node_file.read_text().splitlines()[1:]), key=lambda r: int(r[0])
        )
        values = [np.array(row[1].split(","), np.int64) for row in rows]
        y = np.array([row[2] for row in rows], np.int64)
    if lists_words:
        x = np.zeros((len(rows), max(words.max() for words in values) + 1), np.float32)
        for node, words in enumerate(values):
            x[node, words] = 1
    else:
        x = np.stack(values)
    with reading(edge_file):
        source, target = np.loadtxt(edge_file, np.int64, skiprows=1).T
    splits = [read_npz(file, MASKS) for file in split_files]
    masks = {name: np.stack([split[name] for split in splits], 1) for name in MASKS}
    return {"edge_index": distinct_edges(source, target), "x": x, "y": y, **masks}


def heterophilous(file: Path) -> Arrays:
    raw = read_npz(file, ("edges", "node_features", "node_labels", *(f"{name}s" for name in MASKS)))
    return {
        "edge_index": distinct_edges(*raw["edges"].T, both_ways=True),
        "x": raw["node_features"],
        "y": raw["node_labels"],
        **{name: raw[f"{name}s"].T for name in MASKS},
    }


def flickr(raw: Path) -> Arrays:
    adjacency = _csr_of(raw / "adj_full.npz", "").tocoo()
    x = np.load(raw / "feats.npy")
    classes, roles = (json.loads((raw / name).read_bytes()) for name in ("class_map.json", "role.json"))
    nodes = np.arange(len(x))
    return {
        "edge_index": np.stack([adjacency.row, adjacency.col]),
        "x": x,
        "y": np.array([classes.get(str(node), -1) for node in nodes]),
        **{name: np.isin(nodes, roles[key]) for name, key in zip(MASKS, ("tr", "va", "te"), strict=True)},
    }


def reddit(raw: Path) -> Arrays:
    nodes = read_npz(raw / "reddit_data.npz", ("feature", "label", "node_types"))
    adjacency = sparse.load_npz(raw / "reddit_graph.npz").tocoo()
    return {
        "edge_index": distinct_edges(adjacency.row, adjacency.col),
        "x": nodes["feature"],
        "y": nodes["label"].astype(np.int64),
        **{name: nodes["node_types"] == code for code, name in enumerate(MASKS, 1)},
    }


def _csr_of(file: Path, prefix: str) -> sparse.csr_array:
    *parts, shape = read_npz(
        file, tuple(prefix + key for key in ("data", "indices", "indptr", "shape"))
    ).values()
    with reading(file):
        return _checked(sparse.csr_array(tuple(parts), tuple(shape)))


def _checked(matrix: sparse.csr_array) -> sparse.csr_array:
    """SciPy's own routines trust a matrix's indices."""
    matrix.check_format(full_check=True)
    return matrix
