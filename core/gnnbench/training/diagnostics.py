"""Pictures of a test set, cut down to what a screen can show."""

import numpy as np

from gnnbench.examples import random_stream
from gnnbench.runs.events import Diagnostics, Points
from gnnbench.tasks.labels import Target
from gnnbench.tasks.metrics import operating_points
from gnnbench.training.evaluation import Evaluator, Predictions

_CURVE_POINTS = 200
_SCATTER_POINTS = 1000
_MOST_CLASSES = 200


def diagnose(
    target: Target, evaluator: Evaluator, predictions: Predictions, threshold: float, shrunken_by: int = 1
) -> Diagnostics:
    labels, outputs = evaluator.labels, predictions.outputs
    shown = np.sort(
        random_stream("diagnostics").permutation(len(labels))[: -(-_SCATTER_POINTS // shrunken_by)]
    )
    one_class_each = target.kind in ("binary", "multiclass")
    plane = _principal_plane(evaluator.predictor(shown).embeddings().prod(1).double().cpu().numpy())
    colours = labels[shown, 0].astype(int) if one_class_each else np.full(len(shown), -1)
    embedding = [(x, y, colour) for (x, y), colour in zip(_points(*plane), colours.tolist(), strict=True)]
    if target.kind == "regression":
        known = shown[~np.isnan(labels[shown, 0])]
        return Diagnostics(
            true_against_predicted=_points(labels[known, 0], outputs[known, 0]), embedding=embedding
        )

    # Several classes or labels are pooled into one question: does this one apply to this example?
    if target.kind == "multiclass":
        truth, guess = labels[:, 0].astype(int), outputs.argmax(1)
        applies, chance = (labels[shown] == np.arange(target.outputs)).ravel(), outputs[shown].ravel()
    else:
        known = ~np.isnan(labels)
        applies, chance = labels[known] == 1, outputs[known]
        truth, guess = applies.astype(int), (chance >= threshold).astype(int)
    classes, confusion, roc, precision_recall = len(target.classes), None, None, None
    if classes <= _MOST_CLASSES:
        confusion = (
            np.bincount(truth * classes + guess, minlength=classes**2).reshape(classes, classes).tolist()
        )
    if applies.any() and not applies.all():
        _, found, false = operating_points(applies, chance)
        kept = np.unique(np.linspace(0, len(found) - 1, _CURVE_POINTS).astype(int))
        found, false = found[kept], false[kept]
        roc = [(0.0, 0.0), *_points(false / false[-1], found / found[-1])]
        precision_recall = _points(found / found[-1], found / (found + false))
    return Diagnostics(
        classes=list(target.classes),
        confusion=confusion,
        roc=roc,
        precision_recall=precision_recall,
        embedding=embedding,
    )


def _principal_plane(points: np.ndarray) -> np.ndarray:
    """[2, points]: the first two principal components, by subspace iteration."""
    centred = np.pad(points - points.mean(0), ((0, 0), (0, 1)))  # One more column, in case there is only one.
    axes = random_stream("principal axes").normal(size=(centred.shape[1], 2))
    for _ in range(20):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    return np.asarray(centred @ axes).T


def _points(x: np.ndarray, y: np.ndarray) -> Points:
    return list(zip(x.tolist(), y.tolist(), strict=True))
