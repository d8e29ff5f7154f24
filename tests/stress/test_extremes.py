"""Every numeric key at its edges, and graphs with next to nothing in them: a result or a clear error."""

import math
import resource

import numpy as np
import psutil
import pytest

import gnnbench
from gnnbench.config.keys import SECTIONS, kinds, section_keys
from gnnbench.errors import InputError, RunError
from tests.planted import communities, rings_and_trees, settings_for

NUMERIC = {
    (key.name, kind if section == "sampler" else None): (section, kind, key)
    for section in SECTIONS
    for kind in reversed(list(kinds(section)) or [None])
    for key in section_keys(section, kind)
    if key.type in ("int", "float") or (key.type == "list" and key.name not in ("task.label",))
}
NEEDS = {"model.heads": {"model.layer": "gat"}, "model.attention_dropout": {"model.layer": "gat"}}


@pytest.fixture(autouse=True)
def two_more_gigabytes():
    before = resource.getrlimit(resource.RLIMIT_DATA)
    held = getattr(psutil.Process().memory_info(), "data", None)
    if held:
        resource.setrlimit(resource.RLIMIT_DATA, (held + 2**31, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


def outcome(settings):
    try:
        result = gnnbench.train(settings)
    except (InputError, RunError) as error:
        return str(error)
    assert all(spread.mean is None or math.isfinite(spread.mean) for spread in result.test.values())
    return "finished"


@pytest.mark.parametrize(
    ("section", "kind", "key"), NUMERIC.values(), ids=[f"{n} {k or ''}" for n, k in NUMERIC]
)
def test_a_number_at_zero_below_it_or_absurdly_large(section, kind, key):
    dataset = rings_and_trees(30) if kind in ("graph", "isomorphism") else communities(60)
    settings = settings_for(dataset, {"train.epochs": 1} | NEEDS.get(key.name, {}))
    if section == "data":
        settings = {"data.name": "communities", "data.generator.nodes": 60, "train.epochs": 1}
    settings |= {f"{section}.kind": kind} if kind else {}
    for value in 0, -2, 1e300 if key.type == "float" else 10**30:
        found = outcome(settings | {key.name: [value, value] if key.type == "list" else value})
        named = "one class" if key.name == "task.below" else key.name.rpartition(".")[2]
        assert named in found or (found == "finished" and not value), (value, found)


RING = np.stack([np.arange(40), np.roll(np.arange(40), 1)])
X, Y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 2
GRAPHS = {
    "no edges": ({"edge_index": np.empty((2, 0), int), "x": X, "y": Y}, "finished", "edge"),
    "only loops": ({"edge_index": RING[[0, 0]], "x": X, "y": Y}, "finished", "edge|link"),
    "one node": ({"edge_index": [[0], [0]], "x": X[:1], "y": Y[:1]}, "one", "edge|link"),
    "no nodes": ({"edge_index": np.empty((2, 0), int)}, "no nodes", "no nodes"),
    "one class": ({"edge_index": RING, "x": X, "y": 0 * Y}, "nothing to learn", "finished"),
    "no labels": ({"edge_index": RING, "x": X}, "label", "finished"),
    "blank labels": ({"edge_index": RING, "x": X, "y": Y * np.nan}, "no values", "finished"),
    "NaN features": ({"edge_index": RING, "x": np.where(X > 1, np.nan, X), "y": Y}, "nan in row", "nan in row"),
    "infinite features": ({"edge_index": RING, "x": np.where(X > 1, np.inf, X), "y": Y}, "inf in row", "inf in row"),
    "ids past the features": ({"edge_index": RING + 1, "x": X, "y": Y}, "40", "40"),
    "negative ids": ({"edge_index": RING - 1, "x": X, "y": Y}, "-1|negative", "-1|negative"),
}  # fmt: skip


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_graph_with_next_to_nothing(tmp_path, graph):
    arrays, *expected = GRAPHS[graph]
    np.savez(tmp_path / "g.npz", **arrays)
    for task, words in zip(("node", "link"), expected, strict=True):
        found = outcome({"data.path": tmp_path / "g.npz", "task.kind": task, "train.epochs": 2})
        assert any(word in found for word in words.split("|")), (task, found)
