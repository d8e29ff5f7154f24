import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.utils import homophily

from gnnbench.analysis.inspection import inspect
from tests.analysis.assemblies import assembled, config_of, planted
from tests.planted import classes, communities, one_graph, random_pairs, rings_and_trees


def scattered(directed):
    """Sparse enough to fall apart, with a loop."""
    rng = np.random.default_rng(1)
    pairs = np.hstack([random_pairs(rng, 150, 170), [[3], [3]]])
    x = rng.random((150, 5)) * (rng.random((150, 5)) < 0.3)
    dataset = one_graph(pairs, x, directed=directed, nodes={"y": classes(rng.integers(3, size=150), 3)})
    graph = nx.empty_graph(150, nx.DiGraph if directed else nx.Graph)
    graph.add_edges_from(pairs.T.tolist())
    return dataset, graph


@pytest.mark.parametrize("directed", [False, True])
def test_degrees_components_and_reach_equal_networkx(directed):
    dataset, graph = scattered(directed)
    found = inspect(planted(dataset)[1])
    degree = dict(graph.degree)
    components = [len(nodes) for nodes in nx.connected_components(graph.to_undirected())]
    assert (found.nodes, found.edges_once, found.self_loops) == (150, graph.number_of_edges(), 1)
    assert (found.components, found.largest_component) == (len(components), max(components))
    assert found.isolated_nodes == nx.number_of_isolates(graph) > 0
    assert [b.nodes for b in found.degrees] == [
        sum(b.low <= d <= b.high for d in degree.values()) for b in found.degrees
    ]
    assert sum(b.nodes for b in found.degrees) == 150
    assert [degree[int(hub.id)] for hub in found.hubs] == sorted(degree.values(), reverse=True)[:5]
    assert found.feature_density == np.mean(dataset.nodes.matrix != 0)
    senders = graph.reverse() if directed else graph
    for reach in found.reach:
        sizes = [len(nx.single_source_shortest_path_length(senders, node, reach.hops)) for node in graph]
        assert reach.mean == pytest.approx(np.mean(sizes))


@pytest.mark.parametrize("directed", [False, True])
def test_homophily_equals_pyg_and_networkx(directed):
    dataset = communities(directed=directed)
    found = inspect(planted(dataset)[1]).homophily
    index, y = torch.from_numpy(dataset.edge_index).long(), dataset.nodes.columns["group"].values
    index = index if directed else torch.cat([index, index.flip(0)], 1)
    assert found.edge == pytest.approx(homophily(index, torch.from_numpy(y).long()))
    insensitive = homophily(index, torch.from_numpy(y).long(), method="edge_insensitive")
    assert found.class_insensitive == pytest.approx(insensitive, abs=1e-6)
    graph = nx.Graph(dataset.edge_index.T.tolist())
    nx.set_node_attributes(graph, dict(enumerate(y)), "y")
    assert found.adjusted == pytest.approx(nx.attribute_assortativity_coefficient(graph, "y"))


@pytest.mark.parametrize(
    ("name", "edge", "adjusted", "advice"), [("cora", 0.81, 0.77, "near"), ("tolokers", 0.59, 0.09, "blur")]
)
def test_homophily_is_what_platonov_published(real_data, name, edge, adjusted, advice):
    found = inspect(assembled(config_of({"data.name": name}))).homophily
    assert (found.edge, found.adjusted) == pytest.approx((edge, adjusted), abs=0.006)
    assert advice in found.advice


def test_an_inductive_split_accounts_for_every_edge_as_kept_or_cut():
    found = inspect(planted(communities(), {"split.setting": "inductive"})[1])
    assert all(part.cut_edges for part in found.parts)
    assert sum(part.message_edges + part.cut_edges / 2 for part in found.parts) == found.edges
    assert {name: sum(part.classes[name] for part in found.parts) for name in "012"} == found.classes


def test_held_out_links_are_supervision_and_carry_no_training_message():
    found = inspect(planted(communities(), {"task.kind": "link"})[1])
    train, val, test = found.parts
    assert train.message_edges == found.edges - val.supervision_edges - test.supervision_edges
    assert val.negatives > 0
    assert (found.homophily, found.classes) == (None, {})


def test_many_graphs_and_a_graph_with_no_edge_are_described():
    found = inspect(planted(rings_and_trees())[1])
    assert (found.graphs, found.components, sum(found.classes.values())) == (90, 90, 90)
    bare = one_graph([[], []], np.eye(30), nodes={"y": classes(np.arange(30) % 2)})
    found = inspect(planted(bare)[1])
    assert (found.isolated_nodes, found.hubs, found.homophily, found.reach[-1].mean) == (30, [], None, 1)
