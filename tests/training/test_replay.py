from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from gnnbench.kernels import replay
from gnnbench.kernels.lanes import AVX2
from tests.planted import communities, curve, fit


def bags_of_words():
    dataset = communities()
    words = csr_array(np.where(dataset.nodes.matrix > 2.5, dataset.nodes.matrix, 0))
    return replace(dataset, nodes=replace(dataset.nodes, matrix=words))


DROPOUT = {"model.dropout": 0.4, "model.input_dropout": 0.2}
ROWS = {"sampler.kind": "sgc", "sampler.batch_size": 50}
RUNS = {
    "gcn": (True, communities, {"model.layer": "gcn", "model.norm": "batch"} | DROPOUT),
    "sparse features": (True, bags_of_words, {"model.layer": "sage"} | DROPOUT),
    "directed": (True, lambda: communities(directed=True), {"model.layer": "sage", "model.norm": "layer"}),
    "gin": (True, communities, {"model.layer": "gin", "model.activation": "gelu"} | DROPOUT),
    "more layers": (True, communities, {"model.pre_layers": 1, "model.post_layers": 2} | DROPOUT),
    "sgc": (True, communities, ROWS | {"model.layers": 1}),
    "mlp on halves": (True, communities, ROWS | DROPOUT | {"model.layers": 3, "features.half": True}),
    "links": (True, communities, {"task.kind": "link", "task.head": "dot"} | DROPOUT),
    "gat": (False, communities, {"model.layer": "gat", "model.attention_dropout": 0.2}),
    "class weights": (False, communities, ROWS | {"task.class_weights": True}),
    "bf16": (False, communities, ROWS | {"train.precision": "bf16"}),
    "learned vectors": (
        False,
        communities,
        {"sampler.kind": "khop", "model.layer": "mlp", "features.embedding": 4},
    ),
    "concat head": (False, communities, {"task.kind": "link", "task.head": "concat"}),
}


@pytest.mark.parametrize("run", RUNS)
def test_a_replayed_run_has_exactly_the_numbers_of_a_plain_one(run, monkeypatch):
    (is_replayed, dataset, settings), replays = RUNS[run], []
    settings, plain = {"sampler.kind": "full"} | settings, replay.Replay.__call__

    def call(self, step, key):
        stepped = []
        result = plain(self, lambda key: stepped.append(key) or step(key), key)
        replays.append(not stepped)
        return result

    monkeypatch.setattr(replay.Replay, "__call__", call)
    replayed = curve(fit(dataset(), settings).run)
    assert any(replays) == (is_replayed and AVX2)  # Elsewhere the products are torch's.
    replays.clear()
    with replay.REPLAYED.set(0):
        assert replayed == curve(fit(dataset(), settings).run)
    assert not any(replays)


def test_rows_too_many_to_copy_give_the_same_numbers():
    dataset = communities()
    settings = {"sampler.kind": "sgc", "sampler.batch_size": 8, "model.layers": 1, "train.epochs": 3}
    copied = curve(fit(dataset, settings).run)
    with replay.REPLAYED.set(dataset.nodes.matrix.nbytes // 4):
        assert curve(fit(dataset, settings).run) == copied
