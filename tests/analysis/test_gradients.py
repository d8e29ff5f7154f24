import numpy as np
import pytest
import torch
from rich.console import Console
from torch_geometric.nn import GCN

from gnnbench.analysis import gradients
from gnnbench.analysis.gradients import compare_gradients, exact_gradient, gradient_quality
from gnnbench.training.forecast import Forecaster
from gnnbench_tui.cli.reports import gradients_view
from tests.analysis.assemblies import assembled, config_of, generated, planted
from tests.planted import communities, rings_and_trees


def pyg_gradients(dataset, assembly):
    """[training examples, weights]: PyG's gradient of each example's loss, in the order of our weights."""
    model = GCN(4, 16, 2, 3)
    model.load_state_dict(assembly.network.encoder.state_dict())
    index = torch.from_numpy(dataset.edge_index).long()
    scores = model(torch.from_numpy(dataset.nodes.matrix), torch.cat([index, index.flip(0)], 1))
    y = torch.from_numpy(dataset.nodes.columns["group"].values).long()
    losses = torch.nn.functional.cross_entropy(scores, y, reduction="none")[assembly.parts[0].rows]
    weights = [model.get_parameter(name) for name, _ in assembly.network.encoder.named_parameters()]
    each = (torch.autograd.grad(loss, weights, retain_graph=True) for loss in losses)
    return np.array([torch.cat([part.ravel() for part in parts]).numpy() for parts in each])


@pytest.mark.parametrize("full_fits", [True, False])
def test_the_exact_gradient_is_pygs_also_when_it_is_summed_in_pieces(monkeypatch, full_fits):
    monkeypatch.setattr(gradients, "_fits", lambda _, config: full_fits or config.sampler.kind != "full")
    dataset = communities()
    settings = {"model.layer": "gcn", "sampler.kind": "naive", "features.edge_dropout": 0.5}
    _, assembly = planted(dataset, settings)
    np.testing.assert_allclose(exact_gradient(assembly), pyg_gradients(dataset, assembly).mean(0), atol=1e-6)


def test_khop_has_no_bias_and_the_variance_of_sampling_without_replacement():
    dataset = communities()
    _, assembly = planted(dataset, {"model.layer": "gcn", "sampler.kind": "khop", "sampler.batch_size": 12})
    each = pyg_gradients(dataset, assembly)
    assert len(each) % 12 == 0
    expected = each.var(0, ddof=1).sum() / 12 * (1 - 12 / len(each)) / np.square(each.mean(0)).sum()
    quality = gradient_quality(assembly, batches=256)
    assert quality.variance == pytest.approx(expected, rel=0.15)
    assert quality.bias < 1e-4
    assert assembly.network.training


def test_small_fanouts_and_vanilla_clusters_are_noisy_and_naive_is_biased():
    asked = config_of(generated(1500, {"model.layer": "gcn", "model.hidden": 16, "sampler.batch_size": 150}))
    found = {}
    for quality in compare_gradients(asked, Forecaster(assembled(asked), 1)):
        found.setdefault(quality.sampler, []).append(quality)
    screen = Console(width=80, record=True)
    screen.print(gradients_view(found["cluster"]))
    assert "1 of 10 parts" in screen.export_text()
    (usual, thin), (advanced, vanilla) = found["neighbor"], found["cluster"]
    assert (found["full"][0].variance, found["full"][0].bias) == pytest.approx((0, 0), abs=1e-6)
    assert thin.variance > 1.5 * usual.variance
    assert vanilla.variance > 1.5 * advanced.variance
    assert found["naive"][0].bias > 3 * max(usual.bias, usual.bias_resolution)


def test_batches_of_whole_graphs_are_noisy_and_unbiased():
    quality = gradient_quality(planted(rings_and_trees(), {"sampler.batch_size": 12})[1])
    assert quality.variance > 0.01
    assert quality.bias < 1e-3


def test_the_variance_is_still_measured_when_the_exact_gradient_cannot_fit(monkeypatch):
    _, assembly = planted(communities(), {"sampler.kind": "neighbor", "sampler.batch_size": 12})
    known = gradient_quality(assembly)
    monkeypatch.setattr(gradients, "_fits", lambda *_: False)
    quality = gradient_quality(assembly)
    assert quality.bias is None
    assert quality.variance == pytest.approx(known.variance, rel=0.2)
