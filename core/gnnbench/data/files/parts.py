"""Which of the user's files holds the edges, the nodes, the features, the graphs or the molecules."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gnnbench.config.data import Data
from gnnbench.data.files import names
from gnnbench.data.files.ends import named_ends
from gnnbench.data.files.features import is_long
from gnnbench.data.files.formats import FORMATS, suffix_of
from gnnbench.data.files.keys import is_unique, smiles_like, with_given
from gnnbench.data.files.sheets import Database, database, open_sheet
from gnnbench.errors import InputError

PARTS = ("path", "edges", "nodes", "features", "graphs", "molecules")
_TABLES = (
    ".csv", ".tsv", ".tab", ".txt", ".dat", ".parquet", ".pq", ".edges", ".edgelist", ".el", ".nodes", ".cites",
    ".content", ".labels", ".smi",
)  # fmt: skip
SUFFIXES = (*_TABLES, *FORMATS, ".json", ".npy", ".npz", ".gz")
_PROSE = names.vocabulary("readme license licence citing citation metadata notes predictions embeddings")
_NAMED = {
    "features": names.vocabulary("features feature feats attributes"),
    "edges": names.vocabulary("edges edge edgelist links relationships rels cites routes transactions"),
    "nodes": names.vocabulary("nodes node vertices content labels target targets"),
}
_FIRST_ROWS = 200


def files_in(folder: Path) -> list[Path]:
    """Its own data files, without a README and the like."""
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.is_file()
        and suffix_of(file) in SUFFIXES
        and not file.name.startswith(".")
        and not _PROSE & set(names.words(file.name))
    ]
    if not files:
        raise InputError(f"{folder} holds no table or graph file. These end in: {' '.join(SUFFIXES)}")
    return files


def assign_parts(
    files: Sequence[Path], data: Data, given: Mapping[str, Path] | None = None
) -> dict[str, Path]:
    """The key of `[data]` for each file, besides those `given`. `data` says how the tables are written."""
    parts = dict(given or {})
    files = [file for file in dict.fromkeys(files) if file not in parts.values()]
    with database() as db:
        guesses = {file: _part_of(db, file, data) for file in files}
        if not {"edges", "path", "molecules"} & {*parts, *guesses.values()}:
            guesses[_likeliest_edges(db, guesses, data)] = "edges"
    for file, guess in guesses.items():
        second = guess == "nodes" and "nodes" in parts and "features" not in [*parts, *guesses.values()]
        part = "features" if second else guess
        if part in parts:
            raise InputError(
                f"Both {parts[part].name} and {file.name} look like the {'graph' if part == 'path' else part}. "
                "Leave one out, or give each its part, as in --set data.edges=FILE --set data.nodes=FILE."
            )
        parts[part] = file
    if len(parts) > 1 and (whole := parts.get("path") or parts.get("molecules")):
        raise InputError(f"{whole.name} is a whole dataset, so it cannot go with other files. Give it alone.")
    return {part: parts[part] for part in PARTS if part in parts}


def _likeliest_edges(db: Database, guesses: Mapping[Path, str], data: Data) -> Path:
    """A chain, or the first rows of a large graph, list each source once, as a table of nodes does."""
    unsure = [file for file, part in guesses.items() if part == "nodes" and _by_name(file) is None]
    if len(unsure) > 1:
        sheets = {file: open_sheet(db, file, data) for file in unsure}
        unsure = [file for file, sheet in sheets.items() if not is_unique(sheet, next(iter(sheet.columns)))]
    if len(unsure) != 1:
        raise InputError(
            f"No table of edges or of SMILES is among {', '.join(file.name for file in guesses)}. "
            "Add that file, or name it with --set data.edges=FILE."
        )
    return unsure[0]


def _by_name(file: Path) -> str | None:
    """The last telling word counts: air-routes-nodes.csv holds nodes."""
    words = reversed(names.words(file.name))
    return next((part for word in words for part, known in _NAMED.items() if word in known), None)


def _part_of(db: Database, file: Path, data: Data) -> str:
    suffix = suffix_of(file)
    if suffix in FORMATS or suffix == ".npz":
        return "path"
    if suffix in (".npy", ".json"):
        return "features"
    if suffix in (".xlsx", ".xls", ".ods", ".zip", ".pt", ".pkl", ".pickle"):
        raise InputError(
            f"{file.name} is a {suffix} file, which is not read. Save its tables as CSV or Parquet."
        )
    keyed = with_given(open_sheet(db, file, data, _FIRST_ROWS), "node", {})
    sheet, columns = keyed.sheet, list(keyed.sheet.columns)
    key = max(columns, key=names.id_score)
    try:
        ends: Sequence[str] = named_ends(keyed) or ()
    except InputError:
        ends = columns
    # Beside a column of ids, a pair such as x and y is two features.
    has_ends = ends and (names.id_score(key) < 3 or key in ends or sum(map(names.is_key, ends)) > 1)
    named_by_user = {
        names.fold(name) for name, role in data.edge_columns.items() if role in ("source", "target")
    }
    told = sheet.named and named_by_user & set(map(names.fold, columns))
    if told or (has_ends and _by_name(file) != "nodes"):
        return "edges"
    if _by_name(file) is None and (any(map(names.is_smiles, columns)) or smiles_like(keyed.samples)):
        return "molecules"
    if sheet.named and is_long(sheet):
        return "features"
    if (graph := keyed.column("graph")) and is_unique(sheet, graph):
        return "graphs"
    return _by_name(file) or ("nodes" if names.id_score(key) == 3 or is_unique(sheet, key) else "edges")
