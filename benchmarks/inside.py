"""The benchmark's steps that import the engine, each run as `python -m benchmarks.inside STEP PRESET`."""

import json
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
import torch

from gnnbench.config.data import Data, Generator
from gnnbench.config.presets import load_config
from gnnbench.data.load import load_dataset
from gnnbench.sampling.cluster import Cluster
from gnnbench.training.assembly import Assembly
from gnnbench.training.devices import set_up_device
from gnnbench.training.experiment import load_source, prepare
from gnnbench.training.memory import read_memory

_CPU = torch.device("cpu")


def make_graph(file: Path) -> None:
    """The graphs that the generator does not make by itself, told apart by the file's name."""
    kind, _, classes = file.stem.partition("-")
    if kind == "graphs":
        return _make_graphs(file)
    generator = Generator(nodes=20_000 if kind == "edges" else 50_000, features=64)
    dataset = load_dataset(Data(name="communities", generator=generator))
    edges, y = dataset.edge_index, dataset.nodes.columns["y"].values
    if kind == "hub":
        others = np.setdiff1d(np.arange(1, len(y)), edges[:, (edges == 0).any(0)])
        edges = np.concatenate([edges, np.stack([np.zeros_like(others), others])], 1)
    if kind != "directed":
        edges = np.concatenate([edges, edges[::-1]], 1)
    labels = {"edge_label": y[edges].max(0) % int(classes)} if kind == "edges" else {"y": y}
    return np.savez(file, edge_index=edges, x=dataset.nodes.matrix, **labels)


def _make_graphs(folder: Path) -> None:
    """A TU folder of NCI1's size: 4,110 random trees of 10 to 50 nodes, each of one of 37 kinds."""
    random = np.random.default_rng(0)
    sizes = random.integers(10, 51, 4110)
    owner, first = np.repeat(np.arange(len(sizes)), sizes), np.repeat(np.cumsum(sizes) - sizes, sizes)
    child = np.flatnonzero(np.arange(len(owner)) > first)
    edges = np.column_stack([child, random.integers(first[child], child)]) + 1
    tables = {
        "A": np.concatenate([edges, edges[:, ::-1]]),
        "graph_indicator": owner + 1,
        "node_labels": random.integers(37, size=len(owner)),
        "graph_labels": sizes > 30,
    }
    folder.mkdir(exist_ok=True)
    for name, table in tables.items():
        np.savetxt(folder / f"trees_{name}.txt", table, "%d", ", ")


def export(preset: Path) -> None:
    """Write for the peer the very graph, features, examples and resolved settings that gnnbench trains on."""
    assembly = _assemble(preset)
    experiment, view = assembly.experiment, assembly.training_scene.view
    arrays = {"indptr": view.graph.indptr, "indices": view.graph.indices, "graph_ptr": view.graph_ptr}
    if isinstance(view.x, np.ndarray):
        arrays["x"] = view.x
    else:
        arrays |= {"x_indptr": view.x.indptr, "x_indices": view.x.indices, "x_values": view.x.data}
    if view.edge_x is not None:
        arrays["edge_x"] = view.edge_x[view.graph.edge_ids]
    for name, part in zip(("train", "val"), assembly.parts, strict=False):
        arrays[name] = experiment.examples.seeds[part.rows]
        arrays[f"{name}_labels"] = experiment.labels[part.rows][:, 0]
    if isinstance(assembly.sampler, Cluster):
        arrays["part"] = assembly.sampler.part.astype(np.int64)
    shape = {name: getattr(assembly.shape, name) for name in ("features", "edge_features", "outputs")}
    settings = experiment.config.as_dict(complete=True) | shape
    np.savez(preset.with_suffix(".peer.npz"), settings=json.dumps(settings), **arrays)


def sampling(preset: Path) -> None:
    """Draw an epoch's batches and gather their features, which no command does alone."""
    assembly = _assemble(preset)
    sampler, inputs, seconds = assembly.sampler, assembly.training_scene.inputs, []
    for epoch in range(assembly.config.train.epochs):
        began = perf_counter()
        for step in range(sampler.steps):
            if batch := sampler.sample(epoch, step):
                inputs.dense(batch.nodes)
        seconds.append(perf_counter() - began)
    print(json.dumps({"seconds": float(np.median(seconds)), "peak_bytes": read_memory(_CPU).peak}))


def _assemble(preset: Path) -> Assembly:
    config = load_config(str(preset), [])
    set_up_device(config.train, _CPU)
    experiment = prepare(config, load_source(config))
    return Assembly(experiment, *experiment.repeats[0], _CPU)


if __name__ == "__main__":
    {"make_graph": make_graph, "export": export, "sampling": sampling}[sys.argv[1]](Path(sys.argv[2]))
