"""How quick and how quiet the workbench is, measured from outside through a pseudo-terminal.

    python benchmarks/workbench.py

It exits with 1 if a figure is over its budget.
"""

import fcntl
import os
import pty
import select
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from gnnbench.config.presets import load_config
from gnnbench.runs import control, events
from gnnbench.runs.folder import RunFolder, create_run, find_run
from gnnbench.runs.reporter import event_line
from gnnbench.runs.state import read_state

COLUMNS, ROWS = 160, 48
COMMAND = [sys.executable, "-m", "gnnbench_tui"]
ENDLESS = ["--set", "train.epochs=1000000", "--set", "data.generator.nodes=20000"]
WATCH_SECONDS = 15
DOWN, LEFT, RIGHT = "\x1b[B", "\x1b[D", "\x1b[C"
# Each key, and words that only its answer brings to the screen.
KEYS = [
    ("m", "smoothed 3%"), ("m", "smoothed 10%"), ("m", "smoothed 25%"), ("+", "zoom 2×"), ("m", " zoom 2× "),
    ("-", "Loss"), ("1", "Task head"), ("\x1b[H", "Tables of edges"), (DOWN, "Generated"), (DOWN, "Zachary"),
    (RIGHT, "data.directed"), (RIGHT, "meant for"), (LEFT, "Zachary"), ("2", "Where an epoch goes"),
]  # fmt: skip
Figure = tuple[str, float, float, str]
"""What was measured, its value, its budget and their unit."""


class Terminal:
    def __init__(self, *arguments: str) -> None:
        self.device, far_end = pty.openpty()
        fcntl.ioctl(far_end, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), far_end)
        self.process = psutil.Popen([*COMMAND, *arguments], env=environment, **streams)
        os.close(far_end)

    def answer(self, keys: str, words: str) -> float:
        """Seconds from typing `keys` until `words` are drawn."""
        began, seen = time.perf_counter(), b""
        os.write(self.device, keys.encode())
        while words.encode() not in seen:
            if not select.select([self.device], [], [], 60)[0] or time.perf_counter() - began > 120:
                raise TimeoutError(f"{words!r} was not drawn after {keys!r}")
            seen += os.read(self.device, 1 << 16)
        return time.perf_counter() - began

    def listen(self, seconds: float) -> int:
        """The number of bytes drawn in that time."""
        end, count = time.perf_counter() + seconds, 0
        while (left := end - time.perf_counter()) > 0:
            if select.select([self.device], [], [], left)[0]:
                count += len(os.read(self.device, 1 << 16))
        return count


@contextmanager
def workbench(*arguments: str) -> Iterator[tuple[Terminal, float]]:
    """An open workbench, and the seconds from its launch to its first screen."""
    terminal = Terminal(*arguments)
    try:
        painted = terminal.answer("", "isomorphism")
        terminal.listen(0.5)
        yield terminal, painted
    finally:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.device)


def opening(key: str, words: str) -> float:
    """The median over fresh workbenches, so the time to import the screen counts too."""
    times = []
    for _ in range(3):
        with workbench() as (terminal, _):
            times.append(terminal.answer(key, words))
    return statistics.median(times)


def first_paint() -> Iterator[Figure]:
    times = []
    for _ in range(5):
        with workbench() as (_, painted):
            times.append(painted)
    yield "First paint", statistics.median(times), 1, "s"


def watching() -> Iterator[Figure]:
    with workbench("--tui", *ENDLESS) as (terminal, _):
        try:
            terminal.answer("t", "best ")
            terminal.listen(3)
            before = sum(terminal.process.cpu_times()[:2])
            drawn = terminal.listen(WATCH_SECONDS)
            busy = sum(terminal.process.cpu_times()[:2]) - before
            times = []
            for key, words in KEYS * 4:
                terminal.listen(0.15)
                times.append(1000 * terminal.answer(key, words))
        finally:
            control.stop(run := find_run("last"), force=True)
            while read_state(run).alive:
                time.sleep(0.1)
    yield "Watching, share of a core", 100 * busy / WATCH_SECONDS, 5, "%"
    yield "Watching, terminal output", drawn / WATCH_SECONDS / 1000, 20, "KB/s"
    yield "Key during training, median", statistics.median(times), 50, "ms"
    yield "Key during training, 90th percentile", statistics.quantiles(times, n=10)[-1], 100, "ms"


def large_records() -> Iterator[Figure]:
    subprocess.run([*COMMAND, "--preset", "demo"], check=True, capture_output=True)
    finished = find_run("last").path
    long_run(create_run(load_config("demo")), RunFolder(finished), epochs=1_000_000)
    yield "Opening a run with a million events", opening("2", "1,000,000/"), 1, "s"
    for number in range(1000 - len(list(finished.parent.iterdir()))):
        shutil.copytree(
            finished, finished.with_name(f"copy{number}"), ignore=shutil.ignore_patterns("repeats")
        )
    yield "Opening a history of 1,000 runs", opening("3", " 1,000 "), 1, "s"


def long_run(folder: RunFolder, like: RunFolder, epochs: int) -> None:
    """The start of a real run, and then one line for each epoch."""
    lines = like.events.read_bytes().splitlines(keepends=True)
    with folder.events.open("wb") as stream:
        for line in lines:
            if b'started"' in line:
                stream.write(line.replace(b'"epochs":200', b'"epochs":%d' % epochs))
        for epoch in range(1, epochs + 1):
            loss = epoch**-0.3
            scores = {"loss": loss, "val_loss": 1.2 * loss, "val_metric": 1 - loss}
            row = events.Epoch(repeat=0, epoch=epoch, elapsed=epoch / 100, lr=0.01, compute=0.01, **scores)
            stream.write(event_line(events.Epochs(rows=[row])))


def main() -> int:
    over = 0
    with tempfile.TemporaryDirectory() as home:
        os.environ["GNNBENCH_HOME"] = home
        for measure in (first_paint, watching, large_records):
            for name, value, budget, unit in measure():
                over += value > budget
                verdict = "over" if value > budget else "within"
                print(f"{name:<38}{value:8.2f} {unit:<5} {verdict} {budget:g} {unit}", flush=True)
    return int(over > 0)


if __name__ == "__main__":
    sys.exit(main())
