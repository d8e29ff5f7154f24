"""A table file as a DuckDB table of trimmed text, without the title, comments and empty rows around it.

Every cell stays text here, so that `007` and 19-digit ids survive. Nothing of the user's enters a query as
SQL: paths and values are bound, and the columns are called c0, c1, …
"""

import csv
import glob
import re
import secrets
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from gnnbench.config.data import ColumnRole, Data
from gnnbench.data.files import names
from gnnbench.data.files.header import Row, find_header
from gnnbench.errors import InputError
from gnnbench.paths import cache_dir

type Database = duckdb.DuckDBPyConnection
MAX_COLUMNS = 20_000
_HEAD_ROWS = 200
_SEPARATORS = ("\t", ";", ",", "|", " ")
_NO_SEPARATOR = "\x1e"
_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_SPACE = r"\x00\s\p{Zs}"
_UNTIDY = r"(strlen({0}) <> length({0}) OR {0} < '!' OR {0} = '\N' OR ascii(right({0}, 1)) < 33)"
"""Whether a cell is not ASCII, is a blank, or has a space at an end. A regular expression is far slower."""


@dataclass(frozen=True)
class Sheet:
    db: Database
    table: str
    """A view with the column `row`, which counts from 0, and one column of text for each name."""
    file: str
    rows: int
    columns: Mapping[str, str]
    """Each name, in the file's order, and its column in `table`."""
    named: bool = True
    """False when the file has no header, and its columns are called column1, column2, …"""
    separator: str | None = None
    notes: tuple[str, ...] = ()
    keys: tuple[ColumnRole, ...] = ()
    """The roles of the first columns, where the format fixes them."""

    def select(self, what: str, rest: str = "", *values: object) -> list[tuple[Any, ...]]:
        return self.db.execute(f"SELECT {what} FROM {self.table} {rest}", values).fetchall()

    def name_rows(self, rows: Sequence[int] | np.ndarray, most: int = 10) -> str:
        listed = ", ".join(f"{row + 1}" for row in rows[:most]) + (", …" if len(rows) > most else "")
        return f"data row {listed}" if len(rows) == 1 else f"{len(rows):,} data rows ({listed})"


@contextmanager
def database() -> Iterator[Database]:
    """In memory. What does not fit spills into the cache folder, not into the user's."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=cache_dir()) as spill,
        duckdb.connect(config=_SETTINGS | {"temp_directory": spill}) as db,
    ):
        db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        try:
            yield db
        except duckdb.OutOfMemoryException as error:
            raise MemoryError(str(error).partition("\n")[0]) from None


def new_name() -> str:
    return f"t{secrets.token_hex(6)}"


def open_sheet(db: Database, file: Path, data: Data, limit: int | None = None) -> Sheet:
    """With `limit`, only the file's first rows."""
    tail = f"LIMIT {limit}" if limit else ""
    try:
        if file.suffix.lower() in (".parquet", ".pq"):
            sheet = _open_parquet(db, file, tail)
        else:
            sheet = _open_text(db, file, data, tail)
    except (duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException, csv.Error) as error:
        raise InputError(f"{file.name} cannot be read as a table: {_cause(error, data)}") from None
    if not sheet.rows:
        raise InputError(f"{file.name} has no rows of data. Was it saved in full?")
    return sheet


def sheet_of(db: Database, file: str, columns: Sequence[tuple[str, np.ndarray]]) -> Sheet:
    """Named arrays of equal length: numbers, or objects that are text or None."""
    source, table = new_name(), new_name()
    db.register(source, {f"c{at}": values for at, (_, values) in enumerate(columns)})
    cells = ", ".join(f"c{at}::VARCHAR AS c{at}" for at in range(len(columns)))
    db.execute(f"CREATE TABLE {table} AS SELECT {cells} FROM {source}")
    db.unregister(source)
    _tidy(db, table)
    return view_sheet(db, table, file, [name for name, _ in columns])


