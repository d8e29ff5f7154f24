import networkx as nx
import numpy as np
import pytest
from scipy import io, sparse

from gnnbench.errors import InputError
from tests.files.contents import cells, ids, pairs

EDGES = "from,to\na,b\nb,c\n"


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml"])
def test_a_graph_file_gives_what_networkx_wrote(read, tmp_path, suffix):
    graph, file = nx.karate_club_graph(), tmp_path / f"karate.{suffix}"
    getattr(nx, f"write_{suffix}")(graph, file)
    dataset = read(path=file)
    weights = dict(zip(map(frozenset, pairs(dataset)), cells(dataset.edges.columns["weight"]), strict=True))
    assert weights == {frozenset((str(a), str(b))): weight for a, b, weight in graph.edges(data="weight")}
    assert cells(dataset.nodes.with_role("label")["club"]) == [club for _, club in graph.nodes(data="club")]
    assert not dataset.directed


def test_gml_may_repeat_an_edge(read, write):
    text = "graph [ directed 1 node [ id 1 ] node [ id 2 ] " + "edge [ source 1 target 2 ] " * 2 + "]"
    assert pairs(read(path=write("g.gml", text))) == [("1", "2")] * 2


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_matrix_market_gives_what_scipy_wrote(read, tmp_path, symmetry):
    matrix = np.array([[0, 2.0, 0, 0], [2 if symmetry == "symmetric" else 5, 0, 3, 0], [0, 3, 0, 0], [0] * 4])
    io.mmwrite(tmp_path / "m.mtx", sparse.coo_array(matrix), symmetry=symmetry)
    dataset, found = read(path=tmp_path / "m.mtx"), np.zeros((4, 4))
    found[*dataset.edge_index] = dataset.edge_weight
    assert ids(dataset.nodes) == ["1", "2", "3", "4"]
    assert ((found if dataset.directed else found + found.T) == matrix).all()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.graphml", "<graphml><graph"),
        ("g.gexf", "<gexf/>"),
        ("g.gml", "graph [ node [ id"),
        ("g.mtx", "1 2\n"),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n400000000 400000000 1\n1 2\n"),
    ],
)
def test_a_damaged_graph_file_is_refused_by_name(read, write, name, text):
    with pytest.raises(InputError, match=f"{name} cannot be read as"):
        read(path=write(name, text))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("f.json", '{"c": [0, 2, 2], "a": [1], "b": []}'),
        ("f.json", '{"c": [1.0, 0, 1], "a": [0, 1, 0]}'),
        ("f.csv", "value,feature_id,node_id\n1,2,c\n1,1,a\n1,0,c\n"),
        ("f.csv", "node,word\nc,cat\na,bee\nc,ant\n"),
    ],
)
def test_features_line_up_with_their_nodes_in_each_form(read, write, name, text):
    assert read(edges=EDGES, features=write(name, text)).nodes.matrix.tolist() == [
        [0, 1, 0],
        [0, 0, 0],
        [1, 0, 1],
    ]


def test_a_second_table_of_nodes_is_joined_on_the_ids(read):
    table = read(edges=EDGES, nodes="id,label\nb,x\na,y\n", features="id,size\na,1.5\nc,2.5\n").nodes
    assert (cells(table.columns["label"]), cells(table.columns["size"])) == (
        ["y", "x", None],
        [1.5, None, 2.5],
    )


def test_a_matrix_follows_the_rows_of_the_node_table_or_else_the_ids(read, tmp_path):
    np.save(file := tmp_path / "x.npy", [[10], [20], [30]])
    assert read(edges=EDGES, nodes="id\nc\na\nb\n", features=file).nodes.matrix.tolist() == [[20], [30], [10]]
    assert read(edges="from,to\n2,0\n", features=file).nodes.matrix.tolist() == [[10], [20], [30]]
    with pytest.raises(InputError, match=r"3 rows and nodes\.csv has 2"):
        read(edges=EDGES, nodes="id\nc\na\n", features=file)
    with pytest.raises(InputError, match='the edges name "a"'):
        read(edges=EDGES, features=file)


def test_a_pickled_matrix_is_not_loaded(read, tmp_path):
    np.save(file := tmp_path / "x.npy", np.array([{}, {}]), allow_pickle=True)
    with pytest.raises(InputError, match=r"x\.npy cannot be read"):
        read(edges="from,to\n0,1\n", features=file)
