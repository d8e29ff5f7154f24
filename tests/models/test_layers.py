import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch_geometric import nn as pyg

from gnnbench.errors import InputError
from gnnbench.graph import Batch
from gnnbench.models.inputs import Inputs
from tests.models.cases import (
    assert_close,
    build,
    edge_list,
    features,
    gradients,
    random_graph,
    reaching,
    whole,
)

LAYERS = ["gcn", "sage", "gat", "gin", "gine"]
GRAPHS = {
    "directed": random_graph(),
    "undirected": random_graph(directed=False),
    "weighted": random_graph(edges=600, weighted=True),
    "weighted and undirected": random_graph(edges=400, directed=False, weighted=True),
    "no edges": random_graph(edges=0),
}


class Reference(torch.nn.Module):
    """The encoder of a node task, written with PyG's layers."""

    def __init__(self, layer, widths, *, heads=1, norm="none", activation="relu", residual=False):
        super().__init__()
        self.activation, self.residual = getattr(torch.nn.functional, activation), residual
        self.convs, self.norms, self.skips = (torch.nn.ModuleList() for _ in range(3))
        norms = {"none": None, "batch": "batch_norm", "layer": "layer_norm"}
        for i, (a, b) in enumerate(zip(widths, widths[1:], strict=False)):  # noqa: RUF007
            last = i == len(widths) - 2
            options = {"mode": "node"} if norm == "layer" else {}
            mlp = pyg.MLP([a, widths[1], b], act=activation, norm=norms[norm], norm_kwargs=options)
            count = 1 if last else heads
            convs = {
                "gcn": pyg.GCNConv(a, b),
                "sage": pyg.SAGEConv(a, b),
                "gat": pyg.GATConv(a, b // count, count),
                "gin": pyg.GINConv(mlp),
                "gine": pyg.GINEConv(mlp, edge_dim=3),
            }
            self.convs.append(convs[layer])
            if residual == "learned":
                self.skips.append(torch.nn.Linear(a, b))
            if not last:
                kinds = {"none": torch.nn.Identity, "batch": pyg.BatchNorm, "layer": pyg.LayerNorm}
                self.norms.append(kinds[norm](b, **options))

    def forward(self, x, graph, edge_x):
        index, ids = edge_list(graph)
        for i, conv in enumerate(self.convs):
            z = (
                conv(x, index, torch.from_numpy(edge_x)[ids])
                if isinstance(conv, pyg.GINEConv)
                else conv(x, index)
            )
            if self.skips:
                z = z + self.skips[i](x)
            elif self.residual and z.shape == x.shape and i < len(self.norms):
                z = z + x
            x = self.activation(self.norms[i](z)) if i < len(self.norms) else z
        return x


def compare(layer, graph, widths, *, sparse=False, seeds=None, kinds=None, **options):
    x, edge_x = features(graph.num_nodes, widths[0], 0.1 if sparse else 1), features(len(graph.indices), 3)
    if kinds:
        edge_x = edge_x[np.arange(len(edge_x)) % kinds]
    shape, depth = {"features": widths[0], "outputs": widths[-1], "edge_features": 3}, len(widths) - 1
    network = build(shape, layer=layer, layers=depth, hidden=widths[1], **options)
    reference = Reference(layer, widths, **options)
    reference.load_state_dict(network.encoder.state_dict())
    batch, expected = whole(graph, depth), reference(torch.from_numpy(x), graph, edge_x)
    if seeds is not None:
        batch, expected = reaching(graph, depth, seeds), expected[seeds]
    staged = network.stage(batch, Inputs(csr_array(x) if sparse else x, edge_x, "cpu"), reuse=seeds is None)
    scores = network(staged).scores
    assert_close(scores, expected)
    assert_close(gradients(network.encoder, scores), gradients(reference, expected))
    assert_close(network.encoder.state_dict(), reference.state_dict())
    with torch.no_grad():
        expected = reference.eval()(torch.from_numpy(x), graph, edge_x)
        assert_close(network.eval()(staged).scores, expected if seeds is None else expected[seeds])


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("layer", LAYERS)
def test_outputs_and_gradients_equal_pygs(form, layer, graph):
    compare(layer, GRAPHS[graph], [5, 12, 12, 3], heads=3)


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("kinds", [1, 7, 64, 65])
def test_gine_on_edges_of_a_few_kinds_equals_pygs(graph, kinds):
    compare("gine", GRAPHS[graph], [5, 70, 70, 3], kinds=kinds)


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(
    "options",
    [
        {"norm": "batch", "residual": "learned"},
        {"norm": "layer", "residual": True, "activation": "gelu"},
        {"activation": "elu", "residual": True},
    ],
    ids=str,
)
def test_norms_activations_and_residuals_equal_pygs(form, layer, options):
    compare(layer, GRAPHS["directed"], [18, 18, 18, 18], heads=2, **options)


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("residual", [False, True, "learned"])
def test_blocks_that_shrink_give_the_whole_graphs_rows(form, layer, sparse, residual):
    graph, seeds = random_graph(200, 500, weighted=True), np.array([3, 50, 51, 199], np.int32)
    compare(layer, graph, [60, 4, 4, 7], sparse=sparse, seeds=seeds, heads=2, residual=residual)


@pytest.mark.parametrize(("layer", "hidden", "heads"), [("sage", 133, 1), ("gat", 140, 20), ("gat", 166, 2)])
def test_wide_layers_on_a_graph_cut_into_many_pieces_equal_pygs(layer, hidden, heads):
    compare(layer, random_graph(2500, 9000), [70, hidden, 37], heads=heads, norm="batch", activation="elu")


@pytest.mark.parametrize(
    ("layer", "model"), [("gcn", pyg.GCN), ("sage", pyg.GraphSAGE), ("gat", pyg.GAT), ("gin", pyg.GIN)]
)
def test_an_encoder_loads_into_pygs_model_of_the_same_name(layer, model):
    graph, x = GRAPHS["undirected"], features(40, 5)
    network = build({"features": 5, "outputs": 8}, layer=layer, layers=3, hidden=8, norm="batch")
    theirs = model(5, 8, 3, 8, norm="batch_norm")
    theirs.load_state_dict(network.encoder.state_dict())
    scores = network(network.stage(whole(graph, 3), Inputs(x, None, "cpu"))).scores
    assert_close(scores, theirs(torch.from_numpy(x), edge_list(graph)[0]))


@pytest.mark.parametrize("layer", LAYERS)
def test_weights_start_with_pygs_spread(layer, monkeypatch):
    monkeypatch.setattr(torch, "randn_like", torch.zeros_like)
    shape = {"features": 300, "outputs": 200, "edge_features": 3}
    ours = build(shape, layer=layer, hidden=400, heads=4).encoder.state_dict()
    for name, theirs in Reference(layer, [300, 400, 200], heads=4).state_dict().items():
        assert ours[name].abs().max().item() == pytest.approx(theirs.abs().max().item(), rel=0.05), name


def test_an_mlp_with_pre_layers_and_a_learned_embedding_reads_the_batchs_nodes(form):
    x, nodes = features(30, 5), np.array([7, 2, 29], np.int32)
    shape, sections = {"features": 5, "outputs": 2, "nodes": 30}, {"features": {"embedding": 4}}
    network = build(shape, sections=sections, layer="mlp", layers=1, pre_layers=1)
    batch = Batch(nodes, (), np.array([[2], [0]], np.int32), np.arange(2))
    scores = network(network.stage(batch, Inputs(x, None, "cpu"))).scores
    encoder, linear = network.encoder, torch.nn.functional.linear
    h = torch.cat([torch.from_numpy(x), encoder.embedding.weight], 1)[[29, 7]]
    expected = linear(linear(h, *encoder.pre[0].parameters()).relu(), *encoder.convs[0].parameters())
    assert_close(scores, expected)
    assert_close(gradients(network, scores), gradients(network, expected))


@pytest.mark.parametrize("layer", ["gin", "mlp"])
def test_batch_norm_takes_a_batch_of_one_as_in_evaluation(form, layer):
    network = build({"features": 5, "outputs": 2}, layer=layer, norm="batch")
    batch = whole(random_graph(1, 0), 0 if layer == "mlp" else 2)
    staged = network.stage(batch, Inputs(features(1, 5), None, "cpu"))
    trained, evaluated = network(staged).scores, network.eval()(staged).scores
    assert_close(trained, evaluated)
    assert_close(gradients(network, trained), gradients(network, evaluated))


@pytest.mark.parametrize("layer", [*LAYERS, "pyg:GATv2Conv"])
@pytest.mark.parametrize("sparse", [False, True])
def test_the_key_alone_decides_dropout(form, layer, sparse):
    graph, x = GRAPHS["directed"], features(40, 30, 0.1)
    rates = {"dropout": 0.3, "input_dropout": 0.3, "attention_dropout": 0.3}
    network = build({"features": 30, "outputs": 2, "edge_features": 3}, layer=layer, **rates)
    inputs = Inputs(csr_array(x) if sparse else x, features(len(graph.indices), 3), "cpu")
    staged = network.stage(whole(graph, 2), inputs)
    first, other, again = (network(staged, key).scores for key in (1, 2, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("layer", ["sage", "gat"])
@pytest.mark.parametrize("sparse", [False, True])
def test_the_gradient_under_dropout_is_the_slope_of_the_same_draw(layer, sparse):
    graph, x = random_graph(80, 200), features(80, 30, 0.1)
    rates = {"dropout": 0.3, "input_dropout": 0.3, "attention_dropout": 0.3}
    network = build(
        {"features": 30, "outputs": 2}, layer=layer, heads=2, hidden=8, activation="gelu", **rates
    )
    seeds = np.arange(6, dtype=np.int32)
    batch = reaching(graph, 2, seeds)
    staged = network.stage(batch, Inputs(csr_array(x) if sparse else x, None, "cpu"))
    network(staged, 7).scores.sum().backward()
    for parameter in network.parameters():
        step, ends = 1e-3 * torch.randn_like(parameter), []
        for move in step, -2 * step:
            parameter.data += move
            ends.append(network(staged, 7).scores.sum().item())
        parameter.data += step
        assert (ends[0] - ends[1]) / 2 == pytest.approx(
            (parameter.grad * step).sum().item(), rel=0.03, abs=2e-5
        )


def test_bf16_is_near_fp32_and_not_the_same(form):
    inputs, batch = Inputs(features(40, 5), None, "cpu"), whole(GRAPHS["directed"], 2)
    results = []
    for precision in "fp32", "bf16":
        network = build(
            {"features": 5, "outputs": 3}, sections={"train": {"precision": precision}}, activation="elu"
        )
        scores = network(network.stage(batch, inputs)).scores
        results.append({"scores": scores, **gradients(network, scores)})
    assert not torch.equal(results[0]["scores"], results[1]["scores"])
    torch.testing.assert_close(*results, rtol=0.05, atol=0.05)


def test_only_a_folded_layers_weights_depend_on_the_number_of_outputs():
    a, b = (build({"features": 5, "outputs": k}, layer="gat", residual="learned").encoder for k in (2, 3))
    differing = {
        name for name, weight in a.state_dict().items() if weight.shape != b.state_dict()[name].shape
    }
    assert differing == a.output_keys
    assert not build({"features": 5, "outputs": 2}, post_layers=1).encoder.output_keys


@pytest.mark.parametrize(
    ("name", "options", "arguments"),
    [
        ("GATv2Conv", {"heads": 2}, {"out_channels": 3, "heads": 1, "edge_dim": 3}),
        ("ChebConv", {"options": {"K": 3}}, {"out_channels": 3, "K": 3}),
        ("GraphConv", {}, {"out_channels": 3}),
    ],
)
def test_a_pyg_layer_by_name_equals_that_layer(name, options, arguments):
    graph, x = GRAPHS["directed"], features(40, 5)
    edge_x = features(len(graph.indices), 3)
    network = build(
        {"features": 5, "outputs": 3, "edge_features": 3}, layer=f"pyg:{name}", layers=1, **options
    )
    theirs = getattr(pyg, name)(5, **arguments)
    theirs.load_state_dict(network.encoder.convs[0].conv.state_dict())
    extra = {"edge_attr": torch.from_numpy(edge_x)} if "edge_dim" in arguments else {}
    scores = network(network.stage(whole(graph, 1), Inputs(x, edge_x, "cpu"))).scores
    assert_close(scores, theirs(torch.from_numpy(x), edge_list(graph)[0], **extra))


def test_a_pyg_layer_on_shrinking_blocks_gives_the_whole_graphs_rows():
    graph, inputs = random_graph(200, 500), Inputs(features(200, 5), None, "cpu")
    network = build({"features": 5, "outputs": 3}, layer="pyg:TransformerConv", heads=4)
    seeds = np.arange(5, dtype=np.int32)
    part = network(network.stage(reaching(graph, 2, seeds), inputs))
    assert_close(part.scores, network(network.stage(whole(graph, 2), inputs)).scores[:5])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"layer": "pyg:SageConv"}, 'Did you mean "SAGEConv"'),
        ({"layer": "pyg:ChebConv"}, "'K'.*model.options"),
        ({"layer": "pyg:RGCNConv", "options": {"num_relations": 2}}, "RGCNConv cannot be used"),
        ({"layer": "pyg:APPNP", "options": {"K": 2, "alpha": 0.1}}, "no out_channels"),
        ({"layer": "pyg:GCNConv", "options": {"cached": True}}, "cached"),
        ({"layer": "pyg:MixHopConv"}, "gives 192 channels"),
        ({"layer": "gat", "hidden": 10, "heads": 4}, "multiples of model.heads"),
        ({"layer": "gine"}, "edge features"),
    ],
)
def test_a_layer_that_cannot_be_built_says_why(model, message):
    with pytest.raises(InputError, match=message):
        build({"features": 5, "outputs": 3}, **model)


