from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnbench.config.schema import Config
from gnnbench.config.splits import FixedSplit, KFoldSplit, RandomSplit, ScaffoldSplit, TimeSplit
from gnnbench.dataset import TEST, TRAIN, VAL
from gnnbench.splits.assign import Units, assign
from gnnbench.splits.parts import split_examples
from gnnbench.training.experiment import prepare
from tests.planted import communities, numbers, one_graph, rings_and_trees


def everything(count, **known):
    return Units(np.ones(count, bool), **known)


def split(dataset, **sections):
    experiment = prepare(Config.model_validate({"data": {"name": "planted"}} | sections), dataset)
    return experiment, split_examples(experiment.config, experiment.dataset, experiment.examples, 0, 0)


def test_a_random_split_changes_with_the_seed_and_a_fixed_one_does_not():
    random, fixed = (
        [assign(s, everything(100), seed, 0).tolist() for seed in (0, 1)]
        for s in (RandomSplit(), FixedSplit())
    )
    assert np.bincount(random[0]).tolist() == [60, 20, 20]
    assert random[0] != random[1]
    assert fixed[0] == fixed[1]


def test_folds_test_everything_once_and_keep_the_classes_in_proportion():
    strata = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [150, 40, 13]))
    sides = np.array(
        [assign(KFoldSplit(folds=5), everything(203, strata=strata), 0, fold) for fold in range(5)]
    )
    assert ((sides == TEST).sum(0) == 1).all()
    for fold in sides:
        assert np.bincount(strata[fold == TEST]) == pytest.approx([30, 8, 2.6], abs=0.9)
        assert np.bincount(strata[fold == VAL]) == pytest.approx([12, 3.2, 1], abs=1)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 8), min_size=3, max_size=40).filter(lambda times: len(set(times)) > 2))
def test_equal_times_fall_on_one_side_and_no_side_is_empty(times):
    time = np.array(times, float)
    sides = assign(TimeSplit(), everything(len(time), time=time), 0, 0)
    assert (
        time[sides == TRAIN].max()
        < time[sides == VAL].min()
        <= time[sides == VAL].max()
        < time[sides == TEST].min()
    )


def test_the_commonest_scaffolds_train_and_none_is_shared():
    scaffold = np.array([0, 1, 0, 2, 0, 1, 3, 0, 4, 1])
    sides = assign(ScaffoldSplit(ratios=(0.7, 0.2, 0.1)), everything(10, scaffold=scaffold), 0, 0)
    assert sides.tolist() == [TRAIN, TRAIN, TRAIN, TEST, TRAIN, TRAIN, VAL, TRAIN, VAL, TRAIN]


def test_the_pairs_of_one_source_graph_stay_together():
    experiment, parts = split(rings_and_trees(), task={"kind": "isomorphism", "pairs": 3})
    train, val, test = (set(experiment.examples.seeds[part.rows].ravel()) for part in parts)
    assert not (train & val or train & test or val & test)


def test_an_inductive_split_cuts_the_edges_between_its_parts():
    dataset = communities()
    for part in split(dataset, split={"kind": "random", "setting": "inductive"})[1]:
        assert part.scope.nodes.tolist() == part.rows.tolist()
        assert (
            part.scope.edges.tolist()
            == np.flatnonzero(np.isin(dataset.edge_index, part.rows).all(0)).tolist()
        )


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("disjoint", [0, 0.3])
@pytest.mark.parametrize(
    "kind",
    [{"kind": "random"}, {"kind": "time"}, {"kind": "kfold"}, {"kind": "random", "setting": "inductive"}],
)
def test_hidden_links_carry_no_message_either_way_and_negatives_are_true_and_apart(kind, disjoint, directed):
    once = communities().edge_index
    ends = np.hstack([once, once[::-1, ::2], once[:, ::3], [[5], [5]]])
    when = numbers(np.random.default_rng(0).integers(99, size=ends.shape[1]), "time")
    dataset = one_graph(ends, np.eye(240), directed=directed, edges={"when": when})
    train, val, test = split(dataset, task={"kind": "link", "disjoint": disjoint}, split=kind)[1]

    def pairs(listed):
        return {frozenset(pair) for pair in listed.tolist()}

    messages = set().union(*(pairs(ends.T[part.scope.edges]) for part in (train, val, test)))
    trained, validated, tested = (pairs(ends.T[part.rows]) for part in (train, val, test))
    assert not (validated | tested) & (messages | trained)
    assert not validated & tested
    assert bool(trained & pairs(ends.T[train.scope.edges])) == (not disjoint)
    negatives = np.concatenate([val.negatives, test.negatives])
    assert len(pairs(negatives) - pairs(ends.T)) == len(negatives) == len(val.rows) + len(test.rows)
    if kind["kind"] == "time":
        assert when.values[train.scope.edges].max() < when.values[val.rows].min()


def test_a_published_split_without_validation_gives_up_training_nodes_for_it():
    dataset = communities()
    published = np.where(np.arange(240) < 200, TRAIN, TEST).astype(np.int8)[None]
    train, val, test = split(replace(dataset, nodes=replace(dataset.nodes, splits=published)))[1]
    assert (len(train.rows), len(val.rows), test.rows.tolist()) == (150, 50, list(range(200, 240)))


def test_a_nearly_complete_graph_gives_the_few_non_edges_that_it_has():
    every = np.array(np.triu_indices(60, 1))
    _, val, test = split(one_graph(every[:, 5:], np.eye(60)), task={"kind": "link"})[1]
    found = np.sort(np.concatenate([val.negatives, test.negatives]), 1)
    assert sorted(found.tolist()) == every[:, :5].T.tolist()
