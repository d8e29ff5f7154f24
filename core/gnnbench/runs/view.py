"""What a run looks like now, folded from its files a little at a time."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from pydantic import TypeAdapter, ValidationError

from gnnbench.runs import events
from gnnbench.runs.events import Diagnostics, Epoch, Event, Result
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.lines import Tail, last_bytes
from gnnbench.runs.state import State, Status, read_state
from gnnbench.runs.telemetry import Sample

MOST_POINTS = 4096
"""A curve or a history keeps no more than this, evenly spread."""


_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_SAMPLE = TypeAdapter(Sample)


@dataclass
class Repeat:
    """One seed on one fold."""

    started: events.RepeatStarted | None = None
    finished: events.RepeatFinished | None = None
    rows: list[Epoch] = field(default_factory=list)
    """In the order of their epochs, with gaps in a long run."""
    last: Epoch | None = None
    best: Epoch | None = None
    _width: int = 1

    @property
    def recent(self) -> list[Epoch]:
        """Enough of the last rows for a steady rate: those of ten seconds, and at least five."""
        if not self.rows:
            return []
        start = bisect_left(self.rows, self.rows[-1].elapsed - 10, key=lambda row: row.elapsed)
        return self.rows[max(0, min(start, len(self.rows) - 5)) :]

    def add(self, row: Epoch) -> None:
        if self.last and row.epoch <= self.last.epoch:  # A resumed run repeats these epochs.
            self.rows = [kept for kept in self.rows if kept.epoch < row.epoch]
            if self.best and self.best.epoch >= row.epoch:
                self.best = next((kept for kept in reversed(self.rows) if kept.best), None)
        self.last = row
        if row.best:
            self.best = row
        self._keep(row)
        while len(self.rows) > MOST_POINTS:
            rows, self.rows, self._width = self.rows, [], 2 * self._width
            for kept in rows:
                self._keep(kept)

    def _keep(self, row: Epoch) -> None:
        """One row stands for `_width` epochs: the latest, unless only an earlier one was validated."""
        if not self.rows or self.rows[-1].epoch // self._width != row.epoch // self._width:
            self.rows.append(row)
        elif row.val_loss is not None or self.rows[-1].val_loss is None:
            self.rows[-1] = row


class History[Point: (events.Memory, Sample)]:
    """Readings in the order of their `time`."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self.last: Point | None = None
        self._gap = 0.0

    def add(self, point: Point) -> None:
        self.last = point
        if not self.points or point.time - self.points[-1].time >= self._gap:
            self.points.append(point)
        if len(self.points) > MOST_POINTS:
            self.points = self.points[::2]
            # Not the mean: a run may have stood still for days.
            self._gap = median(b.time - a.time for a, b in pairwise(self.points))


class RunView:
    """Call `poll`, then read the attributes. Damaged lines are passed over."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.state = State(status="queued")
        self.started: events.Started | None = None
        self.stage: events.Stage | None = None
        """The preparation under way, if any."""
        self.step: events.Step | None = None
        """Progress inside the epoch after `current.last`, if any."""
        self.notes: list[events.Note] = []
        self.repeats: dict[int, Repeat] = {}
        self.current = Repeat()
        """The repeat last heard of."""
        self.memory: History[events.Memory] = History()
        self.samples: History[Sample] = History()
        self.result: Result | None = None
        self._events = Tail(folder.events, latest=b'"best":true')
        self._telemetry = Tail(folder.telemetry)

    def poll(self) -> bool:
        """Take in what is new, and say whether there was anything."""
        before, self.state = self.state, read_state(self.folder)  # First, so an ended run is read whole.
        lines, samples = self._events.read(), self._telemetry.read()
        for line in lines:
            with suppress(ValidationError):
                self._fold(_EVENT.validate_json(line))
        for line in samples:
            with suppress(ValidationError):
                self.samples.add(_SAMPLE.validate_json(line))
        if self.status == "finished" and self.result is None:
            self.result = read_result(self.folder)
        return bool(lines or samples) or self.state != before

    @property
    def status(self) -> Status:
        return self.state.status

    @property
    def finished(self) -> list[events.RepeatFinished]:
        return [repeat.finished for repeat in self.repeats.values() if repeat.finished]

    @property
    def epochs_done(self) -> float:
        """Of the current repeat, with the fraction of the epoch under way."""
        if self.step and self.current.started:
            return self.step.epoch - 1 + min(self.step.step / max(self.current.started.steps, 1), 1)
        return self.current.last.epoch if self.current.last else 0

    @property
    def fraction(self) -> float:
        """Of the whole run, if no repeat stops early from here on."""
        if self.status == "finished":
            return 1
        if not self.started:
            return 0
        under_way = 0 if self.current.finished else self.epochs_done / self.started.epochs
        return min((len(self.finished) + under_way) / self.started.repeats, 1)

    @property
    def seconds_left(self) -> float | None:
        """The current repeat may stop early; those to come are taken to be as long as the finished ones."""
        rows, done = self.current.recent, self.finished
        if not (self.started and self.state.alive and rows):
            return None
        epochs, seconds = rows[-1].epoch - rows[0].epoch, rows[-1].elapsed - rows[0].elapsed
        pace = seconds / epochs if epochs and seconds > 0 else rows[-1].elapsed / max(rows[-1].epoch, 1)
        length = sum(repeat.epochs for repeat in done) / len(done) if done else self.started.epochs
        to_come = self.started.repeats - len(done)
        if self.current.finished:
            return pace * length * to_come
        end = length if length > self.epochs_done else self.started.epochs
        return max(pace * (end - self.epochs_done + length * (to_come - 1)), 0)

    @property
    def examples_per_second(self) -> float | None:
        seconds = self.seconds_per_epoch
        return self.current.rows[-1].examples / seconds if seconds else None

    @property
    def seconds_per_epoch(self) -> float | None:
        """The median of recent training epochs, as in the result."""
        rows = self.current.recent
        return median(row.sampling + row.transfer + row.compute for row in rows) if rows else None

    def diagnostics(self) -> Diagnostics | None:
        with suppress(OSError, ValidationError):
            return Diagnostics.model_validate_json(self.folder.diagnostics.read_bytes())
        return None

    def log(self) -> str:
        """The end of what the trainer printed. It is not safe to draw as markup."""
        return last_bytes(self.folder.log, 1 << 16).decode(errors="replace")

    def _fold(self, event: Event) -> None:
        match event:
            case events.Epochs():
                self.stage = self.step = None
                for row in event.rows:
                    self._enter(row.repeat).add(row)
            case events.Step():
                last = self._enter(event.repeat).last
                self.stage, self.step = None, None if last and last.epoch == event.epoch else event
            case events.Memory():
                self.memory.add(event)
            case events.Stage():
                self.stage = event
            case events.Note() if event not in self.notes:
                self.notes.append(event)
            case events.Started():
                self.started = event
            case events.RepeatStarted():
                repeat = self._enter(event.repeat)
                repeat.started, repeat.finished = event, None
                self.stage = self.step = None
            case events.RepeatFinished():
                self._enter(event.repeat).finished = event
                self.stage = self.step = None

    def _enter(self, number: int) -> Repeat:
        if number not in self.repeats:
            self.repeats[number] = Repeat()
        self.current = self.repeats[number]
        return self.current


def read_result(folder: RunFolder) -> Result | None:
    """None until the run has finished, and when the file is damaged."""
    with suppress(OSError, ValidationError):
        return Result.model_validate_json(folder.result.read_bytes())
    return None
