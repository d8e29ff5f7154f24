import pytest

from gnnbench.kernels import tape
from tests.planted import communities, curve, fit, rings_and_trees

NEIGHBOR = {"sampler.kind": "neighbor", "sampler.batch_size": 64}
RUNS = {
    "gcn": (communities, {"model.layer": "gcn", "model.norm": "batch", "model.input_dropout": 0.2}),
    "sage": (communities, {"model.layer": "sage", "model.norm": "layer", "model.pre_layers": 1} | NEIGHBOR),
    "gat": (communities, {"model.layer": "gat", "model.attention_dropout": 0.2} | NEIGHBOR),
    "link": (communities, {"task.kind": "link", "task.head": "dot"}),
    "sgc": (communities, {"sampler.kind": "sgc", "sampler.batch_size": 64}),
    "gine": (rings_and_trees, {"task.kind": "graph", "task.head": "max", "model.layer": "gine"}),
    "diffpool": (rings_and_trees, {"task.kind": "graph", "task.head": "diffpool", "model.layer": "sage"}),
    "isomorphism": (rings_and_trees, {"task.kind": "isomorphism", "task.head": "sum"}),
}


@pytest.mark.parametrize("run", RUNS)
def test_a_run_without_autograd_has_exactly_the_numbers_of_one_with_it(run, monkeypatch):
    (dataset, settings), plain, verdicts = RUNS[run], tape._is_ours, []
    monkeypatch.setattr(tape, "_is_ours", lambda node: verdicts.append(plain(node)) or verdicts[-1])
    taped = curve(fit(dataset(), settings).run)
    assert verdicts[-1]
    monkeypatch.setattr(tape, "_is_ours", lambda _: False)
    assert taped == curve(fit(dataset(), settings).run)
