from dataclasses import replace

import numpy as np
import pytest

from gnnbench.dataset import TEST, TRAIN, VAL
from gnnbench.runs.folder import find_run
from gnnbench.training.stored import load_split
from tests.planted import (
    communities,
    curve,
    fit,
    numbers,
    one_graph,
    random_pairs,
    rings_and_trees,
    with_columns,
)
from tests.training.test_combinations import STRATEGIES

LABEL = {"node": "group", "edge": "sign", "graph": "ring"}
FROM_THE_GRAPH = {
    "features.degree": True,
    "features.pagerank": True,
    "features.clustering": True,
    "model.norm": "batch",
}
CASES = [
    *((task, split, "transductive") for task in ("node", "edge") for split in ("fixed", "random", "time")),
    ("node", "random", "inductive"), ("node", "time", "inductive"), ("edge", "random", "inductive"),
    *(("graph", split, "inductive") for split in ("fixed", "random", "time", "scaffold")),
]  # fmt: skip


def rows(result, *parts):
    split = load_split(find_run(result.run), 0)
    return np.concatenate([split[part].numpy() for part in parts])


def losses(result):
    return [loss for loss, *_ in curve(result.run)]


@pytest.mark.parametrize("regression", [False, True], ids=["classes", "numbers"])
@pytest.mark.parametrize(("task", "split", "setting"), CASES)
def test_test_labels_change_no_training_or_validation_number(task, split, setting, regression):
    dataset = rings_and_trees() if task == "graph" else communities()
    column = dataset.table(task).columns[LABEL[task]]
    column = numbers(column.values + 0.5) if regression else column
    settings = {"task.kind": task, "split.kind": split, "split.setting": setting, "task.class_weights": True}
    before = fit(with_columns(dataset, task, **{LABEL[task]: column}), settings)
    values, test = column.values.copy(), rows(before, "test")
    values[test] = 1e6 if regression else values[test] == 0
    after = fit(with_columns(dataset, task, **{LABEL[task]: replace(column, values=values)}), settings)
    assert (curve(after.run), after.val) == (curve(before.run), before.val)
    assert after.test != before.test


@pytest.mark.parametrize("task", LABEL)
def test_a_fold_trains_the_same_when_its_test_examples_change(task):
    """Stratifying reads labels, so here it is a number that is predicted."""
    dataset = rings_and_trees() if task == "graph" else communities()
    values = np.random.default_rng(0).normal(size=dataset.table(task).rows)
    settings = {"task.kind": task, "split.kind": "kfold", "split.folds": 2}
    before = fit(with_columns(dataset, task, **{LABEL[task]: numbers(values)}), settings)
    values[rows(before, "test")] += 50
    after = fit(with_columns(dataset, task, **{LABEL[task]: numbers(values)}), settings)
    assert curve(after.run)[:3] == curve(before.run)[:3]
    assert curve(after.run)[3:] != curve(before.run)[3:]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_held_out_nodes_change_nothing_in_inductive_training(strategy):
    dataset, rng = communities(), np.random.default_rng(1)
    dataset = with_columns(dataset, "node", age=numbers(rng.normal(size=240), "number"))
    settings = {"split.setting": "inductive", "sampler.kind": strategy, "features.normalize": "standard"}
    settings |= STRATEGIES[strategy] | FROM_THE_GRAPH
    before = fit(dataset, settings)
    held_out = rows(before, "val", "test")
    x, age, ends = (
        dataset.nodes.matrix.copy(),
        dataset.nodes.columns["age"].values.copy(),
        dataset.edge_index.copy(),
    )
    x[held_out], age[held_out] = 9, 1000
    touching = np.isin(ends, held_out)
    ends[touching] = rng.choice(held_out, touching.sum())
    changed = with_columns(
        replace(dataset, nodes=replace(dataset.nodes, matrix=x), edge_index=ends),
        "node",
        age=numbers(age, "number"),
    )
    after = fit(changed, settings)
    assert losses(after) == losses(before)
    assert after.val != before.val


