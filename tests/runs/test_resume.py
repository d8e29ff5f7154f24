"""The real trainer, interrupted."""

import json
import os
import random
import signal
import threading
import time
from contextlib import suppress

import pytest
from safetensors.numpy import load_file

from gnnbench.errors import InputError, RunError
from gnnbench.runs import control, gpus
from gnnbench.runs.history import summarise
from gnnbench.runs.reporter import Reporter
from gnnbench.runs.state import read_state
from gnnbench.runs.view import RunView
from gnnbench.training import devices
from gnnbench.training.execute import execute
from tests.runs.driving import ENDLESS, ended, new_run, training, until

SETTINGS = ("model.hidden=8", "train.patience=0", "train.device=cpu", "train.threads=1")


def numbers(folder):
    """All that a run computed, without its timings."""
    view = RunView(folder)
    view.poll()
    curves = [
        [(row.epoch, row.loss, row.val_loss) for row in repeat.rows] for repeat in view.repeats.values()
    ]
    files = sorted(folder.path.glob("repeats/*/*.safetensors"))
    weights = [{name: array.tobytes() for name, array in load_file(file).items()} for file in files]
    return view.result.val, view.result.test, curves, weights


def position(folder):
    summary = summarise(folder)
    return summary.repeat, summary.epoch


def test_stops_and_kills_at_random_moments_change_no_number():
    sampled = ("sampler.kind=neighbor", "sampler.batch_size=32", "model.layer=sage", "model.norm=batch")
    repeats = ("split.kind=kfold", "split.folds=3", "train.seeds=[0,1]", "train.epochs=25")
    whole, broken = (new_run(*SETTINGS, *sampled, *repeats) for _ in range(2))
    chance = random.Random(0)
    execute(whole)
    endings = []
    for victim, sent in (("pid", signal.SIGTERM), ("pid", signal.SIGKILL), ("supervisor", signal.SIGKILL)):
        before = position(broken)
        control.resume(broken)
        until(lambda before=before: position(broken) != before or not read_state(broken).alive)
        time.sleep(chance.uniform(0, 0.2))
        if process := getattr(read_state(broken), victim):
            with suppress(ProcessLookupError):
                os.kill(process, sent)
        endings.append(ended(broken).status)
    assert endings[0] == "stopped"
    if read_state(broken).status != "finished":
        execute(broken)
    assert numbers(broken) == numbers(whole)


def test_ctrl_c_in_the_callers_own_process_checkpoints_and_frees_the_run():
    folder = new_run(*SETTINGS, epochs=ENDLESS)

    def interrupt():
        until(folder.events.exists)
        training(folder)
        os.kill(os.getpid(), signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        execute(folder)
    assert signal.signal(signal.SIGINT, before) == signal.default_int_handler
    assert (read_state(folder).status, folder.checkpoint.exists()) == ("stopped", True)


def test_a_diverged_loss_fails_the_run_and_keeps_its_curve():
    folder = new_run(*SETTINGS, "train.lr=1e30", epochs=50)
    with pytest.raises(RunError):
        execute(folder)
    view = RunView(folder)
    view.poll()
    assert view.status == "failed"
    assert "diverged" in view.state.message
    assert view.current.started


def test_tensorboard_reads_back_the_curves():
    accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    folder = new_run(*SETTINGS, "train.tensorboard=true", "train.seeds=[3,4]", epochs=6)
    result = execute(folder)
    logged = accumulator.EventAccumulator(str(folder.tensorboard / "seed-4-fold-0")).Reload()
    curve = numbers(folder)[2][1]
    assert [point.step for point in logged.Scalars("train/loss")] == [1, 2, 3, 4, 5, 6]
    assert [point.value for point in logged.Scalars("val/loss")] == pytest.approx([row[2] for row in curve])
    assert logged.Scalars("test/accuracy")[0].value == pytest.approx(result.repeats[1].test["accuracy"])


def test_a_gpu_that_torch_cannot_use_is_refused_or_announced(monkeypatch):
    monkeypatch.setattr(gpus, "has_driver", lambda: True)
    monkeypatch.setattr(devices, "cuda_problem", lambda device: "no kernel image is available")
    folder = new_run()
    reporter = Reporter(folder)
    with pytest.raises(InputError, match="no kernel image"):
        devices.usable_device("cuda:0", "cuda", reporter)
    assert devices.usable_device("cuda:0", "auto", reporter) == "cpu"
    reporter.close()
    note = json.loads(folder.events.read_text())
    assert note["warning"]
    assert "Training on the CPU" in note["text"]
