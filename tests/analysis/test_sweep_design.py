"""What a sweep's arguments come to, before anything trains."""

import math

import pytest

from gnnbench.analysis.comparison.curves import Curve
from gnnbench.analysis.comparison.rows import Row
from gnnbench.analysis.sweeps.axes import parse_axes
from gnnbench.analysis.sweeps.control import create_sweep
from gnnbench.analysis.sweeps.folder import all_sweeps, pruned_mark
from gnnbench.analysis.sweeps.grid import Design, configure, expand
from gnnbench.analysis.sweeps.pruning import PruningReporter, median_bars
from gnnbench.analysis.sweeps.search import propose
from gnnbench.config.keys import kinds
from gnnbench.config.presets import load_settings
from gnnbench.errors import InputError
from gnnbench.runs.events import DataSize, Epoch, Started
from tests.runs.driving import new_run


def design(*vary, sets=(), trials=0):
    return Design(base=load_settings("cora-gcn", sets), axes=parse_axes(vary), trials=trials)


def configs(*vary, sets=()):
    asked = design(*vary, sets=sets)
    return [configure(asked.base, point)[1] for point in expand(asked).points]


@pytest.mark.parametrize(
    ("argument", "key", "values"),
    [
        ("train.lr=0.1, 1e-3,0.1,", "train.lr", [0.1, 0.001]),
        ("Model.Layer=GCN,sage", "model.layer", ["gcn", "sage"]),
        ("model.hidden=[16,32]", "model.hidden", [16, 32]),
        ("sampler.fanout=[5,5],[10, -1]", "sampler.fanout", [[5, 5], [10, -1]]),
        ("sampler.fanout=[5,5]", "sampler.fanout", [[5, 5]]),
        ("train.seeds=0,1,2", "train.seeds", [[0, 1, 2]]),
        ('task.label="a,b",it\'s,["c","d"]', "task.label", ["a,b", "it's", ["c", "d"]]),
        ("model.options.K=1,2", "model.options.K", [1, 2]),
        ("model.options={K=1,bias=false},{K=2}", "model.options", [{"K": 1, "bias": False}, {"K": 2}]),
        ("features.degree=true,false", "features.degree", [True, False]),
    ],
)
def test_values_are_split_at_the_commas_between_them(argument, key, values):
    (axis,) = parse_axes([argument])
    assert (axis.key, axis.values) == (key, values)


@pytest.mark.parametrize(
    ("argument", "ends", "scale"),
    [
        ("train.lr=1e-4..1e-1", [1e-4, 0.1], "log"),
        ("train.lr=1e-4..1e-1:linear", [1e-4, 0.1], "linear"),
        ("model.dropout=0..0.6", [0.0, 0.6], "linear"),
        ("train.clip=0..5", [0.0, 5.0], "linear"),
        ("model.hidden=16..64:log", [16, 64], "log"),
    ],
)
def test_a_range_is_logarithmic_when_it_spans_a_factor_of_ten(argument, ends, scale):
    (axis,) = parse_axes([argument])
    assert (axis.values, axis.scale, type(axis.values[0])) == (ends, scale, type(ends[0]))


@pytest.mark.parametrize(
    ("vary", "options", "words"),
    [
        ([], {}, "Say what to vary"),
        (["train.lr"], {}, "not KEY=A,B"),
        (["train.lr=,"], {}, "no value"),
        (["train.lrr=1,2"], {}, 'Did you mean "train.lr"'),
        (["train.lr=0.1,-1"], {}, "greater than 0"),
        (["train.lr=0.1,fast"], {}, "fast"),
        (["train.lr=0.1,nan"], {}, "finite"),
        (["train.lr=0.1", "TRAIN.lr=0.2"], {}, "varied twice"),
        (["sampler.kind=full,neighbour"], {}, 'Did you mean "neighbor"'),
        (["sampler.kind=full,[1]"], {}, "sampler"),
        (["sampler.fanout=5,10"], {}, "brackets"),
        (["sampler.fanout=[5,5],[3,3]"], {}, "Set sampler.kind"),
        (["sampler.kind=full,cluster", "sampler.fanout=[5,5]"], {}, "none of the runs"),
        (["sampler.kind=all"], {"sets": ["sampler.fanot=[5,5]"]}, "sampler.fanot"),
        (["sampler.kind=all"], {"sets": ["sampler.fanout=[0,5]"]}, "at least 1"),
        (["sampler.kind=all"], {"sets": ["model.layer=gine"]}, "edge features"),
        (["model.layer=gcn,gine"], {}, "edge features"),
        (["train.device=cpu,cuda:99"], {}, "cuda:99"),
        (["train.lr=0.01..0.1"], {}, "--trials"),
        (["train.lr=0.1..0.01"], {"trials": 5}, "low to high"),
        (["train.weight_decay=0..1:log"], {"trials": 5}, "above 0"),
        (["model.dropout=0..1"], {"trials": 5}, "less than 1"),
        (["split.kind=fixed,random"], {"trials": 5}, "cannot be compared"),
        ([f"model.{key}={','.join(map(str, range(1, 60)))}" for key in ("hidden", "layers")], {}, "3,481"),
    ],
)
def test_a_wrong_sweep_is_refused_with_its_cause_and_leaves_nothing(vary, options, words):
    with pytest.raises(InputError, match=words):
        create_sweep(load_settings("cora-gcn", options.get("sets", ())), vary, options.get("trials", 0))
    assert all_sweeps() == []


