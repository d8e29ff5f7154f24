"""Where runs, caches and shared datasets live, and how a file there is replaced safely."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def _from_environment(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else None


def home() -> Path:
    return _from_environment("GNNBENCH_HOME") or platformdirs.user_data_path("gnnbench")


def runs_dir() -> Path:
    return home() / "runs"


def cache_dir() -> Path:
    chosen = _from_environment("GNNBENCH_HOME")
    return chosen / "cache" if chosen else platformdirs.user_cache_path("gnnbench")


def kernels_dir() -> Path:
    return _from_environment("NUMBA_CACHE_DIR") or cache_dir() / "numba"


def shared_data_dir() -> Path | None:
    """A folder of PyG dataset roots that is read before any download and never written to."""
    return _from_environment("GNNBENCH_DATA")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` on success, so readers see the old file or the new."""
    temporary = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
