import subprocess
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data

import gnnbench
from gnnbench.dataset import Column
from gnnbench.errors import InputError, RunError
from gnnbench.runs.folder import find_run
from gnnbench.runs.view import RunView
from gnnbench.training.stored import load_model
from tests.planted import (
    classes,
    communities,
    curve,
    fit,
    numbers,
    one_graph,
    rings_and_trees,
    stored,
    with_columns,
)
from tests.training.test_combinations import STRATEGIES


def tested(result, metric=None):
    return result.test[metric or result.metric].mean


tested.__test__ = False


@pytest.mark.parametrize("strategy", sorted(set(STRATEGIES) - {"naive"}))
def test_each_strategy_finds_the_groups_that_features_alone_do_not_show(strategy):
    dataset, settings = communities(400), {"train.epochs": 25, "model.layer": "mlp"}
    without_graph = fit(dataset, settings)
    settings |= {"sampler.kind": strategy, "model.layer": "mlp" if strategy == "sgc" else "gcn"}
    assert tested(fit(dataset, settings | STRATEGIES[strategy])) > 0.9 > 0.8 > tested(without_graph)


@pytest.mark.parametrize("head", ["concat", "dot", "bilinear"])
def test_each_pair_head_learns_the_product_of_its_ends(head):
    settings = {"task.kind": "edge", "task.head": head, "train.epochs": 120, "model.dropout": 0}
    assert tested(fit(communities(), settings), "roc_auc") > 0.9


@pytest.mark.parametrize("head", ["concat", "dot", "bilinear"])
def test_edge_features_reach_each_head(head):
    dataset = communities()
    large = classes(dataset.edges.columns["amount"].values > 1.2)
    settings = {
        "task.kind": "edge",
        "task.head": head,
        "task.class_weights": True,
        "train.epochs": 80,
        "train.lr": 0.03,
    }
    result = fit(with_columns(dataset, "edge", sign=large), settings)
    assert tested(result, "f1") > 0.8
    assert result.repeats[0].threshold != 0.5


def test_a_directed_edge_is_told_from_its_reverse():
    dataset = communities(directed=True)
    u, v = dataset.nodes.matrix[:, -1][dataset.edge_index]
    result = fit(
        with_columns(dataset, "edge", sign=numbers(100 * (u - v) + 7)),
        {"task.kind": "edge", "train.epochs": 80},
    )
    assert tested(result, "r2") > 0.9
    assert 1 < tested(result, "rmse") < 45, "errors are in the label's own units"


@pytest.mark.parametrize("setting", ["transductive", "inductive"])
@pytest.mark.parametrize("head", ["concat", "dot", "bilinear"])
def test_each_pair_head_finds_hidden_links(head, setting):
    settings = {"task.kind": "link", "task.head": head, "split.setting": setting, "train.epochs": 80}
    result = fit(communities(900, 6, noise=0.3), settings)
    assert tested(result) > 0.7
    assert tested(result) > result.baselines["common_neighbors"]["roc_auc"].mean


@pytest.mark.parametrize("head", ["mean", "max", "sum", "diffpool"])
def test_each_pooling_head_tells_rings_from_trees(head):
    result = fit(rings_and_trees(120), {"task.head": head, "train.epochs": 15, "sampler.batch_size": 16})
    assert tested(result, "accuracy") > 0.9
    view = RunView(find_run(result.run))
    view.poll()
    assert set(view.current.last.extras) == (
        {"link_loss", "entropy_loss", "occupancy"} if head == "diffpool" else set()
    )


def test_relabelled_graphs_are_told_from_rewired_ones():
    assert tested(fit(rings_and_trees(150), {"task.kind": "isomorphism", "train.epochs": 20})) > 0.85


def test_several_labels_with_blanks_are_learned_and_the_undefined_one_is_counted():
    dataset, rng = communities(400), np.random.default_rng(0)
    group = dataset.nodes.columns["group"].values
    columns = {f"is{g}": classes(np.where(rng.random(400) < 0.6, -1, group == g)) for g in range(3)}
    dataset = with_columns(dataset, "node", never=classes(np.zeros(400)), **columns)
    result = fit(dataset, {"task.label": [*columns, "never"], "train.epochs": 40})
    assert tested(result, "roc_auc") > 0.95
    assert tested(result, "recall") > 0.6, "blanks counted as zeros would hide most positives"
    assert "3 of 4" in result.notes[0]


def test_pagerank_is_learned_from_the_bare_graph():
    edges = np.transpose(nx.barabasi_albert_graph(400, 2, seed=0).edges)
    result = fit(one_graph(edges, np.empty((400, 0))), {"task.label": "pagerank", "train.epochs": 150})
    assert tested(result, "r2") > 0.8


