import math
import random
from contextlib import closing
from itertools import pairwise

import pytest

from gnnbench.errors import Stopped
from gnnbench.runs import events
from gnnbench.runs.history import summarise
from gnnbench.runs.owner import Owner, begin_attempt
from gnnbench.runs.reporter import Reporter, event_line
from gnnbench.runs.state import write_desire
from gnnbench.runs.view import MOST_POINTS, Repeat, RunView
from tests.runs.driving import new_run

DATA = events.DataSize(nodes=1, edges=1, graphs=1, features=1)


def row(epoch, repeat=0, **fields):
    return events.Epoch(
        **{"repeat": repeat, "epoch": epoch, "elapsed": 2 * epoch, "loss": 1, "lr": 1} | fields
    )


def started(repeats, epochs):
    return events.Started(
        data=DATA,
        task="node",
        sampler="full",
        metric="accuracy",
        device="cpu",
        repeats=repeats,
        epochs=epochs,
    )


def repeat_started(repeat):
    return events.RepeatStarted(
        repeat=repeat, seed=repeat, fold=0, steps=4, parameters=1, parts={}, preparation_seconds=0
    )


def repeat_finished(repeat, epochs):
    return events.RepeatFinished(
        repeat=repeat, seed=repeat, fold=0, best_epoch=1, epochs=epochs, val={}, test={},
        seconds_per_epoch=2, preparation_seconds=0,
    )  # fmt: skip


def write(folder, *items):
    with closing(Reporter(folder)) as reporter:
        for item in items:
            (reporter.epoch if isinstance(item, events.Epoch) else reporter.emit)(item)


def opened(folder):
    view = RunView(folder)
    view.poll()
    return view


def test_what_is_reported_is_what_is_seen_even_when_it_is_not_finite():
    folder = new_run()
    rows = [row(epoch, loss=1 / epoch) for epoch in range(1, 100)] + [row(100, loss=math.inf)]
    write(folder, repeat_started(0), *rows, row(101, loss=math.nan))
    view = opened(folder)
    assert view.current.rows[:100] == rows
    assert math.isnan(view.current.last.loss)
    assert summarise(folder).epoch == 101
    assert not view.poll()


def test_a_log_that_arrives_in_arbitrary_pieces_folds_the_same():
    folder = new_run()
    write(folder, started(1, 50), events.Note(text="naïve\n\t☃"), *map(row, range(1, 51)))
    whole, text, cuts = opened(folder), folder.events.read_bytes(), random.Random(0)
    view, at = RunView(folder), 0
    while at < len(text):
        at += cuts.randint(1, 300)
        folder.events.write_bytes(text[:at])
        view.poll()
    assert (view.repeats, view.notes, view.started) == (whole.repeats, whole.notes, whole.started)
    assert [note.text for note in view.notes] == ["naïve\n\t☃"]


def test_a_resumed_run_replaces_the_epochs_after_its_checkpoint_and_survives_a_torn_line():
    folder = new_run()
    note = events.Note(text="said by each attempt")
    write(folder, note, repeat_started(0), row(1, best=True), row(2), row(3, best=True), row(4))
    with folder.events.open("ab") as file:
        file.write(b'\0\0\xff\n[1]\n{"type":"novel"}\n{"type":"epochs","rows":[{"repe')
    write(folder, repeat_started(0), note, row(3, loss=9))
    view = opened(folder)
    assert [(kept.epoch, kept.loss) for kept in view.current.rows] == [(1, 1), (2, 1), (3, 9)]
    assert view.current.best.epoch == 1
    assert view.notes == [note]


def test_a_long_curve_stays_bounded_even_and_keeps_its_validations():
    repeat = Repeat()
    for epoch in range(1, 20_001):
        repeat.add(row(epoch, val_loss=1 if epoch % 100 == 3 else None, best=epoch == 7))
    epochs = [kept.epoch for kept in repeat.rows]
    assert MOST_POINTS // 2 <= len(epochs) <= MOST_POINTS
    assert max(b - a for a, b in pairwise(epochs)) < 16
    assert sum(kept.val_loss is not None for kept in repeat.rows) == 200
    assert (repeat.best.epoch, repeat.last.epoch) == (7, 20_000)


def test_a_huge_log_is_sampled_without_losing_milestones_the_best_epoch_or_the_end():
    folder, total = new_run(), 40_000
    template = event_line(events.Epochs(rows=[row(123456789, repeat=1)])).replace(b"123456789", b"%d")
    lines = [template % epoch for epoch in range(1, total + 1)]
    lines[12_344] = event_line(events.Epochs(rows=[row(12_345, repeat=1, best=True)]))
    lines.insert(20_001, event_line(events.Note(text="in the middle")))
    first = map(event_line, (started(2, total), repeat_started(0), repeat_finished(0, 5), repeat_started(1)))
    folder.events.write_bytes(b"".join([*first, *lines]))
    view = opened(folder)
    assert [note.text for note in view.notes] == ["in the middle"]
    assert [repeat.repeat for repeat in view.finished] == [0]
    assert (view.current.best.epoch, view.current.last.epoch) == (12_345, total)
    assert {kept.epoch // 100 for kept in view.current.rows} >= set(range(total // 100))
    write(folder, row(total + 1, repeat=1))
    assert view.poll()
    assert view.current.last.epoch == total + 1


def test_time_left_counts_the_epoch_under_way_and_the_repeats_to_come():
    folder = new_run()
    owner = Owner(folder, begin_attempt(folder))
    step = events.Step(repeat=1, epoch=4, step=2, loss=1)
    rows = [row(epoch, repeat=1) for epoch in (1, 2, 3)]
    write(folder, started(3, 10), repeat_started(0), repeat_finished(0, 10), repeat_started(1), *rows, step)
    view = opened(folder)
    assert view.epochs_done == 3.5
    assert view.fraction == pytest.approx(1.35 / 3)
    assert view.seconds_left == pytest.approx(2 * (6.5 + 10))
    owner.end(None)
    assert opened(folder).seconds_left is None


def test_busy_progress_is_written_only_a_few_times_a_second():
    folder = new_run()
    with closing(Reporter(folder)) as reporter:
        for done in range(10_000):
            reporter.progress("reading", done, 10_000)
        reporter.progress("splitting")
    assert len(folder.events.read_bytes().splitlines()) < 100
    assert opened(folder).stage.name == "splitting"


def test_a_stop_interrupts_preparation_but_leaves_training_to_checkpoint_first():
    folder = new_run()
    write_desire(folder, "stop")
    with closing(Reporter(folder)) as reporter:
        with pytest.raises(Stopped):
            reporter.progress("reading")
        reporter.emit(repeat_started(0))
        reporter.progress("evaluating")
        assert reporter.should_stop()
