"""Sweeps as real processes that really train."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from gnnbench.analysis.sweeps.control import create_sweep, resume_sweep
from gnnbench.analysis.sweeps.folder import all_sweeps
from gnnbench.analysis.sweeps.view import SweepView
from gnnbench.config.presets import load_config, load_settings
from gnnbench.runs import control
from gnnbench.runs.folder import all_runs, create_run, find_run
from gnnbench.runs.history import summarise
from gnnbench.runs.queue import Place, candidates
from gnnbench.runs.state import read_state
from gnnbench.runs.view import read_result
from gnnbench.training.execute import execute
from tests.runs.driving import ENDLESS, ended, training, until

KARATE = ["data.name=karate", "train.patience=0", "train.epochs=5"]


@pytest.fixture(autouse=True)
def no_sweep_outlives_its_test(home):
    yield
    for sweep in all_sweeps():
        control.stop(sweep, force=True)
        ended(sweep)


def gnnbench(*arguments):
    command = [sys.executable, "-c", "from gnnbench_tui.cli import main; main()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def printed(*arguments):
    done = gnnbench(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def swept(*arguments, sets=()):
    return printed(
        "sweep", "--foreground", *(f"--set={s}" for s in (*KARATE, "train.device=cpu", *sets)), *arguments
    )


def started(*vary, sets=("train.device=cpu",)):
    sweep = create_sweep(load_settings(None, [*KARATE, *sets]), vary)
    resume_sweep(sweep, foreground=True)
    return sweep


def nth_run(sweep, place):
    until(lambda: len(sweep.runs()) > place or not read_state(sweep).alive)
    run = sweep.runs()[place]
    until(run.state.exists)
    return run


def test_a_race_ranks_by_validation_on_one_split_and_shows_the_winners_test_score_alone(tmp_path):
    race = swept("--vary=sampler.kind=all", "--seeds=2", "--export", tmp_path / "race.csv")
    runs = race["runs"]
    assert [run["rank"] for run in runs] == list(range(1, 10)) and race["winners"] == [runs[0]["run"]]
    scores = [run["val"]["accuracy"]["mean"] for run in runs]
    assert scores == sorted(scores, reverse=True)
    assert [run["test"] is not None for run in runs] == [True] + [False] * 8
    assert all(run["test"] is None for run in printed("runs"))
    assert (tmp_path / "race.csv").read_text().count("\n") == 10
    splits = {(find_run(run["run"]).repeat_dir(1) / "split.safetensors").read_bytes() for run in runs}
    assert len(splits) == 1

    by_label = {run["label"]: run for run in runs}
    assert by_label["mlp (no graph)"]["messages_per_epoch"] == 0 < by_label["full"]["messages_per_epoch"]
    assert by_label["full"]["gradient_variance"] == 0 < by_label["cluster"]["gradient_variance"]

    revealed = printed("compare", "last-sweep", "--reveal-test")["runs"]
    assert [run["test"]["accuracy"] for run in revealed] == [
        read_result(find_run(run["run"])).test["accuracy"].model_dump() for run in runs
    ]
    losers = printed("compare", runs[1]["run"], runs[2]["run"])["runs"]
    assert [run["test"] for run in losers] == [None, None]

    assert gnnbench("rm", race["sweep"]).returncode == 0
    assert all_sweeps() == all_runs() == []


def test_a_run_in_a_sweep_equals_the_same_run_alone_and_compare_measures_its_gradients():
    sets = ["sampler.kind=neighbor", "sampler.fanout=[2,2]", "sampler.batch_size=2"]
    last = next(
        run for run in swept("--vary=train.lr=0.1,0.01", sets=sets)["runs"] if run["label"] == "lr=0.01"
    )
    alone = create_run(load_config(None, [*KARATE, *sets, "train.lr=0.01"]))
    execute(alone, "cpu")
    weights = [(run.repeat_dir(0) / "model.safetensors") for run in (alone, find_run(last["run"]))]
    ours, theirs = map(load_file, weights)
    assert ours.keys() == theirs.keys() and all((ours[name] == theirs[name]).all() for name in ours)
    variances = [run["gradient_variance"] for run in printed("compare", alone.id, last["run"])["runs"]]
    assert last["gradient_variance"] is None and variances[0] == variances[1] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere each run has a process of its own")
def test_runs_share_a_process_but_not_their_peak_memory():
    swept("--vary=model.hidden=8,2000,9", sets=["model.layers=3"])  # Compiling kernels leaves memory behind.
    sweep = started("model.hidden=8,2000,9", sets=["train.device=cpu", "model.layers=3"])
    pids = set()
    until(lambda: pids.update(read_state(run).pid for run in sweep.runs()) or not read_state(sweep).alive)
    before, large, after = (read_result(run).peak_memory_bytes for run in sweep.runs())
    assert large - before > 150 << 20 and abs(after - before) < 40 << 20
    assert len(pids - {None}) == 1


def test_a_sweep_queues_survives_its_runs_and_is_paused_stopped_and_resumed():
    device = Place("other", candidates("cpu"))
    assert device.advance()
    sweep = started(f"train.epochs=3,{ENDLESS},{ENDLESS + 1},4", "train.lr=1e30,0.01")
    until(lambda: "in use by other" in read_state(sweep).message)
    assert sweep.runs() == []
    device.leave()

    killed = nth_run(sweep, 3)
    os.kill(training(killed).pid, signal.SIGKILL)
    held = nth_run(sweep, 5)
    training(held)
    control.pause(sweep)
    until(lambda: read_state(held).status == "paused")
    control.stop(sweep)
    assert ended(sweep).status == read_state(held).status == "stopped" and sweep.winners() == []
    assert "SIGKILL" in read_state(killed).message and "diverged" in read_state(sweep.runs()[0]).message

    first, reached = sweep.runs()[1].result.stat().st_mtime_ns, summarise(held).epoch
    assert printed("resume", "last-sweep", "--detach")["sweep"] == sweep.id
    for run, past in ((killed, 0), (held, reached)):
        until(lambda run=run: read_state(run).status == "running")
        training(run, past)
        control.stop(run)
    runs = printed("attach", sweep.id)["runs"]
    assert sorted(run["status"] for run in runs) == ["failed"] * 4 + ["finished"] * 2 + ["stopped"] * 2
    assert sweep.runs()[1].result.stat().st_mtime_ns == first and len(all_runs()) == 8


def test_a_sweep_spreads_over_the_free_gpus_and_leaves_nothing_running_when_it_is_killed(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("three_gpus")))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    sweep = started("train.lr=0.01,0.02,0.03", sets=[f"train.epochs={ENDLESS}"])
    runs = [nth_run(sweep, place) for place in range(2)]
    assert sorted(training(run).device for run in runs) == ["cuda:1", "cuda:2"]
    os.kill(read_state(sweep).supervisor, signal.SIGKILL)
    assert ended(sweep).status == "lost" and len(sweep.runs()) == 2
    assert all(not read_state(run).alive and run.checkpoint.exists() for run in runs)


def test_a_search_keeps_to_its_ranges_and_prunes_poor_trials():
    ranges = ["--vary=train.lr=1e-6..1e-1", "--vary=model.hidden=4..32", "--trials=12"]
    runs = swept(*ranges, sets=["data.name=communities", "train.epochs=12"])["runs"]
    assert len(runs) == 12
    assert all(
        1e-6 <= run["values"]["train.lr"] <= 0.1 and 4 <= run["values"]["model.hidden"] <= 32 for run in runs
    )
    pruned = [run for run in runs if run["status"] == "pruned"]
    assert pruned and all(summarise(find_run(run["run"])).epoch < 12 and not run["rank"] for run in pruned)
    view = SweepView(all_sweeps()[0])
    view.poll()
    assert len(view.ended) == view.total == 12


def test_a_value_that_only_the_data_shows_to_be_wrong_exits_2_before_anything_trains():
    done = gnnbench("sweep", "--set=data.name=karate", "--vary=task.label=pagerank,colour", "--foreground")
    assert (
        (done.returncode, all_runs()) == (2, [])
        and "colour" in done.stderr
        and "Traceback" not in done.stderr
    )


def test_an_export_that_would_replace_a_file_is_refused_before_the_sweep(tmp_path):
    (file := tmp_path / "race.md").touch()
    done = gnnbench("sweep", "-p", "demo", "--vary=train.lr=0.1", "--export", file)
    assert (done.returncode, all_sweeps()) == (2, []) and "--force" in done.stderr
