"""Node features from a file of their own: a .npy matrix, JSON lists, or (node, feature, value) rows."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gnnbench.config.data import Data
from gnnbench.data.files import names
from gnnbench.data.files.columns import distinct, look_up, read_columns, texts
from gnnbench.data.files.sheets import Database, Sheet, sheet_of
from gnnbench.data.files.spelling import sample_cells, spellings
from gnnbench.data.raw import reading
from gnnbench.dataset import Matrix
from gnnbench.errors import InputError

_LARGEST_POSITION = 1_000_000


@dataclass(frozen=True, eq=False)
class Entries:
    """Sparse features: one row of `sheet` for each entry."""

    sheet: Sheet
    node: str
    """The sheet's columns that hold the node's id and the feature's."""
    feature: str
    values: np.ndarray


def is_long(sheet: Sheet) -> bool:
    """Whether its rows are (node, feature) or (node, feature, value), so that nodes repeat."""
    columns = list(sheet.columns)
    if len(columns) < 2 or (len(columns) > 3 and "value" not in map(names.fold, columns)):
        return False
    key = sheet.columns[max(columns, key=names.id_score)]
    repeats = sheet.select(f"count(DISTINCT {key})")[0][0] < sheet.rows
    return repeats and (not sheet.named or sum(map(names.is_feature_id, columns)) == 1)


def long_entries(sheet: Sheet, data: Data) -> Entries:
    columns = list(sheet.columns)
    feature = next(filter(names.is_feature_id, columns), columns[1])
    node, *value = sorted(
        (name for name in columns if name != feature), key=lambda name: -names.id_score(name)
    )
    value = [name for name in value if names.same(name, "value")] or value
    values = np.ones(sheet.rows)
    if value:
        spelled = spellings(sheet, {value[0]: sample_cells(sheet)[value[0]]}, {value[0]}, data)
        read, strays = read_columns(sheet, spelled)
        if problem := spelled[value[0]].doubt or strays.get(value[0]):
            raise InputError(problem.removesuffix("That is read as a blank.").strip())
        values = np.nan_to_num(read[value[0]].values)
    return Entries(sheet, sheet.columns[node], sheet.columns[feature], values)


def json_entries(db: Database, file: Path) -> Entries:
    """`{"node": [feature ids]}`, `{"node": {"feature": value}}`, or for each node a vector of fractions."""
    with reading(file):
        content = file.read_bytes()
        nodes = json.loads(gzip.decompress(content) if file.suffix.lower() == ".gz" else content)
    expected = f'{file.name} must give each node a list of feature ids, like {{"node7": [3, 15]}}'
    if not isinstance(nodes, dict) or not nodes:
        raise InputError(f"{expected}.")
    vectors = any(
        isinstance(entry, float) for row in nodes.values() if isinstance(row, list) for entry in row
    )
    owners, features, values = [], [], []
    for node, row in nodes.items():
        if isinstance(row, list):
            pairs = list(enumerate(row)) if vectors else [(feature, 1) for feature in row]
        else:
            pairs = list(row.items()) if isinstance(row, dict) else [(row, None)]
        # An entry with no feature keeps a node whose list is empty.
        for feature, value in pairs or [("", 0)]:
            if (
                not isinstance(feature, int | str)
                or not isinstance(value, int | float)
                or not abs(value) < 1e38
            ):
                raise InputError(f'{expected}, but "{node}" has {str(row)[:60]}.')
            owners.append(node)
            features.append(str(feature))
            values.append(value)
    sheet = sheet_of(
        db, file.name, [("node", np.array(owners, object)), ("feature", np.array(features, object))]
    )
    return Entries(sheet, "c0", "c1", np.array(values, float))


def sparse_matrix(entries: Entries, node_of_row: np.ndarray, nodes: int) -> tuple[Matrix, tuple[str, ...]]:
    """The matrix and the names of its columns. Feature ids that are whole numbers are also their positions."""
    from scipy.sparse import csr_array

    sheet = entries.sheet
    dictionary = distinct(sheet, f"SELECT {entries.feature} AS key FROM {sheet.table}")
    features, known = look_up(sheet, entries.feature, dictionary), texts(sheet, dictionary)
    usable = (features >= 0) & (node_of_row >= 0)
    features, values = features[usable], entries.values[usable]
    titles = tuple(name.decode() for name in known)
    if (
        np.char.isdigit(known).all()
        and known.itemsize < 8
        and known.astype(int).max(initial=0) <= _LARGEST_POSITION
    ):
        features = known.astype(int)[features]
        titles = tuple(map(str, range(features.max(initial=-1) + 1)))
    width = len(titles)
    cells, first, group = np.unique(
        node_of_row[usable].astype(np.int64) * width + features, return_index=True, return_inverse=True
    )
    if (clash := np.flatnonzero(values != values[first][group])).size:
        raise InputError(
            f"{sheet.file}: {sheet.name_rows(np.flatnonzero(usable)[clash])} gives another value for a node and "
            "feature that an earlier row has. Keep one row for each."
        )
    return csr_array((values[first], np.divmod(cells, max(width, 1))), shape=(nodes, width)), titles


def open_npy(file: Path) -> np.ndarray:
    with reading(file):
        array = np.load(file, mmap_mode="r")
    if (
        not isinstance(array, np.ndarray)
        or array.ndim not in (1, 2)
        or array.dtype.kind not in "biuf"
        or not array.size
    ):
        raise InputError(f"{file.name} must hold one matrix of real numbers, with a row for each node.")
    return array


def npy_matrix(file: Path, nodes: Sheet | None, row_of_node: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Its rows are those of the table of nodes. Without that table, row 0 is the node with the id 0."""
    array = open_npy(file)
    if nodes and len(array) != nodes.rows:
        raise InputError(
            f"{file.name} has {len(array):,} rows and {nodes.file} has {nodes.rows:,}. Give one for each node."
        )
    if nodes is None:
        if len(ids) != len(array):
            stray = np.setdiff1d(ids, np.arange(len(array)).astype("S"))[0].decode()
            raise InputError(
                f'{file.name} has rows for the nodes 0 to {len(array) - 1}, but the edges name "{stray}". '
                "Add a table of nodes whose ids are in the order of the matrix's rows."
            )
        row_of_node = ids.astype(np.int64)
    matrix = np.asarray(array[row_of_node])
    matrix[row_of_node < 0] = 0
    return matrix
