"""What a peer process tells the benchmark."""

import json
import resource
import sys

from torch import nn


def print_figures(model: nn.Module, loss: float | None, **more: float) -> None:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    parameters = sum(parameter.numel() for parameter in model.parameters())
    print(json.dumps({"peak_bytes": peak, "parameters": parameters, "loss": loss, **more}))
