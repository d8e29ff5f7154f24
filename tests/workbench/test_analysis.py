import csv
from pathlib import Path

from gnnbench.analysis.reports import Estimate, Work
from gnnbench.analysis.sweeps.folder import all_sweeps
from gnnbench.errors import RunError
from gnnbench_tui.draft import Draft
from tests.workbench.driving import LARGE, workbench
from tests.workbench.scripted import scripted_run

KARATE = Draft({"data": {"name": "karate"}, "train": {"epochs": 5}})
SLOW = 300
"""Seconds to allow a process that may have to compile its kernels on a busy machine."""


def estimate_of(config, progress=None):
    """Memory in MiB is the product of the fanout."""
    first, second = getattr(config.sampler, "fanout", (30, 30))
    return Estimate(
        sampler=config.sampler.kind, peak_memory_bytes=first * second * 2**20, seconds_per_epoch=0.25,
        fits=first * second < 500, available_bytes=500 * 2**20, device="cpu", overrides=["sampler.kind=full"],
        settings={}, steps=3, batch=Work(nodes=1200, messages=3400), edges_kept=0.4,
    )  # fmt: skip


async def test_the_estimate_follows_the_sampling_panel_and_never_starts_a_download(monkeypatch):
    asked = []
    monkeypatch.setattr(
        "gnnbench.analysis.analyst.Analyst.estimate",
        lambda _, config, __: asked.append(config) or estimate_of(config),
    )
    async with workbench(LARGE) as user:
        await user.sees("are estimated once")
        assert asked == []
        await user.go_to("sampler", ("sampler.kind", "neighbor"))
        await user.sees("900 MiB, only 500 MiB free")
        await user.press("enter")
        await user.go_to("sampler", "sampler.fanout")
        await user.press("enter")
        await user.type("4,3", "enter")
        await user.sees("12.0 MiB of 500 MiB", "250 ms in 3 steps", "1,200 nodes, 3,400 messages", "40%")
        await user.type("/reddit", "enter")
        await user.go_to("sampler", "sampler.fanout")
        await user.sees("not on disk")
        assert {config.data.name for config in asked} == {"communities"}


async def test_an_analysis_that_fails_says_why(monkeypatch):
    def fail(*_):
        raise RunError("The analysis was killed.")

    monkeypatch.setattr("gnnbench.analysis.analyst.Analyst.plan", fail)
    async with workbench() as user:
        await user.press("p")
        await user.sees("The analysis was killed.")
        await user.press("enter", "g", "escape")
        await user.sees("─ Dataset ─")


async def test_inspect_describes_the_graph_and_a_planned_strategy_goes_into_the_panels():
    async with workbench(LARGE, KARATE) as user:
        await user.press("i")
        await user.sees("34 nodes", "homophily", "message edges", seconds=SLOW)
        await user.press("escape", "p")
        await user.sees("Full batch fits", "messages/batch", seconds=SLOW)
        await user.press("end", "enter")
        await user.sees("● sgc")
        assert user.app.setup.draft.config.sampler.kind == "sgc"


async def test_a_sweep_from_the_panels_shows_one_test_score_until_asked_and_is_found_again():
    async with workbench(LARGE, KARATE) as user:
        await user.press("w")
        await user.type("train.epoch=1,2", "enter")
        await user.sees('Did you mean "train.epochs"?')
        assert all_sweeps() == []
        await user.press("ctrl+u")
        await user.type("train.lr=0.1,0.001", "enter")
        await user.sees("● finished", "2 of 2 runs", "lr=0.001", "Only a sweep's winner", seconds=SLOW)
        await user.press("enter", "down", "enter")
        await user.sees("accuracy  val", "t Test scores")
        await user.press("t")
        await user.sees("accuracy  test")
        await user.press("3", "t")
        await user.sees("Ranking")
        await user.sees_no("Only a sweep's winner")
        await user.press("escape", "w", "enter")
        await user.sees(all_sweeps()[0].id, "Ranking")


async def test_marked_runs_are_ranked_overlaid_told_apart_and_exported():
    scripted_run("worse", "train.lr=0.1", top=0.8)
    scripted_run("better", "train.lr=0.003", "model.layer=sage", top=0.95, created=1e9 + 1)
    scripted_run("unmarked", "model.hidden=8", created=1e9 - 1)
    Path("comparison.csv").write_text("mine")
    async with workbench(LARGE) as user:
        await user.press("3")
        await user.sees("unmarked")
        await user.press("space", "space", "c")
        await user.sees("━ sage lr=0.003  ━ gcn lr=0.1")
        assert user.line("0.9500").split()[1:5] == ["1", "sage", "lr=0.003", "better"]
        assert user.line("train.lr").split()[-3:-1] == ["0.003", "0.1"]
        assert "model.hidden" not in user.screen
        await user.press("E", "enter")
        await user.sees("exists")
        await user.press("ctrl+u")
        await user.type("two.csv", "enter")
        await user.sees("Wrote two.csv")
        assert [row["run"] for row in csv.DictReader(Path("two.csv").read_text().splitlines())] == [
            "better",
            "worse",
        ]
        assert Path("comparison.csv").read_text() == "mine"
        await user.press("enter", "down", "enter")
        await user.sees("finished  worse")
