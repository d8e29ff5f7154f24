"""Which rows are predicted, with their ids, labels and splits."""

from dataclasses import dataclass, replace

import numpy as np

from gnnbench.config.facts import Level
from gnnbench.dataset import UNUSED, Dataset, Table
from gnnbench.errors import InputError
from gnnbench.examples import PARTS
from gnnbench.prediction.conform import UNKNOWN_CLASS, class_numbers
from gnnbench.prediction.ids import ids_of, pair_keys, positions
from gnnbench.prediction.subject import Subject
from gnnbench.prediction.table import Cells, Text, column_cells, id_cells

SPLITS = (*PARTS, "new")
NEW = SPLITS.index("new")


@dataclass(frozen=True, eq=False)
class Rows:
    """In the order of the dataset's arrays, which `order` turns into the user's."""

    seeds: np.ndarray
    split: np.ndarray
    """int8: a position in SPLITS, or UNUSED."""
    keys: dict[str, Cells]
    """`id`, and for pairs `source` and `target`."""
    labels: np.ndarray
    """float64 [rows, columns] as the metrics take them."""
    written: dict[str, Cells]
    """By name, the label columns that are shown."""
    order: np.ndarray | None = None


def example_rows(subject: Subject) -> Rows:
    """Every node, edge or graph, with or without a label."""
    experiment = subject.experiment
    examples, table = experiment.examples, experiment.source.table(experiment.examples.level)
    split = _splits(subject, len(examples.seeds))
    if examples.owners is not None:
        keys = {"id": id_cells(table, examples.owners)}
        labels = np.where(examples.usable[:, None], experiment.labels, np.nan)
        return Rows(examples.seeds, split, keys, labels, _named(subject, labels))
    keys = {"id": _own_ids(table)}
    if examples.level == "edge":
        keys |= _ends(experiment.source, examples.seeds)
    written = _named(subject, experiment.labels) if examples.usable.any() else {}
    return Rows(examples.seeds, split, keys, experiment.labels, written, _order(table))


def embedded_rows(subject: Subject) -> Rows:
    """Every graph or node. Nodes have a split, and so a view of their own, only where nodes are split."""
    experiment = subject.experiment
    table = experiment.source.table("graph" if subject.assembly.whole_graphs else "node")
    if experiment.examples.seeds.shape[1] == 1:
        split = _splits(subject, table.rows)
    else:
        split = np.full(table.rows, UNUSED if subject.parts else NEW, np.int8)
    # A head for pairs of graphs is run on the way, and needs two.
    seeds = np.arange(table.rows, dtype=np.int32)[:, None].repeat(
        1 + (experiment.examples.owners is not None), 1
    )
    return Rows(seeds, split, {"id": _own_ids(table)}, np.empty((table.rows, 0)), {}, _order(table))