def test_a_pyg_layer_is_built_without_the_call_that_python_3_15_refuses():
    """In a process of its own, as this one has been mended for all tests. Python 3.14 only warns."""
    script = (
        "from tests.models.cases import build; build({'features': 3, 'outputs': 2}, layer='pyg:GATv2Conv')"
    )
    command = [sys.executable, "-W", "error:Failing to pass a value to the 'type_params'", "-c", script]
    assert subprocess.run(command, cwd=Path(__file__).parents[2]).returncode == 0


@pytest.mark.parametrize("layer", ["gcn", "sage", "gin", "gat"])
@pytest.mark.parametrize(
    "options", [{}, {"norm": "batch", "residual": True}, {"norm": "layer", "pre_layers": 1}]
)
def test_leaving_out_the_gradient_that_relu_discards_changes_no_weights_gradient(layer, options, monkeypatch):
    graph, inputs = random_graph(90, 500), Inputs(features(90, 12), None, "cpu")
    network = build({"features": 12, "outputs": 3}, layer=layer, layers=3, hidden=128, dropout=0.8, **options)
    staged = network.stage(reaching(graph, 3, np.arange(40, dtype=np.int32)), inputs)
    gated = gradients(network, network(staged, 7).scores)
    monkeypatch.setattr("gnnbench.kernels.affine.is_rectified", lambda _: False)
    assert_close(gated, gradients(network, network(staged, 7).scores))
