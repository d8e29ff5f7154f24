"""What a run keeps of each repeat, and of its resolved config."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import torch

from gnnbench.config.schema import Config
from gnnbench.examples import PARTS, Part
from gnnbench.runs.folder import RunFolder, read_json, write_json
from gnnbench.training.checkpoint import Tensors, load_tensors, save_tensors

_LIBRARIES = ("gnnbench-tui", "torch", "numpy", "numba")


@dataclass(frozen=True)
class Resolved:
    config: Config
    fingerprint: str


def save_resolved(folder: RunFolder, config: Config, fingerprint: str) -> None:
    versions = {name: version(name) for name in _LIBRARIES}
    write_json(
        folder.resolved,
        {"config": config.as_dict(complete=True), "versions": versions, "fingerprint": fingerprint},
    )


def load_resolved(folder: RunFolder) -> Resolved | None:
    stored = read_json(folder.resolved)
    return (
        None if stored is None else Resolved(Config.model_validate(stored["config"]), stored["fingerprint"])
    )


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


def load_model(folder: RunFolder, repeat: int) -> tuple[Tensors, dict[str, Any]]:
    weights, metadata = load_tensors(folder.repeat_dir(repeat) / "model.safetensors")
    return weights, {name: json.loads(value) for name, value in metadata.items()}