@pytest.mark.parametrize("task", ["edge", "link"])
def test_training_on_a_time_split_sees_no_later_edge(task):
    dataset = communities()
    settings = {"task.kind": task, "split.kind": "time", "model.layer": "gine"} | FROM_THE_GRAPH
    before = fit(dataset, settings)
    later, when = rows(before, "val", "test"), dataset.edges.columns["when"].values
    assert when[rows(before, "train")].max() < when[later].min()
    linked = {frozenset(pair) for pair in dataset.edge_index.T.tolist()}
    unlinked = [
        p for p in random_pairs(np.random.default_rng(1), 240, 5000).T.tolist() if frozenset(p) not in linked
    ]
    ends, amount = dataset.edge_index.copy(), dataset.edges.columns["amount"].values.copy()
    ends[:, later], amount[later] = np.transpose(unlinked[: len(later)]), 99
    after = fit(
        with_columns(replace(dataset, edge_index=ends), "edge", amount=numbers(amount, "number")), settings
    )
    assert losses(after) == losses(before)
    assert after.val != before.val


def test_held_out_graphs_change_nothing_in_training():
    dataset = rings_and_trees()
    before = fit(dataset, FROM_THE_GRAPH)
    owner = dataset.graph_of_node[dataset.edge_index[0]]
    held_out = np.isin(owner, rows(before, "val", "test"))
    ends, bond = dataset.edge_index.copy(), dataset.edges.columns["bond"].values.copy()
    ends[1, held_out], bond[held_out] = dataset.graph_ptr[owner[held_out]], 50
    after = fit(
        with_columns(replace(dataset, edge_index=ends), "edge", bond=numbers(bond, "number")), FROM_THE_GRAPH
    )
    assert losses(after) == pytest.approx(losses(before), rel=1e-4)
    assert curve(after.run) != curve(before.run)


@pytest.mark.parametrize("directed", [False, True], ids=["undirected", "reciprocated"])
@pytest.mark.parametrize(
    ("strategy", "setting"),
    [("full", "transductive"), ("full", "inductive"), ("sgc", "transductive"), ("cluster", "transductive")],
)
def test_links_of_a_random_graph_stay_at_chance(strategy, setting, directed):
    rng = np.random.default_rng(0)
    ends = random_pairs(rng, 1500, 6000 if setting == "transductive" else 40_000)
    listed = np.hstack([ends, ends[::-1] if directed else ends])
    settings = {
        "sampler.kind": strategy,
        "split.setting": setting,
        "train.epochs": 15,
        "features.degree": True,
    }
    result = fit(one_graph(listed, rng.normal(size=(1500, 32)), directed=directed), settings)
    assert result.test["roc_auc"].mean == pytest.approx(0.5, abs=0.06)
    assert result.baselines["common_neighbors"]["roc_auc"].mean == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("role", ["number", "weight"])
def test_a_column_named_as_the_label_is_no_feature_or_weight(role):
    dataset = communities()
    noise = numbers(np.random.default_rng(1).random(dataset.edges.rows), role)
    settings = {"task.kind": "edge", "task.label": "NOISE", "train.epochs": 40}
    as_label = fit(with_columns(dataset, "edge", noise=replace(noise, role="label")), settings)
    assert curve(fit(with_columns(dataset, "edge", noise=noise), settings).run) == curve(as_label.run)
    assert as_label.test["r2"].mean < 0.05


def test_each_published_split_is_trained_unless_one_is_chosen():
    dataset = communities()
    splits = np.random.default_rng(0).choice([TRAIN, VAL, TEST], (3, 240)).astype(np.int8)
    dataset = replace(dataset, nodes=replace(dataset.nodes, splits=splits))
    every, last = fit(dataset), fit(dataset, {"split.index": 2})
    assert [repeat.fold for repeat in every.repeats] == [0, 1, 2]
    assert last.repeats[0].test == every.repeats[2].test
    assert rows(last, "test").tolist() == np.flatnonzero(splits[2] == TEST).tolist()
