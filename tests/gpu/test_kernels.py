"""A GPU's kernels against the numba form, which other tests hold to PyG."""

import copy

import numpy as np
import pytest
import torch
from scipy.sparse import coo_array, csr_array

from gnnbench.kernels.device import CHUNK
from gnnbench.models.inference import Inference
from gnnbench.models.inputs import Inputs
from tests.models.cases import as_graph, assert_close, build, features, random_graph, reaching, whole

MODELS = {
    "gcn": {"layer": "gcn", "norm": "batch", "residual": "learned"},
    "sage": {"layer": "sage", "norm": "layer", "activation": "gelu"},
    "gat": {"layer": "gat", "heads": 3, "activation": "elu"},
    "gin": {"layer": "gin", "residual": True},
    "gine": {"layer": "gine", "norm": "batch", "activation": "elu"},
}


def with_a_hub(nodes=24):
    """Node 0 hears, and node 1 sends, 300 messages."""
    random = np.random.default_rng(0)
    others = random.integers(2, nodes - 2, (2, 300))
    ends = np.concatenate([[0 * others[0], others[0]], [others[1], 0 * others[1] + 1]], 1)
    ends = ends[:, np.argsort(ends[0], kind="stable")]
    indptr = np.searchsorted(ends[0], np.arange(nodes + 1))
    return as_graph(csr_array((random.integers(1, 4, 600), ends[1], indptr), (nodes, nodes)), weighted=True)


def step(network, batch, x, edge_x, device):
    network = copy.deepcopy(network).to(device)
    scores = network(network.stage(batch, Inputs(x, edge_x, device))).scores
    (scores * torch.from_numpy(features(*scores.shape)).to(device)).sum().backward()
    gradients = {f"{name} gradient": parameter.grad for name, parameter in network.named_parameters()}
    found = {"scores": scores.detach(), **gradients, **network.state_dict()}
    return {name: tensor.cpu() for name, tensor in found.items()}


def compare(cuda, graph, model, *, seeds=None, sparse=False):
    x, edge_x = features(graph.num_nodes, 20, 0.1 if sparse else 1), features(len(graph.indices), 3)
    network = build({"features": 20, "outputs": 3, "edge_features": 3}, **{"hidden": 18} | model)
    batch = whole(graph, 2) if seeds is None else reaching(graph, 2, np.array(seeds, np.int32))
    problem = network, batch, csr_array(x) if sparse else x, edge_x
    expected = step(*problem, "cpu")
    assert_close(step(*problem, cuda), expected)


@pytest.mark.parametrize("layer", MODELS)
def test_a_step_on_a_graph_with_hubs_equals_the_cpus(cuda, layer):
    compare(cuda, with_a_hub(), MODELS[layer])


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("layer", ["gcn", "sage", "gat"])
def test_a_step_on_shrinking_blocks_equals_the_cpus(cuda, layer, sparse):
    compare(cuda, random_graph(60, 110), MODELS[layer], seeds=[3, 20, 21, 59], sparse=sparse)


@pytest.mark.parametrize("layer", ["gcn", "gat"])
def test_a_graph_with_no_edges_equals_the_cpus(cuda, layer):
    compare(cuda, random_graph(6, 0, directed=False), MODELS[layer])


@pytest.mark.parametrize("layer", MODELS)
def test_wide_layers_on_a_large_graph_equal_the_cpus(cuda, layer):
    ends = np.random.default_rng(0).random((2, 60_000)) ** 3 * 6000
    links = coo_array((np.ones(60_000), tuple(ends.astype(int))), (6000, 6000))
    smooth = MODELS[layer] | {"hidden": 390, "activation": "elu", "norm": "batch"}
    if layer == "gine":  # Its messages pass a ReLU, and rounding flips a few of so many.
        smooth["hidden"] = 6
    compare(cuda, as_graph(links + links.T, symmetric=True), smooth)


@pytest.mark.parametrize("layer", ["gcn", "sage", "gat"])
def test_evaluation_in_chunks_equals_the_cpus(cuda, layer):
    graph, x, nodes = random_graph(40, 120, weighted=True), features(40, 5), np.arange(0, 40, 7)
    network = build({"features": 5, "outputs": 3}, hidden=18, **MODELS[layer])
    expected = Inference(network, graph, Inputs(x, None, "cpu"), nodes)()
    with CHUNK.set(20):
        assert_close(Inference(network.to(cuda), graph, Inputs(x, None, cuda), nodes)().cpu(), expected)


@pytest.mark.parametrize("kernels", ["numba", "torch"])
@pytest.mark.parametrize("layer", ["sage", "gat"])
def test_half_features_give_what_their_values_in_float32_give(cuda, layer, kernels):
    graph, x = random_graph(60, 110), features(60, 37).astype(np.float16)
    network = build({"features": 37, "outputs": 3}, layer=layer, hidden=40)
    batch = reaching(graph, 2, np.array([3, 20], np.int32))
    expected = step(network, batch, x.astype(np.float32), None, "cpu")
    assert_close(step(network, batch, x, None, "cpu" if kernels == "numba" else cuda), expected)


def test_only_the_half_features_that_a_batch_reads_are_widened(cuda, monkeypatch):
    graph, x = random_graph(600, 1100), features(600, 37).astype(np.float16)
    network = build({"features": 37, "outputs": 3}, layer="sage", hidden=40).to(cuda)
    inputs, widened, plain = Inputs(x, None, cuda), [], torch.Tensor.float
    batch = reaching(graph, 2, np.array([3, 20], np.int32))
    monkeypatch.setattr(torch.Tensor, "float", lambda rows: widened.append(len(rows)) or plain(rows))
    network.stage(batch, inputs)
    assert 0 < max(widened) <= len(batch.nodes) < 60
