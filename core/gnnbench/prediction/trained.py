"""One repeat of a run, as it was stored. Opening it reads none of the training data."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from pydantic import TypeAdapter

from gnnbench.config.schema import Config
from gnnbench.config.tasks import LOWER_IS_BETTER, Metric
from gnnbench.errors import InputError
from gnnbench.models.network import Network, Shape
from gnnbench.runs.events import RepeatFinished
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.view import read_result
from gnnbench.tasks.labels import Target
from gnnbench.training import stored
from gnnbench.training.assembly import Fitted
from gnnbench.training.checkpoint import Tensors

EMBEDDING = "encoder.embedding.weight"


@dataclass(frozen=True, eq=False)
class Trained:
    folder: RunFolder
    repeat: int
    seed: int
    fold: int
    config: Config
    fingerprint: str
    metric: Metric
    threshold: float
    outline: stored.Outline
    fitted: Fitted
    shape: Shape
    weights: Tensors
    notes: tuple[str, ...]

    @property
    def target(self) -> Target:
        return self.fitted.objective.target

    def network(self, vector_rows: np.ndarray | None = None) -> Network:
        """With `vector_rows`, node i takes that row of the learned embedding, and at -1 the mean of them all."""
        shape, weights = self.shape, self.weights
        if vector_rows is not None:
            vectors = torch.cat([weights[EMBEDDING], weights[EMBEDDING].mean(0, keepdim=True)])
            shape = replace(shape, nodes=len(vector_rows))
            weights = weights | {EMBEDDING: vectors[torch.from_numpy(vector_rows)]}
        # Its first weights must not use up the caller's random numbers.
        with torch.random.fork_rng(devices=[]):
            network = Network(self.config, shape)
        network.load_state_dict(weights)
        return network.eval()


def open_trained(folder: RunFolder, repeat: int | None = None) -> Trained:
    """By default the repeat with the best validation score: the test set has no say in the choice."""
    resolved, result, kept = stored.load_resolved(folder), read_result(folder), stored.kept_repeats(folder)
    if resolved is None or not kept:
        raise InputError(
            f"Run {folder.id} has no trained model yet. Wait for it, or go on with: gnnbench resume {folder.id}"
        )
    notes = (
        [] if result else [f"Run {folder.id} has not finished. This is a model that it stored on the way."]
    )
    if repeat is None and result and len(result.repeats) > 1:
        best = min(result.repeats, key=lambda finished: _shortfall(finished, result.metric))
        repeat = best.repeat
        notes.append(
            f"Of the run's {len(result.repeats)} models this is repeat {repeat} (seed {best.seed}, fold "
            f"{best.fold}), the best on validation. --repeat chooses another."
        )
    repeat = kept[0] if repeat is None else repeat
    if repeat not in kept:
        has = f"repeats {kept[0]} to {kept[-1]}" if len(kept) > 1 else f"only repeat {kept[0]}"
        raise InputError(f"Run {folder.id} has no repeat {repeat}: it has {has}.")
    weights, facts = stored.load_model(folder, repeat)
    return Trained(
        folder,
        repeat,
        facts["seed"],
        facts["fold"],
        resolved.config,
        resolved.fingerprint,
        facts["metric"],
        facts["threshold"],
        stored.load_outline(folder),
        TypeAdapter(Fitted).validate_python(facts["fitted"]),
        Shape(**facts["shape"]),
        weights,
        tuple(notes),
    )


def _shortfall(finished: RepeatFinished, metric: str) -> float:
    value = finished.val[metric]
    return np.inf if value is None else value if metric in LOWER_IS_BETTER else -value
