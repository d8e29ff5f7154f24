import networkx as nx
import numpy as np
import pytest
import torch
from scipy.sparse import block_diag, csr_array
from torch.nn import functional
from torch_geometric import nn as pyg

from gnnbench.kernels.coarsening import Layout, coarsen
from gnnbench.models.inputs import Inputs
from gnnbench.models.layers import adjacency
from gnnbench.training.optimizer import Adam
from tests.models.cases import as_graph, assert_close, build, features, gradients, random_graph, whole

PAIRS = np.random.default_rng(0).integers(0, 40, (90, 2))


def score_pairs(head, pairs=PAIRS, *, outputs=3, symmetric=False, **model):
    shape = {"features": 5, "outputs": outputs, "pair_features": 2, "symmetric": symmetric}
    network = build(shape, {"kind": "edge", "head": head}, output=70, **model)
    staged = network.stage(whole(random_graph(), 2, [[0, 0]]), Inputs(features(40, 5), None, "cpu"))
    pair_x = torch.from_numpy(features(len(pairs), 2))
    return network, lambda: network(staged.with_seeds(pairs), 0, pair_x), pair_x


@pytest.mark.parametrize("head", ["concat", "dot", "bilinear"])
def test_pair_heads_compute_their_formulas(form, head):
    network, run, pair_x = score_pairs(
        head, outputs=1 if head == "dot" else 3, post_layers=2 * (head == "concat")
    )
    u, v = run().embeddings[PAIRS].unbind(1)
    if head == "concat":
        first, second = network.head.mlp.lins
        hidden = functional.linear(torch.cat([u, v, pair_x], 1), first.weight, first.bias).relu()
        expected = functional.linear(hidden, second.weight, second.bias)
    else:
        forms = torch.eye(70)[None] if head == "dot" else network.head.forms
        expected = functional.bilinear(u, v, forms, network.head.bias) + pair_x @ network.head.edge.weight.T
    scores = run().scores
    assert_close(scores, expected)
    assert_close(gradients(network, scores), gradients(network, expected))


@pytest.mark.parametrize("head", ["concat", "bilinear"])
@pytest.mark.parametrize("post_layers", [0, 2])
@pytest.mark.parametrize("symmetric", [False, True])
def test_the_order_of_a_pair_matters_only_on_a_directed_graph(form, head, post_layers, symmetric):
    one, other = (
        score_pairs(head, pairs, symmetric=symmetric, post_layers=post_layers)[1]().scores
        for pairs in (PAIRS, PAIRS[:, ::-1])
    )
    assert torch.allclose(one, other, atol=1e-5) == symmetric


def test_a_seed_outside_the_computed_rows_is_refused(form):
    with pytest.raises((IndexError, RuntimeError)):
        score_pairs("dot", np.array([[0, 40]]), outputs=1)[1]()


def laid_end_to_end(graphs):
    matrices = [nx.to_scipy_sparse_array(graph) if graph else csr_array((0, 0)) for graph in graphs]
    return as_graph(block_diag(matrices), weighted=True, symmetric=True), np.cumsum([0, *map(len, graphs)])


MIXED = [nx.karate_club_graph(), nx.empty_graph(0), nx.empty_graph(1), nx.cycle_graph(70), nx.empty_graph(0)]


@pytest.mark.parametrize("head", ["mean", "max", "sum"])
def test_pooling_equals_pygs_with_empty_graphs_and_ties(form, head):
    graph, ptr = laid_end_to_end(MIXED)
    network = build(
        {"features": 5, "outputs": 2}, {"kind": "graph", "head": head}, hidden=20, activation="elu"
    )
    x = features(ptr[-1], 5)
    x[ptr[3] :] = 1
    staged = network.stage(whole(graph, 2, np.arange(5)[:, None], ptr), Inputs(x, None, "cpu"))
    pool = {"mean": pyg.global_mean_pool, "max": pyg.global_max_pool, "sum": pyg.global_add_pool}[head]
    owners = torch.arange(5).repeat_interleave(torch.from_numpy(np.diff(ptr)))
    pooled, expected = network(staged).embeddings, pool(network.encoder(staged.feed, 0), owners, 5)
    assert_close(pooled, expected)
    assert_close(gradients(network.encoder, pooled), gradients(network.encoder, expected))


@pytest.mark.parametrize("level", ["sparse", "dense"])
def test_diffpool_pools_each_graph_as_pygs_dense_diff_pool_does(form, level):
    graphs = [nx.karate_club_graph(), nx.gnm_random_graph(70 if level == "sparse" else 34, 99, seed=0)]
    graph, ptr = laid_end_to_end(graphs)
    z, logits = (torch.from_numpy(features(ptr[-1], w, seed=w)).requires_grad_() for w in (6, 4))
    matrices = [torch.from_numpy(nx.to_numpy_array(g, dtype=np.float32)) for g in graphs]
    layout = Layout.of(adjacency(graph.block), ptr, z.device, backward=True)
    x, a, _, measures = coarsen(z, logits, layout if level == "sparse" else torch.cat(matrices))
    x, a = x.view(2, 4, 6), a.view(2, 4, 4)
    for g, matrix in enumerate(matrices):
        expected = pyg.dense_diff_pool(z[ptr[g] : ptr[g + 1]], matrix, logits[ptr[g] : ptr[g + 1]])
        for ours, theirs in zip((x[g], a[g], *measures[:2, g]), expected, strict=True):
            assert_close(ours, theirs.squeeze(0))
            slopes = (
                torch.autograd.grad(t.square().sum(), logits, retain_graph=True)[0] for t in (ours, theirs)
            )
            torch.testing.assert_close(
                *slopes, rtol=2e-3, atol=1e-6 + 1e-6 * float(theirs.detach().square().sum())
            )


