"""Predictions as a CSV, TSV, Parquet or .npy file."""

import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from gnnbench.cache import save_array
from gnnbench.errors import InputError
from gnnbench.paths import replacing
from gnnbench.prediction.table import Cells, Predictions, Text, as_array

_CSV, _TSV = "FORMAT csv", "FORMAT csv, DELIMITER '\t'"
_FORMATS = {
    ".csv": _CSV,
    ".tsv": _TSV,
    ".csv.gz": f"{_CSV}, COMPRESSION gzip",
    ".tsv.gz": f"{_TSV}, COMPRESSION gzip",
    # Small groups stay in the cache, and probabilities never fit a dictionary.
    ".parquet": "FORMAT parquet, ROW_GROUP_SIZE 32768, DICTIONARY_SIZE_LIMIT 1024",
}
# Text that has apostrophes before such a start gains one more, so that taking one off always restores it.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE | re.ASCII)
_SUSPECT = frozenset("'=+-@ \t\r\n")


def check_destination(file: Path, *, embeddings: bool, overwrite: bool, inputs: Iterable[Path] = ()) -> None:
    """Called before any work, so that a slip in the name costs no wait."""
    if _is_npy(file) and not embeddings:
        raise InputError(
            f"{file.name} can hold only embeddings. Add --embeddings, or write a .csv or .parquet."
        )
    if not _is_npy(file) and not file.name.lower().endswith(tuple(_FORMATS)):
        raise InputError(f"{file.name} must end in {', '.join(_FORMATS)} or, for embeddings, .npy.")
    if not file.parent.is_dir():
        raise InputError(f"The folder {file.parent} does not exist. Make it, or choose another --out.")
    for taken in filter(Path.exists, [file, _ids_file(file)] if _is_npy(file) else [file]):
        if taken.is_dir() or any(source.exists() and taken.samefile(source) for source in inputs):
            raise InputError(
                f"{taken} is {'a folder' if taken.is_dir() else 'an input'}. Choose another --out."
            )
        if not overwrite:
            raise InputError(f"{taken} exists. Choose another --out, or add --force to replace it.")


def write(predictions: Predictions, file: Path) -> tuple[str, ...]:
    """The file appears whole or not at all. Returns what the user should know of it."""
    import duckdb

    try:
        with ExitStack() as pending:
            temporary = pending.enter_context(replacing(file.resolve()))
            if not _is_npy(file):
                return _write_table(predictions.cells, temporary, file.name)
            assert predictions.embeddings is not None
            save_array(temporary, predictions.embeddings)
            ids, keys = _ids_file(file), {name: predictions.cells[name] for name in ("id", "split")}
            notes = _write_table(keys, pending.enter_context(replacing(ids)), ids.name)
            return (f"{ids} has the id of each row.", *notes)
    except (OSError, duckdb.IOException) as error:
        cause = getattr(error, "strerror", None) or str(error).rpartition(": ")[2]
        raise InputError(f"Cannot write {file}: {cause}. Choose another --out.") from error


def _write_table(cells: Mapping[str, Cells], temporary: Path, name: str) -> tuple[str, ...]:
    import duckdb

    options = next(options for suffix, options in _FORMATS.items() if name.lower().endswith(suffix))
    shown = {key: own if "parquet" in options else _inert(own) for key, own in cells.items()}
    arrays = {f"c{i}": np.ascontiguousarray(as_array(own)) for i, own in enumerate(shown.values())}
    selected = ", ".join(
        f'c{i}{"::VARCHAR" * isinstance(own, Text)} AS "{key.replace(chr(34), 2 * chr(34))}"'
        for i, (key, own) in enumerate(shown.items())
    )
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        database.execute("SET enable_progress_bar = false")
        # To keep the rows' order, several threads would hold them all, and be slower.
        if "parquet" in options:
            database.execute("SET threads = 1")
        database.register("predictions", arrays)
        database.execute(f"COPY (SELECT {selected} FROM predictions) TO ? ({options})", [str(temporary)])
    if changed := [key for key in cells if shown[key] is not cells[key]]:
        return (
            f"In {', '.join(changed)}, text that a spreadsheet would run as a formula has a ' before it. "
            "A .parquet file keeps it as it is.",
        )
    return ()


def _inert(cells: Cells) -> Cells:
    """The same object, unless some text would be taken for a formula."""
    if not isinstance(cells, Text):
        return cells
    names = [
        f"'{name}" if name[:1] in _SUSPECT and _FORMULA.match(name) and not _NUMBER.fullmatch(name) else name
        for name in cells.names
    ]
    return cells if names == list(cells.names) else Text(cells.codes, names)


def _is_npy(file: Path) -> bool:
    return file.suffix.lower() == ".npy"


def _ids_file(file: Path) -> Path:
    return file.with_suffix(".ids.csv")
