import pytest

from gnnbench.errors import InputError
from gnnbench.runs.folder import find_run
from gnnbench.training.stored import load_model
from tests.planted import communities, fit, rings_and_trees


def unchanged(before, after):
    old, new = (load_model(find_run(result.run), 0)[0] for result in (before, after))
    return {name for name in old if name in new and old[name].equal(new[name])}, set(new)


def test_a_frozen_encoder_keeps_every_weight_and_statistic_while_the_head_learns():
    source = fit(rings_and_trees(), {"task.kind": "isomorphism", "model.layers": 2})
    frozen = fit(rings_and_trees(), {"model.init_from": source.run, "model.freeze": True})
    same, names = unchanged(source, frozen)
    assert same == {name for name in names if name.startswith("encoder.")}
    tuned = fit(rings_and_trees(), {"model.init_from": "last"})
    assert not {name for name in unchanged(source, tuned)[0] if name.endswith("weight")}


def test_a_folded_head_is_left_behind():
    source = fit(communities(), {"task.label": "pagerank"})
    same, _ = unchanged(source, fit(communities(), {"model.init_from": source.run, "model.freeze": True}))
    assert {name.split(".")[2] for name in same if not name.endswith("eps")} == {"0", "1"}


def test_hidden_links_pretrain_a_node_model():
    source = fit(communities(400), {"task.kind": "link", "train.epochs": 40})
    settings = {
        "model.init_from": source.run,
        "model.freeze": True,
        "model.post_layers": 1,
        "train.epochs": 60,
    }
    assert fit(communities(400), settings).test["accuracy"].mean > 0.85


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"split.kind": "random"}, "was trained on .* validation and test"),
        ({"task.kind": "link"}, "links that this run hides"),
        ({"model.hidden": 8}, "shape"),
        ({"model.layer": "gcn"}, "no gcn layer"),
    ],
)
def test_an_encoder_that_would_leak_or_does_not_fit_is_refused(settings, message):
    source = fit(communities())
    with pytest.raises(InputError, match=message):
        fit(communities(), settings | {"model.init_from": source.run})
