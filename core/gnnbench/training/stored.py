"""What a run keeps of each repeat, and of its resolved config."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import TypeAdapter

from gnnbench.cache import map_array, save_array
from gnnbench.config.facts import Level
from gnnbench.config.schema import Config
from gnnbench.dataset import Dataset, Role
from gnnbench.errors import InputError
from gnnbench.examples import PARTS, Part
from gnnbench.paths import replacing
from gnnbench.runs.folder import RunFolder, read_json, write_json
from gnnbench.training.checkpoint import Tensors, load_tensors, save_tensors

_LIBRARIES = ("gnnbench-tui", "torch", "numpy", "numba")


@dataclass(frozen=True)
class Resolved:
    config: Config
    fingerprint: str


@dataclass(frozen=True)
class TableOutline:
    roles: dict[str, Role]
    keys: dict[str, str]
    matrix_columns: tuple[str, ...] | None
    has_ids: bool


@dataclass(frozen=True)
class Outline:
    """How the training data was read, so that new data is read the same way without it."""

    directed: bool
    bipartite: bool
    tables: dict[Level, TableOutline]


def save_resolved(folder: RunFolder, config: Config, fingerprint: str) -> None:
    write_json(
        folder.resolved,
        {"config": config.as_dict(complete=True), "versions": _versions(), "fingerprint": fingerprint},
    )


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def load_resolved(folder: RunFolder) -> Resolved | None:
    stored = read_json(folder.resolved)
    return (
        None if stored is None else Resolved(Config.model_validate(stored["config"]), stored["fingerprint"])
    )


def save_outline(folder: RunFolder, config: Config, source: Dataset) -> None:
    """Also the ids by which new data is matched: the labelled rows', and those of nodes with a learned vector."""
    tables = {level: source.table(level) for level in ("node", "edge", "graph")}
    outlines = {}
    for level, table in tables.items():
        matched = level == config.task.kind or (level == "node" and config.features.embedding > 0)
        if matched and table.ids is not None:
            with replacing(folder.path / f"{level}_ids.npy") as temporary:
                save_array(temporary, table.ids)
        roles = {name: column.role for name, column in table.columns.items()}
        outline = TableOutline(roles, dict(table.keys), table.matrix_columns, table.ids is not None)
        outlines[level] = asdict(outline)
    write_json(
        folder.path / "outline.json",
        {"directed": source.directed, "bipartite": source.bipartite, "tables": outlines},
    )


def load_outline(folder: RunFolder) -> Outline:
    with _intact(file := folder.path / "outline.json"):
        return TypeAdapter(Outline).validate_json(file.read_bytes())


def load_ids(folder: RunFolder, level: Level) -> np.ndarray:
    with _intact(file := folder.path / f"{level}_ids.npy"):
        return map_array(file)


@contextmanager
def _intact(file: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError, EOFError, ValueError:
        raise InputError(f"{file} is missing or damaged. Restore it from a copy, or train again.") from None


def save_split(folder: RunFolder, repeat: int, parts: list[Part]) -> None:
    """Each part's rows of the dataset, and its frozen negatives."""
    tensors = {}
    for name, part in zip(PARTS, parts, strict=True):
        tensors[name] = torch.from_numpy(part.rows).int()
        if part.negatives.size:
            tensors[f"{name}_negatives"] = torch.from_numpy(part.negatives)
    folder.repeat_dir(repeat).mkdir(parents=True, exist_ok=True)
    save_tensors(folder.repeat_dir(repeat) / "split.safetensors", tensors)


def load_split(folder: RunFolder, repeat: int) -> Tensors:
    return load_tensors(folder.repeat_dir(repeat) / "split.safetensors")[0]


def save_model(folder: RunFolder, repeat: int, weights: Tensors, **facts: Any) -> None:
    """The weights, with what is needed to use them as JSON in the same file."""
    metadata = {name: json.dumps(value) for name, value in facts.items()}
    save_tensors(folder.repeat_dir(repeat) / "model.safetensors", weights, metadata)


def kept_repeats(folder: RunFolder) -> list[int]:
    """Those that have a stored model."""
    return sorted(
        int(file.parent.name) for file in folder.repeat_dir(0).parent.glob("[0-9]*/model.safetensors")
    )


def load_model(folder: RunFolder, repeat: int) -> tuple[Tensors, dict[str, Any]]:
    weights, metadata = load_tensors(folder.repeat_dir(repeat) / "model.safetensors")
    return weights, {name: json.loads(value) for name, value in metadata.items()}
