import math
from itertools import product

import pytest

from tests.planted import communities, curve, fit, rings_and_trees

STRATEGIES = {
    "full": {},
    "naive": {"sampler.batch_size": 60},
    "khop": {"sampler.batch_size": 64},
    "neighbor": {"sampler.batch_size": 64, "sampler.fanout": [3, 2]},
    "restart-walk": {"sampler.batch_size": 64, "sampler.fanout": [3, 2]},
    "cluster": {"sampler.parts": 4, "sampler.parts_per_batch": 2},
    "saint": {"sampler.batch_size": 30, "sampler.coverage": 3},
    "sgc": {"sampler.batch_size": 64},
}
HEADS = [("node", "linear"), *product(("edge", "link"), ("concat", "dot", "bilinear"))]


def learned_something(result):
    first, last = curve(result.run)
    return (
        all(map(math.isfinite, first + last))
        and first[1] != last[1]
        and 0 <= result.test[result.metric].mean <= 1
    )


@pytest.mark.parametrize("setting", ["transductive", "inductive"])
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("task", "head"), HEADS)
def test_every_task_and_head_trains_with_every_strategy(task, head, strategy, setting):
    settings = {"task.kind": task, "task.head": head, "sampler.kind": strategy, "split.setting": setting}
    result = fit(communities(120), settings | STRATEGIES[strategy] | {"train.epochs": 2})
    assert (result.task, result.sampler) == (task, strategy)
    assert learned_something(result)


@pytest.mark.parametrize("strategy", ["auto", "full"])
@pytest.mark.parametrize("head", ["mean", "max", "sum", "diffpool"])
@pytest.mark.parametrize("task", ["graph", "isomorphism"])
def test_every_pooling_head_trains(task, head, strategy):
    settings = {"task.kind": task, "task.head": head, "sampler.kind": strategy, "train.epochs": 2}
    assert learned_something(fit(rings_and_trees(40), settings))


@pytest.mark.parametrize("strategy", ["full", "neighbor", "cluster", "saint"])
@pytest.mark.parametrize("layer", ["gcn", "gat", "gin", "gine", "mlp", "pyg:GraphConv"])
def test_every_layer_trains_on_a_directed_graph_with_every_shape_of_batch(layer, strategy):
    settings = {"model.layer": layer, "model.norm": "batch", "sampler.kind": strategy, "train.epochs": 2}
    assert learned_something(fit(communities(120, directed=True), settings | STRATEGIES[strategy]))


AUGMENTATIONS = {
    "constant": True, "degree": True, "pagerank": True, "clustering": True, "random_walk": 3, "virtual_node": True,
    "two_hop": True, "edge_dropout": 0.3,
}  # fmt: skip


@pytest.mark.parametrize("augmentation", AUGMENTATIONS)
@pytest.mark.parametrize("task", ["node", "link", "graph"])
def test_each_augmentation_changes_what_is_learned(task, augmentation):
    dataset = rings_and_trees(40) if task == "graph" else communities(120)
    settings = {"task.kind": task, "model.layer": "gine", "train.epochs": 2, "features.degree": False}
    plain = fit(
        dataset,
        settings
        | {
            "features.constant": augmentation != "constant",
            "features.clustering": augmentation == "constant",
        },
    )
    settings |= {"features.constant": True, "features.clustering": augmentation == "constant"}
    augmented = fit(dataset, settings | {f"features.{augmentation}": AUGMENTATIONS[augmentation]})
    assert learned_something(augmented)
    assert curve(augmented.run) != curve(plain.run)
