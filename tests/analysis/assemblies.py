"""The first repeat of a planted dataset, as the analyses take it."""

import torch

from gnnbench.config.settings import build_config, nest, overlay
from gnnbench.training.assembly import Assembly
from gnnbench.training.experiment import load_source, prepare
from tests.planted import settings_for


def config_of(settings):
    nested = {}
    for name, value in settings.items():
        nested = overlay(nested, nest(name, value))
    return build_config(nested)


def assembled(asked):
    experiment = prepare(asked, load_source(asked))
    return Assembly(experiment, *experiment.repeats[0], torch.device("cpu"))


def planted(dataset, settings=None):
    """The user's config, and its assembly."""
    asked = config_of(settings_for(dataset, settings))
    return asked, assembled(asked)


def generated(nodes, settings=None):
    return {"data.name": "communities", "data.generator.nodes": nodes, "train.device": "cpu"} | (
        settings or {}
    )
