import networkx as nx
import numpy as np
import pytest

from gnnbench import structure
from gnnbench.graph import Graph


@pytest.fixture(params=[False, True], ids=["undirected", "directed"])
def pair(request):
    """The same graph twice, with a loop and isolated nodes."""
    reference = nx.gnm_random_graph(60, 300, seed=1, directed=request.param)
    reference.add_edge(3, 3)
    reference.add_nodes_from([60, 61])
    return reference, Graph.from_edges(np.transpose(reference.edges), 62, both_ways=not request.param)


def test_each_row_lists_its_senders_in_order(pair):
    reference, graph = pair
    senders = reference.predecessors if reference.is_directed() else reference.neighbors
    assert [row.tolist() for row in np.split(graph.indices, graph.indptr[1:-1])] == [
        sorted(senders(n)) for n in range(62)
    ]
    pairs = np.indices((62, 62)).reshape(2, -1).T
    assert graph.contains(pairs).tolist() == [reference.has_edge(*p) for p in pairs]


def test_parallel_edges_keep_their_own_weights_and_rows():
    ends, weight = np.array([[0, 0, 1, 2], [1, 1, 1, 0]]), np.array([1.0, 2, 4, 8])
    graph = Graph.from_edges(ends, 3, both_ways=True, loops=False, weight=weight, keep_ids=True)
    assert (graph.edge_ids.tolist(), graph.degree.tolist()) == ([0, 1, 3, 0, 1, 3], [11, 3, 8])
    with pytest.raises(ValueError, match="outside"):
        Graph.from_edges(ends, 2)


def test_pagerank_equals_networkx(pair):
    mass = structure.pagerank_mass(pair[1])
    assert mass / mass.sum() == pytest.approx(list(nx.pagerank(pair[0], tol=1e-12).values()), rel=1e-6)


def test_clustering_equals_networkx(pair):
    assert structure.clustering(pair[1]) == pytest.approx(list(nx.clustering(pair[0]).values()))


def test_common_neighbors_equal_networkx(pair):
    simple = nx.Graph(pair[0])
    pairs = np.transpose(np.triu_indices(62, 1)).astype(np.int32)
    assert structure.common_neighbors(pair[1], pairs).tolist() == [
        len(set(nx.common_neighbors(simple, *p))) for p in pairs
    ]


def test_return_chances_are_the_diagonals_of_the_walks_powers(pair):
    links = nx.to_numpy_array(pair[0]).T
    walk = links / np.maximum(links.sum(1, keepdims=True), 1)
    expected = np.column_stack([np.linalg.matrix_power(walk, k).diagonal() for k in (1, 2, 3, 4)])
    assert structure.return_chances(pair[1], 4, np.array([0, 62])) == pytest.approx(expected, abs=1e-6)
