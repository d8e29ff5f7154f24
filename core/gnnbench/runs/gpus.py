"""NVIDIA GPUs without torch.

NVML ignores CUDA_VISIBLE_DEVICES and may order cards differently from CUDA. So CUDA's driver says which
devices are ours and in what order, and NVML is asked about each by its UUID.
"""

import ctypes
import functools
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pynvml


@dataclass(frozen=True)
class Occupant:
    pid: int
    """In a container this is the host's number for the process."""
    used: int | None


@dataclass(frozen=True)
class Gpu:
    """A reading that the driver does not give, as under MIG, is None."""

    index: int
    """The N of cuda:N."""
    uuid: str
    name: str | None = None
    used: int | None = None
    total: int | None = None
    utilisation: int | None = None
    """Percent."""
    temperature: int | None = None
    """Degrees Celsius."""
    occupants: tuple[Occupant, ...] | None = None

    @property
    def free(self) -> int | None:
        return None if self.total is None or self.used is None else self.total - self.used


@functools.cache
def cuda_uuids() -> tuple[str, ...]:
    """The devices that CUDA shows this process, in its order. Asking takes no memory on them."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
        read_uuid = driver.cuDeviceGetUuid_v2
    except OSError, AttributeError:
        return ()
    count, device, raw = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.pointer(count)):
        return ()
    found = []
    for index in range(count.value):
        if driver.cuDeviceGet(ctypes.pointer(device), index) or read_uuid(raw, device):
            return ()
        found.append(str(uuid.UUID(bytes=raw.raw)))
    return tuple(found)


def has_driver() -> bool:
    return Path("/proc/driver/nvidia").exists() or bool(cuda_uuids())


def why_none() -> str:
    """Why `cuda_uuids` is empty."""
    if not has_driver():
        return "This machine has no NVIDIA driver."
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f'CUDA_VISIBLE_DEVICES is "{chosen}", which leaves no GPU.'
    return (
        f"The NVIDIA driver shows no GPU to this process ({nvml_problem() or 'none was given to this job'})."
    )


def read_gpus() -> list[Gpu]:
    return [read_gpu(index) for index in range(len(cuda_uuids()))]


def read_gpu(index: int) -> Gpu:
    name = cuda_uuids()[index]
    handles = (_ask(pynvml.nvmlDeviceGetHandleByUUID, f"{kind}-{name}") for kind in ("GPU", "MIG"))
    handle = next((handle for handle in handles if handle is not None), None)
    if handle is None:
        return Gpu(index, name)
    memory = _ask(pynvml.nvmlDeviceGetMemoryInfo, handle)
    rates = _ask(pynvml.nvmlDeviceGetUtilizationRates, handle)
    processes = _ask(pynvml.nvmlDeviceGetComputeRunningProcesses, handle)
    return Gpu(
        index,
        name,
        name=_ask(pynvml.nvmlDeviceGetName, handle),
        used=None if memory is None else memory.used,
        total=None if memory is None else memory.total,
        utilisation=None if rates is None else rates.gpu,
        temperature=_ask(pynvml.nvmlDeviceGetTemperature, handle, pynvml.NVML_TEMPERATURE_GPU),
        occupants=None if processes is None else tuple(Occupant(p.pid, p.usedGpuMemory) for p in processes),
    )


def driver_cuda() -> tuple[int, int] | None:
    """The newest CUDA that the driver runs."""
    version = _ask(pynvml.nvmlSystemGetCudaDriverVersion)
    return None if version is None else (version // 1000, version % 1000 // 10)


def capability(index: int) -> tuple[int, int] | None:
    handle = _ask(pynvml.nvmlDeviceGetHandleByUUID, f"GPU-{cuda_uuids()[index]}")
    return None if handle is None else _ask(pynvml.nvmlDeviceGetCudaComputeCapability, handle)


@functools.cache
def nvml_problem() -> str | None:
    """Start NVML, and say why if it does not."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        return str(error)
    return None


def _ask(query: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return None if nvml_problem() else query(*arguments)
    except pynvml.NVMLError:
        return None
