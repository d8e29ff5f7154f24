"""Molecules as graphs of atoms and bonds.

An atom or bond is first described by OGB's integer codes, then one-hot in a fixed layout. So SMILES and
OGB's molecule sets give the same features, and a model can be shown molecules that it never trained on.
"""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gnnbench.config.catalogue import Entry
from gnnbench.data.arrays import label_columns
from gnnbench.data.raw import reading
from gnnbench.dataset import Column, Dataset, Table
from gnnbench.errors import InputError, missing_extra
from gnnbench.progress import Progress, silent

MAX_SMILES_LENGTH = 2000
"""Finding a scaffold takes time cubic in the atoms."""
_ELEMENTS = (
    1, 3, 5, 6, 7, 8, 9, 11, 12, 13, 14, 15, 16, 17, 19, 20, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33,
    34, 35, 40, 42, 44, 45, 46, 47, 48, 50, 51, 53, 78, 79, 80, 82, 83,
)  # fmt: skip
# The codes of each field that have a column. Any other code leaves the field's columns at zero.
ATOM_LAYOUT: tuple[Sequence[int], ...] = (
    [number - 1 for number in _ELEMENTS],
    (1, 2),  # chirality: clockwise, anticlockwise
    range(7),  # neighbors, hydrogens included
    (3, 4, 6, 7),  # formal charge + 5
    range(5),  # hydrogens
    (1, 2),  # radical electrons
    range(5),  # sp, sp2, sp3, sp3d, sp3d2
    (1,),  # aromatic
    (1,),  # in a ring
)
BOND_LAYOUT: tuple[Sequence[int], ...] = (
    range(4),  # single, double, triple, aromatic
    range(1, 6),  # Z, E, cis, trans, either
    (1,),  # conjugated
)


def one_hot(codes: np.ndarray, layout: Sequence[Sequence[int]]) -> np.ndarray:
    fields = np.repeat(np.arange(len(layout)), [len(values) for values in layout])
    return (codes.astype(np.int16)[:, fields] == np.concatenate(layout).astype(np.int16)).astype(
        np.float32, "C"
    )


def molecule_dataset(name: str, smiles: Sequence[str], graphs: Table, progress: Progress = silent) -> Dataset:
    """One graph for each row of `graphs`. An invalid SMILES is an empty graph with blank labels."""
    try:
        from rdkit import Chem, rdBase
    except ImportError:
        raise missing_extra("chem", "Reading SMILES") from None
    describe = _Describer(Chem)
    atoms, bonds, scaffolds = [], [], []
    with rdBase.BlockLogs():
        for row, text in enumerate(smiles):
            if row % 256 == 0:
                progress("Reading molecules", row, len(smiles))
            molecule = Chem.MolFromSmiles(text.strip()) if len(text) <= MAX_SMILES_LENGTH else None
            molecule = molecule or Chem.Mol()
            atoms.append(describe.atoms(molecule))
            bonds.append(describe.bonds(molecule))
            scaffolds.append(describe.scaffold(molecule))
    sizes = np.array([len(codes) for codes in atoms], np.int64)
    if not sizes.any():
        raise InputError(f"{name} has no valid SMILES. Is this the column that holds them?")
    pointers = np.concatenate([[0], np.cumsum(sizes)])
    bond_rows = np.concatenate(bonds)
    edge_index = bond_rows[:, :2].T + np.repeat(pointers[:-1], [len(rows) for rows in bonds])
    invalid = sizes == 0
    columns = {key: _blanked(column, invalid) for key, column in graphs.columns.items()}
    names, codes = np.unique(np.array(scaffolds, object), return_inverse=True)
    key = "scaffold" if "scaffold" not in columns else "Bemis-Murcko scaffold"
    columns[key] = Column("scaffold", np.where(invalid, -1, codes).astype(np.int32), tuple(names))
    return Dataset(
        name,
        np.ascontiguousarray(edge_index, np.int32),
        False,
        Table(int(pointers[-1]), one_hot(np.concatenate(atoms), ATOM_LAYOUT)),
        Table(len(bond_rows), one_hot(bond_rows[:, 2:], BOND_LAYOUT)),
        2 * len(bond_rows),
        replace(graphs, columns=columns),
        pointers,
        notes=_invalid_note(np.flatnonzero(invalid)),
    )


