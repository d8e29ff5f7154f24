"""Files that rot in place, many runs on one cold cache, and a long run."""

import gc
import multiprocessing
import tracemalloc

import pytest

import gnnbench
from gnnbench.errors import InputError
from gnnbench.paths import cache_dir
from gnnbench.runs.folder import find_run
from gnnbench.training import loop
from tests.planted import communities, curve, fit

SETTINGS = {"data.name": "communities", "data.generator.nodes": 400, "train.epochs": 2, "train.device": "cpu"}


def rot(file):
    """The same size, with other bytes near the end."""
    contents = file.read_bytes()
    file.write_bytes(contents[:-8] + bytes(byte ^ 0x7F for byte in contents[-8:]))


@pytest.mark.parametrize("strategy", ["cluster", "sgc"])
def test_a_cache_whose_bytes_changed_is_built_again(strategy):
    settings = SETTINGS | {"sampler.kind": strategy}
    before = curve(gnnbench.train(settings).run)
    arrays = list(cache_dir().rglob("*.npy"))
    assert len(arrays) > 3
    for file in arrays:
        rot(file)
    assert curve(gnnbench.train(settings).run) == before


def test_weights_whose_bytes_changed_are_refused():
    run = gnnbench.train(SETTINGS).run
    rot(find_run(run).path / "repeats/0/model.safetensors")
    with pytest.raises(InputError, match=r"model\.safetensors is missing or damaged"):
        gnnbench.predict(run)


def train_clustered(_):
    return curve(gnnbench.train(SETTINGS | {"sampler.kind": "cluster", "train.threads": 1}).run)


def test_twenty_runs_at_once_on_a_cold_cache_agree(monkeypatch, tmp_path):
    expected = train_clustered(0)
    monkeypatch.setenv("GNNBENCH_HOME", str(tmp_path / "cold"))
    with multiprocessing.get_context("fork").Pool(20) as pool:
        assert pool.map_async(train_clustered, range(20), 1).get(240) == [expected] * 20
    assert len(list((cache_dir() / "parts").glob("*/"))) == 1


def test_memory_stays_flat_over_a_long_run(monkeypatch):
    plain, held = loop.Loop._close_epoch, {}

    def watched(self):
        plain(self)
        if self._at.epoch in (100, 300):
            self._reporter.flush()
            gc.collect()
            held[self._at.epoch] = tracemalloc.get_traced_memory()[0]
            tracemalloc.start()

    monkeypatch.setattr(loop.Loop, "_close_epoch", watched)
    try:
        fit(communities(), {"sampler.kind": "neighbor", "train.epochs": 300, "train.patience": 0})
    finally:
        tracemalloc.stop()
    assert 0 < held[300] < 200 * 1500  # The interpreter's caches fill, and a batch is ten times as much.
