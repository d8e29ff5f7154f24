"""Training a run folder to its result, under a supervisor or in the caller's own process."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from gnnbench.errors import InputError, RunError, Stopped
from gnnbench.paths import replacing
from gnnbench.runs import control
from gnnbench.runs.events import Result
from gnnbench.runs.failures import explain_error
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.owner import Owner, begin_attempt
from gnnbench.runs.reporter import Reporter
from gnnbench.runs.state import read_state
from gnnbench.runs.torchrun import world_size
from gnnbench.runs.view import read_result
from gnnbench.training.devices import usable_device
from gnnbench.training.ranks import Ranks
from gnnbench.training.run import train_run


def train_folder(folder: RunFolder, reporter: Reporter, device: str) -> Result:
    """Train, store the result and close the reporter. The caller holds the run's lock."""
    with ExitStack() as stack:
        train = folder.config().train
        if train.tensorboard:
            from gnnbench.training.tensorboard import TensorBoard

            reporter.listeners.append(stack.enter_context(closing(TensorBoard(folder.tensorboard))).write)
        stack.enter_context(closing(reporter))
        if ranks := Ranks() if world_size() > 1 else None:
            stack.callback(ranks.dismiss)
        result = train_run(folder, reporter, usable_device(device, train.device, reporter), ranks)
    with replacing(folder.result) as temporary:
        temporary.write_text(result.model_dump_json(), encoding="utf-8")
    return result


def execute(folder: RunFolder, device: str | None = None) -> Result:
    """Train in this process, outside the queue, on `device` or else the config's.

    The run can be watched, paused and stopped like any other. A stop raises Stopped; Ctrl+C checkpoints
    first and then raises KeyboardInterrupt.
    """
    device = device or folder.config().train.device
    owner, failure = Owner(folder, begin_attempt(folder)), None
    try:
        owner.train(os.getpid(), device)
        reporter = Reporter(folder)
        with _checkpoint_on_interrupt(reporter):
            return train_folder(folder, reporter, device)
    except Stopped:
        raise
    except Exception as error:
        failure = explain_error(error, folder)
        raise
    finally:
        owner.end(failure)


def see_through(folder: RunFolder) -> Result:
    """As `execute`, but under a supervisor, which several ranks need."""
    control.launch(folder, foreground=True)
    try:
        while (state := read_state(folder)).alive:
            time.sleep(0.1)
    finally:
        control.stop(folder)
    if result := read_result(folder):
        return result
    raise (
        Stopped if state.status == "stopped" else (InputError if state.bad_input else RunError)(state.message)
    )


@contextmanager
def _checkpoint_on_interrupt(reporter: Reporter) -> Iterator[None]:
    """Unless the caller has a use of its own for Ctrl+C. A second one does not wait."""
    default = signal.default_int_handler
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) != default
    ):
        yield
        return

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, default)
        reporter.request_stop()

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if signal.signal(signal.SIGINT, default) == default:
            raise KeyboardInterrupt from None