def test_the_race_has_each_strategy_once_and_the_model_with_no_graph():
    raced = [(config.sampler.kind, config.model.layer) for config in configs("sampler.kind=all")]
    strategies = [kind for kind in kinds("sampler") if kind not in ("auto", "sgc")]
    assert raced == [*((kind, "gcn") for kind in strategies), ("sgc", "mlp"), ("auto", "mlp")]


def test_a_race_of_whole_graphs_has_no_strategy_that_samples_inside_one():
    raced = configs("sampler.kind=all", sets=["data.name=mutag"])
    assert [(c.sampler.kind, c.model.layer) for c in raced] == [
        ("auto", "gcn"),
        ("full", "gcn"),
        ("auto", "mlp"),
    ]


def test_every_strategy_in_a_race_looks_as_many_hops_out():
    raced = {c.sampler.kind: c for c in configs("sampler.kind=all", sets=["sampler.fanout=[4,3,2]"])}
    assert {config.model.layers for config in raced.values()} == {3}
    assert (raced["neighbor"].sampler.fanout, raced["sgc"].sampler.hops) == ((4, 3, 2), 3)


def test_a_key_multiplies_only_the_strategies_that_have_it():
    points = expand(design("sampler.kind=full,neighbor,mlp", "sampler.fanout=[5,5],[9,9]")).points
    assert [list(point.values()) for point in points] == [
        ["full"], ["neighbor", [5, 5]], ["neighbor", [9, 9]], ["mlp"],
    ]  # fmt: skip


def test_combinations_that_conflict_are_left_out_with_a_note():
    grid = expand(design("model.layers=1,2", "sampler.fanout=[5],[5,5]", sets=["sampler.kind=neighbor"]))
    assert [list(point.values()) for point in grid.points] == [[1, [5]], [2, [5, 5]]]
    assert len(grid.notes) == 2 and "one number for each" in grid.notes[0]


def search(asked, score, trials, metric="accuracy"):
    rows = []
    while len(rows) < trials and (values := propose(asked, [row.values for row in rows], rows)):
        rows.append(Row("", "finished", values=values, metric=metric, val=score(values)))
    return rows


@pytest.mark.parametrize(("metric", "sign"), [("accuracy", -1), ("rmse", 1)])
def test_a_search_gathers_round_the_best_value_in_the_metrics_own_direction(metric, sign):
    rows = search(
        design("train.lr=1e-6..1", trials=30), lambda v: sign * abs(math.log10(v["train.lr"]) + 2), 30, metric
    )
    # Drawn at random, the median distance would be 1.5 decades.
    assert sorted(abs(row.val) for row in rows[-15:])[7] < 1.1


def test_a_search_of_a_small_space_tries_each_valid_point_once_and_ends():
    asked = design("model.hidden=2..9", "model.heads=2,4", sets=["model.layer=gat"], trials=50)
    tried = [tuple(row.values.values()) for row in search(asked, lambda values: 0.5, 50)]
    assert sorted(tried) == [(2, 2), (4, 2), (4, 4), (6, 2), (8, 2), (8, 4)]


def test_the_bars_are_the_medians_of_the_best_scores_so_far():
    def curve(top):
        return Curve(tuple(range(1, 9)), scores=(0, top / 2, top, 0, 0, 0, 0, 9))

    curves = [curve(top) for top in (0.2, 0.4, 0.6, 0.8, 1.0)]
    assert median_bars(curves, "accuracy") == [(2, 0.3), (3, 0.6), (4, 0.6), (6, 0.6)]
    assert median_bars(curves[:3], "accuracy") == []


@pytest.mark.parametrize(
    ("metric", "scores", "pruned"),
    [
        ("accuracy", [0.1, 0.4], True),
        ("accuracy", [0.6, 0.1], False),
        ("accuracy", [0.1], False),
        ("rmse", [0.1, 0.4], False),
        ("rmse", [0.9, 0.6], True),
    ],
)
def test_a_run_is_pruned_when_its_best_score_misses_a_bar(metric, scores, pruned):
    run = new_run()
    reporter = PruningReporter(run, [(2, 0.5)])
    data = DataSize(nodes=1, edges=1, graphs=1, features=1)
    reporter.emit(Started(data=data, task="", sampler="", metric=metric, device="", repeats=1, epochs=9))
    for epoch, score in enumerate(scores, 1):
        reporter.epoch(Epoch(repeat=0, epoch=epoch, elapsed=0, loss=0, lr=0, val_metric=score))
    reporter.close()
    assert reporter.should_stop() == pruned_mark(run).exists() == pruned
