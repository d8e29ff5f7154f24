import zipfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnbench.config.data import Data
from gnnbench.data.arrays import graph_dataset
from gnnbench.data.direction import orient
from gnnbench.data.load import load_dataset
from gnnbench.dataset import TEST, TRAIN, UNUSED, VAL
from gnnbench.errors import InputError

PATH = np.array([[0, 1, 1, 2], [1, 0, 2, 1]])
X = np.arange(8.0).reshape(4, 2)


@pytest.fixture
def load(tmp_path):
    def save_and_load(directed=None, **arrays):
        np.savez(tmp_path / "graph.npz", **{"edge_index": PATH, **arrays})
        return load_dataset(Data(path=tmp_path / "graph.npz", directed=directed))

    return save_and_load


def test_a_symmetric_edge_index_is_undirected_with_each_edge_once(load):
    dataset = load(x=X)
    assert (dataset.directed, dataset.listed_edges) == (False, 4)
    assert dataset.edge_index.tolist() == [[0, 1], [1, 2]]


def test_a_highest_node_with_no_edge_is_counted(load):
    assert load(x=X).nodes.rows == load(y=np.arange(4)).nodes.rows == load(num_nodes=4).nodes.rows == 4


def test_the_direction_can_be_overridden_both_ways(load):
    assert load(directed=True).edge_index.tolist() == PATH.tolist()
    one_way = np.array([[0, 1, 2], [1, 0, 1]])
    assert load(edge_index=one_way).directed
    assert load(edge_index=one_way, directed=False).edge_index.tolist() == [[0, 2], [1, 1]]


def test_reverse_edges_with_other_labels_stay_directed(load):
    assert load(edge_label=np.array([0, 1, 1, 1])).directed
    folded = load(edge_label=np.array([0, 0, 1, 1]), edge_attr=np.array([5, 5, 7, 7]))
    assert folded.edges.columns["edge_label"].values.tolist() == [0, 1]
    assert folded.edges.matrix.tolist() == [[5], [7]]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(0, 2)), min_size=1, max_size=30))
def test_folding_keeps_as_many_edges_as_the_busier_direction_has(rows):
    source, target, weight = np.array(rows).T
    listed = graph_dataset("", {"edge_index": np.stack([source, target]), "edge_weight": weight})
    counts = Counter(rows)
    assert orient(listed, None).directed == any(n != counts[b, a, w] for (a, b, w), n in counts.items())
    folded = orient(listed, False)
    ends = np.sort(folded.edge_index, 0)
    kept = Counter(zip(*ends.tolist(), folded.edges.columns["edge_weight"].values.tolist(), strict=True))
    assert kept == {(min(a, b), max(a, b), w): max(n, counts[b, a, w]) for (a, b, w), n in counts.items()}


def test_times_make_a_time_split_possible(load):
    assert load(edge_time=np.array([5, 5, 9, 9])).edges.with_role("time")["edge_time"].values.tolist() == [
        5,
        9,
    ]
    assert load(node_time=np.arange(3)).facts.timed


def test_huge_ids_are_mapped_in_and_kept(load):
    dataset = load(edge_index=np.array([[7, 2**62 + 1], [2**62, 7]]))
    assert dataset.nodes.ids[dataset.edge_index].astype(np.int64).tolist() == [[7, 2**62 + 1], [2**62, 7]]


@pytest.mark.parametrize(
    ("y", "categories", "codes"),
    [
        ([10, -1, 2, 10], ("2", "10"), [1, -1, 0, 1]),
        ([[3], [0], [-100], [3]], ("0", "3"), [1, 0, -1, 1]),
        ([1, -1, -1, 1], ("-1", "1"), [1, 0, 0, 1]),
        ([True, False, True, True], ("0", "1"), [1, 0, 1, 1]),
        ([1.0, np.nan, 0.0, 1.0], ("0", "1"), [1, -1, 0, 1]),
        (["b", "", "a", "b"], ("a", "b"), [1, -1, 0, 1]),
    ],
)
def test_class_labels_keep_their_names_and_their_blanks(load, y, categories, codes):
    label = load(y=np.array(y)).nodes.columns["y"]
    assert (label.role, label.categories, label.values.tolist()) == ("label", categories, codes)


def test_floats_are_targets_and_a_binary_matrix_is_several_labels(load):
    targets = np.array([[0.5, -2], [np.nan, 1], [3, 1], [4, 1]])
    columns = load(y=targets).nodes.columns.values()
    assert all(column.categories is None for column in columns)
    np.testing.assert_array_equal(np.stack([column.values for column in columns], 1), targets)
    columns = load(y=np.array([[1, 0], [np.nan, 1], [0, 0], [1, 1]])).nodes.columns.values()
    assert [column.values.tolist() for column in columns] == [[1, -1, 0, 1], [0, 1, 0, 1]]


