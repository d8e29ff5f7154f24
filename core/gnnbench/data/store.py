"""A dataset as a folder: `dataset.json` and one memory-mapped .npy file for each array."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gnnbench.cache import digest, map_array, save_array
from gnnbench.dataset import Column, Dataset, Matrix, Table
from gnnbench.errors import InputError
from gnnbench.paths import replacing

MANIFEST = "dataset.json"
FORMAT = 2
_PLAIN = ("name", "directed", "listed_edges", "metric", "hits_k", "bipartite")
_TABLES = ("nodes", "edges", "graphs")


def with_fingerprint(dataset: Dataset) -> Dataset:
    """Name the contents, so that a file that was only touched or moved keeps its runs and partitions."""
    manifest, arrays = _flatten(dataset)
    contents = {key: value for key, value in manifest.items() if key not in ("name", "notes", "keys")}
    meaningful = (array for name, array in arrays.items() if not name.endswith(".origin"))
    return replace(dataset, fingerprint=digest(contents, *meaningful))


def save_dataset(dataset: Dataset, folder: Path) -> None:
    manifest, arrays = _flatten(dataset)
    manifest["fingerprint"] = with_fingerprint(dataset).fingerprint
    folder.mkdir(parents=True, exist_ok=True)
    # The manifest goes first and comes back last, so a folder that has one is whole.
    (folder / MANIFEST).unlink(missing_ok=True)
    for name, array in arrays.items():
        with replacing(folder / f"{name}.npy") as file:
            save_array(file, np.ascontiguousarray(array))
    with replacing(folder / MANIFEST) as file:
        file.write_text(json.dumps(manifest))


def open_dataset(folder: Path) -> Dataset:
    """Map a saved dataset without reading its arrays."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError(f"its format is {manifest['format']}, not {FORMAT}")
        arrays = {name: map_array(folder / f"{Path(name).name}.npy") for name in manifest["arrays"]}
        tables: dict[str, Any] = {
            key: _table(key, manifest[key], arrays, manifest["keys"][key])
            for key in _TABLES
            if key in manifest
        }
        return Dataset(
            edge_index=arrays["edge_index"],
            graph_ptr=arrays.get("graph_ptr"),
            negatives={part: arrays[f"negatives.{part}"] for part in manifest["negatives"]},
            notes=tuple(manifest["notes"]),
            **{key: manifest[key] for key in (*_PLAIN, "fingerprint")},
            **tables,
        )
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise InputError(
            f"The dataset saved in {folder} cannot be opened ({error}). Save it again."
        ) from error


def _flatten(dataset: Dataset) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    manifest = {key: getattr(dataset, key) for key in (*_PLAIN, "notes")}
    manifest["listed_edges"] = int(dataset.listed_edges)
    manifest["keys"] = {key: own.keys for key in _TABLES if (own := getattr(dataset, key))}
    arrays: dict[str, Any] = {"edge_index": dataset.edge_index, "graph_ptr": dataset.graph_ptr}
    arrays |= {f"negatives.{part}": pairs for part, pairs in dataset.negatives.items()}
    for key in _TABLES:
        table: Table | None = getattr(dataset, key)
        if table is None:
            continue
        matrix = table.matrix
        manifest[key] = {
            "rows": int(table.rows),
            "width": None if matrix is None else int(matrix.shape[1]),
            "matrix_columns": table.matrix_columns,
            "columns": [[name, column.role, column.categories] for name, column in table.columns.items()],
        }
        arrays |= {f"{key}.ids": table.ids, f"{key}.splits": table.splits, f"{key}.origin": table.origin}
        # Files are numbered, because a column's name may be anything.
        arrays |= {f"{key}.{i}": column.values for i, column in enumerate(table.columns.values())}
        if matrix is None or isinstance(matrix, np.ndarray):
            arrays[f"{key}.matrix"] = matrix
        else:
            arrays |= {f"{key}.{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}
    arrays = {name: array for name, array in arrays.items() if array is not None}
    return manifest | {"format": FORMAT, "negatives": list(dataset.negatives), "arrays": list(arrays)}, arrays


def _table(key: str, manifest: dict[str, Any], arrays: dict[str, np.ndarray], keys: dict[str, str]) -> Table:
    matrix: Matrix | None = arrays.get(f"{key}.matrix")
    if f"{key}.indptr" in arrays:
        from scipy.sparse import csr_array

        parts = tuple(arrays[f"{key}.{part}"] for part in ("data", "indices", "indptr"))
        matrix = csr_array(parts, (manifest["rows"], manifest["width"]))
    columns = {
        name: Column(role, arrays[f"{key}.{i}"], None if categories is None else tuple(categories))
        for i, (name, role, categories) in enumerate(manifest["columns"])
    }
    names = manifest["matrix_columns"]
    return Table(
        manifest["rows"],
        matrix,
        columns,
        arrays.get(f"{key}.ids"),
        arrays.get(f"{key}.splits"),
        matrix_columns=None if names is None else tuple(names),
        origin=arrays.get(f"{key}.origin"),
        keys=keys,
    )
