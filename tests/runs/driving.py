"""Starting runs from tests, waiting for them, and leaving none behind."""

import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from gnnbench.config.presets import load_config
from gnnbench.runs import control
from gnnbench.runs.folder import all_runs, create_run
from gnnbench.runs.history import summarise
from gnnbench.runs.state import read_state

ENDLESS = 10**7


def new_run(*overrides, epochs=ENDLESS):
    small = ("data.name=communities", "data.generator.nodes=300", f"train.epochs={epochs}")
    return create_run(load_config(None, [*small, *overrides]))


def launched(*overrides, epochs=ENDLESS):
    folder = new_run("train.device=cpu", *overrides, epochs=epochs)
    control.launch(folder)
    return folder


def until(condition, seconds=240):
    """The first true value of `condition`. The limit is for a hang, not for a slow machine."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def training(folder, past=0):
    """The run's state once it has reported an epoch after `past`."""
    until(lambda: summarise(folder).epoch > past or not read_state(folder).alive)
    state = read_state(folder)
    assert state.alive, state.message
    return state


def ended(folder):
    until(lambda: not read_state(folder).alive)
    return read_state(folder)


def is_gone(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture
def stand_in(monkeypatch):
    """Trainers follow a script. Call it with a statement to have them run that in mid-training."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("stand_in")))
    return lambda fault: monkeypatch.setenv("STAND_IN_FAULT", fault)


@pytest.fixture(autouse=True)
def no_run_outlives_its_test(home):
    yield
    for folder in all_runs():
        control.stop(folder, force=True)
