import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.datasets import FakeDataset, KarateClub

from gnnbench.data.objects import from_object
from gnnbench.errors import InputError
from tests.data.forms import both_ways, dense, sorted_edges

EDGE = torch.tensor([[0, 1], [1, 0]])


def test_a_data_object_and_its_dataset_of_one_are_the_same_graph():
    data = KarateClub()[0]
    dataset = from_object(data)
    assert np.array_equal(sorted_edges(both_ways(dataset)), sorted_edges(data.edge_index.numpy()))
    assert np.array_equal(dataset.nodes.columns["y"].values, data.y)
    assert np.array_equal(dataset.nodes.splits[0] == 0, data.train_mask)
    assert from_object(KarateClub()).fingerprint == dataset.fingerprint


def test_many_graphs_are_joined_as_pyg_batches_them():
    graphs = FakeDataset(
        num_graphs=6, avg_num_nodes=20, num_channels=3, edge_dim=2, task="graph", num_classes=2
    )
    batch, dataset = Batch.from_data_list(list(graphs)), from_object(graphs, directed=True)
    assert np.array_equal(dataset.graph_ptr, batch.ptr)
    assert np.array_equal(dataset.edge_index, batch.edge_index)
    assert np.array_equal(dataset.nodes.matrix, batch.x)
    assert np.array_equal(dataset.edges.matrix, batch.edge_attr)
    assert np.array_equal(dataset.graphs.columns["y"].values, batch.y)
    assert from_object(batch, directed=True).fingerprint == dataset.fingerprint


def test_graphs_labelled_by_node_make_one_node_task():
    facts = from_object([Data(edge_index=EDGE, y=torch.tensor([0, 1]), num_nodes=2)] * 3).facts
    assert (facts.task, facts.nodes, facts.graphs) == ("node", 6, 1)


@pytest.mark.parametrize(
    "convert",
    [torch.Tensor.to_sparse, torch.Tensor.bfloat16, torch.Tensor.double, torch.Tensor.requires_grad_],
)
def test_features_of_any_tensor_kind_arrive_as_float32(convert):
    matrix = dense(from_object(Data(x=convert(torch.eye(2, 200)), edge_index=EDGE)).nodes.matrix)
    np.testing.assert_array_equal(matrix, np.eye(2, 200, dtype=np.float32), strict=True)


def test_a_networkx_graph_keeps_its_ids_direction_and_lone_nodes():
    graph = nx.DiGraph([("a", "b"), ("b", "c")])
    graph.add_node("lone")
    dataset = from_object(graph)
    assert (dataset.directed, dataset.nodes.rows) == (True, 4)
    assert sorted(dataset.nodes.ids[dataset.edge_index].T.tolist()) == [[b"a", b"b"], [b"b", b"c"]]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (HeteroData(), "HeteroData cannot be trained on"),
        ([], "no graph"),
        (Data(x=torch.ones(2, 1)), "no edge_index"),
        (Data(x=torch.ones(1, 1), edge_index=EDGE), "names node 1"),
        ([Data(x=torch.ones(1, 1), edge_index=EDGE)] * 2, "Graph 0 has 1 nodes"),
        ([Data(x=torch.ones(2, 1), edge_index=EDGE), Data(edge_index=EDGE)], "graphs 0 and 1 has x"),
        ([Data(x=torch.ones(2, width), edge_index=EDGE) for width in (1, 2)], "differ in width"),
    ],
)
def test_an_object_that_is_no_graph_is_refused_with_the_cause(source, cause):
    with pytest.raises(InputError, match=cause):
        from_object(source)
