"""The task, split, metric and model that fit a reading. Keys that it leaves out take the usual defaults."""

from typing import Any

import numpy as np

from gnnbench.config.defaults import is_structural
from gnnbench.config.facts import Level
from gnnbench.config.schema import Config
from gnnbench.data.files import names
from gnnbench.data.files.columns import is_filled
from gnnbench.data.files.read import Reading
from gnnbench.data.files.roles import distinct_values, is_class_like, label_candidates
from gnnbench.dataset import Column, Dataset, Table

Recipe = dict[str, tuple[Any, str]]
"""A value and its reason for each dotted key."""
_LEVELS: tuple[Level, ...] = ("graph", "node", "edge")
_RARE = 0.15
_FEW_EXAMPLES = 300


def recipe(reading: Reading, config: Config) -> Recipe:
    """`config` holds what the user has already chosen."""
    dataset, wanted = reading.dataset, config.task.kind
    asked = set(map(names.fold, getattr(config.task, "labels", ())))
    labels = {
        level: {
            name: column
            for name, column in dataset.table(level).with_role("label").items()
            if not asked or names.fold(name) in asked
        }
        for level in _LEVELS
    }
    labelled = [level for level in _LEVELS if labels[level] and wanted in ("auto", level)]
    kind: str
    if is_structural(config):
        kind, chosen = "node", {"task.kind": ("node", "the label is computed for each node")}
    elif labelled:
        kind = labelled[0]
        chosen = _supervised(kind, labels[labelled[0]], config)
    else:
        kind = wanted if wanted != "auto" else "isomorphism" if dataset.graphs else "link"
        candidates = list(
            dict.fromkeys(name for frame in reading.frames.values() for name in label_candidates(frame))
        )
        hint = f"; to predict a column, pass --label with one of: {', '.join(candidates[:12])}" * bool(
            candidates
        )
        chosen = {"task.kind": (kind, f"no column looks like a label{hint}")}
    level: Level = "node" if kind == "node" else "edge" if kind in ("edge", "link") else "graph"
    chosen |= _split(reading, dataset.table(level), kind)
    if reading.smiles:
        return chosen | {"model.layer": ("gine", "it reads the bonds as well as the atoms")}
    return chosen | _model(dataset, kind, config)


def _supervised(level: str, labels: dict[str, Column], config: Config) -> Recipe:
    name, column = next(iter(labels.items()))
    chosen: Recipe = {
        "task.kind": (level, f"each {level} has a label"),
        "task.label": (name if len(labels) == 1 else list(labels), "what is predicted"),
    }
    below, values = getattr(config.task, "below", None), distinct_values(column)[0]
    if config.task.loss or config.task.metric:
        return chosen
    if below is not None and column.categories is None:
        sizes = np.bincount(column.values[is_filled(column)] < below, minlength=2)
    elif all(map(is_class_like, labels.values())) and (
        len(values) <= 2 or column.categories is not None or not (names.is_rating(name) or len(labels) > 1)
    ):
        sizes = np.unique(column.values[is_filled(column)], return_counts=True)[1]
    else:
        hint = "; task.below = N makes two classes of it" * (len(labels) == 1)
        return chosen | {
            "task.loss": ("mse", f"the label is a number{hint}"),
            "task.metric": ("rmse", "the error, in the label's own units"),
        }
    chosen["task.loss"] = "cross_entropy", f"the label has {len(sizes):,} classes"
    if len(sizes) != 2:
        return chosen | {"task.metric": ("accuracy", "the share of right answers")}
    if len(labels) == 1 and level != "graph" and (share := sizes[1] / sizes.sum()) < _RARE:
        return chosen | {"task.metric": ("average_precision", f"only {share:.1%} are of the class to find")}
    return chosen | {"task.metric": ("roc_auc", "how well the two classes are told apart, at any threshold")}


def _split(reading: Reading, table: Table, kind: str) -> Recipe:
    times = table.with_role("time")
    if table.splits is not None:
        return {"split.kind": ("fixed", "the files say which rows train, validate and test")}
    for name, column in times.items():
        if len(distinct_values(column)[0]) >= 3 and is_filled(column).mean() > 0.9:
            return {"split.kind": ("time", f'by "{name}": train on the past, test on what follows')}
    if reading.smiles:
        return {"split.kind": ("scaffold", "the test molecules have ring systems that training has not seen")}
    if table.rows < _FEW_EXAMPLES and kind in _LEVELS and table.rows >= 30:
        reason = f"one test set drawn from {table.rows} {kind}s would be too small to trust"
        return {"split.kind": ("kfold", reason), "split.folds": (5, "each is the test set once")}
    return {"split.kind": ("fixed", "drawn once at random, the same for every seed")}


def _model(dataset: Dataset, kind: str, config: Config) -> Recipe:
    chosen: Recipe = {}
    if dataset.directed:
        chosen["features.reverse_edges"] = True, "a node also hears from the nodes that it points to"
    if kind in ("graph", "isomorphism"):
        layer = (
            ("gine", "it reads the edges' columns")
            if dataset.edges.width
            else ("gin", "it tells structures apart")
        )
        return chosen | {"model.layer": layer}
    if dataset.nodes.matrix is None and dataset.nodes.width:
        chosen["features.degree"] = True, "a few columns say little of a node's place in the graph"
    if config.sampler.kind == "sgc":
        return chosen
    if kind == "link" or (kind == "node" and not dataset.nodes.width):
        return chosen | {"model.layer": ("gcn", "linked nodes get similar embeddings")}
    return chosen | {"model.layer": ("sage", "it keeps a node's own features apart from its neighbors'")}
