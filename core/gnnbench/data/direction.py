"""Whether edges have a direction, and the listing of each undirected edge once."""

from dataclasses import replace

import numpy as np

from gnnbench.dataset import Dataset
from gnnbench.sorting import sorted_unique


def orient(dataset: Dataset, directed: bool | None) -> Dataset:
    """Follow `directed`, or with None make the graph undirected if each edge has its reverse.

    An edge's reverse has the same attributes too, so folding the two into one loses nothing.
    """
    if directed or not dataset.directed:
        return replace(dataset, directed=bool(directed))
    source, target = dataset.edge_index
    up, down = source < target, source > target
    if directed is None and np.count_nonzero(up) != np.count_nonzero(down):
        return dataset
    keys = _twin_keys(dataset)
    ups, downs = keys[up], keys[down]
    del keys
    ups.sort()
    keep = ~down
    if not np.array_equal(ups, np.sort(downs)):
        if directed is None:
            return dataset
        keep[down] = _unmatched(downs, ups)
    edge_index = np.stack([source[keep], target[keep]])
    return replace(
        dataset, edge_index=edge_index, directed=False, edges=dataset.edges.take(np.flatnonzero(keep))
    )


def distinct_edges(source: np.ndarray, target: np.ndarray, *, both_ways: bool = False) -> np.ndarray:
    """int32 [2, E] without repeats, sorted by source: what PyG's `coalesce` or `to_undirected` gives."""
    if both_ways:
        source, target = np.concatenate([source, target]), np.concatenate([target, source])
    return unpack_pairs(sorted_unique(pack_pairs(source, target)))


def pack_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    keys = first.astype(np.int64)
    keys <<= 32
    keys |= second
    return keys


def unpack_pairs(keys: np.ndarray) -> np.ndarray:
    return np.stack([(keys >> 32).astype(np.int32), keys.astype(np.int32)])


def _twin_keys(dataset: Dataset) -> np.ndarray:
    """A 64-bit hash of each edge's attributes and of its ends in either order."""
    edges = dataset.edges
    keys = pack_pairs(dataset.edge_index.min(0), dataset.edge_index.max(0)).view(np.uint64)
    attributes = [column.values for column in edges.columns.values()]
    if edges.matrix is not None:
        attributes += list(
            edges.matrix.T if isinstance(edges.matrix, np.ndarray) else edges.matrix.toarray().T
        )
    if edges.splits is not None:
        attributes += list(edges.splits)
    for values in attributes:
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
        keys ^= values.astype(np.float64).view(np.uint64)
    return keys


def _unmatched(keys: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """Which keys are left over when each of the sorted `partners` pairs off with one equal key."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    earlier = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    available = np.searchsorted(partners, ordered, "right") - np.searchsorted(partners, ordered)
    left = np.empty(len(keys), bool)
    left[order] = earlier >= available
    return left
