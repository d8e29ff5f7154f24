"""Whether one column alone tells the label, which a column that was derived from the label does."""

import numpy as np

from gnnbench.data.files.columns import is_filled
from gnnbench.dataset import Column

_MOST_ROWS = 200_000
_MOST_CLASSES = 100
_ERROR_SHARE = 0.03
_FEWEST_CHANCES = 8


def gives_away(column: Column, label: Column, *, strict: bool = False) -> str | None:
    """The reason, or None. `strict` spares a column that only marks a class, as a telling word does.

    The rows must be in their canonical order, since a large table is sampled.
    """
    rows = np.flatnonzero(is_filled(label))
    rows = np.random.default_rng(0).permutation(rows[:: len(rows) // _MOST_ROWS + 1])
    values = np.nan_to_num(column.values[rows].astype(np.float64), nan=-np.inf)
    _, answers, sizes = np.unique(label.values[rows], return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return None
    classes = label.categories is not None or len(sizes) <= min(_MOST_CLASSES, len(rows) / 4)
    if _neighbors_agree(values, answers, sizes, ordered=column.categories is None, classes=classes):
        return "alone it predicts the label almost perfectly"
    if classes and not strict and _marks_one_class(values, answers, sizes):
        return "it differs from its usual value only within one class of the label"
    return None


def _neighbors_agree(
    values: np.ndarray, answers: np.ndarray, sizes: np.ndarray, *, ordered: bool, classes: bool
) -> bool:
    """Compare the labels of rows that are next to each other in the column's order with those of random pairs."""
    order = np.argsort(values, kind="stable")
    paired = np.ones(len(order) - 1, bool) if ordered else values[order[1:]] == values[order[:-1]]
    first, second = answers[order[:-1]][paired], answers[order[1:]][paired]
    if len(first) < 0.3 * len(order):
        return False
    if not classes:
        ranks = (np.cumsum(sizes) - sizes / 2) / len(order)
        by_chance = 2 * ranks[first].var() * len(first)
        return len(first) >= 20 and bool(
            ((ranks[first] - ranks[second]) ** 2).sum() < _ERROR_SHARE / 2 * by_chance
        )
    by_chance = (1 - ((np.bincount(first) / len(first)) ** 2).sum()) * len(first)
    # Along a number, even a perfect predictor changes class once between each two classes.
    forced = min(len(sizes) - 1, by_chance / 4) if ordered else 0
    return bool(by_chance >= _FEWEST_CHANCES and (first != second).sum() - forced <= _ERROR_SHARE * by_chance)


def _marks_one_class(values: np.ndarray, answers: np.ndarray, sizes: np.ndarray) -> bool:
    """Like the date of a fraud, which is -1 or blank for every honest account."""
    seen, times = np.unique(values, return_counts=True)
    marked = np.bincount(answers[values != seen[times.argmax()]], minlength=len(sizes))
    best = marked.argmax()
    by_chance = (sizes[best] / len(answers)) ** marked[best]
    return bool(marked[best] >= max(0.99 * marked.sum(), 0.25 * sizes[best]) and by_chance < 1e-9)
