import networkx as nx
import numpy as np
import pytest
from scipy.sparse import random_array
from sklearn.preprocessing import StandardScaler, normalize

from gnnbench.dataset import Column, Table
from gnnbench.features.augment import Edges, with_two_hops, with_virtual_nodes
from gnnbench.features.encoders import TableEncoder
from gnnbench.features.matrices import dense, spread_rows
from tests.planted import numbers


def test_columns_are_encoded_from_the_training_rows_alone():
    columns = {
        "age": numbers([10, 30, np.nan, 40, np.nan], "number"),
        "city": Column("category", np.array([0, 2, 0, 1, -1], np.int32), ("Ayr", "Bath", "Cork")),
        "name": numbers(range(5), "ignored"),
        "fraud": numbers(range(5)),
    }
    table = Table(5, columns=columns)
    encoded = TableEncoder.fit(table, np.arange(3)).encode(table)
    assert encoded.tolist() == [[-1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [2, 0, 0, 0], [0, 1, 0, 0]]


def test_one_huge_amount_does_not_flatten_the_rest():
    table = Table(1000, columns={"amount": numbers([*range(999), 1e12], "number")})
    assert TableEncoder.fit(table, np.arange(1000)).encode(table)[:-1].std() > 0.5


@pytest.mark.parametrize("form", [dense, lambda matrix: matrix], ids=["dense", "sparse"])
def test_a_matrix_is_normalised_as_in_scikit_learn(form):
    x = random_array((40, 200), density=0.01, format="csr", dtype=np.float32, rng=0)
    table, train = Table(40, form(x)), np.arange(25)
    assert dense(TableEncoder.fit(table, train, "rows").encode(table)) == pytest.approx(
        normalize(dense(x), "l1")
    )
    standard = StandardScaler().fit(dense(x)[train]).transform(dense(x))
    assert TableEncoder.fit(table, train, "standard").encode(table) == pytest.approx(standard, abs=1e-4)
    assert dense(spread_rows(form(x), 2 * np.arange(40), 81))[::2][:40].tolist() == dense(x).tolist()


def test_two_hop_edges_make_the_graphs_square():
    reference = nx.gnm_random_graph(30, 40, seed=0)
    index = with_two_hops(Edges(np.transpose(reference.edges), 30, False, None, np.array([0, 30]))).index
    assert index.shape[1] == nx.power(reference, 2).size()
    assert set(map(frozenset, index.T.tolist())) == set(map(frozenset, nx.power(reference, 2).edges))


def test_each_graph_gets_its_own_virtual_node():
    edges, moved = with_virtual_nodes(
        Edges(np.array([[0, 2], [1, 3]]), 4, False, None, np.array([0, 2, 2, 4]))
    )
    assert (moved.tolist(), edges.graph_ptr.tolist()) == ([0, 1, 4, 5], [0, 3, 4, 7])
    assert edges.index.T.tolist() == [[0, 1], [4, 5], [0, 2], [1, 2], [4, 6], [5, 6]]
