"""What a peer process tells the benchmark."""

import json
import resource
import sys

import torch
from torch import nn


def figures(model: nn.Module, loss: float | None, **more: float) -> dict[str, float | None]:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if next(model.parameters()).is_cuda:
        peak = torch.cuda.max_memory_allocated()
    parameters = sum(parameter.numel() for parameter in model.parameters())
    return {"peak_bytes": peak, "parameters": parameters, "loss": loss, **more}


def print_figures(found: dict[str, float | None]) -> None:
    print(json.dumps(found))