def view_sheet(db: Database, table: str, file: str, header: Row, rows: range | None = None) -> Sheet:
    """Some rows of a table whose columns are c0, c1, …"""
    rows = range(_count(db, table)) if rows is None else rows
    view = new_name()
    db.execute(
        f"CREATE VIEW {view} AS SELECT rowid - {rows.start} AS row, * FROM {table} "
        f"WHERE rowid >= {rows.start} AND rowid < {rows.stop}"
    )
    titles = [names.without_type(name) if name else f"column{at + 1}" for at, name in enumerate(header)]
    seen: Counter[str] = Counter()
    columns = {}
    for at, title in enumerate(titles):
        seen[names.fold(title)] += 1
        repeat = seen[names.fold(title)]
        columns[title if repeat == 1 else f"{title} ({repeat})"] = f"c{at}"
    return Sheet(db, view, file, len(rows), columns)


def _tidy(db: Database, table: str) -> None:
    """Trim cells, give spaces and accents one spelling, and make blanks NULL. Few cells need any of it."""
    untidy = db.execute(f"SELECT bool_or({_UNTIDY.format('COLUMNS(*)')}) FROM {table}").fetchall()[0]
    for column in (f"c{at}" for at, found in enumerate(untidy) if found):
        spaced = (
            f"trim(regexp_replace(nfc_normalize(replace({column}, chr(0), ' ')), '[{_SPACE}]', ' ', 'g'))"
        )
        tidy = f"nullif(nullif({spaced}, ''), '\\N')"
        db.execute(
            f"UPDATE {table} SET {column} = {tidy} "
            f"WHERE {_UNTIDY.format(column)} AND {column} IS DISTINCT FROM {tidy}"
        )


