"""Whether a column holds numbers, dates or text, and the SQL that reads them as the file spells them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import duckdb

from gnnbench.config.data import Data
from gnnbench.data.files.sheets import Sheet
from gnnbench.errors import InputError

BLANKS = ("n/a", "nan", "null", "#n/a", "?", "<na>")
NUMBER_BLANKS = (*BLANKS, "na", "none", "-", "--", ".", "nat", "missing")
"""Among numbers these are blanks too. Among names they can be names."""
_SAMPLE_ROWS, _SAMPLE_CELLS, _WIDE = 2000, 100_000, 50
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_CODE = re.compile(r"0\d+|\d{16,}")
_UNIT = r"^[$€£¥] ?|( ?[%$€£¥]| [^ 0-9]{1,8})$"
_BY_MARK = {
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?([eE][-+]?\d+)?", re.ASCII),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?([eE][-+]?\d+)?", re.ASCII),
}
_NEGATIVES = ((r"^[−–]", "-"), (r"^\(([0-9.,]+)\)$", r"-\1"), (r"^([0-9.,]+)-$", r"-\1"))
_DATE_LIKE = re.compile(
    r"(\d{1,4}([-/.])\w{1,9}\2\d{1,4}|(\d{1,2} [A-Za-z]{3,9}|[A-Za-z]{3,9} \d{1,2},?) \d{4})([ T].*)?"
)
_ORDERS = ("%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y")
_MONTH_NAMES = ("%d %b %Y", "%d-%b-%y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y")
_DAYS = (
    *(order.replace("/", mark) for mark in "/-." for order in _ORDERS),
    *(form.replace("%b", month) for month in ("%b", "%B") for form in _MONTH_NAMES),
    "%Y.%m.%d",
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


@dataclass(frozen=True)
class Spelling:
    kind: Literal["number", "date", "text"]
    sql: str
    """The column as a DOUBLE, which for dates is seconds, or as text."""
    doubt: str | None = None
    """Why it could also be read another way, and what settles it."""


def sample_cells(sheet: Sheet) -> dict[str, list[str]]:
    """Filled cells of each column, from rows spread over the file."""
    stride = max(sheet.rows // min(_SAMPLE_ROWS, max(_SAMPLE_CELLS // len(sheet.columns), 100)), 1)
    rows = sheet.select(", ".join(sheet.columns.values()), f"WHERE row % {stride} = 0")
    samples = {}
    for at, (name, column) in enumerate(sheet.columns.items()):
        cells = [row[at] for row in rows if row[at] is not None]
        if stride > 1 and len(cells) < 20:
            cells = [
                cell for (cell,) in sheet.select(column, f"WHERE {column} NOT NULL LIMIT {_SAMPLE_ROWS}")
            ]
        samples[name] = cells
    return samples


def spellings(
    sheet: Sheet, samples: Mapping[str, Sequence[str]], numeric: set[str], data: Data
) -> dict[str, Spelling]:
    """For each column of `samples`. Those in `numeric` must not be text."""
    counts = {name: _without_blanks(Counter(cells)) for name, cells in samples.items()}
    marks = {name: _marks(cells, name in numeric) for name, cells in counts.items()}
    shown = {found[0] for found in marks.values() if len(found) == 1}
    file_mark = data.decimal or (shown.pop() if len(shown) == 1 else None)
    found = {}
    for name, cells in counts.items():
        if date := _date(sheet, name, cells, data.date_format):
            found[name] = date
        elif marks[name] or name in numeric:
            found[name] = _number(sheet, name, cells, marks[name], file_mark)
        else:
            found[name] = Spelling("text", sheet.columns[name])
    return found


def is_measure(cells: Sequence[str]) -> bool:
    """Whether these are fractions or dates, which ids are not."""
    fraction = re.compile(r"-?\d+[.,]\d*[1-9]\d*")
    return 2 * sum(bool(fraction.fullmatch(cell) or _DATE_LIKE.fullmatch(cell)) for cell in cells) > len(
        cells
    )


def _without_blanks(cells: Counter[str]) -> Counter[str]:
    return Counter({cell: times for cell, times in cells.items() if cell.lower() not in NUMBER_BLANKS})


def _bare(cells: Counter[str], sql: str = "") -> tuple[Counter[str], str]:
    """The cells and their SQL with a plain minus, and without a currency or unit if there is only one."""
    units = {found[0].strip() for cell in cells if (found := re.search(_UNIT, cell))}
    for pattern, plain in (*[(_UNIT, "")] * (len(units) == 1), *_NEGATIVES):
        if any(map(re.compile(pattern).search, cells)):
            cells = Counter(re.sub(pattern, plain, cell) for cell in cells.elements())
            sql = f"regexp_replace({sql}, '{pattern}', '{plain}')"
    return cells, sql


def _marks(cells: Counter[str], numeric: bool) -> tuple[str, ...]:
    """The decimal marks under which the cells are numbers, a stray one aside."""
    if not cells or (not numeric and any(map(_CODE.fullmatch, cells))):
        return ()
    if all(map(str.isdecimal, cells)):
        return tuple(_BY_MARK)
    cells, _ = _bare(cells)
    strays = {
        mark: [cell for cell in cells if not (pattern.fullmatch(cell) and re.search(r"\d", cell))]
        for mark, pattern in _BY_MARK.items()
    }
    fewest = min(strays.values(), key=len)
    rare = sum(cells[cell] for cell in fewest) <= max(cells.total() // 100, cells.total() >= 5)
    if len(fewest) == len(cells) or not (numeric or rare or 10 * len(fewest) <= len(cells)):
        return ()
    return tuple(mark for mark in strays if len(strays[mark]) == len(fewest))


def _number(
    sheet: Sheet, name: str, cells: Counter[str], marks: tuple[str, ...], file_mark: str | None
) -> Spelling:
    (bare, sql), doubt = _bare(cells, sheet.columns[name]), None
    mark = marks[0] if len(marks) == 1 else file_mark
    if mark is None:
        # 1,234 is either. So is 1.234, but only where semicolons hint at a locale with decimal commas.
        mark, unsure = ".", ",." if sheet.separator == ";" else ","
        if example := next((c for c in bare if set(c) & set(unsure) and _BY_MARK[","].fullmatch(c)), None):
            doubt = (
                f'{sheet.file}: "{example}" in the column "{name}" may have a decimal mark or a thousands mark. '
                'Set data.decimal to "," or ".".'
            )
    pattern, thousands = _BY_MARK[mark].pattern.replace("'", "''"), "," if mark == "." else "."
    digits = f"replace(regexp_replace({sql}, '[{thousands} '']', '', 'g'), ',', '.')"
    plain = f"try_cast({sql} AS DOUBLE)"
    grouped = f"try_cast(CASE WHEN regexp_full_match({sql}, '{pattern}') THEN {digits} END AS DOUBLE)"
    if mark == ",":
        return Spelling("number", grouped, doubt)
    # Planning the second form takes long for thousands of columns, so there the sample must call for it.
    simple = len(sheet.columns) > _WIDE and all(map(_PLAIN.fullmatch, bare))
    return Spelling("number", plain if simple else f"coalesce({plain}, {grouped})", doubt)


def _date(sheet: Sheet, name: str, cells: Counter[str], chosen: str | None) -> Spelling | None:
    column = sheet.columns[name]
    dated = [cell for cell in cells if _DATE_LIKE.fullmatch(cell)]

    def parsed(day: str) -> str:
        forms = ", ".join(f"'{(day + clock).replace(chr(39), chr(39) * 2)}'" for clock in _clocks(day))
        return f"epoch(try_strptime({column}, [{forms}]))"

    def share(sql: str) -> float:
        query = f"SELECT count({sql}) FROM (SELECT unnest(?::VARCHAR[]) AS {column})"
        return float(sheet.db.execute(query, [list(cells)[:200]]).fetchall()[0][0] / min(len(cells), 200))

    if chosen and cells:
        try:
            if share(parsed(chosen)) > 0.5:
                return Spelling("date", parsed(chosen))
        except duckdb.Error:
            raise InputError(f'data.date_format cannot be "{chosen}". An example: "%d/%m/%Y".') from None
    if 2 * len(dated) <= len(cells):
        return None
    if re.match(r"\d{4}[-/]", dated[0]):
        no_seconds = f"try_strptime({column}, '%Y-%m-%dT%H:%M%z')"
        iso = f"epoch(coalesce(try_cast({column} AS TIMESTAMPTZ), {no_seconds}))"
        return Spelling("date", iso) if share(iso) > 0.5 else None
    # A two-digit year also parses as %Y, in the first century: such a reading is left out.
    short = not re.search(r"\d{4}", dated[0].partition(":")[0])
    fitting = [day for day in _DAYS if ("%y" in day) == short and share(parsed(day)) > 0.2]
    if not fitting:
        return None
    read = sheet.select(", ".join(f"count({parsed(day)})" for day in fitting))[0]
    best, *others = (day for day, count in zip(fitting, read, strict=True) if count == max(read))
    doubt = None
    if others and (differ := sheet.select(column, f"WHERE {parsed(best)} <> {parsed(others[0])} LIMIT 1")):
        doubt = (
            f'{sheet.file}: "{differ[0][0]}" in the column "{name}" may have the day or the month first. '
            f'Set data.date_format to "{best}" or "{others[0]}".'
        )
    return Spelling("date", parsed(best), doubt)


def _clocks(day: str) -> Sequence[str]:
    return ("",) if re.search("%[HI]", day) else _CLOCKS
