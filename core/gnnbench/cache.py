"""Folders of prepared arrays, built once however many runs ask at the same time."""

import hashlib
import json
import mmap
import os
import shutil
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gnnbench.paths import cache_dir

_MANIFEST = "contents.json"
# Files of up to 16 MiB are checked whole, and larger ones in this many evenly spread blocks.
_BLOCKS, _BLOCK_BYTES = 256, 2**16


def digest(*parts: object) -> str:
    """A short name for arrays and JSON-like values, which changes whenever any of them does."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(json.dumps(part, sort_keys=True, default=str).encode())
    return state.hexdigest()[:24]


def cached_folder(kind: str, key: str, build: Callable[[Path], None]) -> Path:
    """The folder that `build` fills for `key`. One that is unfinished or damaged is built again."""
    folder = cache_dir() / kind / key
    if _is_whole(folder):
        return folder
    # Importing it adds an audit hook to the process, which makes each of a small graph's steps 6% slower.
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{key}.lock")):
        if not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                build(folder)
                (folder / _MANIFEST).write_text(json.dumps(_contents(folder)))
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
    return folder


def cached_arrays(
    kind: str, key: str, build: Callable[[], Mapping[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    """The named arrays that `build` returns, memory-mapped from the cache."""

    def save(folder: Path) -> None:
        for name, array in build().items():
            save_array(folder / f"{name}.npy", array)

    return {file.stem: map_array(file) for file in cached_folder(kind, key, save).glob("*.npy")}


def save_array(file: Path, array: np.ndarray) -> None:
    """As .npy. Given the file itself, numpy reports a full disk as "requested and written", with no cause."""
    with file.open("wb") as stream:
        np.save(SimpleNamespace(write=stream.write), array, allow_pickle=False)


def new_array(file: Path, dtype: type, shape: tuple[int, ...]) -> np.ndarray:
    """A mapped .npy to fill. Its room is taken now: a write to a map on a full disk kills the process."""
    array = np.lib.format.open_memmap(file, "w+", dtype, shape)
    if hasattr(os, "posix_fallocate"):
        with file.open("r+b") as stream:
            os.posix_fallocate(stream.fileno(), 0, file.stat().st_size)
    return array


def map_array(file: Path) -> np.ndarray:
    """Map copy-on-write: torch refuses read-only arrays, and numba would compile again for them."""
    return np.asarray(np.load(file, mmap_mode="c"))


def mapping_of(array: object) -> mmap.mmap | None:
    """The mapped file that an array is a view of."""
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, mmap.mmap) else None


def _contents(folder: Path) -> dict[str, list[int]]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != _MANIFEST)
    return {str(file.relative_to(folder)): _size_and_checksum(file) for file in files}


def _size_and_checksum(file: Path) -> list[int]:
    size, checksum = file.stat().st_size, 0
    with file.open("rb") as stream:
        for start in (*range(0, size, max(size // _BLOCKS, _BLOCK_BYTES)), max(size - _BLOCK_BYTES, 0)):
            stream.seek(start)
            checksum = zlib.crc32(stream.read(_BLOCK_BYTES), checksum)
    return [size, checksum]


def _is_whole(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / _MANIFEST).read_text()) == _contents(folder))
    except OSError, ValueError:
        return False
