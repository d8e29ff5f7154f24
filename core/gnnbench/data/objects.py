"""Graphs that are already in Python: PyG's `Data` and datasets, and networkx graphs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import torch
from scipy import sparse
from torch_geometric.data import Batch, Data
from torch_geometric.data import Dataset as PygDataset

from gnnbench.data.arrays import ARRAY_NAMES, MASKS, graph_dataset, label_columns
from gnnbench.data.direction import orient
from gnnbench.data.files.read import from_networkx
from gnnbench.data.store import with_fingerprint
from gnnbench.data.validate import validate
from gnnbench.dataset import Dataset, Table
from gnnbench.errors import InputError


def from_object(source: object, directed: bool | None = None, labels: Sequence[str] = ()) -> Dataset:
    """A validated dataset of a PyG `Data`, `Batch`, dataset or list of `Data`, or of a networkx graph.

    `labels` names the attributes of a networkx graph that are to be predicted.
    """
    if isinstance(source, nx.Graph):
        return with_fingerprint(validate(from_networkx(source, directed, labels)))
    if isinstance(source, Batch):
        graphs = source.to_data_list()
    else:
        graphs = list(source) if isinstance(source, PygDataset | list | tuple) else [source]
    if not graphs:
        raise InputError("The dataset holds no graph.")
    name = str(getattr(source, "name", type(source).__name__)) if isinstance(source, PygDataset) else "graph"
    arrays = [_arrays_of(graph) for graph in graphs]
    dataset = graph_dataset(name, arrays[0]) if len(arrays) == 1 else _joined(name, arrays)
    return with_fingerprint(orient(validate(dataset), directed))


def _arrays_of(graph: object) -> dict[str, Any]:
    if not isinstance(graph, Data):
        raise InputError(
            f"A {type(graph).__name__} cannot be trained on. Give a homogeneous PyG Data, a dataset or list "
            "of them, or a networkx graph."
        )
    if graph.edge_index is None:
        raise InputError("The Data has no edge_index. Give one, of shape 2×0 if there are no edges.")
    arrays = {key: _numpy(graph[key]) for key in ARRAY_NAMES if key in graph and key != "num_nodes"}
    if "num_nodes" in graph or "x" in graph:
        arrays["num_nodes"] = np.asarray(graph.num_nodes)
    return arrays


def _numpy(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value if sparse.issparse(value) else np.asarray(value)
    value = value.detach().cpu()
    value = value.float() if value.dtype in (torch.bfloat16, torch.float16) else value
    if value.layout == torch.strided:
        return value.numpy()
    value = value.to_sparse_coo().coalesce()
    return sparse.coo_array((value.values().numpy(), tuple(value.indices().numpy())), tuple(value.shape))


def _joined(name: str, graphs: Sequence[dict[str, Any]]) -> Dataset:
    """Many graphs end to end. If they are labelled by node, they are one graph of many components."""
    keys = set(graphs[0]) - {"num_nodes"}
    sizes = []
    for index, graph in enumerate(graphs):
        if differing := keys ^ set(graph) - {"num_nodes"}:
            raise InputError(
                f"Only one of graphs 0 and {index} has {min(differing)}. Give it to all or none."
            )
        end = graph["edge_index"].max(initial=-1) + 1
        sizes.append(int(graph.get("num_nodes", end)))
        if graph["edge_index"].min(initial=0) < 0 or end > sizes[-1]:
            raise InputError(f"Graph {index} has {sizes[-1]} nodes, and an edge to a node outside them.")
    pointers = np.concatenate([[0], np.cumsum(sizes)])
    by_node = "y" in keys and all(g["y"].shape[:1] == (size,) for g, size in zip(graphs, sizes, strict=True))
    by_node = by_node and max(sizes) > 1

    def joined(key: str, parts: Sequence[Any], axis: int = 0) -> Any:
        parts = [part for part in parts if part.shape[0]] or parts[:1]
        try:
            return sparse.vstack(parts) if sparse.issparse(parts[0]) else np.concatenate(parts, axis)
        except ValueError as error:
            raise InputError(f"The graphs' {key} differ in width, and so cannot be joined.") from error

    plain = keys - {"edge_index"} - (set() if by_node else {"y", *MASKS})
    arrays = {key: joined(key, [graph[key] for graph in graphs]) for key in plain}
    shifted = [graph["edge_index"] + start for graph, start in zip(graphs, pointers, strict=False)]
    arrays |= {"edge_index": joined("edge_index", shifted, 1), "num_nodes": pointers[-1]}
    dataset = graph_dataset(name, arrays)
    if by_node:
        return dataset
    columns = {}
    if "y" in keys:
        columns = label_columns(
            "y", joined("y", [graph["y"].reshape(1, -1) for graph in graphs]), len(graphs)
        )
    return replace(dataset, graphs=Table(len(graphs), columns=columns), graph_ptr=pointers)
