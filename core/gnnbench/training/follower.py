"""A rank other than the leader: it computes the gradient of its share of each step."""

from itertools import groupby
from pathlib import Path

import torch

from gnnbench.config.schema import Config
from gnnbench.errors import InputError
from gnnbench.runs.failures import exit_status
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.processes import on_stop_signal
from gnnbench.runs.torchrun import own_gpu
from gnnbench.training import transfer
from gnnbench.training.assembly import Assembly
from gnnbench.training.devices import set_up_device
from gnnbench.training.experiment import label, load_source
from gnnbench.training.feeder import Feeder
from gnnbench.training.optimizer import Adam
from gnnbench.training.ranks import Brief, Ranks


def follow() -> int:
    """Work until the leader has no more orders, and return the exit status."""
    ranks = Ranks()
    on_stop_signal(lambda: None)  # The leader hears it too, and must finish its step to checkpoint.
    if not (job := ranks.brief()):
        return 0
    return exit_status(lambda: _work(ranks, job), RunFolder(Path(job.path)))


def _work(ranks: Ranks, job: Brief) -> None:
    config, device = Config.model_validate(job.config), torch.device(own_gpu() if job.gpu else "cpu")
    cores = set_up_device(config.train, device, ranks.on_this_machine)
    ranks.use(device)
    source = load_source(Config.model_validate(job.asked))
    if source.fingerprint != job.fingerprint:
        raise InputError(
            f"Rank {ranks.rank} reads other data than rank 0. Give every machine the same files."
        )
    experiment = label(config, source)
    for repeat, steps in groupby(iter(ranks.order, [0, 0, 0]), lambda order: order[0]):
        seed, fold = experiment.repeats[repeat]
        assembly = Assembly(experiment, seed, fold, device)
        transfer.initialise(assembly, repeat)
        feeder, optimizer = Feeder(assembly, cores), Adam(assembly.network.parameters())
        drawing = 0
        for _, epoch, step in steps:
            if epoch != drawing:
                drawing, batches = epoch, feeder.epoch(epoch, step + ranks.rank, ranks.size)
            ranks.backpropagate(assembly, optimizer, next(batches, None), epoch, step)
