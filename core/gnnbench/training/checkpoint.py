"""Where a run has got to, in one file that is replaced whole."""

import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from gnnbench.errors import InputError
from gnnbench.paths import replacing
from gnnbench.runs.events import RepeatFinished

Tensors = dict[str, Tensor]


@dataclass
class Tally:
    """Sums over the steps of an epoch so far."""

    steps: int = 0
    """Those that were skipped too."""
    batches: int = 0
    examples: int = 0
    nodes: int = 0
    messages: int = 0
    sampling: float = 0
    transfer: float = 0
    seconds: float = 0
    sums: dict[str, float] = field(default_factory=dict)
    """The loss and the model's extras, each times its batch's examples."""


@dataclass
class Position:
    """How far the repeat under way has come."""

    epoch: int = 1
    tally: Tally = field(default_factory=Tally)
    elapsed: float = 0
    best_epoch: int = 0
    best: tuple[float, float] | None = None
    """The best validation so far, as a key that is smaller when better."""
    epoch_seconds: list[float] = field(default_factory=list)


@dataclass
class Checkpoint:
    __pydantic_config__ = ConfigDict(ser_json_inf_nan="strings")

    finished: list[RepeatFinished] = field(default_factory=list)
    position: Position = field(default_factory=Position)
    peak_memory: int = 0
    notes: list[str] = field(default_factory=list)


_JSON = TypeAdapter(Checkpoint)


def save_tensors(file: Path, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    # The weights are views of the optimiser's one array, which safetensors takes for aliases unless copied.
    copies = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    with replacing(file) as temporary:
        # Not save_file, whose errors hide a full disk's errno.
        contents = save(copies, (metadata or {}) | {"crc32": _checksum(copies, metadata or {})})
        del copies
        temporary.write_bytes(contents)


def load_tensors(file: Path) -> tuple[Tensors, dict[str, str]]:
    with suppress(SafetensorError, FileNotFoundError), safe_open(file, "pt") as stored:
        tensors, metadata = {name: stored.get_tensor(name) for name in stored.keys()}, stored.metadata() or {}  # noqa: SIM118
        if metadata.pop("crc32", None) == _checksum(tensors, metadata):
            return tensors, metadata
    raise InputError(f"{file} is missing or damaged. Restore it from a copy, or train again.")


def _checksum(tensors: Tensors, metadata: dict[str, str]) -> str:
    checksum = zlib.crc32("".join(metadata[name] for name in sorted(metadata)).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].numpy().data, checksum)
    return str(checksum)


def save_checkpoint(file: Path, checkpoint: Checkpoint, groups: Mapping[str, Mapping[str, Tensor]]) -> None:
    flat = {
        f"{group}/{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()
    }
    save_tensors(file, flat, {"checkpoint": _JSON.dump_json(checkpoint).decode()})


def load_checkpoint(file: Path) -> tuple[Checkpoint, dict[str, Tensors]]:
    if not file.exists():
        return Checkpoint(), {}
    try:
        flat, metadata = load_tensors(file)
        checkpoint = _JSON.validate_json(metadata.get("checkpoint", ""))
    except ValueError:
        raise InputError(f"{file} is damaged. Delete it and resume, and the run starts over.") from None
    groups: dict[str, Tensors] = {}
    for key, tensor in flat.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    return checkpoint, groups
