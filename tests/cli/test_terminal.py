"""The command as a process of its own, on a real pseudo-terminal."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from gnnbench.runs.folder import all_runs
from gnnbench.runs.history import summarise
from gnnbench.runs.state import read_state
from tests.runs.driving import ENDLESS, ended, launched, training, until

pytestmark = pytest.mark.usefixtures("stand_in")

TRAIN = ("--preset", "demo", "--set", f"train.epochs={ENDLESS}")
_LOG_IN = "import os; os.login_tty(0); from gnnbench_tui.cli import main; main()"


class Terminal:
    def __init__(self, *arguments):
        self.keyboard, line = pty.openpty()
        os.set_blocking(self.keyboard, False)
        environment = os.environ | {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"}
        self.process = subprocess.Popen(
            [sys.executable, "-c", _LOG_IN, *arguments], stdin=line, stdout=line, stderr=line, env=environment
        )
        os.close(line)
        self.shown = b""

    def read(self):
        with suppress(OSError):
            while chunk := os.read(self.keyboard, 1 << 16):
                self.shown += chunk
        return self.shown.decode(errors="replace")

    def shows(self, text):
        until(lambda: text in self.read() or self.process.poll() is not None)
        assert text in self.read()

    def exit_code(self):
        until(lambda: self.read() is not None and self.process.poll() is not None)
        return self.process.returncode


def the_run():
    [folder] = all_runs()
    return folder


def test_a_run_outlasts_a_hang_up_and_is_attached_again():
    first = Terminal(*TRAIN)
    first.shows("Train loss")
    os.close(first.keyboard)
    assert first.process.wait() == 130
    training(the_run(), past=summarise(the_run()).epoch + 10)

    second = Terminal("attach", "last")
    second.shows("Train loss")
    (the_run().path / "finish").touch()
    assert second.exit_code() == 0
    assert "0.7500" in second.read()


@pytest.mark.parametrize("mode", [(), ("--foreground",)])
def test_ctrl_c_checkpoints_and_exits_130(mode):
    terminal = Terminal(*TRAIN, *mode)
    terminal.shows("Train loss")
    os.write(terminal.keyboard, b"\x03")
    assert terminal.exit_code() == 130
    assert f"gnnbench resume {the_run().id}" in terminal.read()
    assert (read_state(the_run()).status, the_run().checkpoint.exists()) == ("stopped", True)


def test_a_second_ctrl_c_does_not_wait_for_a_stuck_trainer(stand_in):
    stand_in("time.sleep(600)")
    terminal = Terminal(*TRAIN)
    terminal.shows(" 2/10M")
    os.write(terminal.keyboard, b"\x03")
    terminal.shows("Ctrl+C again")
    os.write(terminal.keyboard, b"\x03")
    assert (terminal.exit_code(), read_state(the_run()).status) == (130, "stopped")


@pytest.mark.parametrize(("mode", "sent"), [((), signal.SIGTERM), (("--foreground",), signal.SIGKILL)])
def test_a_scheduler_that_ends_the_command_leaves_a_checkpoint(mode, sent):
    terminal = Terminal(*TRAIN, *mode)
    terminal.shows("Train loss")
    terminal.process.send_signal(sent)
    terminal.exit_code()
    assert (ended(the_run()).status, the_run().checkpoint.exists()) == ("stopped", True)


def test_ending_a_watcher_leaves_the_run_alone():
    folder = launched()
    terminal = Terminal("attach", folder.id)
    terminal.shows("Train loss")
    terminal.process.terminate()
    assert terminal.exit_code() == 130
    training(folder, past=summarise(folder).epoch + 10)
