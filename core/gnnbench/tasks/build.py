"""From a dataset to the examples and labels of a task."""

from dataclasses import dataclass, replace

import numpy as np

from gnnbench.config.defaults import is_structural
from gnnbench.config.facts import Facts, Level
from gnnbench.config.schema import Config
from gnnbench.config.tasks import (
    REGRESSION_METRICS,
    EdgeTask,
    GraphTask,
    IsomorphismTask,
    LinkTask,
    Metric,
    NodeTask,
)
from gnnbench.dataset import Column, Dataset
from gnnbench.errors import InputError
from gnnbench.examples import Examples
from gnnbench.graph import Graph
from gnnbench.tasks.labels import Target, label_columns, read_labels


@dataclass(frozen=True, eq=False)
class Supervised:
    dataset: Dataset
    """The graph to learn on. No label is among its features or weights."""
    examples: Examples
    target: Target
    labels: np.ndarray
    """float64 [rows, columns], NaN for a blank."""


def facts_for(config: Config, dataset: Dataset) -> Facts:
    """The dataset's facts as the task sees them: a named label says which level is meant, and is no feature."""
    names = {name.lower() for name in getattr(config.task, "labels", ())}
    levels: tuple[Level, ...] = ("graph", "node", "edge")
    for level in levels if config.task.kind not in levels else (config.task.kind,):
        if named := [name for name in dataset.table(level).columns if name.lower() in names]:
            return replace(_as_labels(dataset, level, named).facts, task=level)
    own = dataset.facts
    return replace(own, task="node") if names and own.task == "link" else own


def supervise(config: Config, dataset: Dataset) -> Supervised:
    match task := config.task:
        case LinkTask():
            source, target = dataset.edge_index
            examples = Examples("edge", np.ascontiguousarray(dataset.edge_index.T), source != target)
            ones = np.broadcast_to(np.float64(1), (len(source), 1))
            return Supervised(dataset, examples, Target("binary", ("link",), ("no link", "link")), ones)
        case IsomorphismTask():
            from gnnbench.tasks.isomorphism import make_pairs

            copies, examples, same = make_pairs(dataset, task.pairs)
            return Supervised(copies, examples, Target("binary", ("same",), ("different", "same")), same)
        case NodeTask() | EdgeTask() | GraphTask():
            table = dataset.table(task.kind)
            own = {name.lower() for name in table.columns}
            if is_structural(config) and not own >= {name.lower() for name in task.labels}:
                columns = {name.lower(): _structural(name.lower(), dataset) for name in task.labels}
                task = task.model_copy(update={"loss": "mse"})
            else:
                columns = label_columns(task.labels, table, task.kind)
                dataset = _as_labels(dataset, task.kind, list(columns))
            target, labels = read_labels(task, columns)
            _require_variety(target, labels)
            seeds = dataset.edge_index.T if task.kind == "edge" else np.arange(table.rows)[:, None]
            strata = (
                np.nan_to_num(labels[:, 0]).astype(int) if target.kind in ("binary", "multiclass") else None
            )
            examples = Examples(
                task.kind, np.ascontiguousarray(seeds, np.int32), ~np.isnan(labels).all(1), strata
            )
            return Supervised(dataset, examples, target, labels)
    raise ValueError("the task must be resolved first")


def choose_metric(config: Config, supervised: Supervised) -> Metric:
    """The user's metric, else the dataset's when it is for these labels, else the usual one."""
    task, kind = config.task, supervised.target.kind
    if task.metric:
        if (task.metric in REGRESSION_METRICS) != (kind == "regression"):
            raise InputError(f'task.metric: "{task.metric}" cannot score {kind} labels.')
        return task.metric
    published = supervised.dataset.metric
    own_labels = task.kind == supervised.dataset.facts.task and not getattr(task, "labels", ())
    if published and own_labels and (published in REGRESSION_METRICS) == (kind == "regression"):
        return published  # type: ignore[return-value]
    if kind == "regression":
        return "rmse"
    return "accuracy" if kind == "multiclass" or task.kind == "isomorphism" else "roc_auc"


def _require_variety(target: Target, labels: np.ndarray) -> None:
    spread = np.fmax.reduce(labels, 0, initial=-np.inf) - np.fmin.reduce(labels, 0, initial=np.inf)
    if (spread > 0).any():
        return
    has = "no values" if (spread < 0).all() else "one value"
    if has == "one value" and target.kind != "regression":
        has = f'one class, "{target.classes[int(np.nanmax(labels))]}"'
    raise InputError(f'The label "{target.names[0]}" has {has}, so there is nothing to learn.')


def _as_labels(dataset: Dataset, level: Level, names: list[str]) -> Dataset:
    """Give these columns the label's role, whatever they had, so that no later stage reads them."""
    table = dataset.table(level)
    columns = {name: replace(c, role="label") if name in names else c for name, c in table.columns.items()}
    return replace(dataset, **{f"{level}s": replace(table, columns=columns)})  # type: ignore[arg-type]


def _structural(name: str, dataset: Dataset) -> Column:
    from gnnbench import structure

    graph = Graph.from_edges(
        dataset.edge_index, dataset.nodes.rows, both_ways=not dataset.directed, weight=dataset.edge_weight
    )
    if name == "clustering":
        return Column("label", structure.clustering(graph))
    mass, owner = structure.pagerank_mass(graph), dataset.graph_of_node
    return Column("label", mass / np.bincount(owner, mass)[owner])
