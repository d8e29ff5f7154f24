"""Finding rows by the user's ids."""

import numpy as np

from gnnbench.dataset import Table


def ids_of(table: Table) -> np.ndarray:
    """Byte strings, also where a row's id is its position."""
    return np.arange(table.rows).astype("S") if table.ids is None else table.ids


def positions(wanted: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where each of `wanted` is in `known`, or -1. Equal keys pair off in order, and any more take the last."""
    if not len(known):
        return np.full(len(wanted), -1)
    order, asked = np.argsort(known, kind="stable"), np.argsort(wanted, kind="stable")
    known, wanted = known[order], wanted[asked]
    first, end = np.searchsorted(known, wanted), np.searchsorted(known, wanted, "right")
    earlier = np.arange(len(wanted)) - np.searchsorted(wanted, wanted)
    found = np.empty(len(wanted), np.int64)
    found[asked] = np.where(first < end, order[np.minimum(first + earlier, end - 1)], -1)
    return found


def pair_keys(pairs: np.ndarray) -> np.ndarray:
    """One number for each of the [n, 2] pairs, the same either way round."""
    return pairs.min(1).astype(np.int64) << 32 | pairs.max(1)
