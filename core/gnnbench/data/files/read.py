"""From the user's files to a dataset: open, find the keys, join on ids, read the cells, decide the roles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from gnnbench.config.data import Data
from gnnbench.config.facts import Level
from gnnbench.data.files.columns import distinct, look_up, sort_rows, texts
from gnnbench.data.files.direction import settle_direction
from gnnbench.data.files.features import Entries, npy_matrix, sparse_matrix
from gnnbench.data.files.formats import describe
from gnnbench.data.files.frames import Frame, name_ids, order_by_id, order_edges, read_frame
from gnnbench.data.files.join import Joined, join, two_kinds
from gnnbench.data.files.roles import Ties, decide_roles
from gnnbench.data.files.sheets import database
from gnnbench.data.files.sources import Sources, described, find_keys, open_sources
from gnnbench.data.files.tables import graph_table, to_table, with_matrix
from gnnbench.dataset import Dataset, Table
from gnnbench.errors import InputError
from gnnbench.progress import Progress, silent

_NO_EDGES = np.empty((2, 0), np.int32)


@dataclass(frozen=True, eq=False)
class Reading:
    """A dataset, and how it came about."""

    dataset: Dataset
    """For molecules it has only the table of graphs so far."""
    frames: Mapping[Level, Frame]
    questions: Sequence[str]
    """What only the user can settle. While there is any, the dataset rests on a guess."""
    chosen: Mapping[str, tuple[bool, str]] = field(default_factory=dict)
    """The keys of `[data]` that were worked out, with the reason for each."""
    smiles: Sequence[str] | None = None


def read_files(data: Data, progress: Progress = silent, labels: Sequence[str] = ()) -> Dataset:
    """`labels` are the columns to predict. No column that gives them away becomes a feature."""
    with database() as db:
        progress("Reading the files")
        reading = read_sources(open_sources(db, data), data, labels, progress)
    return _finished(reading, progress)


def from_networkx(graph: Any, directed: bool | None = None, labels: Sequence[str] = ()) -> Dataset:
    """Its attributes get their roles as a file's columns do."""
    name = str(graph.name or "graph")
    with database() as db:
        reading = read_sources(
            described(name, describe(db, name, graph)), Data(name=name, directed=directed), labels
        )
    return _finished(reading, silent)


def read_sources(sources: Sources, data: Data, labels: Sequence[str], progress: Progress = silent) -> Reading:
    tables = find_keys(sources, data, labels)
    progress("Reading the columns")
    frames = {level: read_frame(keyed, data) for level, keyed in tables.items()}
    if set(frames) == {"graph"}:
        return _read_molecules(sources.name, frames["graph"], labels)
    progress("Joining on the ids")
    bipartite = two_kinds(tables) if data.bipartite is None else data.bipartite
    joined = join(tables, sources.features, bipartite)
    _require_shared_ids(joined, frames, sources)
    edge_index, directed, listed = _NO_EDGES, bool(sources.directed), 0
    chosen = {"bipartite": (True, "the same id stands for two kinds of node")} if bipartite else {}
    if edges := frames.get("edge"):
        edge_index, listed = order_edges(edges, joined.ends), edges.keyed.sheet.rows
        edge_index, directed, reason = settle_direction(
            edges, edge_index, data.directed, sources.directed, bipartite
        )
        chosen["directed"] = directed, reason
    if joined.node_of_row is not None:
        order_by_id(frames["node"], joined.node_of_row, joined.node_ids)
    if joined.graph_of_row is not None and joined.graph_ids is not None:
        order_by_id(frames["graph"], joined.graph_of_row, joined.graph_ids)
    progress("Deciding the roles of the columns")
    sizes = None if joined.graph_ptr is None else np.diff(joined.graph_ptr)
    ties = Ties(edge_index, None if sizes is None else np.repeat(np.arange(len(sizes)), sizes))
    questions = decide_roles(frames, ties, labels)
    nodes = replace(to_table(frames.get("node"), len(joined.node_ids)), ids=joined.node_ids)
    nodes, feature_notes = _with_features(nodes, sources.features, joined, frames.get("node"))
    edge_table = replace(to_table(edges, edge_index.shape[1]), ids=_own_ids(edges))
    dataset = Dataset(
        sources.name,
        edge_index,
        directed,
        nodes,
        edge_table,
        listed,
        graph_ptr=joined.graph_ptr,
        bipartite=bipartite,
    )
    if joined.graph_ids is not None:
        dataset = graph_table(
            dataset, replace(to_table(frames.get("graph"), len(joined.graph_ids)), ids=joined.graph_ids), ties
        )
    notes = (*(note for frame in frames.values() for note in frame.notes), *feature_notes)
    return Reading(replace(dataset, notes=notes), frames, questions, chosen)


