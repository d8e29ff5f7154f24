"""How much of its device the trainer holds."""

import resource
import sys

import psutil
import torch

from gnnbench.runs.events import Memory
from gnnbench.runs.limits import ram


def read_memory(device: torch.device) -> Memory:
    if device.type == "cuda":
        return Memory(
            used=torch.cuda.memory_allocated(device),
            peak=torch.cuda.max_memory_allocated(device),
            reserved=torch.cuda.memory_reserved(device),
            total=torch.cuda.get_device_properties(device).total_memory,
        )
    used = psutil.Process().memory_info().rss
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Memory(used=used, peak=max(peak, used), total=ram().total)
