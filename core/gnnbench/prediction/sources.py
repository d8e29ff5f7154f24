"""New data, pairs and lists of nodes, read the way that the run's own data was."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gnnbench.config.data import Data
from gnnbench.config.facts import Level
from gnnbench.config.settings import Settings, build_config, flatten, merge
from gnnbench.data.load import load_dataset
from gnnbench.dataset import Dataset, Table
from gnnbench.errors import InputError
from gnnbench.prediction.trained import Trained
from gnnbench.progress import Progress

File = str | PathLike[str]
_LEVELS: dict[str, Level] = {"edges": "edge", "nodes": "node", "graphs": "graph", "molecules": "graph"}


def as_files(data: object) -> list[Path]:
    """No files, if `data` is an object or None."""
    items = data if isinstance(data, list | tuple) else [data]
    named = all(isinstance(item, str | PathLike) for item in items)
    return [Path(item).expanduser().absolute() for item in items] if named else []  # type: ignore[arg-type]


def new_data(trained: Trained, files: Sequence[Path], changes: Settings) -> Data:
    """The run's `[data]` with other files. `files` replace all of its own, and `changes` only those they name."""
    if stray := [key for key in flatten(changes) if not key.startswith("data.")]:
        raise InputError(f"{stray[0]} is fixed by training. Only data.* keys can change for predicting.")
    own = trained.config.data.model_dump(mode="json", exclude_defaults=True)
    if files:
        paths = {key for key, value in trained.config.data if isinstance(value, Path)}
        kept = {key: value for key, value in own.items() if key not in {*paths, "name", "generator"}}
        own = kept | _parts(trained, files)
    settings = merge({"data": own}, changes)["data"]
    data = build_config({"data": {"directed": trained.outline.directed} | settings}).data
    return data.model_copy(update=_pinned_roles(trained, data, changes.get("data", {})))


def read_new(trained: Trained, data: Data, progress: Progress) -> Dataset:
    return load_dataset(data, progress)


def read_object(trained: Trained, source: object) -> Dataset:
    from torch_geometric.data import Batch
    from torch_geometric.data import Data as PygData

    from gnnbench.data.objects import from_object

    graphs = source if isinstance(source, list | tuple) else [source]
    alone = len(graphs) == 1 and isinstance(graphs[0], PygData) and getattr(graphs[0], "num_graphs", 1) == 1
    if alone and trained.config.task.kind == "graph":
        source = without_labels(graphs[0].get_example(0) if isinstance(graphs[0], Batch) else graphs[0])
    return from_object(source, trained.outline.directed)


def without_labels(graph: Any) -> Any:
    """A lone graph's `y` would be read as its nodes'."""
    return type(graph)(**{key: value for key, value in graph if key != "y"})


def read_pairs(pairs: object, progress: Progress) -> Dataset:
    """A table with a column for each end, or an array of [n, 2] ids, as the edges of a dataset."""
    if files := as_files(pairs):
        return load_dataset(Data(edges=files[0], directed=True), progress)
    ends = np.asarray(pairs)
    if ends.ndim != 2 or ends.shape[1] != 2:
        raise InputError(f"pairs must have the shape [n, 2], not {list(ends.shape)}.")
    ids, index = np.unique(np.char.encode(ends.astype(str)), return_inverse=True)
    index = index.reshape(-1, 2).T.astype(np.int32)
    return Dataset("pairs", index, True, Table(len(ids), ids=ids), Table(len(ends)), len(ends))


def _parts(trained: Trained, files: Sequence[Path]) -> Settings:
    if len(files) == 1:
        return {"path": str(files[0])}
    raise NotImplementedError


def _pinned_roles(trained: Trained, data: Data, asked: Mapping[str, Any]) -> Settings:
    return {}
