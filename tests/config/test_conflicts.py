import pytest

from gnnbench.config.catalogue import CATALOGUE, known_facts
from gnnbench.config.conflicts import ConfigError, conflicts
from gnnbench.config.defaults import resolve
from gnnbench.config.presets import load_config


def resolved(*overrides):
    config = load_config(None, overrides)
    return resolve(config, known_facts(config.data))


def test_a_name_alone_is_a_complete_preset_for_every_dataset():
    for entry in CATALOGUE:
        config = resolved(f"data.name={entry.name}")
        assert config.task.kind == entry.facts.task
        assert conflicts(config, entry.facts) == []


def test_defaults_follow_the_data_and_the_users_other_choices():
    assert resolved("data.name=imdb-binary").features.degree
    assert resolved("data.name=esol").model.layer == "gine"
    assert resolved("data.name=cora", "task.head=dot").task.kind == "link"
    assert resolved("data.name=cora", "sampler.kind=sgc").model.layer == "mlp"
    assert resolved("data.name=cora", "sampler.kind=neighbor", "sampler.fanout=[4,4,4]").model.layers == 3
    assert len(resolved("data.name=cora", "sampler.kind=neighbor", "model.layers=5").sampler.fanout) == 5


@pytest.mark.parametrize(
    ("overrides", "key"),
    [
        ("cora task.kind=graph", "task.kind"),
        ("cora task.kind=edge", "task.kind"),
        ("cora task.head=diffpool", "task.head"),
        ("cora task.metric=mrr", "task.metric"),
        ("cora task.kind=link task.metric=rmse", "task.metric"),
        ("cora split.kind=time", "split.kind"),
        ("cora split.kind=scaffold", "split.kind"),
        ("cora split.index=1", "split.index"),
        ("cora sampler.kind=sgc model.layer=gcn", "sampler.kind"),
        ("cora sampler.kind=neighbor sampler.fanout=[5] model.layers=2", "sampler.fanout"),
        ("cora sampler.kind=cluster sampler.parts=2 sampler.parts_per_batch=3", "sampler.parts_per_batch"),
        ("cora model.layer=gine", "model.layer"),
        ("cora model.layer=gat model.heads=5", "model.hidden"),
        ("cora model.freeze=true", "model.freeze"),
        ("cora task.label=pagerank features.pagerank=true", "features.pagerank"),
        ("cora split.setting=inductive features.embedding=8", "features.embedding"),
        ("nci1 split.setting=transductive", "split.setting"),
        ("nci1 sampler.kind=cluster", "sampler.kind"),
        ("nci1 task.kind=link", "task.kind"),
    ],
)
def test_a_combination_that_makes_no_sense_is_refused_at_its_key(overrides, key):
    with pytest.raises(ConfigError) as error:
        load_config(None, f"data.name={overrides}".split())
    assert error.value.problems[0].key == key
