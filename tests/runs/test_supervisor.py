import os
import signal
import time

import psutil
import pytest

from gnnbench.errors import InputError
from gnnbench.runs import control
from gnnbench.runs.history import summarise
from gnnbench.runs.processes import start_owner
from gnnbench.runs.state import read_state
from gnnbench.runs.view import RunView
from tests.runs.driving import ended, is_gone, launched, training, until

pytestmark = pytest.mark.usefixtures("stand_in")


def test_a_run_is_detached_sampled_and_cannot_be_started_twice_or_removed(tmp_path, monkeypatch):
    (tmp_path / "random.py").write_text("raise SystemExit('the working directory was imported')")
    monkeypatch.chdir(tmp_path)
    folder = launched()
    state = training(folder)
    assert os.getsid(state.supervisor) == state.supervisor != os.getsid(0)
    for act in (control.launch, control.remove):
        with pytest.raises(InputError, match="still alive"):
            act(folder)
    view = RunView(folder)
    until(lambda: view.poll() and view.samples.last)
    assert view.samples.last.resident > 2**20
    (folder.path / "finish").touch()
    assert ended(folder).status == "finished"
    until(lambda: is_gone(state.pid) and is_gone(state.supervisor))
    control.remove(folder)
    assert not list(folder.path.parent.iterdir())


@pytest.mark.parametrize(
    ("victim", "sent", "status", "checkpoints"),
    [
        ("pid", signal.SIGTERM, "stopped", True),
        ("supervisor", signal.SIGTERM, "stopped", True),
        ("pid", signal.SIGKILL, "failed", False),
        ("supervisor", signal.SIGKILL, "lost", True),
    ],
)
def test_whichever_process_is_ended_the_other_follows_and_the_run_resumes(victim, sent, status, checkpoints):
    folder = launched()
    state = training(folder)
    os.kill(getattr(state, victim), sent)
    assert ended(folder).status == status
    assert folder.checkpoint.exists() == checkpoints
    until(lambda: is_gone(state.pid) and is_gone(state.supervisor))
    (folder.path / "finish").touch()
    control.resume(folder)
    assert ended(folder).status == "finished"


def test_a_signal_right_after_launch_is_a_stop_and_not_a_crash():
    folder = launched()
    os.kill(until(lambda: read_state(folder).pid), signal.SIGINT)
    assert ended(folder).status == "stopped"
    assert folder.log.read_text() == ""


def test_a_forced_stop_ends_a_stuck_trainer_and_what_it_started(stand_in):
    stand_in(
        "import subprocess; print(subprocess.Popen(['sleep', '600']).pid); __import__('time').sleep(600)"
    )
    folder = launched()
    child = int(until(lambda: folder.log.read_text().strip()))
    control.stop(folder, force=True)
    assert ended(folder).status == "stopped"
    until(lambda: is_gone(child))


def test_runs_queue_in_order_and_a_paused_run_lends_its_device():
    first = launched()
    training(first)
    second = launched()
    assert until(lambda: read_state(second).message) == f"Waiting for the CPU, in use by {first.id}."
    third = launched()
    assert "1 more ahead" in until(lambda: read_state(third).message)

    control.pause(first)
    training(second)
    assert [read_state(run).status for run in (first, second, third)] == ["paused", "running", "queued"]
    control.stop(third)
    assert ended(third).status == "stopped"

    control.proceed(first)
    until(lambda: read_state(first).status == "queued")
    held_at = summarise(first).epoch
    time.sleep(0.6)
    assert summarise(first).epoch == held_at

    os.kill(read_state(second).supervisor, signal.SIGKILL)
    assert training(first, past=held_at).status == "running"


def test_a_queued_run_keeps_no_trainer_in_memory():
    training(launched())
    waiting = launched()
    until(lambda: read_state(waiting).message)
    until(lambda: not psutil.Process(read_state(waiting).supervisor).children())


def test_a_supervisor_that_is_never_given_a_run_ends_with_its_trainer():
    owner = start_owner(foreground=False)
    [trainer] = until(psutil.Process(owner.pid).children)
    owner.let_go()
    until(lambda: is_gone(owner.pid) and is_gone(trainer.pid))


def test_a_paused_run_can_be_stopped_with_its_checkpoint():
    folder = launched()
    training(folder)
    control.pause(folder)
    time.sleep(0.4)
    control.stop(folder)
    assert ended(folder).status == "stopped"
    assert int(folder.checkpoint.read_text()) == summarise(folder).epoch


@pytest.mark.parametrize(
    ("fault", "cause", "next_step"),
    [
        ("import ctypes; ctypes.string_at(0)", "crashed in native code", "gnnbench doctor"),
        ("bytearray(2**60)", "ran out of memory", "sampler.batch_size"),
        ("raise KeyError('oops')", "unexpected KeyError", "trainer.log"),
        ("print('last words'); os._exit(7)", "status 7. last words", "trainer.log"),
        pytest.param(
            "open('/dev/full', 'wb', buffering=0).write(b'x')",
            "disk is full",
            "gnnbench resume",
            marks=pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full"),  # noqa: PTH110
        ),
    ],
)
def test_a_failure_is_told_with_its_cause_and_the_next_step(stand_in, fault, cause, next_step):
    stand_in(fault)
    state = ended(launched())
    assert (state.status, state.bad_input) == ("failed", False)
    assert cause in state.message
    assert next_step in state.message


def test_the_trainer_starts_with_huge_pages_on(stand_in, monkeypatch):
    monkeypatch.delenv("THP_MEM_ALLOC_ENABLE", raising=False)
    stand_in("print(os.environ['THP_MEM_ALLOC_ENABLE'])")
    folder = launched(epochs=3)
    ended(folder)
    assert folder.log.read_text() == "1\n"
