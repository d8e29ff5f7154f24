import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn import metrics as sk

from gnnbench.tasks.metrics import best_threshold, ranking, scores

BY_GUESS = {
    "accuracy": sk.accuracy_score,
    "precision": sk.precision_score,
    "recall": sk.recall_score,
    "f1": sk.f1_score,
}
BY_RANK = {"roc_auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
BY_ERROR = {"rmse": sk.root_mean_squared_error, "mae": sk.mean_absolute_error, "r2": sk.r2_score}


def score(name, *arguments):
    return scores([name], *arguments)[name]


@pytest.fixture(params=range(4))
def rng(request):
    return np.random.default_rng(request.param)


def test_labels_with_ties_and_blanks_score_as_in_scikit_learn(rng):
    labels = (rng.random((200, 3)) < 0.3).astype(float)
    outputs = np.round((labels + 2 * rng.random((200, 3))) / 3, 1)
    labels[rng.random((200, 3)) < 0.2] = np.nan
    known = [(y[~np.isnan(y)], p[~np.isnan(y)]) for y, p in zip(labels.T, outputs.T, strict=True)]
    for name, reference in (BY_GUESS | BY_RANK).items():
        expected = np.mean([reference(y, p if name in BY_RANK else p >= 0.4) for y, p in known])
        assert score(name, "multilabel", outputs, labels, 0.4) == pytest.approx(expected)


def test_classes_score_as_scikit_learns_macro_average(rng):
    truth, outputs = rng.integers(4, size=200), rng.dirichlet(np.ones(4), 200)
    ours = scores(BY_GUESS | BY_RANK, "multiclass", outputs, truth[:, None].astype(float))
    expected = {
        name: f(truth, outputs.argmax(1), average="macro")
        for name, f in BY_GUESS.items()
        if name != "accuracy"
    }
    expected |= {name: f(np.eye(4)[truth], outputs) for name, f in BY_RANK.items()}
    assert ours == pytest.approx(expected | {"accuracy": sk.accuracy_score(truth, outputs.argmax(1))})


def test_numbers_score_as_in_scikit_learn(rng):
    labels, outputs = rng.normal(size=(2, 50, 2))
    for name, reference in BY_ERROR.items():
        assert score(name, "regression", outputs, labels) == pytest.approx(reference(labels, outputs))


def test_roc_auc_of_one_class_is_undefined_and_left_out_of_the_mean():
    outputs, labels = np.array([[0.1, 0.2], [0.9, 0.3]]), np.array([[0.0, 1], [1, 1]])
    assert score("roc_auc", "binary", outputs[:, 1:], labels[:, 1:]) is None
    assert score("roc_auc", "multilabel", outputs, labels) == 1


def test_no_threshold_has_a_better_f1_than_the_chosen_one(rng):
    labels = (rng.random((80, 1)) < 0.2).astype(float)
    outputs = np.round((labels + 3 * rng.random((80, 1))) / 4, 1)
    best = max(sk.f1_score(labels, outputs >= t) for t in np.unique(outputs))
    assert sk.f1_score(labels, outputs >= best_threshold(outputs, labels)) == pytest.approx(best)


def test_links_rank_halfway_through_their_ties(rng):
    positives, negatives = rng.integers(9, size=(2, 30)).astype(float)
    expected = np.mean([1 / rankdata(-np.append(p, negatives))[0] for p in positives])
    for against in (negatives, np.tile(negatives, (30, 1))):
        assert ranking("mrr", positives, against, 5) == pytest.approx(expected)
        assert ranking("hits_at_k", positives, against, 5) == np.mean(positives > np.sort(negatives)[-5])