def _count(db: Database, table: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM {table}").fetchall()[0][0])


def _open_parquet(db: Database, file: Path, tail: str) -> Sheet:
    source, path = "read_parquet(?, hive_partitioning = false)", [glob.escape(str(file))]
    header = [row[0].strip() for row in db.execute(f"DESCRIBE FROM {source}", path).fetchall()]
    cells = ", ".join(f"#{at + 1}::VARCHAR AS c{at}" for at in range(len(header)))
    table = new_name()
    db.execute(f"CREATE TABLE {table} AS SELECT {cells} FROM {source} {tail}", path)
    _tidy(db, table)
    return view_sheet(db, table, file.name, header)


def _open_text(db: Database, file: Path, data: Data, tail: str) -> Sheet:
    scan = (
        "read_csv($path, auto_detect = false, header = false, null_padding = true, hive_partitioning = false, "
        "columns = $columns, delim = $delim, quote = $quote, escape = $quote, encoding = $encoding, "
        "compression = $compression, parallel = $parallel, strict_mode = false)"
    )
    options: dict[str, Any] = {
        "path": glob.escape(str(file)),
        "encoding": data.encoding,
        "compression": "gzip" if file.suffix.lower() == ".gz" else "none",
        "parallel": True,
        "columns": {"line": "VARCHAR"},
        "delim": _NO_SEPARATOR,
        "quote": "",
    }
    head = db.execute(f"FROM {scan} LIMIT {_HEAD_ROWS}", options).fetchall()
    lines = [line for (line,) in head if line and line.strip()]
    separator, width = _separator(file.name, lines)
    # One column more than the table has, which only a row with too many cells fills.
    columns = [f"c{at}" for at in range(width + 1)]
    if separator == " " and '"' not in "".join(lines):
        cells = [f"cells[{at + 1}]" for at in range(width + 1)]
        words = "list_filter(string_split(replace(line, chr(9), ' '), ' '), lambda cell: cell <> '')"
        scan = f"(SELECT {words} AS cells FROM {scan})"
    else:
        cells = columns
        options |= {"columns": dict.fromkeys(columns, "VARCHAR"), "delim": separator, "quote": '"'}
    table = new_name()
    listed = ", ".join(columns)
    load = (
        f"CREATE TABLE {table} AS FROM (SELECT {', '.join(cells)} FROM {scan} {tail}) AS cells({listed}) "
        f"WHERE ascii(c0) BETWEEN 33 AND 126 OR regexp_matches(concat({listed}), '[^{_SPACE}]')"
    )
    notes = _load(db, load, options, table, file.name)
    _tidy(db, table)
    sheet = _framed(db, table, file.name, data)
    return replace(sheet, separator=separator, notes=(*notes, *sheet.notes))


def _load(db: Database, load: str, options: dict[str, Any], table: str, file: str) -> list[str]:
    """A stray quote makes one cell of the lines after it, so no cell of several lines passes unremarked."""
    broken = f"SELECT left(concat_ws(',', *COLUMNS(*)), 40) FROM {table} "
    broken += "WHERE regexp_matches(concat(*COLUMNS(*)), '[\\r\\n].')"
    try:
        db.execute(load, options)
    except duckdb.Error as error:
        if "quoted new lines" not in str(error):
            raise
        db.execute(load, options | {"parallel": False})
        rows = db.execute(broken).fetchall()
        return [
            f"{file}: {len(rows):,} row(s) go on over several lines, in quotes: {row!r}…"
            for (row,) in rows[:1]
        ]
    for (row,) in db.execute(f"{broken} AND rowid = {_count(db, table) - 1}").fetchall():
        raise InputError(f"{file}: a quote in the row {row!r} is never closed. Close it, or take it out.")
    return []


def _separator(file: str, lines: list[str]) -> tuple[str, int]:
    """The separator that cuts the most lines into one number of cells, and the most cells that it gives.

    DuckDB's sniffer does not try spaces, and takes a title for the table.
    """
    if not lines:
        raise InputError(f"{file} is empty. Was it saved in full?")
    body = [line for line in lines if not re.match(r"[#%]+(\s|$)", line)] or lines
    best = (0.0, ",", 1)
    for separator in _SEPARATORS:
        spaced = (" ".join(line.split()) for line in body) if separator == " " else body
        widths = [
            len(row) for row in csv.reader(spaced, delimiter=separator, skipinitialspace=separator != "\t")
        ]
        width, times = Counter(widths).most_common(1)[0]
        # An earlier separator wins a near tie: commas and spaces also occur inside cells.
        if width > 1 and times / len(widths) > best[0] * 1.5:
            best = (times / len(widths), separator, max(widths))
    if best[2] > MAX_COLUMNS:
        raise InputError(
            f"{file} has more than {MAX_COLUMNS:,} columns. Give so many features as a .npy file in data.features."
        )
    return best[1:]


def _framed(db: Database, table: str, file: str, data: Data) -> Sheet:
    """Find the header and the rows of data among all that the file holds."""
    head = db.execute(f"FROM {table} LIMIT {_HEAD_ROWS}").fetchall()
    start, header, notes = find_header(file, head, data.header)
    stop = _count(db, table)
    for last in db.execute(f"FROM {table} WHERE rowid = {stop - 1} AND rowid > {start}").fetchall():
        first = next(filter(None, last), "")
        if re.fullmatch(r"(grand )?totals?:?|sum:?|```", first, re.IGNORECASE):
            stop -= 1
            notes.append(f'{file}: the last row, "{first}", is not read as data.')
    titles = header or [None] * _usual_width(head[start:])
    sheet = view_sheet(db, table, file, titles, range(start, max(start, stop)))
    spare = ", ".join(f"c{at}" for at in range(len(titles), len(head[0]))) if head else ""
    # A comment among the data loses its first cell, and is then counted with the rows that lack a key.
    db.execute(f"UPDATE {table} SET c0 = NULL WHERE c0 IN ('#', '%') OR starts_with(c0, '# ')")
    overfull = f"WHERE coalesce({spare}) NOT NULL AND c0 NOT NULL"
    if spare and (rows := [row for (row,) in sheet.select("row", f"{overfull} LIMIT 1")]):
        raise InputError(
            f"{file}: {sheet.name_rows(rows)} has more than the {len(titles)} cells of the others. "
            "Put quotes around a cell that holds the separator, and a name above each column."
        )
    return replace(sheet, named=header is not None, notes=tuple(notes))


def _usual_width(rows: Sequence[Row]) -> int:
    return max((at + 1 for row in rows for at, cell in enumerate(row) if cell), default=0)


def _cause(error: Exception, data: Data) -> str:
    text = str(error)
    if re.search(r"unicode|encod|utf", text.partition("Possible")[0], re.IGNORECASE):
        return f"it is not {data.encoding} text. Save it as CSV in UTF-8, or set data.encoding."
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("Original Line")]
    return f"{' '.join(lines[:2]).partition('Possible')[0][:240].rstrip('. ')}. Correct it, or save it again."
