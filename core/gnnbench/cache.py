"""Folders of prepared arrays, built once however many runs ask at the same time."""

import hashlib
import json
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from filelock import FileLock

from gnnbench.paths import cache_dir

_MANIFEST = "sizes.json"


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
    """The folder that `build` fills for `key`. One that is unfinished or has lost bytes is built again."""
    folder = cache_dir() / kind / key
    if _is_whole(folder):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{key}.lock")):
        if not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                build(folder)
                (folder / _MANIFEST).write_text(json.dumps(_sizes(folder)))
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
            np.save(folder / f"{name}.npy", array)

    return {file.stem: map_array(file) for file in cached_folder(kind, key, save).glob("*.npy")}


def map_array(file: Path) -> np.ndarray:
    """Map copy-on-write: torch refuses read-only arrays, and numba would compile again for them."""
    return np.asarray(np.load(file, mmap_mode="c"))


def _sizes(folder: Path) -> dict[str, int]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != _MANIFEST)
    return {str(file.relative_to(folder)): file.stat().st_size for file in files}


def _is_whole(folder: Path) -> bool:
    try:
        return bool(json.loads((folder / _MANIFEST).read_text()) == _sizes(folder))
    except (OSError, ValueError):
        return False
