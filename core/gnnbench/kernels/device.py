"""Which form of the kernels a device runs, and how arrays reach it."""

import os
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

CPU = torch.device("cpu")
TORCH_FORM = os.environ.get("GNNBENCH_KERNELS") == "torch"
"""The CPU runs the kernels that a GPU runs, and packs arrays as for one."""
CHUNK: ContextVar[int] = ContextVar("chunk", default=2**23)
"""Numbers in each temporary tensor of an evaluation on the CPU."""

_ALIGNMENT = 256
# torch keeps pinned memory for good, so a whole large graph goes without.
_MOST_PINNED = 2**28


def chunk_rows(width: int, device: torch.device) -> int:
    """Rows of this width in one chunk. A GPU takes larger ones, to stay busy."""
    return max(CHUNK.get() * (1 if device.type == "cpu" else 8) // max(width, 1), 1)


def compiled(where: Tensor | torch.device) -> bool:
    """Whether the numba form runs."""
    return (where == CPU if isinstance(where, torch.device) else where.is_cpu) and not TORCH_FORM


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    return upload_all([array], device)[0]


def upload_all(arrays: Sequence[np.ndarray | None], device: torch.device) -> list[Any]:
    """Each array on `device`. A GPU gets them in one copy, from pinned memory and on a stream of its own."""
    if compiled(device):
        return [a if a is None else torch.from_numpy(a if a.flags.carray else a.copy()) for a in arrays]
    distinct = {id(array): array for array in arrays if array is not None}
    there = dict(zip(distinct, _send(list(distinct.values()), device), strict=True))
    return [there.get(id(array)) for array in arrays]


def seed(device: torch.device, key: int) -> None:
    """Make torch's own dropout depend on `key` alone. `torch.manual_seed` would visit every backend."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(subkey(key, 0))
    else:
        torch.cuda.default_generators[device.index or 0].manual_seed(subkey(key, 0))


class Key(int):
    """A step's key, or one that knows by which `subkey`s it came of that."""

    sites: tuple[int, ...] = ()


def subkey(key: int, site: int) -> int:
    """The 63-bit key of one place that draws random numbers in the step that `key` stands for."""
    mixed = (int(key) * 0x9E3779B97F4A7C15 + site + 1) * 0xBF58476D1CE4E5B9 % 2**64
    derived = (mixed ^ mixed >> 31) % 2**63
    if type(key) is Key:
        derived = Key(derived)
        derived.sites = (*key.sites, site)
    return derived


def _send(arrays: list[np.ndarray], device: torch.device) -> list[Tensor]:
    *starts, size = accumulate((-(-a.nbytes // _ALIGNMENT) * _ALIGNMENT for a in arrays), initial=0)
    on_gpu = device.type == "cuda"
    parcel = host = torch.empty(
        size + _ALIGNMENT, dtype=torch.uint8, pin_memory=on_gpu and size < _MOST_PINNED
    )
    room = host.numpy()
    for array, start in zip(arrays, starts, strict=True):
        np.ndarray(array.shape, array.dtype, room, start)[...] = array
    if on_gpu:
        compute, copies = torch.cuda.current_stream(device), _copy_stream(device)
        with torch.cuda.stream(copies):
            parcel = host.to(device, non_blocking=True)
        compute.wait_stream(copies)
        parcel.record_stream(compute)
    return [
        parcel[start : start + array.nbytes].view(getattr(torch, array.dtype.name)).view(array.shape)
        for array, start in zip(arrays, starts, strict=True)
    ]


@cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
