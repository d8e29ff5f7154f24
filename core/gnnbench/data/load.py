"""From a `[data]` section to a validated dataset, prepared once and memory-mapped from the cache.

Readers are imported only when the cache misses, so a warm load costs little more than numpy.
"""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from gnnbench.cache import cached_folder, digest
from gnnbench.config import catalogue
from gnnbench.config.data import Data
from gnnbench.data.direction import orient
from gnnbench.data.layout import Layout, holds_arrays, layout_of
from gnnbench.data.store import FORMAT, MANIFEST, open_dataset, save_dataset, with_fingerprint
from gnnbench.data.validate import DamagedFile, naming, validate
from gnnbench.dataset import Dataset
from gnnbench.errors import InputError
from gnnbench.progress import Progress, silent

_READERS_VERSION = 2
"""Raised whenever a reader gives other arrays for the same files."""


def load_dataset(data: Data, progress: Progress = silent, labels: Sequence[str] = ()) -> Dataset:
    """`labels` are the columns to be predicted, which the reader of tables keeps out of the features."""
    if data.name is not None:
        return _load_entry(catalogue.find(data.name), data, progress)
    files = [file for _, value in data if isinstance(value, Path) for file in _files_of(value)]
    if (path := data.path) and (layout := layout_of(path)):
        if layout == "saved" and data.directed is None:
            return _load_saved(path, files)
        read = partial(_read_arrays, path, layout, progress)
        return _cached([path, data.directed], files, partial(_prepared, path, read, data, progress), progress)

    def read_tables() -> Dataset:
        from gnnbench.data.files.read import read_files

        return validate(read_files(data, progress, labels))

    options = [data.model_dump(mode="json"), sorted(label.casefold() for label in labels)]
    return _cached(options, files, read_tables, progress)


def holds_tables(data: Data) -> bool:
    """Whether it is read as columns that have roles."""
    return data.name is None and not (data.path and holds_arrays(data.path))


def _load_entry(entry: catalogue.Entry, data: Data, progress: Progress) -> Dataset:
    folder = catalogue.locate(entry)
    fetched: list[Path] = []
    if folder is None:
        from gnnbench.data.download import fetch

        folder, fetched = catalogue.download_folder(entry), fetch(entry, progress)

    def read() -> Dataset:
        if entry.name == catalogue.GENERATED:
            from gnnbench.data.generator import generate

            return generate(data.generator, progress)
        from gnnbench.data.published import read_entry

        try:
            return read_entry(entry, folder, progress)
        except DamagedFile as error:
            if not fetched:
                raise
            # It may be a proxy's error page, which must not outlive this attempt.
            for file in fetched:
                file.unlink(missing_ok=True)
            raise InputError(f"{error} The download was removed, so the next run fetches it anew.") from error

    options = [entry.name, data.directed, data.generator.model_dump()]
    files = [folder / file for file in entry.files]
    return _cached(options, files, lambda: _prepared(entry.name, read, data, progress), progress)


def _load_saved(folder: Path, files: Sequence[Path]) -> Dataset:
    """It is mapped where it lies. The cache keeps only the fingerprint, as the proof that it was checked."""
    dataset = open_dataset(folder)

    def check(cache: Path) -> None:
        with naming(folder):
            (cache / "fingerprint").write_text(with_fingerprint(validate(dataset)).fingerprint)

    return replace(dataset, fingerprint=(_cache_folder(folder, files, check) / "fingerprint").read_text())


def _read_arrays(path: Path, layout: Layout, progress: Progress) -> Dataset:
    match layout:
        case "saved":
            return open_dataset(path)
        case "npz":
            from gnnbench.data.npz import read_npz_graph

            return read_npz_graph(path)
        case "tu":
            from gnnbench.data.tu import read_tu

            return read_tu(path, attributes=True)
        case "ogb":
            from gnnbench.data.ogb import read_ogb

            entry = catalogue.lookup(path.name)
            return read_ogb(path, entry if entry and entry.family == "OGB" else None, progress)


def _prepared(source: object, read: Callable[[], Dataset], data: Data, progress: Progress) -> Dataset:
    progress(f"Reading {Path(str(source)).name}")
    with naming(source):
        return orient(validate(read()), data.directed)


def _cached(
    options: object, files: Sequence[Path], read: Callable[[], Dataset], progress: Progress
) -> Dataset:
    def build(folder: Path) -> None:
        dataset = read()
        progress("Caching the dataset")
        save_dataset(dataset, folder)

    return open_dataset(_cache_folder(options, files, build))


def _cache_folder(options: object, files: Sequence[Path], build: Callable[[Path], None]) -> Path:
    """One folder for these options and these files as they are now. Those of earlier states are deleted."""

    def build_and_prune(folder: Path) -> None:
        build(folder)
        for other in folder.parent.iterdir():
            if (
                other.is_dir()
                and other != folder
                and any((other / name).exists() for name in (MANIFEST, "fingerprint"))
            ):
                shutil.rmtree(other, ignore_errors=True)

    stats = {str(file): file.stat() for file in files}
    # The change time catches an edit that puts the modification time back, as `cp -p` does.
    stamps = {file: (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for file, stat in stats.items()}
    return cached_folder(
        f"datasets/{digest(options)}", digest(FORMAT, _READERS_VERSION, stamps), build_and_prune
    )


def _files_of(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Paths in a preset are relative to the preset's file.")
    if not path.is_dir():
        return [path]
    found = [*path.glob("*"), *path.glob("raw/*"), *path.glob("split/*/*")]
    return [file for file in found if file.is_file()]
