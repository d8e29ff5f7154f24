"""Locks that the kernel releases however their holder ends.

These are plain `flock`s, because a launcher hands its lock to the supervisor as an open descriptor.
"""

import fcntl
import os
import time
from pathlib import Path


def try_lock(file: Path, patience: float = 0) -> int | None:
    """A descriptor that holds the lock until every copy of it is closed, or None when it is taken."""
    descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o666)
    deadline = time.monotonic() + patience
    while not _take(descriptor, fcntl.LOCK_EX):
        if time.monotonic() >= deadline:
            os.close(descriptor)
            return None
        time.sleep(0.005)
    return descriptor


def is_held(file: Path) -> bool:
    """Looking takes the lock for an instant, which is what `patience` above is for."""
    try:
        with file.open("rb") as stream:
            return not _take(stream.fileno(), fcntl.LOCK_SH)
    except OSError:
        return False


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
