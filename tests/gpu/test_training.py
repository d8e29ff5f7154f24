"""Whole runs on a GPU."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

import gnnbench
from gnnbench.errors import Stopped
from gnnbench.models import inputs
from gnnbench.runs import control
from gnnbench.runs.folder import all_runs
from gnnbench.runs.gpus import read_gpus
from gnnbench.runs.reporter import Reporter
from gnnbench.runs.view import read_result
from gnnbench.training import loop
from gnnbench.training.execute import execute
from gnnbench.training.memory import read_memory
from tests.planted import communities, curve, fit, rings_and_trees
from tests.runs.driving import ended, new_run, training
from tests.training.test_combinations import HEADS, STRATEGIES

pytestmark = pytest.mark.usefixtures("cuda")
GPU = {"train.device": "cuda"}
# A GPU draws other dropout than the CPU's, and a ReLU can turn on rounding.
SMOOTH = {"model.dropout": 0, "model.activation": "elu"}


def assert_same_as_on_the_cpu(dataset, settings):
    theirs, ours = (fit(dataset, SMOOTH | settings | device) for device in ({}, GPU))
    assert ours.device.startswith("cuda:0")
    losses = ([row[:2] for row in curve(result.run)] for result in (ours, theirs))
    np.testing.assert_allclose(*losses, rtol=5e-3)
    assert ours.test[ours.metric].mean == pytest.approx(theirs.test[ours.metric].mean, abs=0.05)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("task", "head"), HEADS)
def test_each_task_and_strategy_learns_what_the_cpu_learns(task, head, strategy, request):
    # The stand-in is slow, and a quarter of the cases still has every head and strategy.
    if (HEADS.index((task, head)) + list(STRATEGIES).index(strategy)) % 4:
        request.getfixturevalue("card")
    settings = {"task.kind": task, "task.head": head, "sampler.kind": strategy}
    assert_same_as_on_the_cpu(communities(), settings | STRATEGIES[strategy])


@pytest.mark.parametrize("strategy", ["full", "neighbor"])
@pytest.mark.parametrize("layer", ["gcn", "gat", "gin", "gine", "mlp", "pyg:GraphConv"])
def test_each_layer_learns_what_the_cpu_learns(layer, strategy):
    settings = {
        "model.layer": layer,
        "model.norm": "layer",
        "sampler.kind": strategy,
        "features.embedding": 4,
    }
    assert_same_as_on_the_cpu(communities(directed=True), settings | STRATEGIES[strategy])


@pytest.mark.parametrize("strategy", ["auto", "full"])
@pytest.mark.parametrize("head", ["mean", "max", "sum", "diffpool"])
@pytest.mark.parametrize("task", ["graph", "isomorphism"])
def test_each_pooling_learns_what_the_cpu_learns(task, head, strategy):
    settings = {"task.kind": task, "task.head": head, "sampler.kind": strategy, "train.lr": 1e-4}
    assert_same_as_on_the_cpu(rings_and_trees(200), settings | {"model.norm": "none"})


def test_features_that_stay_on_the_host_give_the_same_run(monkeypatch):
    monkeypatch.setattr(inputs, "_RESIDENT_SHARE", 0)
    for layer in "sage", "gat":
        assert_same_as_on_the_cpu(communities(), {"model.layer": layer, "sampler.kind": "khop"})


STEPS = {
    **{layer: {"model.layer": layer} for layer in ("gcn", "sage", "gat", "gin", "gine")},
    **{f"{task}-{head}": {"task.kind": task, "task.head": head} for task, head in HEADS},
    **{f"graph-{head}": {"task.kind": "graph", "task.head": head} for head in ("mean", "max", "diffpool")},
    "isomorphism": {"task.kind": "isomorphism"},
    "weighted": {"task.class_weights": True, "features.embedding": 4, "model.input_dropout": 0.2},
}


@pytest.mark.parametrize("step", STEPS)
def test_a_step_never_waits_for_the_gpu(step, monkeypatch):
    plain, steps = loop.Loop._step, []

    def watched(*arguments):
        torch.cuda.set_sync_debug_mode("error" if steps else "default")
        try:
            steps.append(plain(*arguments))
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(loop.Loop, "_step", watched)
    settings = GPU | STEPS[step] | {"model.norm": "batch", "train.clip": 1}
    if settings.get("task.kind") in ("graph", "isomorphism"):
        fit(rings_and_trees(200), settings)
    else:
        fit(communities(), settings | {"sampler.kind": "neighbor"} | STRATEGIES["neighbor"])
    assert len(steps) > 3


@pytest.mark.parametrize("strategy", ["full", "neighbor"])
def test_a_deterministic_run_repeats_itself_through_a_stop(strategy, monkeypatch):
    settings = {"task.kind": "link", "model.layer": "gat", "model.dropout": 0.3, "train.deterministic": True}
    settings |= GPU | {"sampler.kind": strategy, "train.epochs": 6}
    try:
        whole = fit(communities(), settings)
        with monkeypatch.context() as patch, pytest.raises(Stopped):
            answers = iter([False, False, True])
            patch.setattr(Reporter, "should_stop", lambda _: next(answers))
            fit(communities(), settings)
        (stopped,) = (folder for folder in all_runs() if folder.id != whole.run)
        resumed = execute(stopped)
    finally:
        torch.use_deterministic_algorithms(False)
    assert curve(resumed.run) == curve(whole.run)
    assert resumed.test == whole.test


def test_bf16_trains_and_a_gpus_model_predicts_on_the_cpu():
    result = fit(communities(), GPU | {"train.precision": "bf16", "train.epochs": 60})
    assert result.test["accuracy"].mean > 0.8
    on_cpu, on_gpu = (gnnbench.predict(result.run, device=device) for device in ("cpu", "cuda"))
    assert np.mean(on_cpu.columns["prediction"] == on_gpu.columns["prediction"]) > 0.98


def test_telemetry_agrees_with_torchs_own_counters(card, cuda):
    before = read_memory(cuda).used
    held = torch.ones(2**28, device=cuda)
    memory, card, (free, total) = read_memory(cuda), read_gpus()[0], torch.cuda.mem_get_info(cuda)
    assert memory.used - before == held.nbytes
    assert memory.used <= min(memory.peak, memory.reserved)
    assert card.name == torch.cuda.get_device_name(cuda)
    assert str(torch.cuda.get_device_properties(cuda).uuid) in card.uuid
    assert card.used >= memory.reserved
    # NVML counts what the driver keeps for itself, and CUDA does not.
    assert card.total == pytest.approx(total, rel=0.03)
    assert total - free >= memory.reserved


def test_a_supervised_run_takes_the_gpu_and_stops_and_resumes(card):
    folder = new_run(epochs=3000)
    control.launch(folder)
    assert training(folder).device == "cuda:0"
    control.stop(folder)
    assert ended(folder).status in ("stopped", "finished")
    if not read_result(folder):
        control.launch(folder)
    assert ended(folder).status == "finished"
    assert 0 < read_result(folder).peak_memory_bytes < 2**29


def test_a_real_lack_of_memory_fails_the_run_in_plain_words(card, tmp_path):
    """The cap is torch's own and invisible to the check beforehand, like a neighbor who arrives later."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'gnnbench.training' in sys.orig_argv:\n"
        "    import torch\n"
        "    torch.cuda.set_per_process_memory_fraction(2**27 / torch.cuda.mem_get_info()[1])\n"
    )
    settings = "data.generator.nodes=50000", "model.hidden=1024", "train.device=cuda", "sampler.kind=full"
    command = [sys.executable, "-m", "gnnbench_tui", "--preset", "demo", *(f"--set={s}" for s in settings)]
    path = os.pathsep.join([str(tmp_path), *sys.path])
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True)
    assert done.returncode == 1
    assert "The GPU ran out of memory" in " ".join(done.stderr.split())
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("task", "head"), [("node", "linear"), ("edge", "concat"), ("link", "dot")])
def test_predictions_and_embeddings_equal_the_cpus(task, head):
    run = fit(communities(), GPU | {"task.kind": task, "task.head": head, "features.half": True}).run
    for asked in {}, {"embeddings": True}, *([{"top": 3}] if task == "link" else []):
        theirs, ours = (gnnbench.predict(run, device=device, **asked).columns for device in ("cpu", "cuda"))
        numbers = [name for name, column in theirs.items() if column.dtype.kind == "f"]
        assert numbers
        for name in numbers:
            np.testing.assert_allclose(ours[name], theirs[name], atol=1e-4)
