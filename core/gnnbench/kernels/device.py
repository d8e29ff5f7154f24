"""Which form of the kernels a device runs, and how arrays reach it.

A CPU runs the numba form and a GPU the Triton form, which falls to plain torch where it has no kernel.
GNNBENCH_KERNELS=torch gives either device plain torch, and =triton gives the CPU Triton's interpreter.
"""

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
ASKED = {"torch": "torch", "triton": "triton"}.get(os.environ.get("GNNBENCH_KERNELS", ""))
CHUNK: ContextVar[int] = ContextVar("chunk", default=2**23)
"""Numbers in each temporary tensor of an evaluation on the CPU."""
SALT: ContextVar[Tensor | None] = ContextVar("salt", default=None)
"""While a step is recorded for replay: the int64 on the GPU that makes each replay's dropout its own."""

_ALIGNMENT = 256
# torch keeps pinned memory for good, so a whole large graph goes without.
_MOST_PINNED = 2**28


def chunk_rows(width: int, device: torch.device) -> int:
    """Rows of this width in one chunk. A GPU takes larger ones, to stay busy."""
    return max(CHUNK.get() * (1 if device.type == "cpu" else 8) // max(width, 1), 1)


def form(where: Tensor | torch.device) -> str:
    if where == CPU if isinstance(where, torch.device) else where.is_cpu:
        return ASKED or "numba"
    return ASKED or (
        "torch" if triton_problem(where.device if isinstance(where, Tensor) else where) else "triton"
    )


def compiled(where: Tensor | torch.device) -> bool:
    return form(where) == "numba"


@cache
def triton_problem(device: torch.device) -> str | None:
    try:
        from gnnbench.kernels.gpu.launch import probe

        probe(device)
    except Exception as error:
        return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    return None


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    return upload_all([array], device)[0]


def upload_all(arrays: Sequence[np.ndarray | None], device: torch.device) -> list[Any]:
    """Each array on `device`. A GPU gets them in one copy, from pinned memory and on a stream of its own."""
    if device == CPU and ASKED != "triton":
        return [a if a is None else torch.from_numpy(a if a.flags.carray else a.copy()) for a in arrays]
    distinct = {id(array): array for array in arrays if array is not None}
    there = dict(zip(distinct, _send(list(distinct.values()), device), strict=True))
    return [there.get(id(array)) for array in arrays]


def seed(device: torch.device, key: int) -> None:
    """Make torch's own dropout depend on `key` alone. `torch.manual_seed` would visit every backend."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(subkey(key, 0))
    elif SALT.get() is None:
        torch.cuda.default_generators[device.index or 0].manual_seed(subkey(key, 0))


def subkey(key: int, site: int) -> int:
    """The 63-bit key of one place that draws random numbers in the step that `key` stands for."""
    mixed = (int(key) * 0x9E3779B97F4A7C15 + site + 1) * 0xBF58476D1CE4E5B9 % 2**64
    return (mixed ^ mixed >> 31) % 2**63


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
