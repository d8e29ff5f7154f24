"""What gnnbench exported for a case, as tensors."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_sparse import SparseTensor


@dataclass(frozen=True)
class Problem:
    settings: dict[str, Any]
    """The resolved preset, with the numbers of `features` and `outputs`."""
    adjacency: SparseTensor
    """[destinations, sources]"""
    x: Tensor | SparseTensor
    edge_x: Tensor | None
    graph_ptr: Tensor
    seeds: Tensor
    labels: Tensor
    val_seeds: Tensor
    val_labels: Tensor
    part: Tensor | None
    """Each node's cluster."""

    def to(self, device: str) -> "Problem":
        return replace(self, **{name: v.to(device) for name, v in vars(self).items() if hasattr(v, "to")})


def read_problem(file: Path, *, sparse_features: bool) -> Problem:
    with np.load(file) as archive:
        settings = json.loads(archive["settings"].item())
        arrays = {key: torch.from_numpy(archive[key]) for key in archive if key != "settings"}
    nodes = len(arrays["indptr"]) - 1
    x = arrays.get("x")
    if x is None:
        x = csr(arrays["x_indptr"], arrays["x_indices"], settings["features"], arrays["x_values"])
        x = x if sparse_features else x.to_dense()
    kind = torch.float32 if settings["outputs"] == 1 else torch.int64
    examples = [t for n in ("train", "val") for t in (arrays[n].long(), arrays[f"{n}_labels"].to(kind))]
    adjacency = csr(arrays["indptr"], arrays["indices"], nodes)
    return Problem(
        settings, adjacency, x, arrays.get("edge_x"), arrays["graph_ptr"], *examples, arrays.get("part")
    )


def csr(pointers: Tensor, columns: Tensor, width: int, values: Tensor | None = None) -> SparseTensor:
    return SparseTensor(
        rowptr=pointers.long(),
        col=columns.long(),
        value=values,
        sparse_sizes=(len(pointers) - 1, width),
        is_sorted=True,
        trust_data=True,
    )
