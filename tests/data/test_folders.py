"""TU and OGB folders at `data.path`, small enough to check by eye."""

import gzip
from datetime import UTC, datetime

import numpy as np
import pytest
import torch

from gnnbench.config.data import Data
from gnnbench.data.load import load_dataset
from gnnbench.dataset import TEST, TRAIN, VAL
from gnnbench.errors import InputError

TU = {
    "A": "1, 3\n3, 1\n3, 3\n2, 4\n4, 2\n",
    "graph_indicator": "1\n2\n1\n2\n",
    "graph_labels": "-1\n1\n",
    "node_labels": "5\n6\n7\n5\n",
    "node_attributes": "0.1\n0.2\n0.3\n0.4\n",
}
OGB_GRAPHS = {
    "raw/edge": "0,1\n0,1\n1,2\n",
    "raw/num-node-list": "2\n3\n1\n",
    "raw/num-edge-list": "1\n2\n0\n",
    "raw/graph-label": "1,\n,\n0,1\n",
    "split/random/train": "2\n",
    "split/random/valid": "0\n",
    "split/random/test": "1\n",
}
OGB_ONE = {"raw/edge": "0,1\n", "raw/num-node-list": "4\n", "raw/num-edge-list": "1\n"}


def tu_folder(folder, **changes):
    for part, text in (TU | changes).items():
        if text is not None:
            (folder / f"MINE_{part}.txt").write_text(text, newline="")
    return Data(path=folder)


def ogb_folder(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    return Data(path=folder)


def link_folder(folder, **parts):
    (folder / "split/time").mkdir(parents=True)
    for name, part in parts.items():
        torch.save(part, folder / f"split/time/{name}.pt")
    return ogb_folder(folder, OGB_ONE)


def test_a_tu_folder_is_gathered_by_graph_with_its_attributes(tmp_path):
    dataset = load_dataset(tu_folder(tmp_path))
    assert dataset.graph_ptr.tolist() == [0, 2, 4]
    assert (dataset.directed, dataset.edge_index.tolist()) == (False, [[0, 2], [1, 3]])
    assert dataset.nodes.matrix.argmax(1).tolist() == [0, 2, 1, 0]
    assert dataset.nodes.matrix_columns == ("label0=5", "label0=6", "label0=7")
    assert dataset.nodes.columns["attribute0"].values.tolist() == [0.1, 0.3, 0.2, 0.4]
    assert dataset.graphs.columns["y"].categories == ("-1", "1")
    assert "left out" in dataset.notes[0]


def test_a_tu_folder_saved_on_windows_is_the_same(tmp_path):
    clean = load_dataset(tu_folder(tmp_path)).fingerprint
    windows = {part: "\ufeff" + text.replace("\n", "\r\n") + "\r\n" for part, text in TU.items()}
    assert load_dataset(tu_folder(tmp_path, **windows)).fingerprint == clean


def test_tu_graph_attributes_are_regression_targets(tmp_path):
    dataset = load_dataset(tu_folder(tmp_path, graph_labels=None, graph_attributes="-1.5\n2\n"))
    assert dataset.graphs.columns["y"].values.tolist() == [-1.5, 2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"A": None}, "has one NAME_A.txt"),
        ({"A": "0, 1\n"}, "must number nodes from 1 to 4"),
        ({"A": "1, 2\n"}, "must stay inside its graph"),
        ({"A": "1, 2, 3\n"}, "two node numbers"),
        ({"A": "1, x\n"}, "MINE_A.txt cannot be read"),
        ({"graph_indicator": None}, "MINE_graph_indicator.txt cannot be read"),
        ({"graph_indicator": "0\n0\n1\n1\n"}, "numbered 1, 2, 3"),
        ({"graph_labels": "1\n"}, "has 1 rows, but .* 2"),
        ({"node_labels": "0\n1\n2\n99999999999\n"}, "span over"),
    ],
)
def test_a_wrong_tu_folder_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(tu_folder(tmp_path, **changes))


