"""Which of a file's first rows are a title or comments, which is the header, and where the data starts."""

import re
from collections.abc import Sequence
from itertools import permutations

from gnnbench.data.files import names
from gnnbench.data.files.smiles import are_molecules, is_molecule

type Row = Sequence[str | None]
_NUMERAL = re.compile(r"[-+]?[\d.,:/ -]*\d([eE][-+]?\d+)?")
_MOST_ABOVE = 30


def find_header(file: str, rows: Sequence[Row], header: bool | None) -> tuple[int, Row | None, list[str]]:
    """The first row of data, the names of the columns if the file has them, and notes for the user."""
    start = next((at for at in range(len(rows)) if not _is_comment(rows[at], rows[at + 1 :])), len(rows))
    if start and (titles := _commented_names(rows[start - 1])) and len(titles) == _filled(rows[-1]):
        return start, titles, []
    if start == len(rows):
        return start, None, []
    first = _first_of_table(rows, start)
    notes = []
    if first > start:
        title = next(filter(None, rows[start]), "")
        notes.append(
            f'{file}: the {first - start} row(s) above the table, from "{title[:60]}", are not read.'
        )
    top, below = rows[first], rows[first + 1 :]
    named = _shows_header(top, below)
    if named is None and (named := header) is None:
        named = not _resembles(top, below)
        notes.append(
            f"{file}: the first row ({', '.join(filter(None, top))[:60]}) is taken for "
            f"{'the names of the columns' if named else 'data'}. If not, set data.header = {str(not named).lower()}."
        )
    if not named:
        return first, None, notes
    # A column without a name belongs to the table when most rows fill it.
    used = [at for at, name in enumerate(top) if name or 2 * sum(bool(row[at]) for row in below) > len(below)]
    return first + 1, [(top[0] or "").lstrip("#% ") or None, *top[1 : max(used, default=0) + 1]], notes


def _filled(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _is_comment(row: Row, below: Sequence[Row]) -> bool:
    """A hashtag is no comment."""
    first = row[0] or ""
    if re.match(r"[#%]+\s|%|```|sep=", first):
        return True
    return (
        bool(below) and first.startswith("#") and (_filled(row) != _filled(below[-1]) or _is_mark(row, below))
    )


def _is_mark(row: Row, below: Sequence[Row]) -> bool:
    """A lone # starts a comment, unless it heads a column of row numbers."""
    return row[0] == "#" and not any(names.is_key(cell) for cell in row[1:] if cell)


def _commented_names(row: Row) -> Row | None:
    """SNAP names its columns in the last comment: `# FromNodeId  ToNodeId`."""
    titles = [name for cell in row if cell and (name := cell.lstrip("#% "))]
    titles = titles[0].split() if len(titles) == 1 else titles
    return titles if sum(map(names.is_key, titles)) > 1 or titles[:1] in (["id"], ["node"]) else None


def _first_of_table(rows: Sequence[Row], start: int) -> int:
    """Below a title comes a fuller row with the name of a key in it, or else the first row of several cells."""
    window = range(start, min(start + _MOST_ABOVE, len(rows)))
    for at in window:
        above = (row for row in rows[start:at] if not _is_caption(row))
        if _names_keys(rows[at], rows[at + 1 :]) and all(_filled(row) < _filled(rows[at]) for row in above):
            return at
    if 2 * sum(_filled(row) == 1 for row in rows[start:]) > len(rows) - start:
        return start
    return next((at for at in window if not _is_caption(rows[at])), start)


def _is_caption(row: Row) -> bool:
    first = next(filter(None, row), "")
    return not _NUMERAL.fullmatch(first) and (_filled(row) == 1 or first.endswith(":"))


def _names_keys(top: Row, below: Sequence[Row]) -> bool:
    cells = [cell for cell in top[:64] if cell and len(cell) < 40]
    recurring = {cell for row in below for cell in row[:64]}
    if any(names.is_key(cell) and cell not in recurring for cell in cells):
        return True
    generic = [cell for cell in cells if names.words(cell)[:1] in (("node",), ("id",))]
    return (
        not recurring & {*cells}
        and any(names.are_twins(*pair) for pair in permutations(generic, 2))
        and not _resembles(top, below)
    )


def _shows_header(top: Row, below: Sequence[Row]) -> bool | None:
    """None when every column holds text, so that names cannot be told from data."""
    numeric = [at for at in range(min(len(top), 256)) if _holds_numbers([row[at] for row in below])]
    worded = [at for at in numeric if (cell := top[at]) and not _NUMERAL.fullmatch(cell)]
    numbered = [at for at in numeric if top[at] and at not in worded]
    counted = [cell for cell in top if cell and cell.isdigit()]
    if len(counted) > 2 and counted == [str(number) for number in range(len(counted))] and _filled(top) > 3:
        return True  # How pandas names the columns of an array.
    if len(worded) > len(numbered) or (_names_keys(top, below) and not (numbered and _resembles(top, below))):
        return True
    starts_list = any(
        len(cell) > 2
        and "C" in cell.upper()
        and is_molecule(cell)
        and are_molecules(r[at] for r in (top, *below))
        for at, cell in enumerate(top[:256])
        if cell
    )
    return False if numbered or starts_list else None


def _holds_numbers(cells: Row) -> bool:
    filled = [cell for cell in cells if cell]
    return 2 * sum(bool(_NUMERAL.fullmatch(cell)) for cell in filled) > len(filled)


def _resembles(top: Row, below: Sequence[Row]) -> bool:
    """Whether a cell of the row occurs again, or its first cell differs from another in digits alone."""
    if {cell for cell in top if cell} & {cell for row in below for cell in row}:
        return True
    shapes = {re.sub(r"\d+", "0", row[0]) for row in below if row[0]}
    return re.sub(r"\d+", "0", top[0] or "") in shapes
