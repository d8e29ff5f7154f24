"""Starting from another run's encoder."""

from typing import TYPE_CHECKING

import numpy as np

from gnnbench.config.schema import Config
from gnnbench.config.settings import overlay
from gnnbench.errors import InputError
from gnnbench.examples import Part
from gnnbench.runs.folder import RunFolder, find_run
from gnnbench.runs.view import read_result
from gnnbench.training.stored import Resolved, load_model, load_resolved, load_split

if TYPE_CHECKING:
    from gnnbench.training.assembly import Assembly

_ARCHITECTURE = {
    "layer",
    "layers",
    "hidden",
    "heads",
    "activation",
    "norm",
    "residual",
    "pre_layers",
    "options",
}
_INPUTS = {
    "normalize",
    "constant",
    "degree",
    "pagerank",
    "clustering",
    "random_walk",
    "embedding",
    "virtual_node",
}


def inherit_architecture(config: Config) -> Config:
    """The keys that shape the encoder default to those of the run that it starts from."""
    if not config.model.init_from:
        return config
    source = _source(config.model.init_from)[1].config
    inherited = {
        "model": source.model.model_dump(include=_ARCHITECTURE),
        "features": source.features.model_dump(include=_INPUTS),
    }
    return Config.model_validate(overlay(inherited, config.as_dict()))


def initialise(assembly: Assembly, repeat: int) -> None:
    """Load the weights of the same repeat of that run, if it has as many, and else of its first."""
    config, fingerprint = assembly.config, assembly.experiment.source.fingerprint
    if not config.model.init_from:
        return
    encoder = assembly.network.encoder
    folder, source = _source(config.model.init_from)
    if not folder.repeat_dir(repeat).is_dir():
        repeat = 0
    if source.fingerprint == fingerprint:
        _refuse_leak(folder, source.config, config, repeat, assembly.parts)
    weights, facts = load_model(folder, repeat)
    own, task_specific = encoder.state_dict(), {*facts["output_keys"], *encoder.output_keys}
    offered = {
        key.removeprefix("encoder."): value for key, value in weights.items() if key.startswith("encoder.")
    }
    taken = {name: value for name, value in offered.items() if name in own and name not in task_specific}
    if source.fingerprint != fingerprint:
        taken.pop("embedding.weight", None)  # Those vectors belong to other nodes.
    for name, value in taken.items():
        if value.shape != own[name].shape:
            raise InputError(
                f"model.init_from: run {folder.id} has {name} of shape {list(value.shape)}, and this model needs "
                f"{list(own[name].shape)}. Give both the same features and widths."
            )
    if not taken or source.config.model.layer != config.model.layer:
        raise InputError(
            f"model.init_from: run {folder.id} has no {config.model.layer} layer that this model can use."
        )
    encoder.load_state_dict(taken, strict=False)
    if config.model.freeze:
        for name, parameter in encoder.named_parameters():
            parameter.requires_grad_(name not in taken)
        for name, module in encoder.named_modules():
            if f"{name}.running_mean" in taken:
                module.eval()


def _source(reference: str) -> tuple[RunFolder, Resolved]:
    folder = find_run(reference)
    if not read_result(folder) or not (resolved := load_resolved(folder)):
        raise InputError(f"model.init_from: run {folder.id} has not finished. Resume it, or choose another.")
    return folder, resolved


def _refuse_leak(folder: RunFolder, source: Config, config: Config, repeat: int, parts: list[Part]) -> None:
    """An encoder that was trained on this run's held-out answers would make its scores worthless."""
    same_labels = [[name.lower() for name in getattr(c.task, "labels", ())] for c in (source, config)]
    if source.task.kind == config.task.kind and same_labels[0] == same_labels[1]:
        trained = load_split(folder, repeat)["train"].numpy()
        if seen := int(np.isin(np.concatenate([part.rows for part in parts[1:]]), trained).sum()):
            raise InputError(
                f"model.init_from: run {folder.id} was trained on {seen:,} of this run's validation and test "
                "examples. Use its split and seeds."
            )
    elif config.task.kind == "link":
        raise InputError(
            f"model.init_from: run {folder.id} was trained on the links that this run hides. "
            "Start from a link run with the same split, or from a run on another graph."
        )