def test_a_pyg_graph_trains_on_its_own_masks():
    dataset = communities(400)
    ends, side = torch.from_numpy(dataset.edge_index).long(), torch.arange(400) % 4
    data = Data(
        torch.from_numpy(dataset.nodes.matrix), torch.cat([ends, ends.flip(0)], 1),
        y=torch.from_numpy(dataset.nodes.columns["group"].values).long(), train_mask=side < 3, test_mask=side == 3,
    )  # fmt: skip
    result = gnnbench.train({"train": {"epochs": 30}}, data, overrides={"train.seeds": [0, 1]})
    assert tested(result) > 0.9
    assert len(result.repeats) == 2


def test_training_stops_when_validation_stops_improving_and_keeps_the_best_epoch():
    result = fit(communities(noise=6), {"train.epochs": 500, "train.patience": 5})
    (repeat,) = result.repeats
    assert repeat.epochs == repeat.best_epoch + 5
    assert repeat.val["accuracy"] == max(metric for *_, metric in curve(result.run))


def test_the_same_seed_repeats_exactly_whatever_the_number_of_sampling_threads(monkeypatch):
    settings = {"sampler.kind": "neighbor"} | STRATEGIES["neighbor"]
    runs = []
    for cores, seed in ((1, 0), (16, 0), (1, 1)):
        monkeypatch.setattr("gnnbench.training.devices.usable_cores", lambda cores=cores: cores)
        runs.append(curve(fit(communities(), settings | {"train.seeds": [seed]}).run))
    assert runs[0] == runs[1] != runs[2]


def test_a_diverged_loss_fails_with_its_cause_and_keeps_the_best_weights(monkeypatch):
    dataset = communities()
    dataset = with_columns(dataset, "node", group=numbers(dataset.nodes.matrix[:, 0]))
    best = load_model(find_run(fit(dataset, {"train.epochs": 2}).run), 0)[0]
    monkeypatch.setattr("gnnbench.training.loop.learning_rate", lambda _, epoch: 0.01 if epoch < 3 else 1e30)
    with pytest.raises(RunError, match=r"diverged.*train\.lr.*epoch 2, the best, are kept"):
        fit(dataset, {"train.epochs": 50})
    kept = load_model(find_run("last"), 0)[0]
    assert all(kept[name].equal(weight) for name, weight in best.items())


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("edges", [[[], []], [[0, 1, 2], [0, 1, 2]]], ids=["no edges", "only loops"])
def test_a_graph_without_neighbors_trains(edges, strategy):
    dataset = communities(60)
    bare = one_graph(edges, dataset.nodes.matrix, nodes=dataset.nodes.columns)
    assert np.isfinite(curve(fit(bare, {"sampler.kind": strategy}).run)).all()


def test_batch_norm_meets_batches_of_one():
    settings = {"sampler.kind": "khop", "sampler.batch_size": 1, "model.layer": "mlp", "model.norm": "batch"}
    assert np.isfinite(curve(fit(communities(20), settings).run)).all()


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (Column("label", np.zeros(60, np.int32), ("a",)), "one class"),
        (numbers(np.full(60, np.nan)), "no values"),
        (classes([0, 1] + [-1] * 58), "2 usable nodes"),
    ],
)
def test_labels_that_cannot_be_learned_are_refused(label, message):
    with pytest.raises(InputError, match=message):
        fit(with_columns(communities(60), "node", group=label))


def test_a_complete_graph_has_no_links_to_predict():
    complete = one_graph(np.triu_indices(12, 1), np.eye(12))
    with pytest.raises(InputError, match="no non-edges"):
        fit(complete)
    nearly = replace(complete, edge_index=complete.edge_index[:, 3:], edges=replace(complete.edges, rows=63))
    assert np.isfinite(curve(fit(nearly).run)).all()


@pytest.mark.parametrize("strategy", ["neighbor", "sgc"])
def test_half_features_learn_nearly_the_same_and_refuse_what_they_cannot_hold(strategy):
    dataset, settings = communities(), {"sampler.kind": strategy}
    whole, half = (curve(fit(dataset, settings | {"features.half": half}).run) for half in (False, True))
    assert half != whole
    np.testing.assert_allclose(half, whole, rtol=0.02)
    huge = replace(dataset, nodes=replace(dataset.nodes, matrix=dataset.nodes.matrix * 1e6))
    with pytest.raises(InputError, match="up to 65,504"):
        fit(huge, settings | {"features.half": True})


def test_training_and_predicting_from_python_load_no_library_that_they_do_not_need():
    script = (
        "import sys, gnnbench; result = gnnbench.train({'data.path': sys.argv[1], 'train.epochs': 1});"
        "gnnbench.predict(result); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script, stored(communities())], text=True)
    assert "gnnbench.training.loop" in modules.split()
    assert not {"torch_geometric", "networkx", "sympy"} & set(modules.split())
