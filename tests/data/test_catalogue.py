"""Each published dataset equals what PyG's own class makes of the same raw files."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from torch_geometric import datasets
from torch_geometric.data import Batch

from gnnbench.config import catalogue
from gnnbench.config.data import Data
from gnnbench.data.load import load_dataset
from gnnbench.dataset import TEST, TRAIN, VAL
from gnnbench.errors import InputError
from tests.data.forms import both_ways, dense, sorted_edges

# Parsing these takes RDKit many seconds, and shows nothing that the smaller tables do not.
SLOW = {"hiv", "lipo", "tox21", "toxcast", "muv", "pcba"}
SMALL = [
    entry
    for entry in catalogue.CATALOGUE
    if entry.name not in SLOW and entry.facts.edges < 2_000_000
    if not entry.files or catalogue.locate(entry) in catalogue.shared_folders(entry)
]


def with_pyg(entry, shared, tmp_path):
    shutil.copytree(shared / entry.folder / "raw", tmp_path / "pyg" / entry.folder / "raw")
    family, *name = entry.folder.split("/")
    return getattr(datasets, family)(str(tmp_path / "pyg" / family), *name)


def assert_equals_pyg(dataset, expected):
    assert np.array_equal(sorted_edges(both_ways(dataset)), sorted_edges(expected.edge_index.numpy()))
    assert dataset.listed_edges == expected.num_edges
    assert dataset.directed == expected.is_directed()
    assert np.array_equal(dense(dataset.nodes.matrix), expected.x.numpy())
    label = dataset.nodes.columns["y"]
    assert np.array_equal(np.array(label.categories, int)[label.values], expected.y.numpy())
    if "test_mask" in expected:
        for code, mask in {
            TRAIN: expected.train_mask,
            VAL: expected.val_mask,
            TEST: expected.test_mask,
        }.items():
            assert np.array_equal(code == dataset.nodes.splits.T, mask.reshape(len(mask), -1))


@pytest.mark.parametrize("entry", SMALL, ids=lambda entry: entry.name)
def test_the_stated_facts_are_those_of_the_loaded_data(entry):
    assert load_dataset(Data(name=entry.name)).facts == entry.facts


@pytest.mark.parametrize("name", ["cora", "citeseer", "photo", "dblp", "texas", "actor", "minesweeper"])
@pytest.mark.filterwarnings("ignore")
def test_node_datasets_equal_pygs(name, real_data, tmp_path):
    expected = with_pyg(catalogue.find(name), real_data, tmp_path)[0]
    assert_equals_pyg(load_dataset(Data(name=name)), expected)


@pytest.mark.parametrize("name", ["mutag", "enzymes"])
def test_tu_datasets_equal_pygs(name, real_data, tmp_path):
    expected = Batch.from_data_list(list(with_pyg(catalogue.find(name), real_data, tmp_path)))
    dataset = load_dataset(Data(name=name))
    assert np.array_equal(dataset.graph_ptr, expected.ptr)
    assert np.array_equal(sorted_edges(both_ways(dataset)), sorted_edges(expected.edge_index.numpy()))
    assert np.array_equal(dataset.nodes.matrix, expected.x)
    assert np.array_equal(dataset.graphs.columns["y"].values, expected.y)
    if expected.edge_attr is not None:
        forward = expected.edge_index[0] < expected.edge_index[1]
        assert np.array_equal(dataset.edges.matrix, expected.edge_attr[forward])


@pytest.mark.parametrize("name", ["flickr", "reddit"])
def test_flickr_and_reddit_layouts_are_read_as_pyg_reads_them(name, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    upper = sparse.triu(sparse.csr_matrix(random.random((30, 30)) < 0.2), 1)
    x, y, roles = random.random((30, 5), np.float32), np.arange(30) % 4, np.arange(30) % 3 + 1
    raw = tmp_path / "shared" / name.capitalize() / "raw"
    raw.mkdir(parents=True)
    if name == "reddit":
        np.savez(raw / "reddit_data.npz", feature=x, label=y, node_types=roles)
        sparse.save_npz(raw / "reddit_graph.npz", (upper + upper.T).tocoo())
    else:
        sparse.save_npz(raw / "adj_full.npz", (upper + upper.T).tocsr())
        np.save(raw / "feats.npy", x)
        (raw / "class_map.json").write_text(json.dumps(dict(enumerate(y.tolist()))))
        parts = {key: np.flatnonzero(roles == i).tolist() for i, key in enumerate(("tr", "va", "te"), 1)}
        (raw / "role.json").write_text(json.dumps(parts))
    monkeypatch.setenv("GNNBENCH_DATA", str(tmp_path / "shared"))
    expected = with_pyg(catalogue.find(name), tmp_path / "shared", tmp_path)[0]
    assert_equals_pyg(load_dataset(Data(name=name)), expected)


def test_wide_bags_of_words_stay_sparse_and_dense_ones_do_not(real_data):
    assert sparse.issparse(load_dataset(Data(name="physics")).nodes.matrix)
    assert isinstance(load_dataset(Data(name="photo")).nodes.matrix, np.ndarray)


def test_the_shared_folder_is_never_written_to(real_data, tmp_path, monkeypatch):
    shared = tmp_path / "shared"
    shutil.copytree(real_data / "WebKB", shared / "WebKB")
    monkeypatch.setenv("GNNBENCH_DATA", str(shared))
    before = {path: path.stat().st_mtime_ns for path in shared.rglob("*")}
    assert load_dataset(Data(name="Texas")).nodes.rows == 183
    assert {path: path.stat().st_mtime_ns for path in shared.rglob("*")} == before


def test_a_planetoid_pickle_cannot_run_code(real_data, tmp_path, monkeypatch):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    raw = shutil.copytree(real_data / "Planetoid/Cora/raw", tmp_path / "Planetoid/Cora/raw")
    (raw / "ind.cora.graph").unlink()
    (raw / "ind.cora.graph").write_bytes(pickle.dumps(MakesAFile()))
    monkeypatch.setenv("GNNBENCH_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"ind\.cora\.graph.*not plain data"):
        load_dataset(Data(name="cora"))
    assert not (tmp_path / "made").exists()


def test_names_ignore_letter_case_and_dashes_and_a_wrong_one_gets_the_nearest():
    assert catalogue.find("IMDB_Binary").name == "imdb-binary"
    assert catalogue.find("Roman-empire").name == "roman_empire"
    with pytest.raises(InputError, match='Did you mean "citeseer"'):
        catalogue.find("citeser")


def test_each_name_finds_its_own_entry():
    assert all(catalogue.find(entry.name) is entry for entry in catalogue.CATALOGUE)


def test_every_shared_dataset_is_named_by_its_folder(real_data):
    for raw in real_data.glob("**/raw"):
        assert catalogue.locate(catalogue.find(raw.parent.name)) == raw.parent


def test_the_manual_lists_every_name():
    manual = (Path(__file__).parents[2] / "docs/datasets.md").read_text()
    assert [e.name for e in catalogue.CATALOGUE if f"`{e.name.removeprefix('ogbg-mol')}`" not in manual] == []


PYG_CLASSES = {"Heterophilous": "HeterophilousGraphDataset", "TU": "TUDataset"}


@pytest.mark.parametrize(
    "entry", [e for e in catalogue.CATALOGUE if e.family not in ("Built-in", "OGB")], ids=lambda e: e.name
)
def test_each_download_is_the_one_that_pyg_would_ask_for(entry, tmp_path, monkeypatch):
    kind, asked = getattr(datasets, PYG_CLASSES.get(entry.family, entry.family)), []

    def note(url, *_, **__):
        asked.append(url)
        if len(asked) == len(entry.downloads):
            raise ConnectionAbortedError

    for name in "torch_geometric.io.fs.cp", "torch_geometric.data.download.download_url":
        monkeypatch.setattr(name, note)
    monkeypatch.setattr(f"{kind.__module__}.download_url", note, raising=False)
    with pytest.raises(ConnectionAbortedError):
        kind(tmp_path, *entry.folder.split("/")[1:])
    assert sorted(asked) == sorted(download.url for download in entry.downloads)