def read_molecule_net(entry: Entry, folder: Path, progress: Progress) -> Dataset:
    file = folder / entry.files[0]
    smiles_at, first, count = entry.columns
    with reading(file), file.open(encoding="utf-8-sig", newline="") as stream:
        header, *rows = (row for row in csv.reader(stream) if row)
        labels = range(len(header))[first:][:count]
        y = np.array([[float(row[i] or "nan") for i in labels] for row in rows])
        smiles = [row[smiles_at] for row in rows]
    table = Table(len(rows), columns=label_columns(file.name, y, len(rows), [header[i] for i in labels]))
    return molecule_dataset(entry.name, smiles, table, progress)


class _Describer:
    """RDKit's view of a molecule as OGB's codes."""

    def __init__(self, chem: Any) -> None:
        def numbered(kinds: Any, *names: str) -> dict[Any, int]:
            return {getattr(kinds, name): code for code, name in enumerate(names)}

        self._chem = chem
        self._hybrids = numbered(chem.HybridizationType, "SP", "SP2", "SP3", "SP3D", "SP3D2")
        self._orders = numbered(chem.BondType, "SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
        stereo = ("NONE", "Z", "E", "CIS", "TRANS", "ANY")
        self._stereo = numbered(chem.BondStereo, *(f"STEREO{name}" for name in stereo))

    def atoms(self, molecule: Any) -> np.ndarray:
        # By index, because RDKit's own iterators cost more than all the calls below.
        rows = [
            (
                atom.GetAtomicNum() - 1,
                atom.GetChiralTag(),
                atom.GetTotalDegree(),
                atom.GetFormalCharge() + 5,
                atom.GetTotalNumHs(),
                atom.GetNumRadicalElectrons(),
                self._hybrids.get(atom.GetHybridization(), -1),
                atom.GetIsAromatic(),
                atom.IsInRing(),
            )
            for atom in map(molecule.GetAtomWithIdx, range(molecule.GetNumAtoms()))
        ]
        return np.array(rows, np.int16).reshape(-1, len(ATOM_LAYOUT))

    def bonds(self, molecule: Any) -> np.ndarray:
        """The two atoms of each bond, then its codes."""
        rows = [
            (
                bond.GetBeginAtomIdx(),
                bond.GetEndAtomIdx(),
                self._orders.get(bond.GetBondType(), -1),
                self._stereo.get(bond.GetStereo(), -1),
                bond.GetIsConjugated(),
            )
            for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds()))
        ]
        return np.array(rows, np.int16).reshape(-1, 2 + len(BOND_LAYOUT))

    def scaffold(self, molecule: Any) -> str:
        """The rings and the links between them, without chirality. Molecules with no ring share ""."""
        core = self._chem.MurckoDecompose(molecule)
        core.UpdatePropertyCache(strict=False)
        self._chem.GetSymmSSSR(core)
        return str(self._chem.MolToSmiles(core, isomericSmiles=False))


def _blanked(column: Column, rows: np.ndarray) -> Column:
    if column.role != "label":
        return column
    values = column.values.copy()
    values[rows] = np.nan if column.categories is None else -1
    return replace(column, values=values)


def _invalid_note(rows: np.ndarray) -> tuple[str, ...]:
    if not len(rows):
        return ()
    listed = ", ".join(str(row + 1) for row in rows[:50]) + (", …" if len(rows) > 50 else "")
    return (
        f"{len(rows):,} SMILES are invalid or over {MAX_SMILES_LENGTH:,} characters, and neither trained on nor "
        f"scored: data rows {listed}.",
    )
