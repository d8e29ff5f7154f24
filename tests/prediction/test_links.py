import itertools

import numpy as np
import pytest
import torch
from sklearn import metrics
from torch_geometric.data import Data

import gnnbench
from gnnbench.errors import InputError
from gnnbench.prediction import ranking
from tests.prediction.samples import community, small_graphs, train


def pairs_of(table):
    return list(zip(table["source"].tolist(), table["target"].tolist(), strict=True))


def test_the_test_links_and_their_non_edges_give_the_runs_score():
    result = train(community(), task__kind="link")
    table = gnnbench.predict(result).columns
    test = table["split"] == "test"
    area = metrics.roc_auc_score(table["label"][test] == "link", table["score"][test])
    assert area == pytest.approx(result.test["roc_auc"].mean, abs=1e-12)


def test_a_held_out_link_that_is_asked_about_carries_no_message():
    graph = community()
    result = train(graph, task__kind="link")
    table = gnnbench.predict(result).columns
    test = table["split"] == "test"
    backwards = np.column_stack([table["target"][test], table["source"][test]])
    asked = gnnbench.predict(result, pairs=backwards).columns
    assert set(asked["split"]) == {"test"}
    np.testing.assert_allclose(asked["score"], table["score"][test], atol=1e-5)
    seeing_all = gnnbench.load(result)(graph, torch.tensor(backwards.T))[:, 0]
    assert np.abs(seeing_all.numpy() - asked["probability"]).max() > 1e-3


@pytest.mark.parametrize("head", ["dot", "bilinear", "concat"])
@pytest.mark.parametrize("directed", [False, True])
def test_the_top_links_are_the_best_scored_pairs_that_are_not_linked(head, directed, monkeypatch):
    monkeypatch.setattr(ranking, "_NUMBERS_AT_ONCE", 700)
    graph = community(40)
    if directed:
        graph.edge_index = graph.edge_index[:, ::3]
    result = train(graph, task__kind="link", task__head=head, features__virtual_node=directed)
    everyone = torch.tensor(list(itertools.product(range(40), repeat=2))).T
    chance = gnnbench.load(result)(graph, everyone).view(40, 40).fill_diagonal_(-1)
    chance[tuple(graph.edge_index)] = -1
    table = gnnbench.predict(result, top=3).columns
    assert table["id"].tolist() == table["source"].tolist() == np.repeat(np.arange(40), 3).tolist()
    assert table["rank"].tolist() == [1, 2, 3] * 40
    np.testing.assert_allclose(table["probability"], chance.topk(3).values.ravel(), atol=1e-5)
    np.testing.assert_allclose(table["probability"], chance[table["source"], table["target"]], atol=1e-5)


def test_a_node_gets_no_more_suggestions_than_it_has_strangers():
    graph = community(30)
    table = gnnbench.predict(train(graph, task__kind="link"), top=1000, only=[4]).columns
    friends = graph.edge_index[1, graph.edge_index[0] == 4].tolist()
    assert sorted(pairs_of(table)) == [(4, other) for other in range(30) if other not in (4, *friends)]


def test_users_are_offered_films_and_not_other_users():
    rng = np.random.default_rng(0)
    ratings = np.stack([rng.integers(30, size=300), 30 + rng.integers(40, size=300)])
    result = train(Data(edge_index=torch.tensor(ratings), num_nodes=70), task__kind="link")
    table = gnnbench.predict(result, top=5).columns
    assert table["source"].max() < 30 <= table["target"].min()


def test_a_new_graph_gets_suggestions_by_default():
    table = gnnbench.predict(train(community(), task__kind="link"), community(50, seed=1)).columns
    assert len(table["rank"]) == 50 * 10


def test_isomorphism_compares_the_graphs_that_are_named():
    graphs = small_graphs()
    result = train(graphs, task__kind="isomorphism", train__epochs=30, train__lr=0.05)
    table = gnnbench.predict(result, [graphs[0], graphs[0], graphs[1]], pairs=[[0, 1], [0, 2]]).columns
    assert table["prediction"].tolist() == ["same", "different"]


def test_requests_that_do_not_fit_name_the_cause(monkeypatch):
    links, nodes = train(community(), task__kind="link"), train(community())
    monkeypatch.setattr(ranking, "MAX_SUGGESTIONS", 1000)
    for run, request, message in [
        (links, {"pairs": [[0, 500]]}, 'nodes that the data lacks: "500"'),
        (links, {"top": 0}, "at least 1"),
        (links, {"top": 50}, "--only"),
        (links, {"top": 2, "embeddings": True}, "Give one of them"),
        (nodes, {"top": 2}, 'task.kind = "link"'),
        (nodes, {"pairs": [[0, 1]]}, "predicts node labels"),
        (nodes, {"overrides": {"model.hidden": 3}}, "model.hidden is fixed by training"),
    ]:
        with pytest.raises(InputError, match=message):
            gnnbench.predict(run, **request)
