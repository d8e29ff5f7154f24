import math
import os
from dataclasses import replace
from pathlib import Path

from gnnbench.runs import events
from gnnbench.runs.folder import find_run
from gnnbench.runs.gpus import Gpu, Occupant
from gnnbench.runs.state import State, claim, read_state, write_state
from gnnbench.runs.view import read_result
from gnnbench_tui.draft import Draft
from tests.planted import communities, fit
from tests.workbench.driving import LARGE, workbench
from tests.workbench.scripted import append, epoch_row, pictures, scripted_run

GIB = 2**30


async def test_a_run_goes_from_the_panels_through_pause_stop_and_resume_to_its_results():
    small = {
        "data": {"generator": {"nodes": 300}},
        "train": {"epochs": 1_000_000, "patience": 600, "lr": 0.05},
    }
    async with workbench(LARGE, Draft.of_preset("demo").with_change(small)) as user:
        await user.press("t")
        await user.sees("● running", seconds=120)
        await user.press("p")
        await user.sees("● paused")
        await user.press("s")
        await user.sees("● stopped", seconds=120)
        await user.press("r")
        await user.sees("● finished", "Results", seconds=300)
        result = read_result(find_run("last"))
        await user.sees(f"test {result.test['accuracy'].mean:.4f}", f"at {result.repeats[0].best_epoch}")
        await user.press("v")
        await user.sees("Confusion", "Embeddings", "recall")


async def test_the_live_view_follows_new_epochs_and_quitting_leaves_the_run_alone():
    folder = scripted_run("live", status="running", repeats=1, epochs=60)
    append(folder, events.Epochs(rows=[epoch_row(0, 30)]))
    lock = claim(folder)
    async with workbench() as user:
        await user.press("2")
        await user.sees("epoch 30/60", "50%", "left")
        append(folder, events.Epochs(rows=[epoch_row(0, 31, val_metric=0.987, best=True)]))
        await user.sees("epoch 31/60", "best 0.987 at 31")
        await user.press("q")
    assert read_state(folder).status == "running"
    os.close(lock)


async def test_a_link_run_shows_both_kinds_of_edges_where_the_time_goes_and_its_baseline():
    scripted_run("link", "task.kind=link", repeats=3, baselines={"common_neighbors": 0.7})
    async with workbench(LARGE) as user:
        await user.press("2")
        await user.sees("common neighbors 0.7000", "test 0.8500 ± 0.0200", "2,400 nodes · 18,000 messages")
        assert "3,000   1,000   1,001" in user.line("supervision edges")
        assert "51,000  51,000  54,000" in user.line("message edges")
        assert "30 ms   60%" in user.line("compute")
        assert "DiffPool" not in user.screen
        await user.press("left_square_bracket", "left_square_bracket")
        await user.sees("▸ 0", "best 0.8978 at 40")
        await user.press("l", "m", "plus", "x")
        await user.sees("log · smoothed 3% · zoom 2× · time")


async def test_diffpools_losses_and_occupancy_have_their_own_tab():
    extras = {"link_loss": 0.125, "entropy_loss": 2.5, "occupancy": 0.75}
    scripted_run("pool", "data.name=mutag", "task.head=diffpool", extras=extras)
    async with workbench() as user:
        await user.press("2")
        await user.sees("DiffPool")
        await user.press("right")
        await user.sees("link 0.125", "entropy 2.5", "in use 0.75")


async def test_a_diverged_run_keeps_its_curve_and_says_why():
    folder = scripted_run("nan", status="failed", message="The loss diverged. Lower train.lr.")
    append(folder, events.Epochs(rows=[epoch_row(0, 61, loss=math.inf), epoch_row(0, 62, loss=math.nan)]))
    async with workbench() as user:
        await user.press("2")
        await user.sees("● failed", "Lower train.lr", "train nan", "1.5┤", "r Resume")
        assert "Pause" not in user.screen


