from itertools import count

import pytest

from gnnbench.config.settings import build_config, nest, overlay
from gnnbench.data.store import save_dataset
from gnnbench.errors import InputError, Stopped
from gnnbench.runs.folder import create_run
from gnnbench.runs.reporter import Reporter
from gnnbench.training.execute import execute
from tests.planted import communities, curve, rings_and_trees, settings_for


def new_run(dataset, settings):
    nested = {}
    for name, value in settings_for(dataset, settings).items():
        nested = overlay(nested, nest(name, value))
    return create_run(build_config(nested))


def stop_after(monkeypatch, steps):
    asked = count(1)
    monkeypatch.setattr(Reporter, "should_stop", lambda self: self._training and next(asked) % steps == 0)


@pytest.mark.parametrize(
    ("dataset", "settings"),
    [
        (
            communities,
            {
                "sampler.kind": "neighbor",
                "sampler.batch_size": 40,
                "model.norm": "batch",
                "train.seeds": [3, 4],
            },
        ),
        (
            communities,
            {"task.kind": "link", "train.epochs": 12, "train.schedule": "cosine", "model.dropout": 0.3},
        ),
        (communities, {"sampler.kind": "saint", "features.edge_dropout": 0.2, "model.layer": "gat"}),
        (
            rings_and_trees,
            {"task.head": "diffpool", "split.kind": "kfold", "split.folds": 2, "sampler.batch_size": 16},
        ),
    ],
)
def test_a_run_stopped_again_and_again_ends_with_the_numbers_of_an_unbroken_one(
    dataset, settings, monkeypatch
):
    unbroken, folder, stops = execute(new_run(dataset(), settings)), new_run(dataset(), settings), 0
    stop_after(monkeypatch, 4)
    while True:
        try:
            resumed = execute(folder)
            break
        except Stopped:
            stops += 1
    assert stops >= 3
    assert (curve(resumed.run), resumed.test) == (curve(unbroken.run), unbroken.test)


def test_a_run_does_not_resume_on_other_data_or_from_a_damaged_checkpoint(monkeypatch):
    folder = new_run(communities(), {"train.epochs": 6})
    stop_after(monkeypatch, 2)
    with pytest.raises(Stopped):
        execute(folder)
    save_dataset(communities(seed=1), folder.config().data.path)
    with pytest.raises(InputError, match="data has changed"):
        execute(folder)
    folder.checkpoint.write_bytes(folder.checkpoint.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged"):
        execute(folder)
