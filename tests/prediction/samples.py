"""Small graphs and quick runs on them."""

import csv

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

import gnnbench

QUICK = {"train.epochs": 4, "model.hidden": 16, "train.device": "cpu"}


def community(nodes=120, classes=3, seed=0):
    """Nodes that link mostly within their class, and whose features hint at it."""
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=nodes)
    u, v = rng.integers(nodes, size=(2, 12 * nodes))
    kept = (u != v) & ((y[u] == y[v]) | (rng.random(len(u)) < 0.1))
    x = rng.normal(size=(nodes, 6)) + np.eye(6)[y]
    edge_index = to_undirected(torch.tensor(np.stack([u[kept], v[kept]])), num_nodes=nodes)
    return Data(x=torch.tensor(x).float(), edge_index=edge_index, y=torch.tensor(y))


def small_graphs(count=40, seed=0):
    graphs = [community(8 + i % 5, 2, seed + i) for i in range(count)]
    for i, graph in enumerate(graphs):
        graph.x, graph.y = graph.x + i % 2, torch.tensor([i % 2])
    return graphs


def train(data=None, **settings):
    """Keys are written `task__kind`."""
    overrides = QUICK | {key.replace("__", "."): value for key, value in settings.items()}
    return gnnbench.train(None, data, overrides=overrides)


def write_csv(file, columns):
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows([columns, *zip(*columns.values(), strict=True)])
    return file


def read_csv(file, delimiter=","):
    with file.open(newline="") as stream:
        header, *rows = csv.reader(stream, delimiter=delimiter)
    return {name: np.array(column, object) for name, *column in zip(header, *rows, strict=True)}
