"""Which of the formats that hold ready-made arrays a path is in, told from names alone."""

from pathlib import Path
from typing import Literal

from gnnbench.data.store import MANIFEST

Layout = Literal["npz", "saved", "tu", "ogb"]
_OGB_MARKS = ("edge.csv.gz", "num-node-list.csv.gz", "data.npz", "num-node-dict.csv.gz")


def layout_of(path: Path) -> Layout | None:
    """None for tables and graph formats, whose columns have roles."""
    if path.is_file():
        return "npz" if path.suffix.lower() == ".npz" else None
    if (path / MANIFEST).is_file():
        return "saved"
    raw = path / "raw"
    if any(any(folder.glob(f"*_{part}.txt")) for folder in (path, raw) for part in ("A", "graph_indicator")):
        return "tu"
    return "ogb" if any((raw / file).exists() for file in _OGB_MARKS) else None


def holds_arrays(path: Path) -> bool:
    return layout_of(path) is not None