def test_ogb_graphs_keep_their_blanks_and_their_split(tmp_path):
    dataset = load_dataset(ogb_folder(tmp_path / "mine", OGB_GRAPHS))
    assert dataset.edge_index.tolist() == [[0, 2, 3], [1, 3, 4]]
    assert [column.values.tolist() for column in dataset.graphs.columns.values()] == [[1, -1, 0], [-1, -1, 1]]
    assert dataset.graphs.splits.tolist() == [[VAL, TEST, TRAIN]]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"raw/num-edge-list": "1\n1\n0\n"}, "does not add up"),
        ({"raw/edge": "0,2\n0,1\n1,2\n"}, "must stay inside its graph"),
        ({"raw/num-node-list": "2\n3\n9999999999\n"}, "over the limit"),
        ({"raw/node-feat": "1\n"}, "node-feat.csv.gz has 1 rows"),
        ({"split/random/test": "2\n"}, "Row 2 is in two"),
        ({"split/random/test": "3\n"}, "outside 0 to 2"),
        ({"split/other/train": "0\n"}, "several splits"),
    ],
)
def test_a_wrong_ogb_folder_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        load_dataset(ogb_folder(tmp_path / "mine", OGB_GRAPHS | changes))


def test_a_known_ogb_folder_gets_its_direction_and_metric(tmp_path):
    files = OGB_ONE | {"raw/node-label": "2\n0\nnan\n7\n", "raw/node_year": "2017\n2018\n2019\n2020\n"}
    arxiv = load_dataset(ogb_folder(tmp_path / "ogbn_arxiv", files))
    assert (arxiv.directed, arxiv.metric) == (True, "accuracy")
    assert arxiv.nodes.columns["y"].values.tolist() == [1, 0, -1, 2]
    assert arxiv.nodes.columns["year"].values[0] == datetime(2017, 1, 1, tzinfo=UTC).timestamp()
    assert not load_dataset(ogb_folder(tmp_path / "ogbn_products", files)).directed


def test_ogb_links_come_with_their_split_and_negatives(tmp_path):
    def part(edge, **more):
        return {"edge": np.array([edge]), "weight": np.array([2]), "year": np.array([2000]), **more}

    valid, test = part([1, 2], edge_neg=np.array([[0, 2]])), part([2, 3], edge_neg=torch.tensor([[0, 3]]))
    dataset = load_dataset(link_folder(tmp_path / "ogbl_collab", train=part([0, 1]), valid=valid, test=test))
    assert dataset.edge_index.tolist() == [[0, 1, 2], [1, 2, 3]]
    assert dataset.edges.splits.tolist() == [[TRAIN, VAL, TEST]]
    assert {key: pairs.tolist() for key, pairs in dataset.negatives.items()} == {
        "val": [[0, 2]],
        "test": [[0, 3]],
    }
    assert (dataset.facts.task, dataset.metric, dataset.hits_k, dataset.directed) == (
        "link",
        "hits_at_k",
        50,
        False,
    )


def test_ogb_negatives_for_each_positive_keep_its_source(tmp_path):
    train = {"source_node": np.array([0]), "target_node": np.array([1])}
    held = {"source_node": np.array([1]), "target_node": np.array([2]), "target_node_neg": np.array([[0, 3]])}
    dataset = load_dataset(link_folder(tmp_path / "mine", train=train, valid=held, test=held))
    assert dataset.directed
    assert dataset.negatives["test"].tolist() == [[[1, 0], [1, 3]]]


def test_an_ogb_link_split_cannot_run_code(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    with pytest.raises(InputError, match=r"train\.pt.*more than a dictionary of arrays"):
        load_dataset(link_folder(tmp_path / "mine", train={"edge": MakesAFile()}))
    assert not (tmp_path / "made").exists()
