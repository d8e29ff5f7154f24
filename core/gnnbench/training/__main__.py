"""The trainer process that a supervisor starts, or one of torchrun's ranks."""

import os

from gnnbench.runs.first_use import compile_ahead
from gnnbench.runs.libraries import loading_libraries
from gnnbench.runs.processes import EXIT_STOPPED, listen, on_stop_signal
from gnnbench.runs.torchrun import is_follower, world_size


def main() -> int:
    on_stop_signal(lambda: os._exit(EXIT_STOPPED))  # There is nothing to save yet.
    if is_follower():
        with loading_libraries():
            from gnnbench.training.follower import follow
        return follow()
    orders = listen()
    if world_size() == 1:
        compile_ahead()
    try:
        with loading_libraries():
            from pathlib import Path

            from gnnbench.runs.failures import exit_status
            from gnnbench.runs.folder import RunFolder
            from gnnbench.runs.reporter import Reporter
            from gnnbench.training.execute import train_folder
    finally:
        order = orders.get()  # A broken installation's traceback waits for a log to go to.
    folder = RunFolder(Path(order["path"]))

    def train() -> None:
        reporter = Reporter(folder)
        on_stop_signal(reporter.request_stop)
        train_folder(folder, reporter, order["device"])

    status = exit_status(train, folder)
    return 0 if status == EXIT_STOPPED and world_size() > 1 else status  # torchrun would call it a failure.


if __name__ == "__main__":
    os._exit(main())  # Every file is closed, and taking torch apart costs half a second.
