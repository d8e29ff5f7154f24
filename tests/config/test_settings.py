import tomllib
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnbench.config.keys import all_keys
from gnnbench.config.presets import load_config, preset_names, preset_summary, to_toml
from gnnbench.config.settings import as_overrides, build_config, format_value, parse_value
from gnnbench.errors import InputError


@pytest.mark.parametrize("name", preset_names())
def test_each_shipped_preset_is_valid_described_and_written_back_as_it_was(name):
    config = load_config(name)
    assert preset_summary(name)
    assert build_config(tomllib.loads(to_toml(config))) == config
    assert load_config(None, as_overrides(config)).as_dict() == config.as_dict()


def test_overrides_are_toml_values_or_bare_strings_in_any_order_and_case():
    config = load_config(
        "cora-gcn", ["sampler.fanout=5,3", "Sampler.Kind=Neighbor", "task.positive=007", "train.lr=1e-3"]
    )
    assert (config.sampler.fanout, config.task.positive, config.train.lr, config.model.hidden) == (
        (5, 3),
        "007",
        0.001,
        16,
    )


def test_a_new_kind_or_source_drops_only_the_old_ones_keys(tmp_path):
    preset = tmp_path / "own.toml"
    preset.write_text(
        '[data]\nedges = "e.csv"\n[sampler]\nkind = "neighbor"\nfanout = [2, 2]\nbatch_size = 7\n'
    )
    assert load_config(preset).data.edges == tmp_path / "e.csv"
    changed = load_config(preset, ["sampler.kind=khop", "data.name=Cora"]).as_dict()
    assert changed == {"data": {"name": "Cora"}, "sampler": {"kind": "khop", "batch_size": 7}}


def test_a_preset_saved_on_windows_in_capitals_reads_the_same(tmp_path):
    clean, saved = tmp_path / "clean.toml", tmp_path / "saved.toml"
    clean.write_text('[data]\nname = "cora"\n[model]\nlayer = "gat"\nnorm = "batch"\n')
    saved.write_bytes(
        b'\xef\xbb\xbf\r\n[Data]\r\n Name = "cora"\r\n\r\n[MODEL]\r\nLayer = "GAT"\r\nnorm = " Batch"\r\n'
    )
    assert load_config(saved) == load_config(clean)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=3", 'Did you mean "train.epochs"'),
        ("epochs=3", 'Did you mean "train.epochs"'),
        ("trian.lr=3", 'Did you mean "train"'),
        ("sampler.kind=neigbor", 'Did you mean "neighbor"'),
        ("model.norm=btch", 'Did you mean "batch"'),
        ("model.layer=gcnn", 'Did you mean "gcn"'),
        ("data.name=corra", 'Did you mean "cora"'),
        ("sampler.fanout=[3,3]", "Set sampler.kind to neighbor or restart-walk"),
        ("train.lr=nan", "train.lr must be a finite number"),
        ("train.epochs=0", "train.epochs must be greater than or equal to 1, not 0"),
        ("train.epochs=many", "train.epochs must be a valid integer, not many"),
        ("train.seeds=3", "must be a list such as [0]"),
        ("split.ratios=[0.5,0.5,0.5]", "must add up to 1"),
        ("train=3", "is a section"),
        ("train.lr", "is not KEY=VALUE"),
    ],
)
def test_a_wrong_setting_names_the_cause_and_the_nearest_choice(override, message):
    with pytest.raises(InputError) as error:
        load_config("cora-gcn", [override])
    assert message in str(error.value)


@pytest.mark.parametrize("name", [name for name, key in all_keys().items() if key.type in ("int", "float")])
def test_no_number_may_be_absurd(name):
    kinds = {
        "sampler": ("neighbor", "restart-walk", "cluster", "saint", "sgc"),
        "task": ("link", "graph", "isomorphism"),
    }
    if name not in ("task.below", "split.index"):
        section = name.partition(".")[0]
        for chosen in [[f"{section}.kind={kind}"] for kind in kinds.get(section, ())] or [[]]:
            for value in ("-2", "1" + "0" * 40):
                with pytest.raises(InputError, match=name):
                    load_config("demo", [*chosen, f"{name}={value}"])


VALUES = st.recursive(
    st.booleans() | st.integers(-9, 9**9) | st.floats(-9, 9) | st.text("ab \"'\\#=é\n1"),
    st.lists,
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(VALUES)
def test_a_value_is_read_back_as_it_was_written(value):
    assert parse_value(format_value(value)) == value


@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([*all_keys(), "task", "data", "a.b.c", "task.kind.x", "."]),
            st.text() | VALUES.map(format_value),
        ),
        max_size=3,
    )
)
def test_any_overrides_give_a_config_or_an_input_error(pairs):
    with suppress(InputError):
        assert load_config("demo", [f"{name}={value}" for name, value in pairs]).train.epochs >= 1
