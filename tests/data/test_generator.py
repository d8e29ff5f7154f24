import networkx as nx
import numpy as np
import pymetis
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from gnnbench.config.catalogue import known_facts
from gnnbench.config.data import Data, Generator
from gnnbench.data.load import load_dataset
from gnnbench.errors import InputError
from tests.data.forms import both_ways


def communities(**settings):
    return Data(name="communities", generator=Generator(**settings))


def adjacency(dataset):
    edges = both_ways(dataset)
    return sparse.csr_array((np.ones(edges.shape[1]), tuple(edges)), (dataset.nodes.rows,) * 2)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"nodes": 2, "degree": 1},
        {"nodes": 50, "degree": 0, "features": 0},
        {"nodes": 60, "degree": 1000},
        {"nodes": 200, "degree": 100, "homophily": 1},
        {"nodes": 5, "degree": 2, "classes": 40, "features": 1},
    ],
)
def test_the_graph_is_simple_and_of_exactly_the_size_announced(settings):
    dataset = load_dataset(communities(**settings))
    assert dataset.facts == known_facts(communities(**settings))
    graph = nx.Graph(dataset.edge_index.T.tolist())
    assert (2 * graph.number_of_edges(), nx.number_of_selfloops(graph)) == (dataset.listed_edges, 0)


def test_the_seed_alone_decides_the_graph(tmp_path, monkeypatch):
    first = load_dataset(communities(seed=1))
    monkeypatch.setenv("GNNBENCH_HOME", str(tmp_path / "other"))
    assert np.array_equal(load_dataset(communities(seed=1)).edge_index, first.edge_index)
    assert load_dataset(communities(seed=1)).fingerprint == first.fingerprint
    assert load_dataset(communities(seed=2)).fingerprint != first.fingerprint


def test_the_graph_helps_and_no_model_is_perfect():
    dataset = load_dataset(communities())
    x, y, graph = dataset.nodes.matrix, dataset.nodes.columns["y"].values, adjacency(dataset)
    smoothed = graph @ x / np.maximum(graph.sum(1), 1)[:, None]
    alone, helped = (
        LogisticRegression().fit(features[:3000], y[:3000]).score(features[3000:], y[3000:])
        for features in (x, np.hstack([x, smoothed]))
    )
    assert 0.3 < alone < helped - 0.15
    assert helped < 0.97


def test_degrees_are_heavy_tailed_and_say_nothing_of_the_ids():
    degree = adjacency(load_dataset(communities())).sum(1)
    assert degree.max() > 20 * np.median(degree)
    assert abs(np.corrcoef(degree, np.arange(len(degree)))[0, 1]) < 0.05


def test_metis_finds_the_communities():
    graph = adjacency(load_dataset(communities()))
    cut = pymetis.part_graph(16, pymetis.CSRAdjacency(graph.indptr, graph.indices)).edge_cuts
    assert cut / (graph.nnz / 2) < 0.45  # Random parts would cut 15 edges in 16.


def test_a_graph_beyond_the_limits_is_refused_before_it_is_made():
    with pytest.raises(InputError, match="over the limit"):
        load_dataset(communities(nodes=500_000_000, degree=100))
    with pytest.raises(InputError, match="Lower nodes, degree or features"):
        load_dataset(communities(nodes=500_000_000, degree=1, features=100_000))
