"""Distinct values by sorting. `np.unique` hashes, which takes many times the time and memory."""

import numpy as np


def sorted_unique(keys: np.ndarray) -> np.ndarray:
    """Sorts `keys` in place."""
    keys.sort()
    first = np.ones(len(keys), bool)
    first[1:] = keys[1:] != keys[:-1]
    return keys[first]
