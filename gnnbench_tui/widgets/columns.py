"""Small pieces of aligned text: tables, bars and wrapped lines."""

import textwrap
from collections.abc import Collection, Sequence
from itertools import zip_longest

from rich.console import Console, RenderableType
from rich.text import Text

Cell = str | Text
_COLUMN = 72


def between(left: Text, right: Text, width: int) -> Text:
    """One line with `right` against the right edge. `left` gives way when both do not fit."""
    left = left.copy()
    left.truncate(max(0, width - right.cell_len - 1), overflow="ellipsis", pad=True)
    return Text.assemble(left, " ", right)


def aligned(cells: Sequence[Cell], widths: Sequence[int], left: Collection[int] = (0,)) -> Text:
    """A row of a table. Columns are to the right, as numbers are, except those in `left`."""
    line = Text()
    for index, (cell, width) in enumerate(zip(cells, widths, strict=False)):
        text = Text.assemble(cell)
        text.truncate(width, overflow="ellipsis")
        text.align("left" if index in left else "right", width)
        line.append("  " * bool(index)).append(text)
    return line


def table(header: Sequence[str], rows: Sequence[Sequence[Cell]], left: Collection[int] = (0,)) -> list[Text]:
    everything: list[Sequence[Cell]] = (
        [[Text(name, "muted") for name in header], *rows] if header else [*rows]
    )
    widths = [
        max(Text.assemble(cell).cell_len for cell in column) for column in zip(*everything, strict=True)
    ]
    return [aligned(row, widths, left) for row in everything]


def bar(width: int, *shares: tuple[float, str]) -> Text:
    """Each share fills the bar up to that part of it, in its style; the rest stays faint."""
    line = Text()
    for share, style in shares:
        filled = max(round(min(share, 1) * width), share > 0) - len(line)
        line.append("━" * max(filled, 0), style)
    return line.append("─" * (width - len(line)), "faint")


def wrapped(text: str, width: int, style: str = "", indent: str = "") -> list[Text]:
    paragraphs = (textwrap.wrap(part, max(width, 10), initial_indent=indent, subsequent_indent=indent)
                  for part in text.splitlines())  # fmt: skip
    return [Text(line, style) for paragraph in paragraphs for line in paragraph]


def rendered(console: Console, renderable: RenderableType, width: int) -> list[Text]:
    """What the command line prints, as lines of this width."""
    lines = console.render_lines(renderable, console.options.update(width=width, height=None), pad=False)
    return [Text.assemble(*((segment.text, segment.style or "") for segment in line)) for line in lines]


def in_columns(console: Console, renderable: RenderableType, width: int) -> list[Text]:
    """As `rendered`, but where two columns fit it goes on in the second, from a blank line near its middle."""
    half = width // 2
    lines = rendered(console, renderable, half - 2 if half >= _COLUMN else width)
    if half < _COLUMN or not (breaks := [y for y, line in enumerate(lines) if not line.plain.strip()]):
        return lines
    fold = min(breaks, key=lambda y: abs(2 * y - len(lines)))
    pairs = zip_longest(lines[:fold], lines[fold + 1 :], fillvalue=Text())
    return [Text.assemble(left, " " * (half + 2 - left.cell_len), right) for left, right in pairs]
