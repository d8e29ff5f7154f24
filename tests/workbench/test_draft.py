import random
import shlex

import pytest

from gnnbench.config.catalogue import known_facts
from gnnbench.config.defaults import resolve
from gnnbench.config.keys import SECTIONS
from gnnbench.config.presets import load_config, preset_names
from gnnbench_tui.draft import Draft

DEMO = Draft.of_preset("demo")


def trained_by(command):
    words = shlex.split(command)
    values = list(zip(words[1::2], words[2::2], strict=True))
    preset = dict(values).get("--preset")
    config = load_config(preset, [value for flag, value in values if flag == "--set"])
    return resolve(config, known_facts(config.data))


def test_defaults_follow_the_dataset():
    assert DEMO.defaults["model.layers"] == 2
    molecules = DEMO.choosing("data.name", "esol")
    assert (molecules.defaults["task.kind"], molecules.defaults["model.layers"]) == ("graph", 4)


def test_a_choice_that_the_data_rules_out_is_refused_with_the_configs_own_reason():
    assert "needs many graphs" in DEMO.refusal("task.kind", "graph")
    assert DEMO.refusal("task.kind", "link") == ""


def test_a_choice_resets_the_later_settings_that_it_rules_out_and_no_others():
    sgc = DEMO.choosing("sampler.kind", "sgc")
    assert sgc.problems == []
    assert sgc.defaults["model.layer"] == "mlp"
    assert sgc.given["train.epochs"] == DEMO.given["train.epochs"]
    assert "mlp" in sgc.refusal("model.layer", "gat")


def test_one_wrong_value_leaves_the_other_defaults_and_choices_standing():
    wrong = DEMO.with_change({"train": {"lr": "fast"}})
    assert [problem.key for problem in wrong.problems] == ["train.lr"]
    assert wrong.defaults["task.kind"] == "node"
    assert wrong.refusal("sampler.kind", "neighbor") == ""
    assert "needs many graphs" in wrong.refusal("task.kind", "graph")


def test_a_key_that_only_one_task_has_pins_the_automatic_task():
    pooled = DEMO.choosing("data.name", "mutag").with_change({"task": {"head": "diffpool", "clusters": [8]}})
    assert (pooled.config.task.kind, pooled.config.task.clusters) == ("graph", (8,))


@pytest.mark.parametrize("seed", range(6))
def test_any_walk_through_the_offered_choices_stays_valid_and_its_command_trains_the_same(seed):
    chance = random.Random(seed)
    draft = Draft.of_preset(chance.choice(["demo", "cora-gcn"]))
    for _ in range(25):
        keys = [key for section in SECTIONS[1:] for key in draft.keys(section) if key.choices]
        key = chance.choice(keys)
        name, value = key.name, chance.choice(key.choices)
        if chance.random() < 0.2:
            name, value = "data.name", chance.choice(["cora", "mutag", "bace", "ogbl-collab", "communities"])
        if chance.random() < 0.15 and not (unset := draft.without(name)).problems:
            draft = unset
        elif not draft.refusal(name, value):
            draft = draft.choosing(name, value)
        assert draft.problems == []
        assert trained_by(draft.command) == resolve(draft.config, draft.facts)


def test_every_shipped_preset_opens_clean_and_is_its_own_command():
    for name in preset_names():
        assert Draft.of_preset(name).command == f"gnnbench --preset {name}"


def test_making_two_classes_of_a_number_drops_the_loss_and_metric_of_regression():
    task = {"kind": "edge", "label": "rating", "loss": "mse", "metric": "rmse"}
    draft = Draft({"data": {"edges": "ratings.csv"}, "task": task}).with_change({"task": {"below": 0}})
    assert draft.settings["task"] == {"kind": "edge", "label": "rating", "below": 0}


def test_a_catalogue_dataset_drops_what_was_said_of_a_files_columns():
    draft = Draft({"data": {"edges": "ratings.csv"}, "task": {"kind": "edge", "label": "rating", "below": 0}})
    assert draft.choosing("data.name", "cora").command == "gnnbench --set data.name=cora"
