"""A trained model joined to the data that it predicts for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from gnnbench.dataset import TEST, Dataset
from gnnbench.errors import InputError
from gnnbench.examples import PARTS, Part, Scope
from gnnbench.prediction.conform import new_experiment
from gnnbench.prediction.ids import ids_of, positions
from gnnbench.prediction.trained import Trained
from gnnbench.progress import Progress
from gnnbench.training import stored
from gnnbench.training.assembly import Assembly
from gnnbench.training.experiment import Experiment, label, load_source
from gnnbench.training.predictor import GraphPredictor, NodePredictor

WHOLE = Scope()
_ONE_PASS_EDGES = 1_000_000


@dataclass(frozen=True, eq=False)
class Subject:
    trained: Trained
    assembly: Assembly
    """It holds the stored encoders and weights, and fits nothing."""
    parts: list[Part]
    """Training, validation and test. New data has none."""
    notes: tuple[str, ...]

    @property
    def experiment(self) -> Experiment:
        return self.assembly.experiment

    def predictors(
        self, seeds: np.ndarray, split: np.ndarray, wanted: np.ndarray
    ) -> Iterator[tuple[np.ndarray, NodePredictor | GraphPredictor]]:
        """The `wanted` rows in groups that share a view: their own split's, or with none the whole graph.

        The test rows are a group alone, as in the run, so that even the rounding of their scores is the same.
        On one large graph they are not, as each group would compute most of it again.
        """
        assembly = self.assembly
        test_apart = assembly.whole_graphs or self.experiment.dataset.edges.rows < _ONE_PASS_EDGES
        groups: dict[object, tuple[Scope, list[int]]] = {}
        for code in (np.flatnonzero(np.bincount(split[wanted] + 1)) - 1).tolist():
            scope = self.parts[code].scope if 0 <= code < len(self.parts) else WHOLE
            view = WHOLE if scope.nodes is None and scope.edges is None else scope
            groups.setdefault("test" if test_apart and code == TEST else view, (scope, []))[1].append(code)
        for scope, codes in groups.values():
            rows, scene = np.flatnonzero(wanted & np.isin(split, codes)), assembly.scene(scope)
            assembly.progress("Predicting")
            if assembly.whole_graphs:
                yield rows, GraphPredictor(assembly.network, scene, seeds[rows], assembly.layers)
            else:
                pair_x = assembly.pair_features(rows) if self.trained.shape.pair_features else None
                yield rows, NodePredictor(assembly.network, scene, seeds[rows], pair_x)


def join(trained: Trained, new: Dataset | None, device: torch.device, progress: Progress) -> Subject:
    """With no new data, or a copy of what it trained on, the run's own data and split."""
    source = new or _own_source(trained, progress)
    own = source.fingerprint == trained.fingerprint
    experiment = label(trained.config, source, progress) if own else new_experiment(trained, source)
    assembly = Assembly(experiment, trained.seed, trained.fold, device, progress)
    assembly.fitted = trained.fitted
    notes, vector_rows = trained.notes + experiment.source.notes, None
    if trained.config.features.embedding and not own:
        vector_rows = _vector_rows(trained, assembly)
        if unseen := np.count_nonzero(vector_rows < 0):
            notes += (
                f"{unseen:,} of {source.nodes.rows:,} nodes are new, and take the mean learned vector.",
            )
    assembly.network = trained.network(vector_rows).to(device)
    return Subject(trained, assembly, _checked_parts(trained, assembly) if own else [], notes)


def _own_source(trained: Trained, progress: Progress) -> Dataset:
    run = trained.folder.id
    instead = f"name files to predict for as new data: gnnbench predict {run} FILE…"
    try:
        source = load_source(trained.folder.config(), progress)  # As it was asked for, and so cached.
    except InputError as error:
        raise InputError(
            f"The data of run {run} can no longer be read. {error} Restore it, or {instead}"
        ) from error
    if source.fingerprint != trained.fingerprint:
        raise InputError(
            f"The data has changed since run {run} trained on it, so its split no longer fits. "
            f"Restore it, or {instead}"
        )
    return source


def _checked_parts(trained: Trained, assembly: Assembly) -> list[Part]:
    """The views are not stored, so the split is made again. Another numpy may draw another."""
    kept = stored.load_split(trained.folder, trained.repeat)
    for name, part in zip(PARTS, assembly.parts, strict=True):
        if not np.array_equal(part.rows, kept[name].numpy()):
            raise InputError(
                f"The split of run {trained.folder.id} comes out differently here. Install the versions in "
                f"{trained.folder.resolved}, or train again."
            )
    return assembly.parts


def _vector_rows(trained: Trained, assembly: Assembly) -> np.ndarray:
    """For each node of the message graph, the row of the learned embedding that has its id, or -1."""
    nodes, view = assembly.experiment.dataset.nodes, assembly.scene(WHOLE).view
    if trained.outline.tables["node"].has_ids:
        known = stored.load_ids(trained.folder, "node")
    else:
        known = np.arange(trained.shape.nodes - trained.config.features.virtual_node).astype("S")
    rows = np.full(view.graph.num_nodes, trained.shape.nodes - 1)  # A virtual node keeps the last row.
    rows[view.local(np.arange(nodes.rows))] = positions(ids_of(nodes), known)
    return rows
