"""The trainer process that a supervisor starts: python -m gnnbench.training FOLDER DEVICE."""

import gc
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from gnnbench.errors import InputError, Stopped
from gnnbench.runs.failures import explain_error
from gnnbench.runs.folder import RunFolder, write_json
from gnnbench.runs.processes import EXIT_STOPPED, on_stop_signal

GRACE_SECONDS = 60
"""How long a trainer whose supervisor has gone may take to reach a checkpoint."""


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
        with suppress(OSError):
            folder.spare.unlink(missing_ok=True)
            write_json(folder.failure, asdict(explain_error(error, folder)))
            if not isinstance(error, InputError):
                traceback.print_exc()
        return 1
    return 0


def _stop_when_orphaned() -> None:
    """stdin is a line to the supervisor, and closes when that ends."""
    with suppress(OSError):
        os.read(0, 1)
    signal.alarm(GRACE_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    os._exit(main(*sys.argv[1:]))  # Every file is closed, and taking torch apart costs half a second.
