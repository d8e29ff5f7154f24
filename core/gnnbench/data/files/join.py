"""From ids to positions. Nodes and graphs are numbered in the order of their ids, not of the files' rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gnnbench.config.facts import Level
from gnnbench.data.files import names
from gnnbench.data.files.columns import distinct, look_up, texts
from gnnbench.data.files.features import Entries, open_npy
from gnnbench.data.files.keys import Keyed
from gnnbench.data.files.sheets import Sheet
from gnnbench.data.validate import require_size
from gnnbench.errors import InputError

_WITHIN = "chr(31)"
"""Joins a graph's id to an id within it. No cell holds this character."""


@dataclass(frozen=True, eq=False)
class Joined:
    """Each array but the ids has an entry for each row of a file, which is -1 where its id is blank."""

    node_ids: np.ndarray
    ends: np.ndarray
    """int32 [2, rows of the edges]"""
    node_of_row: np.ndarray | None
    node_of_entry: np.ndarray | None
    graph_ids: np.ndarray | None = None
    graph_of_row: np.ndarray | None = None
    graph_ptr: np.ndarray | None = None


def two_kinds(tables: Mapping[Level, Keyed]) -> bool:
    """Whether the ends are named as two kinds of node, and some id stands for one of each."""
    if (edges := tables.get("edge")) is None:
        return False
    source, target = edges.column("source") or "", edges.column("target") or ""
    spaces = names.id_space(source) != names.id_space(target)
    if not (spaces or names.are_kinds(source, target)):
        return False
    if not _names_one_kind(tables.get("node"), edges):
        return False
    both = f"WHERE {edges.sql('source')} IN (SELECT {edges.sql('target')} FROM {edges.sheet.table}) LIMIT 1"
    return bool(edges.sheet.select("1", both))


def join(tables: Mapping[Level, Keyed], features: Entries | Path | None, bipartite: bool) -> Joined:
    edges, nodes = tables.get("edge"), tables.get("node")
    linked = [keyed for keyed in (edges, nodes) if keyed]
    scoped = all(keyed.column("graph") for keyed in linked)
    if bipartite and edges and nodes and not _names_one_kind(nodes, edges):
        raise InputError(
            f"With data.bipartite, the ids of {nodes.sheet.file} must be named like one end: "
            f'"{edges.column("source")}" or "{edges.column("target")}".'
        )

    def key(keyed: Keyed, role: str) -> tuple[Sheet, str]:
        name = next(name for name, choice in keyed.choices.items() if choice.role == role)
        sql = f"'{_kind(name)}:' || " * bipartite + keyed.sheet.columns[name]
        return keyed.sheet, f"({keyed.sql('graph')} || {_WITHIN} || {sql})" if scoped else f"({sql})"

    named = {"source": key(edges, "source"), "target": key(edges, "target")} if edges else {}
    named |= {"id": key(nodes, "id")} if nodes else {}
    named |= {"entry": (features.sheet, features.node)} if isinstance(features, Entries) else {}
    sheet = linked[0].sheet
    whole = f"WHERE {named['source'][1]} NOT NULL AND {named['target'][1]} NOT NULL" if edges else ""
    queries = [
        f"SELECT {sql} AS key FROM {own.table} {whole * (role in ('source', 'target'))}"
        for role, (own, sql) in named.items()
    ]
    if isinstance(features, Path) and not nodes:
        queries.append(f"SELECT range::VARCHAR AS key FROM range({len(open_npy(features))})")
    dictionary = distinct(sheet, " UNION ALL ".join(queries))
    found = {role: look_up(own, sql, dictionary) for role, (own, sql) in named.items()}
    ids = texts(sheet, dictionary, _shown_id(sheet, dictionary) if scoped else "key")
    require_size(len(ids), sheet.rows)
    ends = np.stack([found.pop("source"), found.pop("target")]) if edges else np.empty((2, 0), np.int32)
    if not len(ids) or (edges and not (ends >= 0).all(0).any()):
        raise InputError(
            f"No row of {sheet.file} has both a source and a target. Are these the right columns?"
        )
    joined = Joined(ids, ends, found.get("id"), found.get("entry"))
    if any(keyed.column("graph") for keyed in linked):
        return _by_graph(joined, tables)
    if graphs := tables.get("graph"):
        raise InputError(
            f"{graphs.sheet.file} describes graphs, but no column of the edges or nodes names one. "
            f"{linked[0].how_to_set('graph')}"
        )
    return joined


def _names_one_kind(nodes: Keyed | None, edges: Keyed) -> bool:
    """Whether the table of nodes, if there is one, says which end it describes."""
    return not nodes or _kind(nodes.column("id")) in map(
        _kind, (edges.column("source"), edges.column("target"))
    )


def _kind(name: str | None) -> str:
    """`user` of `userId`. It holds only letters and digits."""
    return "".join(word for word in names.words(names.id_space(name or "") or name or "") if word != "id")


def _shown_id(sheet: Sheet, dictionary: str) -> str:
    """An id that several graphs use is shown as graph:id."""
    own = f"split_part(key, {_WITHIN}, 2)"
    unique = sheet.db.execute(f"SELECT count(DISTINCT {own}) = count(*) FROM {dictionary}").fetchall()[0][0]
    return own if unique else f"replace(key, {_WITHIN}, ':')"


def _by_graph(joined: Joined, tables: Mapping[Level, Keyed]) -> Joined:
    """Put the nodes of each graph together."""
    columns = {
        level: sql
        for level, keyed in tables.items()
        if (sql := keyed.sql("id" if level == "graph" else "graph"))
    }
    sheet = tables[next(iter(columns))].sheet
    queries = (f"SELECT {sql} AS key FROM {tables[level].sheet.table}" for level, sql in columns.items())
    dictionary = distinct(sheet, " UNION ALL ".join(queries))
    found = {level: look_up(tables[level].sheet, sql, dictionary) for level, sql in columns.items()}
    usable = (joined.ends >= 0).all(0)
    ends, owner = joined.ends[:, usable], np.full(len(joined.node_ids), -1, np.int32)
    if "node" in found and joined.node_of_row is not None:
        listed = joined.node_of_row >= 0
        owner[joined.node_of_row[listed]] = found["node"][listed]
    of_edge = found["edge"][usable] if "edge" in found else owner[ends].max(0)
    for end in ends:
        owner[end] = np.where(owner[end] < 0, of_edge, owner[end])
    for wrong, cause in (
        (np.flatnonzero(owner < 0), "belongs to no graph"),
        (ends[owner[ends] != of_edge], "has edges in another graph than its own"),
    ):
        if len(wrong):
            raise InputError(
                f'The node "{joined.node_ids[wrong[0]].decode()}" {cause}. '
                "Give both the edges and the nodes a column of graph ids, filled in each row."
            )
    order = np.argsort(owner, kind="stable")
    moved = np.append(np.argsort(order), -1).astype(np.int32)
    graph_ids = texts(sheet, dictionary)
    return Joined(
        joined.node_ids[order],
        moved[joined.ends],
        None if joined.node_of_row is None else moved[joined.node_of_row],
        None if joined.node_of_entry is None else moved[joined.node_of_entry],
        graph_ids,
        found.get("graph"),
        np.concatenate([[0], np.cumsum(np.bincount(owner, minlength=len(graph_ids)))]),
    )