async def test_each_gpu_shows_its_readings_and_other_occupants_and_what_is_missing_as_such(monkeypatch):
    ours = Gpu(0, "a", "H100", 30 * GIB, 80 * GIB, 97, 61, (Occupant(77, 9 * GIB), Occupant(4242, 20 * GIB)))
    monkeypatch.setattr("gnnbench.runs.telemetry.read_gpus", lambda: [ours, Gpu(1, "b", "A100 MIG")])
    folder = scripted_run("gpu", status="running")
    write_state(folder, State(status="running", device="cuda:0", pid=77))
    append(folder, events.Memory(used=6 * GIB, peak=8 * GIB, reserved=9 * GIB, total=80 * GIB))
    lock = claim(folder)
    async with workbench(LARGE) as user:
        await user.press("2")
        await user.sees(
            "allocated 6.0 GiB", "reserved 9.0 GiB", "peak 8.0 GiB of 80.0 GiB", "pid 4242 20.0 GiB"
        )
        assert all(reading in user.line("GPU 0") for reading in ("30.0 GiB/80.0 GiB", "97%", "61°C"))
        assert user.line("GPU 1").count("n/a") == 4
        eight = [replace(ours, index=index) for index in range(8)]
        monkeypatch.setattr("gnnbench.runs.telemetry.read_gpus", lambda: eight)
        await user.sees("GPU 7", "1 other")
    os.close(lock)


async def test_results_show_the_pictures_that_suit_the_task():
    many = pictures([f"topic {n}" for n in range(40)]).model_copy(
        update={"roc": None, "precision_recall": None}
    )
    numbers = events.Diagnostics(true_against_predicted=[(n, n + math.sin(n)) for n in range(50)])
    folders = [
        scripted_run("two"),
        scripted_run("many", diagnostics=many),
        scripted_run("fit", diagnostics=numbers),
    ]
    expected = [("ROC", "Precision-recall", "400    7"), ("taken for", "topic 39"), ("Predictions",)]
    async with workbench(LARGE) as user:
        for folder, pictured in zip(folders, expected, strict=True):
            user.app.action_go("setup")
            await user.sees("Task head")
            user.app.show_run(folder)
            await user.sees(f"finished  {folder.id}")
            await user.press("v")
            await user.sees(*pictured)
        assert "ROC" not in user.screen and "Confusion" not in user.screen


async def test_names_from_the_data_are_neither_markup_nor_escapes():
    names = ["[bold]a[/]", "[/x]\x1b]0;b\x07", "\x1b[2Jc\n\u202ed"]
    folder = scripted_run("odd", diagnostics=pictures(names))
    append(folder, events.Note(text="Column [red]\x1b[31mx is ignored."))
    folder.log.write_bytes(b"\x1b[2J\xff[/printed]")
    async with workbench(LARGE) as user:
        await user.press("2")
        await user.sees("Column [red]?[31mx is ignored.", "[/printed]")
        live = user.screen
        await user.press("v")
        await user.sees("[bold]a[/]", "[/x]?]0;b")
        assert all(line.replace("\u2800", "").isprintable() for line in (live + user.screen).splitlines())
        assert {len(line) for line in user.screen.splitlines()} == {LARGE[0]}


async def test_no_color_draws_no_colour_and_tells_classes_apart_by_character(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    scripted_run("plain")
    async with workbench(LARGE) as user:
        await user.press("2")
        await user.sees("Results")
        await user.press("v")
        await user.sees("0 cat  1 dog")
        styles = {part.style for strip in user.app.screen._compositor.render_strips() for part in strip}
        colours = {colour for style in styles if style for colour in (style.color, style.bgcolor) if colour}
        assert all(colour.is_default for colour in colours)


async def test_a_finished_run_writes_its_predictions_and_a_refusal_keeps_what_was_typed():
    fit(communities(60))
    async with workbench() as user:
        await user.press("2")
        await user.sees("w Predict")
        await user.press("w")
        await user.type("--out p.doc", "enter")
        await user.sees("Error:", "--out p.doc", seconds=120)
        await user.type("--out p.csv", "enter")
        await user.sees("Wrote 60 rows to p.csv", "accuracy", seconds=120)
    assert len(Path("p.csv").read_text().splitlines()) == 61
