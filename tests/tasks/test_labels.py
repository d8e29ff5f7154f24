import networkx as nx
import numpy as np
import pytest
import torch

from gnnbench.config.tasks import NodeTask
from gnnbench.dataset import Column, Table
from gnnbench.errors import InputError
from gnnbench.tasks.isomorphism import make_pairs
from gnnbench.tasks.labels import Target, label_columns, read_labels
from gnnbench.tasks.objective import Objective
from tests.planted import numbers, rings_and_trees


@pytest.mark.parametrize(
    ("values", "task", "kind"),
    [
        ([-1, 1, np.nan] * 10, {}, "binary"),
        ([0, 1, 2] * 10, {}, "multiclass"),
        ([0, 1, 2] * 10, {"loss": "mse"}, "regression"),
        ([-10, 1, 10] * 10, {}, "regression"),
        ([-10, 1, 10] * 10, {"below": 0}, "binary"),
        (range(30), {}, "regression"),
        ([0.5, 1.5] * 15, {}, "regression"),
    ],
)
def test_the_labels_decide_between_classes_and_numbers(values, task, kind):
    assert read_labels(NodeTask(**task), {"y": numbers(values)})[0].kind == kind


def test_the_positive_class_is_the_one_that_counts_as_1():
    column = Column("label", np.array([0, 1, -1], np.int32), ("fraud", "honest"))
    target, values = read_labels(NodeTask(positive="Fraud"), {"y": column})
    assert target.classes == ("honest", "fraud")
    np.testing.assert_array_equal(values[:, 0], [1, 0, np.nan])
    with pytest.raises(InputError, match='Did you mean "amount"'):
        label_columns(("ammount",), Table(3, columns={"amount": column}), "edge")


@pytest.mark.parametrize("kind", ["multilabel", "regression"])
def test_a_blank_label_has_no_loss_and_no_gradient(kind):
    labels = np.array([[1, np.nan], [0, 1], [np.nan, 0]])
    objective = Objective.fit(Target(kind, ("a", "b")), labels, weighted=False)
    scores = torch.full((3, 2), 0.3, requires_grad=True)
    objective.loss(scores, objective.targets(labels)).backward()
    assert (scores.grad == 0).tolist() == np.isnan(labels).tolist()


def test_scaled_targets_come_back_in_their_own_units():
    labels = np.array([[1000.0, 3], [3000, 3]])
    objective = Objective.fit(Target("regression", ("a", "b")), labels, weighted=False)
    assert objective.targets(labels).tolist() == [[-1, 0], [1, 0]]
    assert objective.outputs(objective.targets(labels)).tolist() == labels.tolist()


def test_positive_pairs_are_isomorphic_and_negative_ones_only_share_their_degrees():
    dataset, examples, same = make_pairs(rings_and_trees(30), pairs=2)
    whole = nx.MultiGraph(dataset.edge_index.T.tolist())
    graphs = [whole.subgraph(range(*dataset.graph_ptr[g : g + 2])) for g in range(dataset.graphs.rows)]
    assert same[examples.usable].mean() == 0.5
    assert examples.usable.mean() > 0.8
    for (a, b), expected in zip(examples.seeds[examples.usable], same[examples.usable, 0], strict=True):
        assert nx.is_isomorphic(graphs[a], graphs[b]) == expected
        assert nx.degree_histogram(graphs[a]) == nx.degree_histogram(graphs[b])
        assert nx.Graph(graphs[b]).size() == graphs[a].size()
