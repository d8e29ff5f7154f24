"""Scores of a whole split. They equal scikit-learn's, whose import alone outlasts a small run's training.

`outputs` are probabilities or values, [rows, outputs]; `labels` are [rows, columns] with NaN for a blank.
Classes and label columns are scored one against the rest, and those with a defined score are averaged.
"""

from collections.abc import Iterator

import numpy as np

from gnnbench.config.tasks import RANKING_METRICS, REGRESSION_METRICS
from gnnbench.tasks.labels import LabelKind

_CLASS_METRICS = ("accuracy", "precision", "recall", "f1", "roc_auc", "average_precision")


def metric_names(kind: LabelKind, links: bool) -> tuple[str, ...]:
    if kind == "regression":
        return REGRESSION_METRICS
    return _CLASS_METRICS + RANKING_METRICS if links else _CLASS_METRICS


def score(
    name: str, kind: LabelKind, outputs: np.ndarray, labels: np.ndarray, threshold: float = 0.5
) -> float | None:
    if kind == "multiclass" and name == "accuracy":
        return accuracy(outputs.argmax(1), labels)
    defined = [value for value in column_scores(name, kind, outputs, labels, threshold) if value is not None]
    return float(np.mean(defined)) if defined else None


def accuracy(winners: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(winners == labels[:, 0]))


def column_scores(
    name: str, kind: LabelKind, outputs: np.ndarray, labels: np.ndarray, threshold: float = 0.5
) -> Iterator[float | None]:
    """The score of each class or label column; None where it is undefined."""
    winner = outputs.argmax(1) if kind == "multiclass" else None
    for column, output in enumerate(outputs.T):
        if winner is not None:
            truth, guess = labels[:, 0] == column, winner == column
            yield _of_classes(name, truth, output, guess) if truth.any() or guess.any() else None
        elif not (known := ~np.isnan(labels[:, column])).any():
            yield None
        elif kind == "regression":
            yield _of_numbers(name, labels[known, column], output[known])
        else:
            yield _of_classes(name, labels[known, column] == 1, output[known], output[known] >= threshold)


def _of_numbers(name: str, truth: np.ndarray, output: np.ndarray) -> float | None:
    error = output - truth
    match name:
        case "mae":
            return float(np.abs(error).mean())
        case "rmse":
            return float(np.sqrt(np.square(error).mean()))
    return float(1 - np.square(error).mean() / truth.var()) if np.ptp(truth) else None


def _of_classes(name: str, truth: np.ndarray, output: np.ndarray, guess: np.ndarray) -> float | None:
    hits = np.count_nonzero(truth & guess)
    positives, guessed = int(np.count_nonzero(truth)), int(np.count_nonzero(guess))
    match name:
        case "accuracy":
            return float(np.mean(truth == guess))
        case "precision":
            return float(hits / max(guessed, 1))
        case "recall":
            return float(hits / max(positives, 1))
        case "f1":
            return float(2 * hits / max(positives + guessed, 1))
    if positives in (0, len(truth)):
        return None
    ours, others = np.sort(output[truth]), np.sort(output[~truth])
    beaten = np.searchsorted(others, ours)
    if name == "roc_auc":
        return float(np.mean(beaten + np.searchsorted(others, ours, "right")) / 2 / len(others))
    found = positives - np.searchsorted(ours, ours)
    return float(np.mean(found / (found + len(others) - beaten)))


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
