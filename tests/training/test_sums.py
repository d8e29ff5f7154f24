import numpy as np
import pytest

from tests.analysis.assemblies import planted
from tests.planted import communities, curve, fit


@pytest.mark.parametrize("layer", ["gcn", "sage", "gin"])
@pytest.mark.parametrize(
    ("more", "is_kept"),
    [
        ({}, True),
        ({"task.kind": "link", "features.half": True}, True),
        ({"split.setting": "inductive", "model.residual": "learned"}, True),
        ({"features.edge_dropout": 0.3}, False),
        ({"model.input_dropout": 0.3}, False),
        ({"sampler.kind": "neighbor", "sampler.fanout": [2, 2]}, False),
    ],
)
def test_keeping_the_first_sums_of_whole_neighborhoods_changes_no_number(layer, more, is_kept, monkeypatch):
    dataset = communities(120, directed=True)
    settings = {
        "model.layer": layer,
        "sampler.kind": "khop",
        "sampler.batch_size": 8,
        "train.epochs": 2,
    } | more
    assert (planted(dataset, settings)[1].sums is not None) == is_kept
    kept = curve(fit(dataset, settings).run)
    monkeypatch.setattr("gnnbench.training.assembly._MOST_SUMS", 0)
    np.testing.assert_allclose(kept, curve(fit(dataset, settings).run), rtol=1e-4)
