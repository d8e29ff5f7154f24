"""What `sampler.kind = "auto"` comes to."""

import torch

from gnnbench.config.schema import Config
from gnnbench.config.settings import merge
from gnnbench.runs.reporter import Reporter
from gnnbench.training.experiment import Experiment, prepare

_FULL_BATCH_NODES = 500_000


def settle_sampler(
    asked: Config, experiment: Experiment, device: torch.device, reporter: Reporter
) -> Experiment:
    if experiment.config.sampler.kind != "auto" or experiment.examples.level == "graph":
        return experiment
    kind = "full" if experiment.dataset.nodes.rows <= _FULL_BATCH_NODES else "neighbor"
    settings = merge(asked.as_dict(), {"sampler": {"kind": kind}})
    return prepare(Config.model_validate(settings), experiment.source)
