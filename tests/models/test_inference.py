import inspect

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch_geometric.nn import conv

from gnnbench.errors import InputError
from gnnbench.kernels.device import CHUNK
from gnnbench.models.inference import Inference
from gnnbench.models.inputs import Inputs
from tests.models.cases import assert_close, build, features, random_graph, whole

GRAPH = random_graph(120, 300, weighted=True)
EDGE_X = features(len(GRAPH.indices), 3)
SHAPE = {"features": 24, "outputs": 3, "edge_features": 3, "nodes": 120}
NEEDED = {"K": 2, "alpha": 0.1, "num_layers": 2, "filter_size": 2, "powers": [2], "first_aggr": True}


@pytest.fixture(params=[2**23, 400], ids=["whole", "chunks"])
def chunk(request):
    token = CHUNK.set(request.param)
    yield
    CHUNK.reset(token)


@pytest.mark.parametrize("layer", ["gcn", "sage", "gat", "gin", "gine", "mlp", "pyg:SAGEConv", "pyg:TAGConv"])
@pytest.mark.parametrize(
    ("sparse", "options"),
    [
        (False, {"norm": "batch", "residual": True, "hidden": 24}),
        (True, {"residual": "learned"}),
        (False, {"pre_layers": 1, "sections": {"features": {"embedding": 2}}}),
        (False, {"hidden": 8, "norm": "batch", "residual": "learned"}),
    ],
    ids=["dense", "sparse", "pre", "narrowing"],
)
def test_inference_equals_the_whole_graph_in_evaluation(form, chunk, layer, sparse, options):
    x = features(120, 24, 0.1)
    network = build(SHAPE, layer=layer, **{"hidden": 16, "dropout": 0.5, "input_dropout": 0.5, **options})
    inputs = Inputs(csr_array(x) if sparse else x, EDGE_X, "cpu")
    expected = network.eval()(network.stage(whole(GRAPH, 0 if layer == "mlp" else 2), inputs)).scores
    network.train()
    for nodes in np.arange(0, 120, 7), np.arange(5, 120), np.arange(120):
        assert_close(Inference(network, GRAPH, inputs, nodes.astype(np.int32))(), expected[nodes])
    assert all(module.training for module in network.modules())


@pytest.mark.parametrize("layer", ["gcn", "sage"])
@pytest.mark.parametrize("residual", [False, True, "learned"])
@pytest.mark.parametrize("numbers", [100, 400], ids=["no-spare-array", "a-spare-array"])
def test_deep_inference_in_chunks_equals_the_whole_graph(form, layer, residual, numbers):
    network = build(SHAPE, layer=layer, layers=4, hidden=16, residual=residual)
    inputs = Inputs(features(120, 24), None, "cpu")
    expected = network.eval()(network.stage(whole(GRAPH, 4), inputs)).scores
    for nodes in np.arange(0, 120, 40), np.arange(120):
        with CHUNK.set(numbers):
            assert_close(Inference(network, GRAPH, inputs, nodes.astype(np.int32))(), expected[nodes])


def test_each_call_reads_the_weights_as_they_are_then(form):
    network, inputs = build(SHAPE), Inputs(features(120, 24), None, "cpu")
    infer = Inference(network, GRAPH, inputs, np.arange(9, dtype=np.int32))
    before = infer()
    network.encoder.convs[1].bias.data += 1
    assert_close(infer(), before + 1)


@pytest.mark.parametrize("layers", [1, 3])
def test_embeddings_are_what_the_folded_layer_reads(form, chunk, layers):
    network, inputs = build(SHAPE, layer="sage", layers=layers), Inputs(features(120, 24), None, "cpu")
    h = Inference(network, GRAPH, inputs, np.arange(120, dtype=np.int32), embeddings=True)()
    last = build({**SHAPE, "features": h.shape[1]}, layer="sage", layers=1)
    last.encoder.convs[0].load_state_dict(network.encoder.convs[-1].state_dict())
    scores = last(last.stage(whole(GRAPH, 1), Inputs(h.numpy(), None, "cpu"))).scores
    assert_close(scores, network(network.stage(whole(GRAPH, layers), inputs)).scores)


def test_half_precision_features_are_read_as_their_values(form, chunk):
    network, x = build(SHAPE, layer="sage"), features(120, 24).astype(np.float16)
    nodes = np.arange(9, dtype=np.int32)
    half, single = (Inference(network, GRAPH, Inputs(m, None, "cpu"), nodes)() for m in (x, x.astype("f")))
    assert_close(half, single)


def test_scores_of_inferred_rows_equal_the_networks(form):
    network = build(SHAPE, {"kind": "edge", "head": "concat"}, post_layers=2, dropout=0.5)
    inputs, pairs = Inputs(features(120, 24), None, "cpu"), np.array([[4, 9], [9, 70]])
    h = Inference(network, GRAPH, inputs, np.array([4, 9, 70], np.int32))()
    scores = network.score(h, np.array([[0, 1], [1, 2]], np.int32))
    with torch.no_grad():
        assert_close(scores, network.eval()(network.stage(whole(GRAPH, 2, pairs), inputs)).scores)


USABLE = {
    "ARMAConv", "ChebConv", "ClusterGCNConv", "EGConv", "FeaStConv", "FiLMConv", "GATConv", "GATv2Conv",
    "GCNConv", "GENConv", "GeneralConv", "GraphConv", "HypergraphConv", "LEConv", "MFConv", "MixHopConv",
    "ResGatedGraphConv", "SAGEConv", "SGConv", "SSGConv", "SuperGATConv", "TAGConv", "TransformerConv",
}  # fmt: skip


@pytest.mark.parametrize("name", sorted(set(conv.__all__) - {"MessagePassing"}))
def test_each_of_pygs_convolutions_is_refused_or_exact_on_a_few_nodes(chunk, name):
    """Whether one reads further than its own messages is judged from its signature alone."""
    takes = inspect.signature(getattr(conv, name)).parameters
    options = {key: value for key, value in NEEDED.items() if key in takes}
    try:
        network = build(SHAPE, layer=f"pyg:{name}", hidden=24, post_layers=1, options=options).eval()
    except InputError as error:
        assert name not in USABLE
        assert f"pyg:{name} cannot be used" in str(error)
        return
    inputs, nodes = Inputs(features(120, 24), EDGE_X, "cpu"), np.arange(0, 120, 17, dtype=np.int32)
    token = CHUNK.set(2**23)
    expected = network(network.stage(whole(GRAPH, 2), inputs)).embeddings
    CHUNK.reset(token)
    assert_close(Inference(network, GRAPH, inputs, nodes)(), expected[nodes])
