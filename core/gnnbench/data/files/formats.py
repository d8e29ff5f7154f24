"""GraphML, GML, GEXF, Matrix Market and networkx graphs, as a sheet of nodes and a sheet of edges."""

import gzip
import io
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np

from gnnbench.config.data import ColumnRole
from gnnbench.data.files.sheets import Database, Sheet, sheet_of
from gnnbench.data.validate import require_size
from gnnbench.errors import InputError

FORMATS = {".graphml": "GraphML", ".gml": "GML", ".gexf": "GEXF", ".mtx": "Matrix Market"}
_DAMAGE = (
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    IndexError,
    EOFError,
    OSError,
    RecursionError,
    ParseError,
)
_LONE_NODES = 1_000_000
_DRAWING = ("viz", "graphics", "LabelGraphics", "networkx_key", "spells")


@dataclass(frozen=True)
class Described:
    nodes: Sheet
    edges: Sheet | None
    directed: bool


def suffix_of(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def read_format(db: Database, file: Path) -> Described:
    import networkx as nx

    suffix = suffix_of(file)
    try:
        content = file.read_bytes()
        content = gzip.decompress(content) if file.suffix.lower() == ".gz" else content
        if suffix == ".mtx":
            return _matrix_market(db, file.name, content.decode("utf-8-sig"))
        with warnings.catch_warnings(action="ignore"):
            graph = {".graphml": _graphml, ".gml": _gml, ".gexf": _gexf}[suffix](content)
    except InputError:
        raise
    except (*_DAMAGE, OverflowError, nx.NetworkXException) as error:
        raise InputError(
            f"{file.name} cannot be read as {FORMATS[suffix]}: {str(error)[:200].rstrip('.')}. "
            "Correct it, or export it again."
        ) from None
    return describe(db, file.name, graph)


def describe(db: Database, name: str, graph: Any) -> Described:
    """A networkx graph. An attribute that is a vector becomes a column for each of its entries."""
    if not len(graph):
        raise InputError(f"{name} has no nodes.")

    def sheet(keys: tuple[ColumnRole, ...], rows: Sequence[tuple[Any, ...]], level: str) -> Sheet:
        records = [_flat(graph.graph.get(f"{level}_default", {}) | row[-1]) for row in rows]
        attributes = sorted({attribute for record in records for attribute in record})
        columns: list[tuple[str, list[Any]]] = [
            (key, [row[at] for row in rows]) for at, key in enumerate(keys)
        ]
        columns += [(attribute, [record.get(attribute) for record in records]) for attribute in attributes]
        return replace(sheet_of(db, name, [(title, _as_text(cells)) for title, cells in columns]), keys=keys)

    edges = list(graph.edges(data=True))
    return Described(
        sheet(("id",), list(graph.nodes(data=True)), "node"),
        sheet(("source", "target"), edges, "edge") if edges else None,
        graph.is_directed(),
    )


def _flat(attributes: Mapping[Any, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, given in attributes.items():
        value = given.tolist() if hasattr(given, "tolist") else given
        if isinstance(value, list | tuple) and all(isinstance(entry, int | float) for entry in value):
            flat |= {f"{name}[{at:04}]": entry for at, entry in enumerate(value)}
        elif name not in _DRAWING:
            flat[str(name)] = value
    return flat


def _as_text(cells: Sequence[Any]) -> np.ndarray:
    return np.array(["" if cell is None else str(cell) for cell in cells], object)


def _graphml(content: bytes) -> Any:
    from networkx.readwrite.graphml import GraphMLReader

    if b"graphml.graphdrawing.org" not in content:
        content = content.replace(b"<graphml", b'<graphml xmlns="http://graphml.graphdrawing.org/xmlns"', 1)
    graphs = list(GraphMLReader(force_multigraph=True)(string=content))
    if len(graphs) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs, and a file may hold one")
    return graphs[0]


def _gml(content: bytes) -> Any:
    """networkx refuses a repeated edge unless the file calls itself a multigraph."""
    from networkx import parse_gml

    text = re.sub(r"(?m)^\s*multigraph\s+\d", "", content.decode("utf-8-sig"))
    return parse_gml(re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", text, count=1), label=None)


def _gexf(content: bytes) -> Any:
    """networkx knows only some spellings of the namespace, and what we read is the same under all."""
    from networkx import read_gexf

    current = re.sub(
        rb"(xmlns(:\w+)?=.)https?://(www\.)?gexf\.net/1\.\d(draft)?",
        rb"\1http://www.gexf.net/1.2draft",
        content,
    )
    return read_gexf(io.BytesIO(current))


def _matrix_market(db: Database, name: str, text: str) -> Described:
    """Ids count from 1, as in the file. The rows and columns of a matrix that is not square are two kinds of node."""
    from scipy.io import mminfo, mmread

    text = "\n".join(filter(None, map(str.strip, re.sub(r"^\s*%+", "%%", text).splitlines()))) + "\n"
    height, width, entries, layout, field, symmetry = mminfo(io.StringIO(text))
    require_size(max(height, width), entries)
    if layout != "coordinate" or field == "complex":
        raise ValueError(f"it is a {field} {layout} matrix, and a graph is a real or pattern coordinate one")
    if entries > len(text) or max(height, width) > 100 * entries + _LONE_NODES:
        raise ValueError(
            f"its size line promises {height:,}×{width:,} with {entries:,} entries, far more than it holds"
        )
    matrix = mmread(io.StringIO(text), spmatrix=False)
    listed = matrix.row >= matrix.col if symmetry == "symmetric" else np.ones(matrix.nnz, bool)
    ids, offset = np.arange(1, height + 1), 0
    if height != width:
        sides = ((side, at + 1) for side, size in (("row", height), ("column", width)) for at in range(size))
        ids, offset = _as_text([f"{side}:{at}" for side, at in sides]), height
    columns = [("source", ids[matrix.row[listed]]), ("target", ids[offset + matrix.col[listed]])]
    columns += [] if field == "pattern" else [("weight", matrix.data[listed])]
    return Described(
        replace(sheet_of(db, name, [("id", ids)]), keys=("id",)),
        replace(sheet_of(db, name, columns), keys=("source", "target")) if entries else None,
        symmetry != "symmetric" and height == width,
    )
