"""On first use, a second process compiles half of the kernels while the trainer compiles the others."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from gnnbench.paths import kernels_dir
from gnnbench.runs.limits import free_memory, usable_cores
from gnnbench.runs.locks import try_lock

_SPARE_BYTES = 2**31


def compile_ahead() -> subprocess.Popen | None:
    """Unless this installation has done so, or is doing so. Whatever it leaves undone, the trainer compiles."""
    # The process holds this file's lock, and writes to it when it has finished.
    receipt = kernels_dir() / f"ahead-{Path(__file__).stat().st_mtime_ns}"
    with suppress(OSError):
        if (
            (receipt.exists() and receipt.stat().st_size)
            or usable_cores() < 2
            or free_memory() < _SPARE_BYTES
        ):
            return None
        receipt.parent.mkdir(parents=True, exist_ok=True)
        if (lock := try_lock(receipt)) is not None:
            with os.fdopen(lock, "wb") as output:
                command = [sys.executable, "-P", "-m", "gnnbench.kernels"]
                process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.DEVNULL
                )
            threading.Thread(target=process.wait, daemon=True).start()  # Or it would stay as a zombie.
            return process
    return None
