"""Several ranks on the CPU, over gloo."""

import json
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import psutil
from safetensors.numpy import load_file

import gnnbench
from gnnbench.paths import cache_dir
from gnnbench.runs import control
from gnnbench.runs.folder import all_runs, find_run
from gnnbench.runs.state import read_state
from tests.planted import communities, curve, rings_and_trees, settings_for
from tests.runs.driving import ended, is_gone, new_run, training, until
from tests.runs.test_resume import SETTINGS, numbers

EXACT = {"model.dropout": 0, "train.weight_decay": 0.01}


def assert_same_training(run, other):
    np.testing.assert_allclose(curve(run), curve(other), rtol=1e-4)
    first, second = (
        load_file(next(find_run(r).path.glob("repeats/*/model*.safetensors"))) for r in (run, other)
    )
    for name, weights in first.items():
        np.testing.assert_allclose(weights, second[name], atol=1e-4)


def test_two_ranks_learn_what_one_process_does_from_their_batches_joined():
    # 96 training nodes make 3 batches of 32, so the last step leaves a rank idle.
    settings = settings_for(
        communities(160), EXACT | {"sampler.kind": "khop", "split.ratios": [0.6, 0.2, 0.2]}
    )
    two = gnnbench.train(settings | {"sampler.batch_size": 32, "train.devices": 2})
    one = gnnbench.train(settings | {"sampler.batch_size": 64})
    assert two.device == "cpu × 2"
    assert_same_training(two.run, one.run)


def test_two_machines_meet_through_torchrun_and_write_one_run(tmp_path):
    settings = settings_for(rings_and_trees(80), EXACT | {"task.head": "diffpool", "model.norm": "none"})
    settings |= {"split.ratios": [0.6, 0.2, 0.2], "train.seeds": [0, 1]}
    options = [f"--set={key}={value}" for key, value in (settings | {"sampler.batch_size": 12}).items()]
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    nodes = [
        subprocess.Popen(
            [*torchrun, f"--node-rank={node}", "-m", "gnnbench_tui", "--json", *options],
            stdout=subprocess.PIPE,
            cwd=tmp_path,
        )
        for node in (0, 1)
    ]
    printed = [node.communicate(timeout=300)[0] for node in nodes]
    assert [node.returncode for node in nodes] == [0, 0]
    assert (len(all_runs()), printed[1]) == (1, b"")
    one = gnnbench.train(settings | {"sampler.batch_size": 24})
    np.testing.assert_allclose(curve(json.loads(printed[0])["run"]), curve(one.run), rtol=1e-3)


def test_all_ranks_end_when_one_dies_and_a_stop_or_a_death_changes_no_number():
    settings = *SETTINGS, "sampler.kind=neighbor", "sampler.batch_size=16", "train.devices=2"
    whole, broken = (new_run(*settings, epochs=60) for _ in range(2))
    control.launch(whole)
    assert ended(whole).status == "finished"

    control.launch(broken)
    training(broken)
    control.stop(broken)
    assert ended(broken).status == "stopped"

    reached = len(curve(broken.id))
    control.resume(broken)
    until(lambda: len(curve(broken.id)) > reached)
    control.pause(broken)
    family = psutil.Process(read_state(broken).supervisor).children(recursive=True)
    [follower] = (process for process in family if process.environ().get("RANK") == "1")
    os.kill(follower.pid, signal.SIGKILL)
    assert ended(broken).status == "failed"
    assert "One of the ranks has ended" in read_state(broken).message
    until(lambda: all(is_gone(process.pid) for process in family))

    control.resume(broken)
    assert ended(broken).status == "finished"
    assert numbers(broken) == numbers(whole)


def test_ranks_and_predictions_read_the_one_cached_dataset():
    result = gnnbench.train(
        {
            "data.name": "communities",
            "sampler.kind": "khop",
            "train.epochs": 1,
            "train.devices": 2,
            "train.device": "cpu",
        }
    )
    gnnbench.predict(result)
    assert len(list((cache_dir() / "datasets").iterdir())) == 1
