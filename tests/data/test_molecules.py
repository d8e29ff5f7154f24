import sys

import numpy as np
import pytest
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from torch_geometric.utils import from_smiles

from gnnbench.config.catalogue import ATOM_FEATURES, BOND_FEATURES
from gnnbench.config.data import Data
from gnnbench.data.load import load_dataset
from gnnbench.data.molecules import molecule_dataset
from gnnbench.data.validate import validate
from gnnbench.dataset import Column, Table
from gnnbench.errors import InputError
from tests.data.forms import both_ways, sorted_edges

SMILES = [
    "C",
    "CCO",
    "Cn1cccc1C(=O)O",
    "C[C@H]1CC[C@@H](c2ccccc2)CC1=O",
    "[Na+].[O-]c1ccccc1",
    "F/C=C/F",
    "[U]",
]


def molecules(smiles, **columns):
    return validate(molecule_dataset("mine", smiles, Table(len(smiles), columns=columns)))


@pytest.mark.parametrize("smiles", SMILES)
def test_a_molecule_has_pygs_graph_and_the_same_features_alone_as_among_others(smiles):
    alone, expected = molecules([smiles]), from_smiles(smiles)
    assert np.array_equal(sorted_edges(both_ways(alone)), sorted_edges(expected.edge_index.numpy()))
    assert alone.nodes.matrix.shape == (expected.num_nodes, ATOM_FEATURES)
    assert alone.edges.matrix.shape[1] == BOND_FEATURES
    assert np.array_equal(
        molecules([*SMILES, smiles]).nodes.matrix[-expected.num_nodes :], alone.nodes.matrix
    )


def test_scaffolds_are_rdkits_without_chirality():
    column = molecules(SMILES).graphs.columns["scaffold"]
    expected = [MurckoScaffoldSmiles(smiles, includeChirality=False) for smiles in SMILES]
    assert [column.categories[code] for code in column.values] == expected


def test_an_invalid_smiles_is_an_empty_unlabelled_graph_whose_row_is_listed():
    dataset = molecules(
        ["CC", "C1CC", "", "CCO ", "C" * 100_000],
        active=Column("label", np.ones(5, np.int32), ("0", "1")),
        dose=Column("label", np.arange(5.0)),
    )
    assert np.diff(dataset.graph_ptr).tolist() == [2, 0, 0, 3, 0]
    assert dataset.graphs.columns["active"].values.tolist() == [1, -1, -1, 1, -1]
    np.testing.assert_array_equal(dataset.graphs.columns["dose"].values, [0, np.nan, np.nan, 3, np.nan])
    assert "2, 3, 5" in dataset.notes[0]


def test_a_column_with_no_valid_smiles_is_refused():
    with pytest.raises(InputError, match="no valid SMILES"):
        molecules(["aspirin", "ethanol"])


def test_without_rdkit_the_message_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit", None)
    with pytest.raises(InputError, match=r"pip install .*\[chem\]"):
        molecules(["C"])


def test_smiles_give_the_features_and_labels_that_ogb_publishes(real_data):
    ours, published = load_dataset(Data(name="esol")), load_dataset(Data(name="ogbg-molesol"))
    assert np.array_equal(ours.edge_index, published.edge_index)
    assert np.array_equal(ours.nodes.matrix, published.nodes.matrix)
    assert np.array_equal(ours.edges.matrix, published.edges.matrix)
    (label,) = ours.graphs.with_role("label").values()
    np.testing.assert_allclose(label.values, published.graphs.columns["y"].values)
    assert np.bincount(published.graphs.splits[0]).tolist() == [902, 113, 113]
