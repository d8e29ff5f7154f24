import json
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

from gnnbench.config.data import Data
from gnnbench.data.load import load_dataset
from gnnbench.data.store import open_dataset, save_dataset
from gnnbench.dataset import Column, Dataset, Table
from gnnbench.errors import InputError

EDGES = np.array([[0, 1], [1, 0]], np.int32)


@pytest.fixture
def rich():
    """A dataset that uses every field."""
    nodes = Table(
        3,
        sparse.csr_array(np.eye(3, dtype=np.float32)),
        {"../é": Column("label", np.array([1, -1, 0], np.int32), ("a", "ü"))},
        np.array([b"007", b"7", "é".encode()]),
        np.array([[0, 1, 2]], np.int8),
        matrix_columns=("a", "b", "c"),
    )
    edges = Table(2, np.ones((2, 1), np.float32), {"when": Column("time", np.array([1.5e9, np.nan]))})
    negatives = {"val": np.array([[0, 2]], np.int32)}
    return Dataset(
        "rich", EDGES, True, nodes, edges, 2, Table(2), np.array([0, 2, 3]), negatives, "mrr", 5, ("n",)
    )


def test_a_saved_dataset_comes_back_whole(rich, tmp_path):
    save_dataset(rich, tmp_path / "saved")
    loaded = load_dataset(Data(path=tmp_path / "saved"))
    assert loaded.facts == rich.facts
    assert (loaded.name, loaded.metric, loaded.hits_k, loaded.notes) == ("rich", "mrr", 5, ("n",))
    assert loaded.nodes.columns["../é"].categories == ("a", "ü")
    assert loaded.nodes.matrix_columns == ("a", "b", "c")
    for part in (
        lambda d: d.edge_index,
        lambda d: d.graph_ptr,
        lambda d: d.negatives["val"],
        lambda d: d.nodes.matrix.toarray(),
        lambda d: d.nodes.columns["../é"].values,
        lambda d: d.nodes.ids,
        lambda d: d.nodes.splits,
        lambda d: d.edges.matrix,
        lambda d: d.edges.columns["when"].values,
    ):
        np.testing.assert_array_equal(part(loaded), part(rich), strict=True)


@pytest.mark.parametrize(
    ("array", "values", "cause"),
    [
        ("edge_index", EDGES + 2, "names node 3"),
        ("edge_index", EDGES * 2, "must stay inside its graph"),
        ("edge_index", EDGES.astype(np.int64), "must be int32"),
        ("graph_ptr", np.array([0, 2, 9]), "do not add up"),
        ("nodes.indices", np.array([0, 1, 99], np.int32), "well-formed"),
        ("nodes.0", np.array([0, 1, 2], np.int32), "beyond its 2 categories"),
        ("nodes.splits", np.array([[0, 1, 7]], np.int8), "codes other than"),
        ("negatives.val", np.array([[0, 3]], np.int32), "negative names node 3"),
        ("nodes.ids", np.array([{}, {}, {}], object), "cannot be opened"),
    ],
)
def test_a_saved_dataset_that_was_altered_is_checked_again(rich, tmp_path, array, values, cause):
    save_dataset(rich, tmp_path / "saved")
    load_dataset(Data(path=tmp_path / "saved"))
    np.save(tmp_path / "saved" / f"{array}.npy", values)
    with pytest.raises(InputError, match=cause):
        load_dataset(Data(path=tmp_path / "saved"))


def test_a_dataset_can_be_saved_over_the_folder_that_it_is_mapped_from(rich, tmp_path):
    save_dataset(rich, tmp_path)
    save_dataset(open_dataset(tmp_path), tmp_path)
    assert open_dataset(tmp_path).edge_index.tolist() == EDGES.tolist()


def test_an_edit_that_keeps_size_and_time_is_not_answered_from_the_cache(tmp_path, home):
    file = tmp_path / "graph.npz"
    np.savez(file, edge_index=EDGES, x=np.zeros(2))
    before, stat = load_dataset(Data(path=file)), file.stat()
    np.savez(file, edge_index=EDGES, x=np.ones(2))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = load_dataset(Data(path=file))
    assert (before.nodes.matrix.sum(), after.nodes.matrix.sum()) == (0, 2)
    assert before.fingerprint != after.fingerprint
    assert len(list(home.rglob("dataset.json"))) == 1


def test_the_fingerprint_follows_an_option_but_not_a_touch(tmp_path):
    file = tmp_path / "graph.npz"
    np.savez(file, edge_index=EDGES)
    first = load_dataset(Data(path=file)).fingerprint
    os.utime(file, (0, 0))
    assert load_dataset(Data(path=file)).fingerprint == first
    assert load_dataset(Data(path=file, directed=True)).fingerprint != first


def test_a_cache_that_lost_bytes_is_built_again(home):
    expected = load_dataset(Data(name="communities")).edge_index.copy()
    next(home.rglob("edge_index.npy")).write_bytes(b"")
    assert np.array_equal(load_dataset(Data(name="communities")).edge_index, expected)


def test_a_warm_load_reports_no_work_and_imports_no_heavy_library():
    stages = []
    for _ in range(2):
        stages.clear()
        load_dataset(Data(name="karate"), lambda stage, done=0, total=0: stages.append(stage))
    assert stages == []
    script = (
        "import json, sys; from gnnbench.config.data import Data; from gnnbench.data.load import *;"
        "load_dataset(Data(name='karate')); print(json.dumps(list(sys.modules)))"
    )
    modules = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert not {"torch", "torch_geometric", "duckdb", "numba", "scipy"} & set(modules)
