"""The cells of a sheet as arrays, and tables of such arrays put in another order."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gnnbench.data.files.sheets import Sheet, new_name
from gnnbench.data.files.spelling import BLANKS, NUMBER_BLANKS, Spelling
from gnnbench.dataset import Column
from gnnbench.errors import InputError

MAX_DISTINCT = 200_000
"""A column with more different texts than this is not read."""
MAX_ID_BYTES = 2**32
_BOOLEANS = ({"true", "false"}, {"yes", "no"}, {"y", "n"}, {"t", "f"}, {"true"}, {"false"})


def look_up(sheet: Sheet, key: str, dictionary: str) -> np.ndarray:
    """int32 [rows]: the `position` of each row's `key` in the table `dictionary`, or -1 for a blank."""
    # Hashes join faster than texts, and exactly, when no two keys of the dictionary collide.
    exact = sheet.db.execute(f"SELECT count(DISTINCT hash(key)) = count(*) FROM {dictionary}").fetchall()[0][
        0
    ]
    match = f"hash({key}) = hash(key)" if exact else f"{key} = key"
    query = f"SELECT row::INTEGER AS row, position FROM {sheet.table} JOIN {dictionary} ON {match}"
    found = sheet.db.execute(query).fetchnumpy()
    positions = np.full(sheet.rows, -1, np.int32)
    positions[found["row"]] = found["position"]
    return positions


def distinct(sheet: Sheet, keys: str, order: str = "strlen(key), key") -> str:
    """A dictionary of what the query `keys` gives as `key`. The usual order puts 2 before 10."""
    table = new_name()
    sheet.db.execute(
        f"CREATE TABLE {table} AS SELECT (row_number() OVER (ORDER BY {order}) - 1)::INTEGER AS position, * "
        f"FROM (SELECT DISTINCT * FROM ({keys}) WHERE key NOT NULL) ORDER BY position"
    )
    return table


def texts(sheet: Sheet, table: str, sql: str = "key") -> np.ndarray:
    """One expression over a table, as UTF-8 byte strings. Each is as wide as the longest."""
    rows, longest = sheet.db.execute(f"SELECT count(*), max(strlen({sql})) FROM {table}").fetchall()[0]
    if rows * (longest or 0) > MAX_ID_BYTES:
        raise InputError(
            f"{sheet.file} has an id of {longest:,} characters among {rows:,}. Is that column the ids?"
        )
    ids = np.zeros(rows, f"S{longest or 1}")
    result, done = sheet.db.execute(f"SELECT encode(coalesce({sql}, '')) FROM {table}"), 0
    while chunk := result.fetchmany(2**16):
        ids[done : done + len(chunk)] = [cell for (cell,) in chunk]
        done += len(chunk)
    return ids


def read_columns(sheet: Sheet, spelled: Mapping[str, Spelling]) -> tuple[dict[str, Column], dict[str, str]]:
    """Columns in the file's row order, with no role yet, and a note for each that has unreadable cells."""
    numeric = [name for name, spelling in spelled.items() if spelling.kind != "text"]
    columns, notes = {}, {}
    if numeric:
        selected = ", ".join(
            f"coalesce({spelled[name].sql}, 'nan') AS v{at}" for at, name in enumerate(numeric)
        )
        arrays = sheet.db.execute(f"SELECT {selected} FROM {sheet.table}").fetchnumpy()
        for name, array in zip(numeric, arrays.values(), strict=True):
            values = np.asarray(array)
            if not (finite := np.isfinite(values)).all():
                values = np.where(finite, values, np.nan)
                notes[name] = _strays(sheet, name, spelled[name])
            columns[name] = Column("ignored", values)
    for name in spelled.keys() - columns.keys():
        if (
            sheet.rows <= MAX_DISTINCT
            or sheet.select(f"approx_count_distinct({spelled[name].sql})")[0][0] <= MAX_DISTINCT
        ):
            columns[name] = _text_column(sheet, spelled[name].sql)
    ordered = sorted(columns, key=str.casefold)
    return {name: columns[name] for name in ordered}, {name: note for name, note in notes.items() if note}


def take(columns: Mapping[str, Column], rows: np.ndarray) -> dict[str, Column]:
    """The given rows, where -1 is a row of blanks."""
    absent = np.flatnonzero(rows < 0)

    def taken(column: Column) -> Column:
        values = column.values[rows] if len(column.values) else np.empty(len(rows), column.values.dtype)
        values[absent] = np.nan if column.categories is None else -1
        return replace(column, values=values)

    return {name: taken(column) for name, column in columns.items()}


def is_filled(column: Column) -> np.ndarray:
    return ~np.isnan(column.values) if column.categories is None else column.values >= 0


def differs(column: Column, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    filled = is_filled(column)
    return (column.values[rows] != column.values[others]) & (filled[rows] | filled[others])


def sort_rows(keys: np.ndarray, ties: Sequence[np.ndarray]) -> np.ndarray:
    """The order of `keys`, and among equal ones that of the arrays `ties`: the same for any order of rows."""
    order = np.argsort(keys)
    ordered = keys[order]
    tied = np.zeros(len(keys), bool)
    tied[1:] = ordered[1:] == ordered[:-1]
    tied[:-1] |= tied[1:]
    rows = order[tied]
    order[tied] = rows[np.lexsort([*(values[rows] for values in reversed(ties)), keys[rows]])]
    return order


def _strays(sheet: Sheet, name: str, spelling: Spelling) -> str:
    column = sheet.columns[name]
    unread = (
        f"WHERE NOT coalesce(isfinite({spelling.sql}), false) AND lower({column}) NOT IN (SELECT unnest(?))"
    )
    rows = sheet.db.execute(
        f"SELECT row FROM {sheet.table} {unread} ORDER BY row", [NUMBER_BLANKS]
    ).fetchnumpy()["row"]
    if not len(rows):
        return ""
    example = sheet.select(column, f"WHERE row = {rows[0]}")[0][0]
    return (
        f'{sheet.file}: the column "{name}" holds no {spelling.kind} in {sheet.name_rows(np.asarray(rows))}, '
        f'but "{example[:40]}". That is read as a blank.'
    )


def _text_column(sheet: Sheet, sql: str) -> Column:
    dictionary = distinct(sheet, f"SELECT {sql} AS key FROM {sheet.table}", "key")
    codes = look_up(sheet, sql, dictionary)
    cells = [cell for (cell,) in sheet.db.execute(f"SELECT key FROM {dictionary}").fetchall()]
    usual = _usual_spellings(Counter(dict(zip(cells, np.bincount(codes + 1)[1:].tolist(), strict=True))))
    categories = sorted(set(usual.values()))
    position = {name: at for at, name in enumerate(categories)}
    recoded = np.array([*(position[usual[cell]] if cell in usual else -1 for cell in cells), -1], np.int32)
    return Column("ignored", recoded[codes], tuple(categories))


def _usual_spellings(cells: Counter[str]) -> dict[str, str]:
    """The commonest way to write each text that is no blank. In short codes, like Aa and AA, case counts."""
    plain = {cell: unicodedata.normalize("NFKC", cell).casefold().removesuffix(".") for cell in cells}
    if (words := set(plain.values()) - set(NUMBER_BLANKS)) in _BOOLEANS:
        return {cell: word for cell, word in plain.items() if word in words}
    forms = defaultdict(list)
    for cell, _ in cells.most_common():
        if plain[cell] not in BLANKS:
            forms[plain[cell] if len(cell) > 2 else cell].append(cell)
    return {cell: same[0] for same in forms.values() for cell in same}
