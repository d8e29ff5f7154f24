"""Scores of a whole split. They equal scikit-learn's, whose import alone outlasts a small run's training.

`outputs` are probabilities or values, [rows, outputs]; `labels` are [rows, columns] with NaN for a blank.
Classes and label columns are scored one against the rest, and those with a defined score are averaged.
"""

from collections.abc import Collection

import numpy as np

from gnnbench.config.tasks import REGRESSION_METRICS
from gnnbench.tasks.labels import LabelKind

BY_RANK = ("roc_auc", "average_precision")
_CLASS_METRICS = ("accuracy", "precision", "recall", "f1", *BY_RANK)


def metric_names(kind: LabelKind) -> tuple[str, ...]:
    return REGRESSION_METRICS if kind == "regression" else _CLASS_METRICS


def scores(
    names: Collection[str], kind: LabelKind, outputs: np.ndarray, labels: np.ndarray, threshold: float = 0.5,
    raw: np.ndarray | None = None,
) -> dict[str, float | None]:  # fmt: skip
    """None where undefined. Label columns are ranked by `raw`, as a sigmoid rounds confident scores into ties."""
    ranks, columns = not set(names).isdisjoint(BY_RANK), []
    winners = outputs.argmax(1) if kind == "multiclass" else None
    for i, output in enumerate(outputs.T):
        if winners is not None:
            columns.append(
                _of_class(labels[:, 0] == i, winners == i, output if ranks else None, only_seen=True)
            )
        elif not (known := ~np.isnan(labels[:, i])).any():
            continue
        elif kind == "regression":
            columns.append(_of_numbers(labels[known, i], output[known]))
        else:
            order = (outputs if raw is None else raw)[known, i] if ranks else None
            columns.append(_of_class(labels[known, i] == 1, output[known] >= threshold, order))
    defined = {name: [column[name] for column in columns if name in column] for name in names}
    if winners is not None and "accuracy" in names:
        defined["accuracy"] = [accuracy(winners, labels)]
    return {name: float(np.mean(values)) if values else None for name, values in defined.items()}


def accuracy(winners: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(winners == labels[:, 0]))


def _of_numbers(truth: np.ndarray, output: np.ndarray) -> dict[str, float]:
    error = output - truth
    square = np.square(error).mean()
    found = {"mae": np.abs(error).mean(), "rmse": np.sqrt(square)}
    return found | {"r2": 1 - square / truth.var()} if np.ptp(truth) else found


def _of_class(
    truth: np.ndarray, guess: np.ndarray, order: np.ndarray | None, *, only_seen: bool = False
) -> dict[str, float]:
    """With `only_seen`, a class that is neither true nor guessed of any row has no scores."""
    hits, positives, guessed = (int(np.count_nonzero(rows)) for rows in (truth & guess, truth, guess))
    if only_seen and not positives + guessed:
        return {}
    found = {
        "accuracy": (len(truth) - positives - guessed + 2 * hits) / len(truth),
        "precision": hits / max(guessed, 1),
        "recall": hits / max(positives, 1),
        "f1": 2 * hits / max(positives + guessed, 1),
    }
    if order is None or positives in (0, len(truth)):
        return found
    ours, others = np.sort(order[truth]), np.sort(order[~truth])
    beaten, reached = np.searchsorted(others, ours), positives - np.searchsorted(ours, ours)
    return found | {
        "roc_auc": np.mean(beaten + np.searchsorted(others, ours, "right")) / 2 / len(others),
        "average_precision": np.mean(reached / (reached + len(others) - beaten)),
    }


def operating_points(truth: np.ndarray, output: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct output, falling, with the true and the false positives of it as the threshold."""
    order = np.argsort(-output)
    falling = output[order]
    last_of_tie = np.flatnonzero(np.append(falling[1:] != falling[:-1], True))
    found = np.cumsum(truth[order])[last_of_tie]
    return falling[last_of_tie], found, last_of_tie + 1 - found


def best_threshold(outputs: np.ndarray, labels: np.ndarray) -> float:
    """The probability that gives the best F1, halfway to the next output below it."""
    truth = labels[:, 0] == 1
    if truth.all() or not truth.any():
        return 0.5
    thresholds, found, false = operating_points(truth, outputs[:, 0])
    best = np.argmax(found / (found + false + found[-1]))
    return float(thresholds[best : best + 2].mean())


def ranking(name: str, positives: np.ndarray, negatives: np.ndarray, k: int) -> float:
    """MRR or Hits@K as OGB defines them, against shared negatives [n] or each edge's own [positives, n]."""
    if negatives.ndim == 1:
        rising = np.sort(negatives)
        above = len(rising) - np.searchsorted(rising, positives, "right")
        not_below = len(rising) - np.searchsorted(rising, positives, "left")
    else:
        above, not_below = (negatives > positives[:, None]).sum(1), (negatives >= positives[:, None]).sum(1)
    return float(np.mean(1 / ((above + not_below) / 2 + 1)) if name == "mrr" else np.mean(not_below < k))
