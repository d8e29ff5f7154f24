import numpy as np
import pytest
import torch

from gnnbench.analysis.plan import Planner
from gnnbench.kernels import buffers
from gnnbench.training import rehearsal
from gnnbench.training.allocations import counting
from gnnbench.training.forecast import Forecaster
from tests.analysis.assemblies import assembled, config_of, generated, planted
from tests.planted import classes, communities, one_graph, rings_and_trees

STRATEGIES = ["full", "naive", "khop", "neighbor", "restart-walk", "cluster", "saint", "sgc"]


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(rehearsal, "_TIMING_SECONDS", 0)


def plan(dataset, settings=None):
    asked, assembly = planted(dataset, settings)
    return {estimate.sampler: estimate for estimate in Planner(assembly, 1).plan(asked)}


def test_on_a_ring_the_counts_are_those_worked_out_by_hand():
    nodes = np.arange(1000)
    ring = one_graph([nodes, np.roll(nodes, 1)], np.ones((1000, 3)), nodes={"y": classes(nodes % 2)})
    settings = {"sampler.kind": "neighbor", "sampler.fanout": [1, 1], "sampler.batch_size": 1}
    found = plan(ring, settings | {"model.norm": "batch", "model.post_layers": 1})
    assert list(found) == STRATEGIES
    assert found["full"].textbook_batch.messages == found["full"].batch.messages == 2 * 2 * 1000
    # One seed hears from 2 nodes, and those 3 from 5.
    assert (found["khop"].batch.nodes, found["khop"].batch.messages, found["khop"].edges_kept) == (5, 8, 1)
    assert (found["khop"].textbook_batch.messages, found["khop"].epoch.messages) == (4, 8 * 600)
    assert (found["neighbor"].batch.messages, found["neighbor"].edges_kept) == (3, 0.5)
    assert (found["naive"].edges_kept, found["sgc"].epoch.messages) == (0, 0)
    assert found["cluster"].edges_kept > 0.95
    assert [name for name, estimate in found.items() if estimate.recommended] == ["full"]
    assert (found["neighbor"].overrides, found["full"].overrides[0]) == ([], "sampler.kind=full")


@pytest.mark.parametrize(
    ("dataset", "settings", "expected"),
    [
        (communities, {"task.kind": "link"}, STRATEGIES),
        (communities, {"task.kind": "edge", "split.kind": "time", "features.embedding": 4}, STRATEGIES[:-1]),
        (
            communities,
            {"model.layer": "gine", "split.setting": "inductive"},
            [*STRATEGIES[:4], *STRATEGIES[5:]],
        ),
        (rings_and_trees, {"task.head": "diffpool"}, ["auto", "full"]),
        (rings_and_trees, {"task.kind": "isomorphism", "task.pairs": 100}, ["auto", "full"]),
    ],
)
def test_each_strategy_that_suits_the_task_is_rehearsed_shrunken(monkeypatch, dataset, settings, expected):
    monkeypatch.setattr(rehearsal, "_factor", lambda *_: 3)
    found = plan(dataset(), settings)
    assert list(found) == expected
    assert all(estimate.fits and estimate.seconds_per_epoch > 0 for estimate in found.values())
    assert sum(estimate.recommended for estimate in found.values()) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"sampler.kind": "full", "model.layer": "gcn", "model.layers": 3, "model.norm": "batch"},
        {"sampler.kind": "neighbor", "model.layer": "gat", "model.heads": 2},
        {"sampler.kind": "full", "task.kind": "link"},
    ],
)
def test_a_shrunken_rehearsal_gives_the_memory_of_a_whole_one(monkeypatch, settings):
    assembly = assembled(config_of(generated(20_000, settings)))
    working = []
    for by in (1, 8):
        monkeypatch.setattr(rehearsal, "_factor", lambda *_, by=by: by)
        working.append(Forecaster(assembly, 1).forecast(assembly.config).working)
    assert working[1] == pytest.approx(working[0], rel=0.1)


def test_the_sums_that_khop_keeps_are_counted_and_hide_nothing_else(monkeypatch):
    settings = {
        "model.layer": "sage",
        "model.hidden": 128,
        "sampler.kind": "khop",
        "data.generator.features": 128,
    }
    monkeypatch.setattr(rehearsal, "_PROBE_BYTES", 2**24)
    working = []
    for most in 2**26, 0:
        monkeypatch.setattr("gnnbench.training.assembly._MOST_SUMS", most)
        assembly = assembled(config_of(generated(20_000, settings | {"sampler.batch_size": 4096})))
        working.append(Forecaster(assembly, 1).forecast(assembly.config).working)
    assert working[0] - working[1] == pytest.approx(20_000 * 128 * 4, rel=0.1)


def test_tensors_and_arrays_are_both_counted():
    with counting(torch.device("cpu")) as usage:
        kept = torch.empty(250_000), np.empty(250_000)
        torch.empty(1_000_000)
    del kept
    assert (usage.kept, usage.peak) == pytest.approx((3e6, 7e6), rel=0.01)


def test_weights_that_cannot_fit_are_reported_without_being_made():
    found = plan(communities(), {"model.hidden": 16384, "model.layers": 256})
    assert not any(estimate.fits or estimate.recommended for estimate in found.values())
    assert found["full"].peak_memory_bytes > 254 * 2 * 16384**2 * 4
    assert "weights" in found["full"].reason


def test_of_the_kernels_memory_only_what_is_touched_is_counted():
    with counting(torch.device("cpu")) as usage:
        for _ in range(3):
            tensors = [buffers.empty(1000, 100) for _ in range(2)]
            del tensors
    assert (usage.kept, usage.peak) == pytest.approx((0, 8e5), abs=2e4)