def link_rows(subject: Subject) -> Rows:
    """Each split's links, followed by the non-edges that they are scored against."""
    edges = subject.experiment.examples.seeds
    blocks = [pairs for part in subject.parts for pairs in (edges[part.rows], part.negatives.reshape(-1, 2))]
    block = np.repeat(np.arange(len(blocks), dtype=np.int8), [len(pairs) for pairs in blocks])
    seeds, labels = np.concatenate(blocks), (1.0 - block % 2)[:, None]
    keys = {"id": np.arange(len(seeds)), **_ends(subject.experiment.source, seeds)}
    return Rows(seeds, block // 2, keys, labels, _named(subject, labels))


def given_rows(subject: Subject, pairs: Dataset) -> Rows:
    """The edges of `pairs`, whose ids name nodes, or for isomorphism graphs."""
    experiment, kind = subject.experiment, subject.trained.config.task.kind
    level: Level = "graph" if kind == "isomorphism" else "node"
    seeds = np.empty((pairs.edges.rows, 2), np.int32)
    for end, listed in enumerate(pairs.edge_index):
        named, rows = np.unique(listed, return_inverse=True)
        seeds[:, end] = find_rows(experiment.source, level, ids_of(pairs.nodes)[named], end, pairs.name)[rows]
    split = np.full(len(seeds), NEW, np.int8)
    if kind == "link" and subject.parts:
        # A pair that the run held out must not be predicted in a graph that has it.
        known = link_rows(subject)
        match = positions(pair_keys(seeds), pair_keys(known.seeds[::-1]))
        split = np.where(match < 0, split, known.split[::-1][match])
    keys = {"id": _own_ids(pairs.edges), **_ends(experiment.source, seeds, level)}
    given = Rows(seeds, split, keys, np.full((len(seeds), 1), np.nan), {}, _order(pairs.edges))
    column = next(iter(pairs.edges.with_role("label").values()), None)
    if column is None or kind == "edge":
        return given
    labels = class_numbers(column, ("0", "1", "false", "true", "no", "yes", *experiment.target.classes))
    labels = np.where(labels < 0, labels, labels % 2)[:, None]
    return replace(given, labels=labels, written={experiment.target.names[0]: column_cells(column)})


def suggested_rows(subject: Subject, pairs: np.ndarray) -> Rows:
    ends = _ends(subject.experiment.source, pairs)
    order = None
    if (origin := subject.experiment.source.nodes.origin) is not None:
        order = np.argsort(origin.view(np.uint32)[pairs[:, 0]], kind="stable")
    split = np.full(len(pairs), NEW, np.int8)
    return Rows(pairs, split, {"id": ends["source"], **ends}, np.empty((len(pairs), 0)), {}, order)


def find_rows(dataset: Dataset, level: Level, asked: np.ndarray, end: int, file: str) -> np.ndarray:
    """The nodes or graphs with these ids, as sources (`end` 0) or as targets (1)."""
    known, wanted = ids_of(dataset.table(level)), asked
    if dataset.bipartite:
        wanted = np.char.add(known[dataset.edge_index[end, 0]].partition(b":")[0] + b":", asked)
    found = positions(wanted, known)
    if len(unknown := asked[found < 0]):
        listed = ", ".join(f'"{name.decode(errors="replace")}"' for name in unknown[:5])
        more = f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else ""
        raise InputError(
            f"{file} names {level}s that the data lacks: {listed}{more}. "
            f"Remove them, or also give new data that has these {level}s."
        )
    return found


def _splits(subject: Subject, rows: int) -> np.ndarray:
    split = np.full(rows, UNUSED if subject.parts else NEW, np.int8)
    for code, part in enumerate(subject.parts):
        split[part.rows] = code
    return split


def _named(subject: Subject, labels: np.ndarray) -> dict[str, Cells]:
    """Labels as numbers or the run's classes. A class that the run does not know stays as it was written."""
    target, experiment = subject.trained.target, subject.experiment

    def cells(name: str, values: np.ndarray) -> Cells:
        if not target.classes:
            return values
        codes = np.nan_to_num(values, nan=-1).astype(np.int32)
        if not (unknown := values == UNKNOWN_CLASS).any():
            return Text(codes, target.classes)
        own, names = experiment.source.table(experiment.examples.level).columns[name].as_categories()
        return Text(np.where(unknown, own + len(target.classes), codes), target.classes + names)

    return {name: cells(name, values) for name, values in zip(target.names, labels.T, strict=True)}


def _ends(dataset: Dataset, pairs: np.ndarray, level: Level = "node") -> dict[str, Cells]:
    both = id_cells(dataset.table(level), pairs.T)
    if dataset.bipartite and isinstance(both, Text):  # The column says which kind it is.
        both = Text(both.codes, [name.partition(":")[2] for name in both.names])
    return {"source": both[0], "target": both[1]}


def _own_ids(table: Table) -> Cells:
    if table.ids is None and table.origin is not None:
        return table.origin.astype(np.int64)
    return id_cells(table, np.arange(table.rows))


def _order(table: Table) -> np.ndarray | None:
    """The rows as the user's file has them, then any that only another file names."""
    return None if table.origin is None else np.argsort(table.origin.view(np.uint32), kind="stable")
