"""The trainer's side of a run folder: events out, pause and stop in."""

import threading
import time
from collections.abc import Callable
from time import monotonic

from gnnbench.errors import Stopped
from gnnbench.runs.events import Epoch, Epochs, Event, Memory, RepeatFinished, RepeatStarted, Stage, Step
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.lines import MARK, Appender
from gnnbench.runs.state import read_desire, stored_state

INTERVAL = 0.25
"""Seconds between writes of progress, and between looks at what the user wants."""

_ROWS_PER_LINE = 16


class Reporter:
    def __init__(self, folder: RunFolder) -> None:
        self.listeners: list[Callable[[Event], None]] = []
        """Also given each event that is written."""
        self._folder = folder
        self._file = Appender(folder.events)
        self._writing = threading.Lock()
        self._rows: list[Epoch] = []
        self._stage = ""
        self._stop = self._training = False
        self._next_rows = self._next_stage = self._next_due = self._next_look = 0.0

    def emit(self, event: Event) -> None:
        """Write the event now, after the epochs that came before it."""
        if isinstance(event, RepeatStarted | RepeatFinished):
            self._training = isinstance(event, RepeatStarted)
            self._stage = ""
        self._write(event)

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        """Say what is being prepared. With no training to lose, a stop takes effect here."""
        if not self._training and self.should_stop():
            raise Stopped
        now = monotonic()
        if stage != self._stage or now >= self._next_stage:
            self._stage, self._next_stage = stage, now + INTERVAL
            self._write(Stage(name=stage, done=int(done), total=int(total)))

    def epoch(self, row: Epoch) -> None:
        self._rows.append(row)
        if monotonic() >= self._next_rows:
            self.flush()

    def due(self) -> bool:
        """Whether it is time for another Step and Memory."""
        if (now := monotonic()) < self._next_due:
            return False
        self._next_due = now + 2 * INTERVAL
        return True

    def should_stop(self) -> bool:
        """Cheap enough for every step. It returns only when the run is not paused."""
        if monotonic() >= self._next_look and not self._stop:
            self._obey()
            self._next_look = monotonic() + INTERVAL
        return self._stop

    def request_stop(self) -> None:
        """Safe in a signal handler and from any thread."""
        self._stop = True

    def flush(self) -> None:
        self._write()

    def close(self) -> None:
        try:
            self.flush()
        finally:
            self._file.close()

    def _obey(self) -> None:
        desire = read_desire(self._folder)
        if desire == "pause":
            self.flush()
            # A paused run gives up its device, so it goes on only when its supervisor has that back.
            while not self._stop and (
                desire == "pause" or (desire == "run" and stored_state(self._folder).status in _WAITING)
            ):
                time.sleep(0.1)
                desire = read_desire(self._folder)
        if desire in ("stop", "kill"):
            self._stop = True

    def _write(self, *after: Event) -> None:
        with self._writing:
            rows, self._rows = self._rows, []
            if rows:
                self._next_rows = monotonic() + INTERVAL
            starts = range(0, len(rows), _ROWS_PER_LINE)
            events = [*(Epochs(rows=rows[start : start + _ROWS_PER_LINE]) for start in starts), *after]
            self._file.write(b"".join(map(event_line, events)))
            for listener in self.listeners:
                for event in events:
                    listener(event)


_WAITING = ("paused", "queued")


def event_line(event: Event) -> bytes:
    mark = b"" if isinstance(event, Stage | Step | Memory | Epochs) else MARK
    return mark + event.model_dump_json().encode() + b"\n"
