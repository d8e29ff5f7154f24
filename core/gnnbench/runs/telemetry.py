"""Readings of the machine: now, for a panel, and each second of a run, for its folder."""

import time
from dataclasses import dataclass

import psutil

from gnnbench.runs.gpus import Gpu, cuda_uuids, read_gpu, read_gpus
from gnnbench.runs.limits import Ram, allowed_cores, ram, usable_cores
from gnnbench.runs.state import HOST


@dataclass(frozen=True)
class Machine:
    host: str
    cores: int
    cpu_percent: float
    """Mean load of the allowed cores since this thread last asked."""
    ram: Ram
    gpus: list[Gpu]


def read_machine() -> Machine:
    """The first call on a GPU server starts the driver, which can take seconds: call it off the UI thread."""
    allowed = allowed_cores()
    loads = [load for core, load in enumerate(psutil.cpu_percent(percpu=True)) if core in allowed]
    return Machine(HOST, usable_cores(), sum(loads) / max(len(loads), 1), ram(), read_gpus())


@dataclass(frozen=True)
class Sample:
    """A line of telemetry.jsonl. The GPU's figures are for the whole card."""

    time: float
    resident: int
    cpu_percent: float
    """Of the trainer; 100 for each busy core."""
    ram_used: int
    ram_total: int
    gpu_used: int | None = None
    gpu_total: int | None = None
    gpu_utilisation: int | None = None


def take_sample(trainer: psutil.Process, device: str) -> Sample:
    memory = ram()
    index = int(device.partition(":")[2] or 0)
    gpu = read_gpu(index) if device.startswith("cuda") and index < len(cuda_uuids()) else None
    card = (gpu.used, gpu.total, gpu.utilisation) if gpu else ()
    resident, load = trainer.memory_info().rss, trainer.cpu_percent()
    return Sample(round(time.time(), 2), resident, load, memory.used, memory.total, *card)
