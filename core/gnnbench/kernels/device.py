"""Which form of the kernels a device runs, and how arrays reach it."""

import os
from contextvars import ContextVar
from functools import cache

import numpy as np
import torch
from torch import Tensor

CPU = torch.device("cpu")
CHUNK: ContextVar[int] = ContextVar("chunk", default=2**23)
"""Numbers in each temporary tensor of an evaluation on the CPU."""


def chunk_rows(width: int, device: torch.device) -> int:
    """Rows of this width in one chunk. A GPU takes larger ones, to stay busy."""
    return max(CHUNK.get() * (1 if device.type == "cpu" else 8) // max(width, 1), 1)


def compiled(where: Tensor | torch.device) -> bool:
    """Whether the numba form runs. GNNBENCH_KERNELS=torch gives the CPU the form that a GPU runs."""
    on_cpu = where.is_cpu if isinstance(where, Tensor) else where.type == "cpu"
    return on_cpu and os.environ.get("GNNBENCH_KERNELS") != "torch"


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """The array on `device`. A GPU's copy goes through pinned memory on a stream of its own."""
    host = torch.from_numpy(np.require(array, requirements=("C", "W")))
    if device.type == "cpu":
        return host
    compute, copies = torch.cuda.current_stream(device), _copy_stream(device)
    with torch.cuda.stream(copies):
        tensor = host.pin_memory().to(device, non_blocking=True)
    compute.wait_stream(copies)
    tensor.record_stream(compute)
    return tensor


def seed(device: torch.device, key: int) -> None:
    """Make torch's own dropout depend on `key` alone. `torch.manual_seed` would visit every backend."""
    generator = torch.default_generator
    if device.type == "cuda":
        generator = torch.cuda.default_generators[device.index or 0]
    generator.manual_seed(subkey(key, 0))


def subkey(key: int, site: int) -> int:
    """The 63-bit key of one place that draws random numbers in the step that `key` stands for."""
    mixed = (int(key) * 0x9E3779B97F4A7C15 + site + 1) * 0xBF58476D1CE4E5B9 % 2**64
    return (mixed ^ mixed >> 31) % 2**63


@cache
def _copy_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
