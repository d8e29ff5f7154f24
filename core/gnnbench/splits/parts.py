"""The three parts of a split: their examples, and the nodes and edges that each may see."""

import numpy as np

from gnnbench.config.schema import Config
from gnnbench.config.splits import Split
from gnnbench.config.tasks import LinkTask
from gnnbench.dataset import TEST, TRAIN, UNUSED, VAL, Dataset, Role, Table
from gnnbench.errors import InputError
from gnnbench.examples import Examples, Part, Scope
from gnnbench.splits.assign import Units, assign
from gnnbench.splits.links import Links, hide_links

_SIDES = (TRAIN, VAL, TEST)


def split_examples(config: Config, dataset: Dataset, examples: Examples, seed: int, fold: int) -> list[Part]:
    """Training, validation and test, none of them empty."""
    split = config.split
    if examples.level == "edge":
        time = _edge_time(dataset) if split.kind == "time" else None
        groups = _node_groups(split, dataset, seed, fold) if split.setting == "inductive" else None
        scopes = None if groups is None else [_among(dataset, groups == side) for side in _SIDES]
        if isinstance(config.task, LinkTask):
            parts = hide_links(Links(dataset, config.task, split, seed, fold), time, scopes)
        elif scopes:
            parts = [Part(s, s.edges[examples.usable[s.edges]]) for s in scopes if s.edges is not None]
        else:
            parts = _edge_parts(split, dataset, examples, time, seed, fold)
    elif examples.level == "node":
        parts = _node_parts(split, dataset, examples, seed, fold)
    else:
        parts = _graph_parts(split, dataset, examples, seed, fold)
    for name, part in zip(("training", "validation", "test"), parts, strict=True):
        if not len(part.rows):
            raise InputError(_why_empty(name, split, examples))
    return parts


def _why_empty(name: str, split: Split, examples: Examples) -> str:
    cause = {
        "time": "It needs at least three different times.",
        "scaffold": "The molecules have too few scaffolds: choose a random split.",
        "kfold": "Use fewer folds.",
    }.get(split.kind, "Label more of them, or change split.kind, split.ratios or split.setting.")
    usable = f"{examples.usable.sum():,} usable {examples.level}s"
    return f"The {split.kind} split of {usable} leaves none for {name}. {cause}"


def _node_parts(split: Split, dataset: Dataset, examples: Examples, seed: int, fold: int) -> list[Part]:
    time = _node_time(dataset) if split.kind == "time" else None
    sides = assign(
        split, Units(examples.usable, examples.strata, time, published=dataset.nodes.splits), seed, fold
    )
    scopes = [Scope()] * 3
    if time is not None:
        ends = _ends(time, sides)
        period = np.searchsorted(ends[:2], time)  # A node with no time may be a late one: NaN sorts last.
        edge_time = _column(dataset.edges, "time")
        scopes = [
            _among(
                dataset,
                period == side if split.setting == "inductive" else period <= side,
                None if edge_time is None or side == TEST else edge_time <= ends[side],
            )
            for side in _SIDES
        ]
    elif split.setting == "inductive":
        # Nodes that no split scores still pass messages, in the training graph.
        scopes = [_among(dataset, np.where(sides == UNUSED, TRAIN, sides) == side) for side in _SIDES]
    return [Part(scopes[side], np.flatnonzero(sides == side)) for side in _SIDES]


def _edge_parts(
    split: Split, dataset: Dataset, examples: Examples, time: np.ndarray | None, seed: int, fold: int
) -> list[Part]:
    """Held-out edges carry messages, without their labels, unless they lie in the future."""
    sides = assign(
        split, Units(examples.usable, examples.strata, time, published=dataset.edges.splits), seed, fold
    )
    scopes = [Scope()] * 3
    if time is not None:
        scopes[:2] = [Scope(edges=np.flatnonzero(time <= end)) for end in _ends(time, sides)[:2]]
    return [Part(scopes[side], np.flatnonzero(sides == side)) for side in _SIDES]


def _graph_parts(split: Split, dataset: Dataset, examples: Examples, seed: int, fold: int) -> list[Part]:
    table = dataset.table("graph")
    owners = np.arange(table.rows) if examples.owners is None else examples.owners
    usable = np.zeros(table.rows, bool)
    usable[owners[examples.usable]] = True
    units = Units(usable, examples.strata, _column(table, "time"), _column(table, "scaffold"), table.splits)
    sides = np.where(examples.usable, assign(split, units, seed, fold)[owners], UNUSED)
    whole = Scope()  # No edge joins two graphs, and a batch holds only its own part's.
    return [Part(whole, np.flatnonzero(sides == side)) for side in _SIDES]


def _node_groups(split: Split, dataset: Dataset, seed: int, fold: int) -> np.ndarray:
    return assign(split, Units(np.ones(dataset.nodes.rows, bool)), seed, fold)


def _among(dataset: Dataset, nodes: np.ndarray, edges: np.ndarray | None = None) -> Scope:
    """The marked nodes and the (marked) edges between them."""
    inside = nodes[dataset.edge_index[0]] & nodes[dataset.edge_index[1]]
    return Scope(np.flatnonzero(nodes), np.flatnonzero(inside if edges is None else inside & edges))


def _ends(time: np.ndarray, sides: np.ndarray) -> list[float]:
    return [time[sides == side].max(initial=-np.inf) for side in _SIDES]


def _column(table: Table, role: Role) -> np.ndarray | None:
    return next((column.values for column in table.with_role(role).values()), None)


def _edge_time(dataset: Dataset) -> np.ndarray | None:
    """An edge's own time, or else that of its later end."""
    own, of_nodes = _column(dataset.edges, "time"), _column(dataset.nodes, "time")
    return of_nodes[dataset.edge_index].max(0) if own is None and of_nodes is not None else own


def _node_time(dataset: Dataset) -> np.ndarray | None:
    """A node's own time, or else that of its first edge."""
    own, of_edges = _column(dataset.nodes, "time"), _column(dataset.edges, "time")
    if own is not None or of_edges is None:
        return own
    first = np.full(dataset.nodes.rows, np.nan)
    for ends in dataset.edge_index:
        np.fmin.at(first, ends, of_edges)
    return first
