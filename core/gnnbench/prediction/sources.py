"""New data, pairs and lists of nodes, read the way that the run's own data was."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from gnnbench.config.data import SOURCES, Data
from gnnbench.config.settings import Settings, build_config, flatten, overlay
from gnnbench.data.load import holds_tables, load_dataset
from gnnbench.dataset import Dataset, Table
from gnnbench.errors import InputError
from gnnbench.prediction.trained import Trained
from gnnbench.progress import Progress

_FILE_KEYS = (*SOURCES, "nodes", "features", "graphs", "generator")


def as_files(data: object) -> list[Path]:
    """No files, if `data` is an object or None."""
    items = data if isinstance(data, list | tuple) else [data]
    named = all(isinstance(item, str | PathLike) for item in items)
    return [Path(item).expanduser().absolute() for item in items] if named else []  # type: ignore[arg-type]


def new_data(trained: Trained, files: Sequence[Path], changes: Settings) -> Data:
    """The run's `[data]` with other files. `files` replace all of its own, and `changes` only those they name."""
    if stray := [key for key in flatten(changes) if not key.startswith("data.")]:
        raise InputError(f"{stray[0]} is fixed by training. Only data.* keys can change for predicting.")
    own, asked = trained.config.data, changes.get("data", {})
    settings = own.model_dump(mode="json", exclude_defaults=True)
    if files or (set(asked) & set(SOURCES)) - set(settings):
        settings = {key: value for key, value in settings.items() if key not in _FILE_KEYS}
    settings = overlay(
        settings, {"directed": trained.outline.directed, "bipartite": trained.outline.bipartite}
    )
    settings = overlay(settings, asked)
    if files:
        given = {key: Path(asked[key]) for key in _FILE_KEYS if isinstance(asked.get(key), str)}
        options = {key: value for key, value in settings.items() if key not in _FILE_KEYS}
        settings |= _parts(trained, files, build_config({"data": options | {"path": files[0]}}).data, given)
    return build_config({"data": settings}).data


def read_new(trained: Trained, data: Data, asked: Settings, progress: Progress) -> Dataset:
    """`asked` are the user's own changes to `data`, whose roles overrule the run's."""
    _require_files(data)
    if holds_tables(data):
        from gnnbench.prediction.roles import stored_roles

        data = data.model_copy(update=stored_roles(trained, data, asked))
    return load_dataset(data, progress)


def _require_files(data: Data) -> None:
    for key, file in data:
        if isinstance(file, Path) and not file.exists():
            raise InputError(f"{file} does not exist. Name the new data's {key} with --set data.{key}=FILE.")


def read_object(trained: Trained, source: object) -> Dataset:
    from torch_geometric.data import Batch
    from torch_geometric.data import Data as PygData

    from gnnbench.data.objects import from_object

    graphs = source if isinstance(source, list | tuple) else [source]
    alone = len(graphs) == 1 and isinstance(graphs[0], PygData) and getattr(graphs[0], "num_graphs", 1) == 1
    if alone and trained.config.task.kind == "graph":
        source = _without_labels(graphs[0].get_example(0) if isinstance(graphs[0], Batch) else graphs[0])
    return from_object(source, trained.outline.directed)


def _without_labels(graph: Any) -> Any:
    """A lone graph's `y` would be read as its nodes'."""
    return type(graph)(**{key: value for key, value in graph if key != "y"})


def read_pairs(pairs: object, progress: Progress) -> Dataset:
    """A table with a column for each end, or an array of [n, 2] ids, as the edges of a dataset."""
    if files := as_files(pairs):
        return load_dataset(Data(edges=files[0], directed=True, bipartite=False), progress)
    ends = np.asarray(pairs)
    if ends.ndim != 2 or ends.shape[1] != 2:
        raise InputError(f"pairs must have the shape [n, 2], not {list(ends.shape)}.")
    ids, index = np.unique(np.char.encode(ends.astype(str)), return_inverse=True)
    index = index.reshape(-1, 2).T.astype(np.int32)
    return Dataset("pairs", index, True, Table(len(ids), ids=ids), Table(len(ends)), len(ends))


def _parts(trained: Trained, files: Sequence[Path], options: Data, given: Mapping[str, Path]) -> Settings:
    """Which file is which. The run's own column names tell it where the names alone would not."""
    if absent := [file for file in files if not file.exists()]:
        raise InputError(f"{absent[0]} does not exist.")
    if len(files) == 1 and not given and (files[0].is_dir() or not holds_tables(options)):
        return {"path": files[0]}
    from gnnbench.prediction.roles import parts_of

    return parts_of(trained, files, options, given)
