"""A user's .npz file, with PyG's names for its arrays."""

import math
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from gnnbench.data.arrays import ARRAY_NAMES, graph_dataset
from gnnbench.data.raw import reading
from gnnbench.dataset import Dataset
from gnnbench.errors import InputError

_OTHER_SPELLINGS = {"valid_mask": "val_mask", "validation_mask": "val_mask"}


def read_npz_graph(file: Path) -> Dataset:
    if not zipfile.is_zipfile(file):
        raise InputError(f"{file} is not an .npz archive, or is cut short. Save it with numpy.savez.")
    with reading(file), zipfile.ZipFile(file) as archive:
        members: dict[str, str] = {}
        unused = []
        for member in archive.namelist():
            name = member.removesuffix(".npy")
            key = _OTHER_SPELLINGS.get(name.lower(), name.lower())
            if key in members:
                raise InputError(f'{file} has "{key}" under two names. Keep one of them.')
            if key in ARRAY_NAMES:
                members[key] = member
            else:
                unused.append(name)
        if "edge_index" not in members:
            found = ", ".join([*members, *unused][:24]) or "nothing"
            raise InputError(
                f'{file} has no "edge_index"; it holds {found}. Save the 2×E edges by that name.'
            )
        arrays = {key: _read_member(archive, member) for key, member in members.items()}
    dataset = graph_dataset(file.stem, arrays)
    note = f"Arrays not used: {', '.join(unused[:24])}. The known names are {', '.join(ARRAY_NAMES)}."
    return replace(dataset, notes=(*dataset.notes, note)) if unused else dataset


def _read_member(archive: zipfile.ZipFile, member: str) -> np.ndarray:
    """The header is read first: a few compressed bytes can stand for more than the machine holds."""
    name, npy = member.removesuffix(".npy"), np.lib.format
    with archive.open(member) as stream:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(stream)
        if dtype.hasobject:
            raise InputError(
                f"{name} holds pickled Python objects, which are never loaded. Save it as a plain array "
                "of numbers or text; for a sparse matrix, use its toarray()."
            )
        size = math.prod(shape) * dtype.itemsize
        if size > psutil.virtual_memory().total:
            raise InputError(f"{name} takes {size / 1e9:,.0f} GB, more than this machine's memory.")
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)