def test_occupancy_is_the_share_of_clusters_in_use():
    logits = 50 * functional.one_hot(torch.tensor([[0, 0, 0, 0], [0, 0, 3, 3], [0, 1, 2, 3]])).float()
    measures = coarsen(torch.ones(12, 2), logits.view(12, 4), torch.ones(12, 4)).measures
    assert measures[2].tolist() == pytest.approx([0.25, 0.5, 1])


def test_diffpool_scores_a_graph_the_same_in_any_batch_and_stays_finite(form):
    network = build({"features": 5, "outputs": 2}, {"kind": "graph", "head": "diffpool"}, layer="sage")
    outputs = []
    for graphs in MIXED, MIXED[:1]:
        graph, ptr = laid_end_to_end(graphs)
        batch = whole(graph, 2, np.arange(len(graphs))[:, None], ptr)
        outputs.append(network(network.stage(batch, Inputs(features(105, 5)[: ptr[-1]], None, "cpu"))))
    mixed, alone = outputs
    assert_close(mixed.scores[:1], alone.scores)
    assert_close(mixed.penalty, 0.1 * mixed.extras["link_loss"] + 0.01 * mixed.extras["entropy_loss"])
    assert all(g.isfinite().all() for g in gradients(network, mixed.scores + mixed.penalty).values())


def fit(network, graphs, seeds, labels, steps):
    graph, ptr = laid_end_to_end(graphs)
    staged = network.stage(whole(graph, 2, seeds, ptr), Inputs(graph.degree[:, None] / 4, None, "cpu"))
    optimizer, labels = Adam(network.parameters()), torch.tensor(labels)[:, None].float()
    seen = slice(len(labels) // 2)
    for step in range(steps):
        output = network(staged, step)
        loss = functional.binary_cross_entropy_with_logits(output.scores[seen], labels[seen])
        (loss + (output.penalty or 0)).backward()
        optimizer.step(0.01)
    return ((output.scores > 0) == labels)[seen.stop :].float().mean(), output


def test_diffpool_learns_to_tell_hubs_from_none_without_collapsing():
    makers = [
        lambda s: nx.gnm_random_graph(30, 56, seed=s),
        lambda s: nx.barabasi_albert_graph(30, 2, seed=s),
    ]
    graphs = [makers[i % 2](i) for i in range(80)]
    network = build(
        {"features": 1, "outputs": 1}, {"kind": "graph", "head": "diffpool"}, layer="sage", hidden=16
    )
    accuracy, output = fit(network, graphs, np.arange(80)[:, None], [0, 1] * 40, 60)
    assert accuracy >= 0.9
    assert output.extras["occupancy"] > 0.3


@pytest.mark.parametrize("head", ["mean", "sum"])
def test_the_isomorphism_head_learns_to_tell_a_relabelled_copy_from_a_rewired_one(head):
    graphs, seeds = [], []
    for i in range(40):
        graph = nx.gnm_random_graph(20, 40, seed=i)
        order = np.random.default_rng(i).permutation(20)
        copy = nx.from_numpy_array(nx.to_numpy_array(graph)[order][:, order])
        graphs += [graph, copy, nx.double_edge_swap(graph.copy(), 2, seed=i)]
        seeds += [[3 * i, 3 * i + 1], [3 * i + 2, 3 * i]]
    network = build({"features": 1, "outputs": 1}, {"kind": "isomorphism", "head": head}, layer="gin")
    assert fit(network, graphs, seeds, [1, 0] * 40, 80)[0] >= 0.9


def test_diffpools_fused_gradients_equal_autograds(monkeypatch):
    task = {
        "kind": "graph",
        "head": "diffpool",
        "clusters": [37, 9, 2],
        "link_weight": 50,
        "entropy_weight": 1,
    }
    network = build({"features": 5, "outputs": 2}, task, layer="sage", hidden=41, activation="gelu")
    graph, ptr = laid_end_to_end(
        [nx.karate_club_graph(), nx.path_graph(1), nx.gnm_random_graph(70, 99, seed=0)]
    )
    batch = whole(graph, 2, np.arange(3)[:, None], ptr)
    found = []
    for form in "numba", "torch":
        monkeypatch.setattr("gnnbench.kernels.device.TORCH_FORM", form == "torch")
        output = network(network.stage(batch, Inputs(features(ptr[-1], 5), None, "cpu")))
        found.append(output.extras | gradients(network, output.scores + output.penalty))
    assert_close(*found)
