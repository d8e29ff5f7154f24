import numpy as np
import pytest
import torch
from sklearn import metrics

import gnnbench
from gnnbench.errors import InputError
from gnnbench.prediction import subject
from tests.prediction.samples import community, small_graphs, train


def labelled(kind):
    graph = community()
    match kind:
        case "binary":
            graph.y = (graph.y == 0).long()
        case "regression":
            graph.y = 1000 + 50 * graph.x[:, 0]
        case "multilabel":
            graph.y = (graph.x[:, :3] > 0).float()
            graph.y[::7, 1] = torch.nan
        case "edges":
            graph.edge_label = (graph.y[graph.edge_index].sum(0) > 2).long()
            graph.edge_attr = graph.x[graph.edge_index].sum(0)
            del graph.y
    return graph


CASES = {
    "classes": ("classes", {}),
    "two classes": ("binary", {}),
    "numbers": ("regression", {}),
    "several labels": ("multilabel", {}),
    "inductive": ("classes", {"split__setting": "inductive"}),
    "sgc": ("classes", {"sampler__kind": "sgc", "split__setting": "inductive"}),
    "neighbor": ("classes", {"sampler__kind": "neighbor", "features__virtual_node": True}),
    "pagerank": ("classes", {"task__label": "pagerank"}),
    "edges": ("edges", {}),
    "inductive edges": ("edges", {"split__setting": "inductive"}),
    "links": ("classes", {"task__kind": "link"}),
    "inductive links": ("classes", {"task__kind": "link", "split__setting": "inductive"}),
    "graphs": (None, {}),
    "diffpool": (None, {"task__head": "diffpool"}),
    "isomorphism": (None, {"task__kind": "isomorphism"}),
}


@pytest.mark.parametrize("case", CASES)
def test_test_rows_reproduce_every_test_score_of_the_run(case):
    kind, settings = CASES[case]
    result = train(labelled(kind) if kind else small_graphs(), **settings)
    predictions = gnnbench.predict(result)
    assert predictions.scores == {"test": result.repeats[0].test}
    assert list(predictions.columns)[:2] == ["id", "prediction"]
    assert all(cell is not None and cell == cell for cell in predictions.columns["prediction"])


@pytest.mark.parametrize(("setting", "passes"), [("transductive", 1), ("inductive", 3)])
def test_a_large_graph_takes_one_pass_for_each_view(monkeypatch, setting, passes):
    result = train(labelled("regression"), split__setting=setting)
    apart, made, predictor = gnnbench.predict(result), [], subject.NodePredictor
    monkeypatch.setattr(subject, "_ONE_PASS_EDGES", 0)
    monkeypatch.setattr(subject, "NodePredictor", lambda *given: made.append(1) or predictor(*given))
    together = gnnbench.predict(result)
    assert len(made) == passes
    np.testing.assert_allclose(together.columns["prediction"], apart.columns["prediction"], rtol=1e-6)
    assert together.scores["test"] == pytest.approx(result.repeats[0].test, rel=1e-5)


@pytest.mark.parametrize("setting", ["transductive", "inductive"])
def test_the_written_classes_give_the_validation_and_test_accuracy(setting):
    graph = labelled("classes")
    result = train(graph, split__setting=setting)
    table = gnnbench.predict(result).columns
    assert table["id"].tolist() == list(range(120))
    assert table["label"].astype(int).tolist() == graph.y.tolist()
    for part in ("val", "test"):
        rows = table["split"] == part
        accuracy = metrics.accuracy_score(table["label"][rows], table["prediction"][rows])
        assert accuracy == getattr(result, part)["accuracy"].mean
    np.testing.assert_allclose(sum(table[f"probability_{name}"] for name in "012"), 1)


def test_two_classes_are_cut_at_the_threshold_that_validation_chose():
    result = train(labelled("binary"))
    table, threshold = gnnbench.predict(result).columns, result.repeats[0].threshold
    assert threshold != 0.5
    assert ((table["prediction"] == "1") == (table["probability"] >= threshold)).all()
    test = table["split"] == "test"
    f1 = metrics.f1_score(table["label"][test], table["prediction"][test], pos_label="1")
    assert f1 == pytest.approx(result.test["f1"].mean)


def test_values_are_in_the_units_of_the_label():
    result = train(labelled("regression"))
    table = gnnbench.predict(result).columns
    test = table["split"] == "test"
    error = metrics.root_mean_squared_error(table["label"][test], table["prediction"][test])
    assert error == pytest.approx(result.test["rmse"].mean)
    assert 900 < table["prediction"].mean() < 1100


def test_several_labels_are_listed_by_name():
    table = gnnbench.predict(train(labelled("multilabel"))).columns
    names = ["y0", "y1", "y2"]
    for row, listed in enumerate(table["prediction"]):
        assert listed == (
            "|".join(name for name in names if table[f"probability_{name}"][row] >= 0.5) or "none"
        )
    assert table["label_y1"][7] is None


@pytest.mark.parametrize("setting", ["transductive", "inductive"])
def test_a_node_with_no_label_is_predicted_and_has_no_split(setting):
    graph = labelled("classes")
    graph.y[:10] = -1
    table = gnnbench.predict(train(graph, split__setting=setting)).columns
    assert set(table["split"][:10]) == set(table["label"][:10]) == {None}
    assert set(table["prediction"][:10]) <= set("012")


def test_of_several_folds_validation_chooses_and_repeat_overrules():
    result = train(labelled("classes"), split__kind="kfold", split__folds=4)
    best = max(result.repeats, key=lambda repeat: repeat.val["accuracy"])
    assert gnnbench.predict(result).repeat == best.repeat
    tested = np.zeros(120, int)
    for repeat in result.repeats:
        predictions = gnnbench.predict(result, repeat=repeat.repeat)
        assert predictions.scores["test"] == repeat.test
        tested += predictions.columns["split"] == "test"
    assert (tested == 1).all()
    with pytest.raises(InputError, match="no repeat 4: it has repeats 0 to 3"):
        gnnbench.predict(result, repeat=4)


def test_embeddings_are_what_the_head_reads():
    graph = labelled("classes")
    result = train(graph, model__post_layers=1)
    vectors, table = gnnbench.predict(result, embeddings=True).embeddings, gnnbench.predict(result).columns
    head = gnnbench.load(result).head.state_dict()
    scores = torch.from_numpy(vectors) @ head["mlp.lins.0.weight"].T + head["mlp.lins.0.bias"]
    np.testing.assert_allclose(scores.softmax(1)[:, 1], table["probability_1"], atol=1e-5)


@pytest.mark.parametrize(("settings", "rows"), [({}, 40), ({"task__kind": "isomorphism"}, 40)])
def test_each_graph_has_one_embedding(settings, rows):
    assert gnnbench.predict(train(small_graphs(), **settings), embeddings=True).embeddings.shape == (rows, 16)
