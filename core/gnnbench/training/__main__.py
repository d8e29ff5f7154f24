"""The trainer process that a supervisor starts: python -m gnnbench.training FOLDER DEVICE."""

import gc
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

from gnnbench.errors import Stopped
from gnnbench.runs.failures import record_failure
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.processes import EXIT_STOPPED, on_stop_signal, stop_orphan


def main(path: str, device: str) -> int:
    folder = RunFolder(Path(path))
    on_stop_signal(lambda: os._exit(EXIT_STOPPED))  # There is nothing to save yet.
    threading.Thread(target=_stop_when_orphaned, daemon=True).start()
    try:
        gc.disable()  # Loading torch makes a great many objects and no garbage.
        from gnnbench.runs.reporter import Reporter
        from gnnbench.training.execute import train_folder

        gc.freeze()
        gc.enable()
        reporter = Reporter(folder)
        on_stop_signal(reporter.request_stop)
        train_folder(folder, reporter, device)
    except Stopped:
        return EXIT_STOPPED
    except Exception as error:
        record_failure(error, folder)
        return 1
    return 0


def _stop_when_orphaned() -> None:
    """stdin is a line to the supervisor, and closes when that ends."""
    with suppress(OSError):
        os.read(0, 1)
    stop_orphan()


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # Every file is closed, and taking torch apart costs half a second.