def test_each_column_of_the_masks_is_a_split_and_a_single_one_serves_all(load):
    eye = np.eye(4, dtype=bool)
    dataset = load(x=X, train_mask=eye[:, [0, 1]], val_mask=eye[:, [1, 0]], test_mask=eye[3])
    assert dataset.nodes.splits.tolist() == [[TRAIN, VAL, UNUSED, TEST], [VAL, TRAIN, UNUSED, TEST]]


def test_nodes_in_no_mask_fill_the_missing_parts_and_a_given_mask_stays_as_it_is(load):
    given = np.arange(100) < 20
    sides = load(train_mask=given).nodes.splits[0]
    assert np.array_equal(sides == TRAIN, given)
    assert np.bincount(sides).tolist() == [20, 40, 40]
    dataset = load(test_mask=given)
    assert np.array_equal(dataset.nodes.splits[0], np.where(given, TEST, TRAIN))
    assert "no train_mask or val_mask" in dataset.notes[0]


def test_a_misspelt_array_is_named_and_letter_case_is_forgiven(load):
    dataset = load(X=X, labels=np.arange(4))
    assert dataset.nodes.width == 2
    assert "not used: labels" in dataset.notes[0]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"edge_index": PATH.T}, "must be 2×E, not 4×2. Transpose"),
        ({"edge_index": np.arange(4)}, "must be 2×E"),
        ({"edge_index": PATH - 1}, "names node -1"),
        ({"edge_index": PATH + 0.5}, "not whole"),
        ({"edge_index": PATH * np.nan}, "not whole"),
        ({"edge_index": PATH + 2**32, "x": X}, "names node 4294967298"),
        ({"edge_index": PATH.astype(str)}, "must hold real numbers"),
        ({"edge_index": np.empty((2, 0))}, "no nodes"),
        ({"x": X[:2]}, "names node 2, but the 2 nodes"),
        ({"x": np.where(X == 5, np.nan, X)}, "nan in row 2"),
        ({"x": X * 1e300}, "inf in row 0"),
        ({"x": np.pad(np.full((1, 1), np.inf), ((3, 0), (500, 0)))}, "inf in row 3"),
        ({"x": X.reshape(4, 2, 1)}, "x must be a vector or a matrix"),
        ({"x": np.array(3.0)}, "it is a single value"),
        ({"x": X * 1j}, "must hold real numbers"),
        ({"x": np.array([{}, {}, {}], object)}, "pickled"),
        ({"x": X, "y": np.arange(3)}, "y must be a vector or a matrix of 4 rows"),
        ({"y": np.array([0.5, np.inf, 1])}, "infinite"),
        ({"x": X, "train_mask": np.array([0, 2, 3])}, "If it lists nodes"),
        ({"x": X, "train_mask": np.ones(3, bool)}, "train_mask must be .* 4 rows"),
        ({"x": X, "train_mask": np.ones(4, bool), "test_mask": np.eye(4)[2]}, "Row 2 is in two"),
        ({"train_mask": np.eye(4)[:, :2], "val_mask": np.eye(4)[:, 1:]}, "one column for each split"),
        ({"edge_weight": -np.ones(4)}, "negative"),
        ({"edge_attr": X[:3]}, "edge_attr must be"),
        ({"num_nodes": 10**12}, "num_nodes must be"),
    ],
)
def test_wrong_arrays_are_refused_with_the_file_and_the_cause(load, arrays, cause):
    with pytest.raises(InputError, match=rf"graph\.npz.*{cause}"):
        load(**arrays)


def test_files_that_are_not_graphs_are_refused(tmp_path):
    file = tmp_path / "graph.npz"
    with pytest.raises(InputError, match="does not exist"):
        load_dataset(Data(path=file))
    np.savez(file, edges=PATH)
    with pytest.raises(InputError, match='no "edge_index"; it holds edges'):
        load_dataset(Data(path=file))
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(InputError, match="cut short"):
        load_dataset(Data(path=file))


def test_an_array_larger_than_memory_is_refused_by_its_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "graph.npz", "w") as archive, archive.open("edge_index.npy", "w") as out:
        np.lib.format.write_array_header_1_0(
            out, {"shape": (2, 10**14), "fortran_order": False, "descr": "<i8"}
        )
    with pytest.raises(InputError, match="more than this machine's memory"):
        load_dataset(Data(path=tmp_path / "graph.npz"))
