"""A comparison as a file, whose suffix names the format. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gnnbench.analysis.comparison.labels import one_line
from gnnbench.analysis.comparison.rows import Row
from gnnbench.analysis.comparison.table import Comparison, Group
from gnnbench.config.settings import format_value
from gnnbench.errors import InputError, missing_extra
from gnnbench.paths import replacing

TABLES = (".csv", ".md", ".tex")
IMAGES = (".png", ".svg", ".pdf")
COSTS = (
    "seconds_to_target", "seconds_per_epoch", "preparation_seconds", "peak_memory_bytes",
    "messages_per_epoch", "gradient_variance",
)  # fmt: skip

_LATEX = {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "[": "{[}", "]": "{]}", "*": "{*}",
    **{special: f"\\{special}" for special in "&%$#_{}"},
}  # fmt: skip


def check_destination(file: Path, *, overwrite: bool = False) -> None:
    suffix = file.suffix.lower()
    if suffix not in TABLES + IMAGES:
        raise InputError(
            f"{file.name} names no format. End it in {', '.join(TABLES)} for the table, "
            f"or in {', '.join(IMAGES)} for the curves."
        )
    if suffix in IMAGES and not find_spec("matplotlib"):
        raise missing_extra("plots", "An image of the curves")
    if not file.parent.is_dir():
        raise InputError(f"There is no folder {file.parent}. Make it, or export elsewhere.")
    if file.is_dir():
        raise InputError(f"{file} is a folder. Choose another name.")
    if (file.exists() or file.is_symlink()) and not overwrite:
        raise InputError(f"{file} exists. Choose another name, or replace it with --force.")


def export(comparison: Comparison, file: Path, *, overwrite: bool = False) -> None:
    check_destination(file, overwrite=overwrite)
    match suffix := file.suffix.lower():
        case ".csv":
            content = as_csv(comparison).encode(errors="replace")
        case ".md":
            content = as_markdown(comparison).encode(errors="replace")
        case ".tex":
            content = as_latex(comparison).encode(errors="replace")
        case _:
            from gnnbench.analysis.comparison.image import draw_curves

            content = draw_curves(comparison, suffix[1:])
    try:
        with replacing(file) as temporary:
            temporary.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Export elsewhere.") from None


def as_csv(comparison: Comparison) -> str:
    """Numbers in full, in bytes and seconds, and a column for each setting that differs."""
    keys = list(dict.fromkeys(key for row in comparison.rows for key in row.values))
    names = (
        "rank",
        "run",
        "label",
        "status",
        "metric",
        "repeats",
        "val",
        "val_std",
        "test",
        "test_std",
        *COSTS,
    )
    lines: list[list[Any]] = [["group", *names, "target", *keys]]
    for group in comparison.groups:
        for row in group.rows:
            figures = [getattr(row, name) for name in names]
            lines.append([group.title, *figures, group.target, *map(row.values.get, keys)])
    text = io.StringIO()
    csv.writer(text).writerows(map(_spreadsheet_cell, line) for line in lines)
    return text.getvalue()


def _spreadsheet_cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = value if isinstance(value, str) else format_value(value)
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text  # Or it would be run as a formula.


def as_markdown(comparison: Comparison) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|~&$!#])", r"\\\1", one_line(text))

    blocks = []
    for group in comparison.groups:
        header, *rows = _cells(group, escape)
        rule = ["---" if place in (1, 2) else "--:" for place in range(len(header))]
        blocks.append(f"**{escape(group.title)}**")
        blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows)))
    return "\n\n".join([*blocks, *map(escape, comparison.notes)]) + "\n"


def as_latex(comparison: Comparison) -> str:
    """Tables that need no package."""

    def escape(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in one_line(text))

    blocks = []
    for group in comparison.groups:
        header, *rows = (" & ".join(cells) + r" \\" for cells in _cells(group, escape))
        columns = len(COSTS) + 5
        title = rf"\multicolumn{{{columns}}}{{l}}{{{escape(group.title)}}} \\"
        begin = rf"\begin{{tabular}}{{rll{'r' * (columns - 3)}}}"
        blocks.append(
            "\n".join([begin, title, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"])
        )
    return "\n\n".join([*blocks, *map(escape, comparison.notes)]) + "\n"


def _cells(group: Group, escape: Callable[[str], str]) -> Iterator[Sequence[str]]:
    """The header, then the rows, rounded for reading."""
    target = "target" if group.target is None else f"{group.target:g}"
    header = (
        "#", "Settings", "Run", f"Validation {group.metric or ''}".strip(), "Test", f"Time to {target} (s)",
        "Epoch (s)", "Preparation (s)", "Peak memory (MiB)", "Messages per epoch", "Gradient variance",
    )  # fmt: skip
    for cells in (header, *map(_rounded, group.rows)):
        yield [escape(cell) for cell in cells]


def _rounded(row: Row) -> Sequence[str]:
    def figure(value: float | None, unit: int = 1) -> str:
        return (
            "" if value is None else f"{value / unit:,.0f}" if value >= 100 * unit else f"{value / unit:.3g}"
        )

    def score(mean: float | None, std: float | None) -> str:
        form = ".4f" if not mean or 0.01 <= abs(mean) < 100 else ".5g"
        return "" if mean is None else f"{mean:{form}}" + (f" ± {std:{form}}" if std else "")

    return (
        str(row.rank or ""),
        row.label + ("" if row.status == "finished" else f" ({row.status})"),
        row.run,
        score(row.val, row.val_std),
        score(row.test, row.test_std),
        *(figure(getattr(row, name), 2**20 if name.endswith("bytes") else 1) for name in COSTS),
    )