def _finished(reading: Reading, progress: Progress) -> Dataset:
    if reading.questions:
        raise InputError("\n".join(reading.questions))
    dataset = reading.dataset
    if reading.smiles is None:
        return dataset
    from gnnbench.data.molecules import molecule_dataset

    frame = reading.frames["graph"]
    molecules = molecule_dataset(dataset.name, reading.smiles, dataset.table("graph"), progress)
    invalid = np.sort(frame.file_rows[np.diff(molecules.node_ranges) == 0])
    sheet = frame.keyed.sheet
    note = f"{sheet.file}: invalid SMILES, neither trained on nor scored: {sheet.name_rows(invalid, 50)}."
    return replace(molecules, notes=(*dataset.notes, *[note] * bool(len(invalid))))


def _read_molecules(name: str, frame: Frame, labels: Sequence[str]) -> Reading:
    sheet, column = frame.keyed.sheet, frame.keyed.sql("smiles") or ""
    ranks = look_up(sheet, column, distinct(sheet, f"SELECT {column} AS key FROM {sheet.table}"))
    frame.keep(sort_rows(ranks, [column.values for column in frame.columns.values()]))
    questions = decide_roles({"graph": frame}, Ties(_NO_EDGES), labels)
    cells = sheet.select(f"coalesce({column}, '')")
    ids = _own_ids(frame)
    graphs = replace(
        to_table(frame, sheet.rows),
        ids=texts(sheet, sheet.table, column)[frame.file_rows] if ids is None else ids,
    )
    dataset = Dataset(name, _NO_EDGES, False, Table(0), Table(0), 0, graphs, notes=tuple(frame.notes))
    return Reading(dataset, {"graph": frame}, questions, smiles=[cells[row][0] for row in frame.file_rows])


def _own_ids(frame: Frame | None) -> np.ndarray | None:
    if frame is None or (column := frame.keyed.sql("id")) is None:
        return None
    return texts(frame.keyed.sheet, frame.keyed.sheet.table, column)[frame.file_rows]


def _require_shared_ids(joined: Joined, frames: Mapping[Level, Frame], sources: Sources) -> None:
    """A file that describes none of the linked nodes writes its ids another way, or is another graph's."""
    linked = np.zeros(len(joined.node_ids) + 1, bool)
    linked[joined.ends] = True
    linked[-1] = False
    described = [(frames["node"].keyed.sheet, joined.node_of_row)] if "node" in frames else []
    described += (
        [(sources.features.sheet, joined.node_of_entry)] if isinstance(sources.features, Entries) else []
    )
    for sheet, nodes in described:
        if nodes is not None and linked.any() and not linked[nodes].any():
            own, other = (joined.node_ids[at].decode() for at in (nodes.max(), linked.argmax()))
            raise InputError(
                f'No id of {sheet.file}, such as "{own}", is at an end of an edge, such as "{other}". '
                "Write ids the same way in both, or correct the roles of the columns."
            )


def _with_features(
    nodes: Table, features: Entries | Path | None, joined: Joined, frame: Frame | None
) -> tuple[Table, list[str]]:
    if isinstance(features, Path):
        rows = frame.file_rows if frame else np.empty(0, int)
        matrix = npy_matrix(features, frame.keyed.sheet if frame else None, rows, joined.node_ids)
        return with_matrix(nodes, features.name, matrix, None), []
    if features is None or joined.node_of_entry is None:
        return nodes, []
    sheet, entries = features.sheet, joined.node_of_entry
    notes = list(sheet.notes)
    if (unused := np.flatnonzero(entries < 0)).size:
        notes.append(f"{sheet.file}: left out for lack of a node: {sheet.name_rows(unused)}.")
    if (bare := np.bincount(entries + 1, minlength=nodes.rows + 1)[1:] == 0).any():
        notes.append(f"{sheet.file} lacks {name_ids(joined.node_ids[bare], 'node')}, whose features are 0.")
    return with_matrix(nodes, sheet.file, *sparse_matrix(features, entries, nodes.rows)), notes
