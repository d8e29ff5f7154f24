import networkx as nx
import numpy as np
import pytest

from gnnbench.graph import Batch
from gnnbench.kernels import blocks
from gnnbench.models.inference import Inference
from gnnbench.models.inputs import Inputs
from tests.models.cases import as_graph, assert_close, build, features, gradients, random_graph, whole


@pytest.fixture(autouse=True)
def small_graphs_are_grouped_too(monkeypatch):
    monkeypatch.setattr(blocks, "_FEWEST_GROUPED", 0)


@pytest.mark.parametrize("whole_layers", [0, 1, 3])
@pytest.mark.parametrize("step", [1, 40])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("layer", ["gcn", "gine"])
def test_grouping_changes_no_score_and_no_gradient(layer, directed, step, whole_layers):
    graph, seeds = random_graph(200, 300, directed=directed, weighted=True), np.arange(0, 200, step, np.int32)
    network = build({"features": 5, "outputs": 3, "edge_features": 2}, layer=layer, layers=3, hidden=8)
    inputs = Inputs(features(200, 5), features(len(graph.indices), 2), "cpu")
    found = blocks.exact_blocks(graph, graph.degree, seeds[:, None], 3, whole_layers, grouped=True)
    batches = Batch(*found, np.arange(len(seeds))), whole(graph, 3, seeds[:, None])
    ours, plain = (network(network.stage(batch, inputs)).scores for batch in batches)
    assert_close(ours, plain)
    assert_close(gradients(network, ours), gradients(network, plain))
    assert_close(Inference(network, graph, inputs, seeds)(), plain)


def test_grouping_puts_most_senders_near_their_receivers():
    caves = nx.relaxed_caveman_graph(100, 20, 0.1, seed=0)
    graph = as_graph(nx.to_scipy_sparse_array(caves, np.random.default_rng(0).permutation(2000).tolist()))
    _, (block,), _ = blocks.exact_blocks(graph, graph.degree, np.arange(2000)[:, None], 1, grouped=True)
    assert np.mean(np.abs(graph.targets - graph.indices) < 20) < 0.05
    assert np.mean(np.abs(np.repeat(np.arange(2000), np.diff(block.indptr)) - block.indices) < 20) > 0.7
