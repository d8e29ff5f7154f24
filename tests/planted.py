"""Small datasets with a known answer, and a short way to train on them."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import gnnbench
from gnnbench.data.store import save_dataset
from gnnbench.dataset import Column, Dataset, Table
from gnnbench.runs.folder import find_run
from gnnbench.runs.view import RunView


def classes(codes, count=2):
    return Column("label", np.asarray(codes, np.int32), tuple(map(str, range(count))))


def numbers(values, role="label"):
    return Column(role, np.asarray(values, np.float64))


def one_graph(edge_index, x, *, directed=False, nodes=None, edges=None):
    edge_index = np.ascontiguousarray(edge_index, np.int32).reshape(2, -1)
    count = edge_index.shape[1]
    node_table = Table(len(x), x.astype(np.float32) if x.shape[1] else None, nodes or {})
    return Dataset("planted", edge_index, directed, node_table, Table(count, None, edges or {}), count)


def random_pairs(rng, nodes, count):
    pairs = np.unique(np.sort(rng.integers(nodes, size=(count, 2)), axis=1), axis=0)
    return rng.permuted(rng.permutation(pairs[pairs[:, 0] != pairs[:, 1]]), axis=1).T


def communities(nodes=240, groups=3, *, directed=False, noise=1.5, seed=0):
    """Neighbors share a group, which a node's own features only hint at. An edge's label is its sign."""
    rng = np.random.default_rng(seed)
    group = rng.integers(groups, size=nodes)
    u, v = random_pairs(rng, nodes, 6 * groups * nodes)
    keep = (group[u] == group[v]) | (rng.random(len(u)) < 0.08)
    u, v = u[keep], v[keep]
    x = 2 * np.eye(groups)[group] + noise * rng.normal(size=(nodes, groups))
    trait = rng.normal(size=nodes)
    edges = {
        "sign": classes(trait[u] * trait[v] > 0),
        "amount": numbers(rng.normal(size=len(u)), "number"),
        "when": numbers(rng.integers(50, size=len(u)), "time"),
    }
    node_columns = {"group": classes(group, groups), "born": numbers(rng.integers(50, size=nodes), "time")}
    return one_graph([u, v], np.column_stack([x, trait]), directed=directed, nodes=node_columns, edges=edges)


def rings_and_trees(count=90, seed=0):
    """Graphs with no node features, labelled by whether they are a ring with chords or a tree."""
    rng = np.random.default_rng(seed)
    sizes, is_ring = rng.integers(9, 15, count), rng.integers(2, size=count)
    ptr = np.concatenate([[0], np.cumsum(sizes)])
    pairs = []
    for start, size, ring in zip(ptr, sizes, is_ring, strict=False):
        own = [(i, i - 1 if ring else rng.integers(i)) for i in range(1, size)]
        pairs += [(start + a, start + b) for a, b in own + [(0, size - 1), (0, 2), (2, 6)] * ring]
    bonds = {"bond": numbers(rng.normal(size=len(pairs)), "number")}
    columns = {
        "ring": classes(is_ring),
        "made": numbers(rng.integers(30, size=count), "time"),
        "scaffold": Column(
            "scaffold", rng.integers(26, size=count).astype(np.int32), tuple("abcdefghijklmnopqrstuvwxyz")
        ),
    }
    flat = one_graph(np.transpose(pairs), np.empty((ptr[-1], 0)), edges=bonds)
    return replace(flat, graphs=Table(count, None, columns), graph_ptr=ptr)


def with_columns(dataset, level, **columns):
    table = dataset.table(level)
    return replace(dataset, **{f"{level}s": replace(table, columns={**table.columns, **columns})})


def stored(dataset):
    folder = Path(tempfile.mkdtemp(dir=Path(os.environ["GNNBENCH_HOME"]).parent))
    save_dataset(dataset, folder)
    return folder


def settings_for(dataset, settings=None):
    return {"data.path": stored(dataset), "train.device": "cpu", "train.epochs": 3, "model.hidden": 16} | (
        settings or {}
    )


def fit(dataset, settings=None):
    return gnnbench.train(settings_for(dataset, settings))


def curve(run):
    """Every training and validation number of a run."""
    view = RunView(find_run(run))
    view.poll()
    return [
        (row.loss, row.val_loss, row.val_metric) for repeat in view.repeats.values() for row in repeat.rows
    ]
