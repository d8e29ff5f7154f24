from copy import deepcopy
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.sparse import block_diag

from gnnbench.graph import Block
from gnnbench.kernels.twins import find_twins
from gnnbench.models.inputs import Inputs
from tests.models.cases import as_graph, assert_close, build, gradients, whole


def forest(count=30, *, directed=False, weighted=False):
    """Few kinds of node and edge, on trees that each occur twice."""
    random = np.random.default_rng(0)
    trees = [nx.random_labeled_tree(int(n), seed=i) for i, n in enumerate(random.integers(1, 12, count))]
    matrices = [nx.to_scipy_sparse_array(nx.bfs_tree(tree, 0) if directed else tree) for tree in trees]
    matrix = block_diag(matrices).tocsr()
    matrix.data = random.integers(1, 3, matrix.nnz)
    graph = as_graph(block_diag([matrix, matrix]), weighted=weighted)
    x, edge_x = (
        np.eye(5, dtype=np.float32)[np.tile(random.integers(2, size=n), 2)]
        for n in (matrix.shape[0], matrix.nnz)
    )
    return graph, np.cumsum([0, *map(len, 2 * trees)]), x, edge_x


def batch_of(graph, ptr, layers):
    batch = whole(graph, layers, np.arange(len(ptr) - 1)[:, None], ptr)
    return replace(batch, nodes=np.arange(graph.num_nodes, dtype=np.int32))


def assert_twins_change_nothing(network, batch, inputs):
    twin = deepcopy(network)
    shared, plain = network.stage(batch, inputs), twin.stage(replace(batch, nodes=None), inputs)
    assert shared.feed.twins and not plain.feed.twins
    ours, theirs = network(shared).scores, twin(plain).scores
    assert_close(ours, theirs)
    assert_close(gradients(network, ours), gradients(twin, theirs))
    assert_close(*({name: b.float() for name, b in own.named_buffers()} for own in (network, twin)))


def test_the_classes_are_those_of_networkxs_weisfeiler_leman_hashes():
    graph, _, x, _ = forest()
    kinds = x.argmax(1)
    theirs = nx.Graph(zip(graph.indices.tolist(), graph.targets.tolist(), strict=True))
    theirs.add_nodes_from((node, {"kind": kind}) for node, kind in enumerate(kinds))
    hashes = nx.weisfeiler_lehman_subgraph_hashes(theirs, node_attr="kind", iterations=3)
    chosen, layers = find_twins(graph.block, 3, kinds, None)
    rows = np.arange(graph.num_nodes)
    for k in reversed(range(3)):
        rows = layers[k].spread.indices[rows]
        expected = [hashes[node][k] for node in range(graph.num_nodes)]
        assert len(set(zip(rows, expected, strict=True))) == len(set(expected)) == layers[k].block.num_dst
        assert np.array_equal(np.diff(layers[k].before), np.bincount(rows))
    assert np.array_equal(rows[chosen], np.arange(len(chosen)))


@pytest.mark.parametrize("layer", ["gcn", "sage", "gat", "gin", "gine"])
@pytest.mark.parametrize(
    ("head", "kind", "model"),
    [
        ("sum", {}, {"norm": "batch"}),
        ("max", {"directed": True}, {"norm": "batch", "residual": True, "pre_layers": 1}),
        ("mean", {"weighted": True}, {"norm": "layer", "residual": "learned"}),
        ("diffpool", {}, {"norm": "batch"}),
    ],
)
def test_sharing_rows_changes_no_score_gradient_or_statistic(layer, head, kind, model):
    graph, ptr, x, edge_x = forest(**kind)
    shape, task = {"features": 5, "outputs": 2, "edge_features": 5}, {"kind": "graph", "head": head}
    network = build(shape, task, layer=layer, layers=3, hidden=8, heads=2, activation="elu", **model)
    inputs = Inputs(x, edge_x if layer == "gine" else None, "cpu")
    assert_twins_change_nothing(network, batch_of(graph, ptr, 3), inputs)


def test_batch_norm_counts_the_nodes_across_the_pieces_of_a_large_batch():
    graph, ptr, x, _ = forest(500)
    network = build(
        {"features": 5, "outputs": 2},
        {"kind": "graph", "head": "mean"},
        layer="sage",
        layers=3,
        hidden=128,
        norm="batch",
        activation="elu",
    )
    assert_twins_change_nothing(network, batch_of(graph, ptr, 3), Inputs(x, None, "cpu"))


def test_a_batch_of_one_class_is_still_normalised_by_its_own_statistics():
    graph, ptr = as_graph(nx.to_scipy_sparse_array(nx.cycle_graph(8))), np.array([0, 8])
    network = build(
        {"features": 1, "outputs": 2}, {"kind": "graph", "head": "sum"}, layer="gin", norm="batch"
    )
    staged = network.stage(batch_of(graph, ptr, 2), Inputs(np.ones((8, 1), np.float32), None, "cpu"))
    assert [len(before) for before, _ in staged.feed.twins] == [2, 2]
    assert_close(network(staged).embeddings[0], 8 * network.encoder.norms[-1].module.bias.relu())


def test_nodes_left_with_the_same_messages_keep_their_own_degrees():
    """As after edge dropout: each node has one message, and a mean divides it by 1 or by 2."""
    graph, ptr = as_graph(block_diag([nx.to_scipy_sparse_array(nx.path_graph(2))] * 20)), np.arange(0, 41, 2)
    block = Block(graph.indptr, graph.indices, np.tile(np.float32([1, 2]), 20))
    network = build({"features": 1, "outputs": 2}, {"kind": "graph", "head": "sum"}, layer="sage")
    batch = replace(batch_of(graph, ptr, 2), blocks=(block, block))
    assert_twins_change_nothing(network, batch, Inputs(np.ones((40, 1), np.float32), None, "cpu"))


@pytest.mark.parametrize("rate", ["dropout", "input_dropout", "attention_dropout"])
def test_dropout_keeps_twins_apart_in_training_alone(rate):
    graph, ptr, x, _ = forest()
    network = build(
        {"features": 5, "outputs": 2}, {"kind": "graph", "head": "sum"}, layer="gat", **{rate: 0.5}
    )
    batch, inputs = batch_of(graph, ptr, 2), Inputs(x, None, "cpu")
    plain, shared = network.stage(batch, inputs), network.stage(batch, inputs, training=False)
    assert shared.feed.twins and not plain.feed.twins
    with torch.no_grad():
        assert_close(network.eval()(shared).scores, network(plain).scores)


def test_a_learned_vector_or_distinct_features_keep_twins_apart():
    graph, ptr, x, _ = forest()
    shape, task = {"features": 5, "outputs": 2, "nodes": len(x)}, {"kind": "graph", "head": "sum"}
    distinct = x + np.arange(len(x), dtype=np.float32)[:, None]
    for network, own in (
        (build(shape, task, sections={"features": {"embedding": 4}}), x),
        (build(shape, task), distinct),
    ):
        assert not network.stage(batch_of(graph, ptr, 2), Inputs(own, None, "cpu")).feed.twins
