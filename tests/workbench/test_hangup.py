import os
import pty
import select
import subprocess
import sys
import time

from gnnbench.runs import control
from gnnbench.runs.folder import find_run
from gnnbench.runs.history import summarise
from tests.workbench.driving import workbench

ENDLESS = ["--tui", "--set", "train.epochs=100000000", "--set", "data.generator.nodes=200"]
AS_OVER_SSH = "import os; os.login_tty(0); from gnnbench_tui.cli import main; main()"


def on_a_terminal(*arguments):
    terminal, far_end = pty.openpty()
    process = subprocess.Popen([sys.executable, *arguments], stdin=far_end, stdout=far_end, stderr=far_end)
    os.close(far_end)
    return terminal, process


def wait_for(terminal, words):
    seen, deadline = b"", time.monotonic() + 300
    while words not in seen:
        assert time.monotonic() < deadline, seen[-2000:]
        if select.select([terminal], [], [], 1)[0]:
            seen += os.read(terminal, 1 << 16)


def test_the_workbench_ends_when_its_terminal_goes_without_a_signal():
    terminal, process = on_a_terminal("-m", "gnnbench_tui")
    try:
        wait_for(terminal, b"Train")
        os.close(terminal)
        assert process.wait(60) == 1
    finally:
        process.kill()


async def test_a_run_outlasts_a_terminal_that_hangs_up_and_is_found_again():
    terminal, first = on_a_terminal("-c", AS_OVER_SSH, *ENDLESS)
    try:
        wait_for(terminal, b"Train")
        os.write(terminal, b"t")
        wait_for(terminal, b"best ")
    finally:
        os.close(terminal)
    run = find_run("last")
    try:
        first.wait(60)
        hung_up_at = summarise(run).epoch
        async with workbench() as user:
            await user.press("2")
            await user.sees(f"● running  {run.id}")
            await user.until(lambda: user.app.screen.view.epochs_done > hung_up_at, seconds=60)
            await user.press("s")
            await user.sees("● stopped", "r Resume", seconds=120)
    finally:
        first.kill()
        control.stop(run, force=True)
