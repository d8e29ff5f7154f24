import json
import re
import resource
import subprocess
import sys

import pytest

import gnnbench
from gnnbench.errors import InputError
from gnnbench.runs.folder import find_run
from gnnbench.runs.view import RunView
from gnnbench.training import auto
from gnnbench.training.bounds import run_ceiling
from gnnbench.training.forecast import Forecaster
from gnnbench.training.stored import load_resolved
from tests.analysis.assemblies import assembled, config_of, generated, planted
from tests.planted import communities, fit, rings_and_trees

MIB = 2**20
DEEP = generated(20_000, {"model.layers": 8, "model.layer": "gcn", "train.epochs": 1})
LINKS = generated(20_000, {"task.kind": "link", "task.head": "concat", "model.hidden": 32, "train.epochs": 1})


@pytest.fixture
def free(monkeypatch):
    return lambda size: monkeypatch.setattr("gnnbench.training.allocations.free_memory", lambda: int(size))


def chosen(settings):
    asked = config_of(settings)
    return auto.choose(asked, Forecaster(assembled(asked), 1))


def working(settings):
    assembly = assembled(config_of(settings))
    return Forecaster(assembly, 1).forecast(assembly.config).working


def test_a_small_graph_gets_full_batch_with_no_rehearsal_and_the_choice_is_told_and_stored(monkeypatch):
    monkeypatch.delattr(Forecaster, "forecast")
    folder = find_run(fit(communities()).run)
    view = RunView(folder)
    view.poll()
    assert load_resolved(folder).config.sampler.kind == "full"
    assert any("auto chose sampler.kind=full" in note.text for note in view.notes)


def test_a_batch_size_is_honoured_and_graph_tasks_keep_whole_graphs():
    sampler = load_resolved(find_run(fit(communities(), {"sampler.batch_size": 20}).run)).config.sampler
    assert (sampler.kind, sampler.batch_size) == ("neighbor", 20)
    assert fit(rings_and_trees()).sampler == "auto"


@pytest.mark.parametrize(("settings", "expected"), [(LINKS, "neighbor"), (DEEP, "cluster")])
def test_where_full_batch_does_not_fit_the_same_smaller_strategy_is_chosen_each_time(
    free, settings, expected
):
    free(0.9 * working(settings | {"sampler.kind": "full"}))
    choice = chosen(settings)
    assert (choice.asked.sampler.kind, choice.fits) == (expected, True)
    assert choice.reason.startswith("Full batch needs")
    assert chosen(settings).asked == choice.asked


def test_a_graph_whose_one_step_is_more_work_than_a_sampled_epoch_is_sampled(monkeypatch):
    monkeypatch.setattr(auto, "_SLOW_MESSAGES", 1000)
    settings = generated(2000, {"data.generator.degree": 100})
    assert chosen(settings).asked.sampler.kind == "neighbor"
    assert chosen(settings | {"data.generator.degree": 5}).asked.sampler.kind == "full"


def test_a_run_that_cannot_fit_is_refused_with_settings_that_are_then_accepted(free):
    settings = LINKS | {"sampler.kind": "full"}
    free(0.6 * working(settings))
    with pytest.raises(InputError, match="It fits with") as refusal:
        gnnbench.train(settings)
    advice = dict(re.findall(r"--set (\S+)=(\S+)", str(refusal.value)))
    assert gnnbench.train(settings | advice).sampler == "neighbor"


def test_with_no_memory_at_all_the_refusal_says_so(free):
    free(0)
    with pytest.raises(InputError, match="No strategy fits"):
        fit(communities())


@pytest.mark.parametrize("layer", ["sage", "gin", "gat", "gine"])
@pytest.mark.parametrize("task", ["node", "link"])
def test_the_ceiling_that_spares_a_rehearsal_is_above_what_a_rehearsal_finds(layer, task):
    settings = {"model.layer": layer, "model.hidden": 64, "task.kind": task, "sampler.kind": "full"}
    _, assembly = planted(communities(1500), settings | {"model.norm": "batch", "model.residual": "learned"})
    assert run_ceiling(assembly.experiment) > Forecaster(assembly, 1).forecast(assembly.config).working


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to ulimit -d")
def test_auto_finishes_under_a_real_limit_that_full_batch_exceeds():
    settings = generated(30_000, {"model.layers": 32, "model.hidden": 128, "model.layer": "gcn"})
    settings |= {"model.norm": "batch", "train.epochs": 1, "train.threads": 1}
    assert working(settings | {"sampler.kind": "full"}) > 900 * MIB
    code = "import torch, psutil; print(psutil.Process().memory_info().data)"  # A CUDA build holds far more.
    limit = int(subprocess.check_output([sys.executable, "-c", code])) + 750 * MIB
    arguments = [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]
    done = subprocess.run(
        [sys.executable, "-m", "gnnbench_tui", *arguments, "--json", "--foreground"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["sampler"] == "cluster"
