"""The files of a `[data]` section, opened, with the keys of each table found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gnnbench.config.data import Data
from gnnbench.config.facts import Level
from gnnbench.data.files import keys
from gnnbench.data.files.ends import find_ends
from gnnbench.data.files.features import Entries, is_long, json_entries, long_entries
from gnnbench.data.files.formats import FORMATS, Described, read_format, suffix_of
from gnnbench.data.files.keys import Keyed
from gnnbench.data.files.parts import assign_parts, files_in
from gnnbench.data.files.sheets import Database, Sheet, new_name, open_sheet, view_sheet


@dataclass(frozen=True)
class Sources:
    name: str
    sheets: dict[Level, Sheet]
    features: Entries | Path | None = None
    directed: bool | None = None
    """What the format declares."""


def with_parts(data: Data) -> Data:
    """`path` may be a folder of tables, or one table: the same section with each file under its own key."""
    if data.path is None or (data.path.is_file() and suffix_of(data.path) in FORMATS):
        return data
    parts = assign_parts(files_in(data.path) if data.path.is_dir() else [data.path], data)
    return Data.model_validate(data.model_dump() | {"path": None} | parts)


def open_sources(db: Database, data: Data, limit: int | None = None) -> Sources:
    data = with_parts(data)
    if data.path:
        return described(data.path.name.partition(".")[0], read_format(db, data.path))
    files: dict[Level, Path | None] = {
        "edge": data.edges,
        "node": data.nodes,
        "graph": data.graphs or data.molecules,
    }
    sheets = {level: open_sheet(db, file, data, limit) for level, file in files.items() if file}
    features: Entries | Path | None = data.features
    if data.features and suffix_of(data.features) == ".json":
        features = json_entries(db, data.features)
    elif data.features and suffix_of(data.features) != ".npy":
        sheet = open_sheet(db, data.features, data, limit)
        features = long_entries(sheet, data) if is_long(sheet) else None
        if features is None:
            sheets["node"] = _side_by_side(sheets["node"], sheet, data) if "node" in sheets else sheet
    first = next(filter(None, files.values()))
    generic = first.name.lower().startswith(("edges", "edgelist", "links", "transactions"))
    return Sources(first.parent.name if generic else first.name.partition(".")[0], sheets, features)


def described(name: str, graph: Described) -> Sources:
    sheets: dict[Level, Sheet] = {"node": graph.nodes}
    if graph.edges:
        sheets["edge"] = graph.edges
    return Sources(name, sheets, directed=graph.directed)


def find_keys(sources: Sources, data: Data, labels: Sequence[str]) -> dict[Level, Keyed]:
    tables = {
        level: keys.with_given(
            sheet, level, getattr(data, f"{level}_columns"), () if level == "edge" else labels
        )
        for level, sheet in sources.sheets.items()
    }
    edges, nodes, graphs = tables.get("edge"), tables.get("node"), tables.get("graph")
    if graphs and not edges:
        keys.find_smiles(graphs)
    if graphs:
        keys.find_id(graphs, required=edges is not None)
    if nodes:
        keys.find_id(nodes, required=True)
    if edges:
        # The ends come first, as `target` is one even when the nodes have a label of that name.
        find_ends(edges, nodes)
        keys.mark_labels(edges, labels)
        keys.find_id(edges, required=False)
    if nodes and edges:
        keys.match_id(nodes, edges)
    return tables


def _side_by_side(nodes: Sheet, more: Sheet, data: Data) -> Sheet:
    """Two tables of nodes, such as labels and features, joined on their ids."""
    given = {name: role for name, role in data.node_columns.items() if role == "id"}
    left, right = keys.with_given(nodes, "node", given), keys.with_given(more, "node", {})
    keys.find_id(left, required=True)
    keys.find_id(right, required=True)
    a, b = f"a.{left.sql('id')}", f"b.{right.sql('id')}"
    columns = [(left.column("id"), f"coalesce({a}, {b})")]
    for alias, keyed in (("a", left), ("b", right)):
        columns += [
            (name, f"{alias}.{sql}") for name, sql in keyed.sheet.columns.items() if sql != keyed.sql("id")
        ]
    table = new_name()
    nodes.db.execute(
        f"CREATE TABLE {table} AS SELECT {', '.join(f'{sql} AS c{at}' for at, (_, sql) in enumerate(columns))} "
        f"FROM {nodes.table} a FULL JOIN {more.table} b ON {a} = {b} ORDER BY a.row, b.row"
    )
    joined = view_sheet(nodes.db, table, f"{nodes.file} with {more.file}", [name for name, _ in columns])
    return replace(joined, separator=nodes.separator, notes=nodes.notes + more.notes, keys=("id",))
