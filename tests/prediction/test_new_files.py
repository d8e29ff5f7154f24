import json

import numpy as np
import pytest
from sklearn import metrics

import gnnbench
from gnnbench.errors import InputError
from tests.prediction.samples import community, train, write_csv

KINDS = np.array(["ant", "bee", "cat"])


def tables(nodes=120, seed=0, prefix="n"):
    """Nodes in no order, with a number, a category and a label; and their edges."""
    graph, rng = community(nodes, seed=seed), np.random.default_rng(seed)
    ids, y = np.array([f"{prefix}{i:03}" for i in rng.permutation(nodes)]), graph.y.numpy()
    colour = np.array(["red", "green", "blue"])[
        np.where(rng.random(nodes) < 0.5, y, rng.integers(3, size=nodes))
    ]
    source, target = ids[graph.edge_index[:, graph.edge_index[0] < graph.edge_index[1]]]
    people = {
        "id": ids,
        "size": (100 + 9 * graph.x[:, 0]).numpy().round(2),
        "colour": colour,
        "animal": KINDS[y],
    }
    return people, {"source": source, "target": target}


def saved(folder, nodes, edges):
    folder.mkdir(exist_ok=True)
    return [write_csv(folder / "edges.csv", edges), write_csv(folder / "nodes.csv", nodes)]


def trained_on(files, **settings):
    return train(data__edges=files[0], data__nodes=files[1], task__label="animal", **settings)


def by_id(predictions, column="probability_ant"):
    return dict(zip(predictions.columns["id"], predictions.columns[column], strict=True))


@pytest.fixture
def run(tmp_path):
    """Its training files are gone."""
    files = saved(tmp_path / "old", *tables())
    result = trained_on(files)
    expected = by_id(gnnbench.predict(result))
    for file in files:
        file.unlink()
    return result, expected


def test_rows_come_out_in_the_order_of_the_file_under_exact_ids(tmp_path):
    nodes, edges = tables()
    odd = dict(zip(nodes["id"], ["007", "7", "NA", "9223372036854775807", "Zoë, jr.", "1e3"], strict=False))
    nodes["id"], edges["source"], edges["target"] = (
        [odd.get(name, name) for name in ids] for ids in (nodes["id"], *edges.values())
    )
    table = gnnbench.predict(trained_on(saved(tmp_path / "d", nodes, edges))).columns
    assert table["id"].tolist() == nodes["id"]
    assert table["label"].tolist() == nodes["animal"].tolist()


def test_the_same_graph_written_another_way_and_with_no_label_gets_the_same_predictions(run, tmp_path):
    (result, expected), (nodes, edges) = run, tables()
    other = {
        "note": np.arange(120) % 2,
        "COLOUR": np.char.upper(nodes["colour"]),
        "Size": nodes["size"],
        "ID": nodes["id"],
    }
    files = saved(tmp_path / "new", {k: v[::-1] for k, v in other.items()}, dict(reversed(edges.items())))
    predictions = gnnbench.predict(
        result, [files[1].rename(tmp_path / "a.csv"), files[0].rename(tmp_path / "b.csv")]
    )
    assert by_id(predictions) == pytest.approx(expected, abs=1e-6)
    assert predictions.scores == {}
    assert "label" not in predictions.columns
    assert set(predictions.columns["split"]) == {"new"}


def test_a_moved_copy_of_the_training_files_keeps_its_split(run, tmp_path):
    edges, nodes = saved(tmp_path / "moved", *tables())
    predictions = gnnbench.predict(run[0], overrides={"data.edges": edges, "data.nodes": nodes})
    assert predictions.scores == {"test": run[0].repeats[0].test}


def test_a_new_graph_is_scored_and_an_unseen_class_counts_as_a_mistake(run, tmp_path):
    nodes, edges = tables(60, seed=1, prefix="m")
    nodes["animal"][:5], nodes["animal"][5:10], nodes["colour"][10:20] = "dog", "", "pink"
    predictions = gnnbench.predict(run[0], saved(tmp_path / "new", nodes, edges))
    table = predictions.columns
    assert table["label"].tolist() == [name or None for name in nodes["animal"]]
    known = nodes["animal"] != ""
    accuracy = metrics.accuracy_score(nodes["animal"][known], table["prediction"][known].astype(str))
    assert list(predictions.scores) == ["new"]
    assert predictions.scores["new"]["accuracy"] == accuracy
    assert "5 labels are of a class that the model does not know" in " ".join(predictions.notes)


def test_scales_and_roles_come_from_training_and_not_from_the_new_rows(run, tmp_path):
    """Alone, two equal rows would have no spread, and columns of one value would be ignored."""
    nodes, edges = tables()
    pair = {"id": ["a", "b"], "size": [130, 130], "colour": ["blue", "blue"]}
    link = {"source": ["a"], "target": ["b"]}
    alone = gnnbench.predict(run[0], saved(tmp_path / "alone", pair, link))
    joined = [{k: [*part[k], *whole[k]] for k in part} for part, whole in ((pair, nodes), (link, edges))]
    among = gnnbench.predict(run[0], saved(tmp_path / "among", *joined))
    assert by_id(alone)["a"] == pytest.approx(by_id(among)["a"], abs=1e-6)


def test_a_graph_that_has_grown_is_also_scored_without_the_rows_that_were_trained_on(tmp_path):
    (nodes, edges), (more, links) = tables(), tables(30, seed=1, prefix="m")
    result = trained_on(saved(tmp_path / "old", nodes, edges))
    held_out = np.append(gnnbench.predict(result).columns["split"] == "test", np.ones(30, bool))
    grown = [{k: [*old[k], *new[k]] for k in old} for old, new in ((nodes, more), (edges, links))]
    predictions = gnnbench.predict(result, saved(tmp_path / "new", *grown))
    right = predictions.columns["label"] == predictions.columns["prediction"]
    assert predictions.scores["new"]["accuracy"] == right.mean()
    assert predictions.scores["unseen"]["accuracy"] == right[held_out].mean()


@pytest.mark.parametrize("virtual", [False, True])
def test_a_learned_vector_follows_its_id_and_a_new_node_takes_the_mean(tmp_path, virtual):
    nodes, edges = tables()
    settings = {
        "features__embedding": 8,
        "features__virtual_node": virtual,
        "model__layer": "mlp",
        "model__layers": 1,
    }
    result = trained_on(saved(tmp_path / "old", nodes, edges), **settings)
    grown = {k: [new, *nodes[k]] for k, new in zip(nodes, ("a", 100, "red", ""), strict=True)}
    predictions = gnnbench.predict(result, saved(tmp_path / "new", grown, edges), embeddings=True)
    vectors = gnnbench.load(result).encoder.embedding.weight.detach()
    np.testing.assert_array_equal(
        predictions.embeddings[1:], gnnbench.predict(result, embeddings=True).embeddings
    )
    np.testing.assert_allclose(predictions.embeddings[0, -8:], vectors.mean(0), atol=1e-6)


@pytest.mark.parametrize("form", ["numbers", "words", "columns"])
def test_a_bag_of_words_is_matched_by_word(tmp_path, form):
    nodes, edges = tables()
    rng, nodes = np.random.default_rng(0), {name: nodes[name] for name in ("id", "animal")}
    bags = {name: rng.choice(80, 9, replace=False).tolist() for name in nodes["id"]}

    def files(folder, bags):
        if form == "columns":
            words = sorted({word for bag in bags.values() for word in bag}, reverse=True)
            flags = {f"w{word}": [int(word in bags[name]) for name in nodes["id"]] for word in words}
            return saved(tmp_path / folder, nodes | flags, edges)
        spelled = {
            name: [word if form == "numbers" else f"w{word}" for word in bag] for name, bag in bags.items()
        }
        tables = saved(tmp_path / folder, nodes, edges)
        (tmp_path / folder / "features.json").write_text(json.dumps(spelled))
        return [*tables, tmp_path / folder / "features.json"]

    old = files("old", bags)
    result = trained_on(old, model__layer="mlp", **({"data__features": old[2]} if old[2:] else {}))
    expected, first = by_id(gnnbench.predict(result)), min(bags, key=lambda name: max(bags[name]))
    wider = gnnbench.predict(result, files("wider", {name: [*bag, 85, 300] for name, bag in bags.items()}))
    assert by_id(wider) == pytest.approx(expected, abs=1e-6)
    narrower = gnnbench.predict(result, files("narrower", dict.fromkeys(bags, bags[first])))
    assert by_id(narrower) == pytest.approx(dict.fromkeys(bags, expected[first]), abs=1e-6)


def payments(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    amount = rng.normal(size=rows).round(3)
    source, target = (np.char.add("a", ends.astype(str)) for ends in rng.integers(40, size=(2, rows)))
    return {
        "tx_id": [f"t{i}" for i in rng.permutation(rows)], "source": source, "target": target, "amount": amount,
        "time": rng.permutation(rows), "fraud": (amount + rng.normal(size=rows) > 1).astype(int),
    }  # fmt: skip


def test_in_a_time_split_each_edge_is_predicted_without_the_later_ones(tmp_path):
    edges = payments()
    result = train(data__edges=write_csv(tmp_path / "e.csv", edges), task__label="fraud", split__kind="time")
    table = gnnbench.predict(result).columns
    for name, own in {"id": "tx_id", "source": "source", "target": "target"}.items():
        assert table[name].tolist() == list(edges[own])
    for part in ("val", "test"):
        rows = table["split"] == part
        area = metrics.roc_auc_score(edges["fraud"][rows], table["probability"][rows])
        assert area == pytest.approx(getattr(result, part)["roc_auc"].mean, abs=1e-12)
    later = payments(50, seed=1)
    del later["fraud"], later["time"]
    assert (
        gnnbench.predict(result, write_csv(tmp_path / "later.csv", later)).columns["id"].tolist()
        == later["tx_id"]
    )


def test_an_invalid_smiles_keeps_its_row_with_a_blank_prediction(tmp_path):
    pytest.importorskip("rdkit")
    smiles = [f"{'C' * (1 + i % 9)}{end}" for i, end in enumerate(["O", "N", "(=O)O", "c1ccccc1"] * 9)]
    old = {"smiles": [*smiles, "C(("], "logp": [len(text) / 2 + 0.1 for text in smiles] + [1.0]}
    result = train(data__molecules=write_csv(tmp_path / "old.csv", old), task__label="logp")
    own = gnnbench.predict(result).columns
    assert own["id"].tolist() == old["smiles"]
    assert np.isnan(own["prediction"]).tolist() == [False] * 36 + [True]
    new = {"SMILES": [smiles[7], "oops", smiles[2], smiles[7]], "price": [1, 2, 3, 4], "stock": [9, 7, 7, 5]}
    table = gnnbench.predict(result, write_csv(tmp_path / "new.csv", new)).columns
    assert table["id"].tolist() == new["SMILES"]
    np.testing.assert_allclose(table["prediction"], own["prediction"][[7, 36, 2, 7]], atol=1e-5)


@pytest.mark.parametrize(
    ("file", "text", "ids"),
    [
        ("new.smi", "CCO\nc1ccccc1\n", ["CCO", "c1ccccc1"]),
        ("new.smi", "CCO ethanol\nc1ccccc1 benzene\n", ["ethanol", "benzene"]),
        ("new.smi", "CCO\tethyl alcohol\nc1ccccc1\tbenzene\n", ["ethyl alcohol", "benzene"]),
        ("new.smi", "SMILES Name\nCCO c1\nc1ccccc1 c2\n", ["c1", "c2"]),
        ("new.csv", "id,structure\nc1,CCO\nc2,c1ccccc1\n", ["c1", "c2"]),
        ("new.txt", "CCO\n", ["CCO"]),
    ],
)
def test_a_short_list_of_molecules_needs_no_header(tmp_path, file, text, ids):
    pytest.importorskip("rdkit")
    smiles = ["CCO", "c1ccccc1", *(f"{'C' * i}{end}" for i in range(3, 12) for end in ("N", "(=O)O", "Cl"))]
    old = {"smiles": smiles, "logp": [len(text) / 2 + 0.1 for text in smiles]}
    result = train(data__molecules=write_csv(tmp_path / "old.csv", old), task__label="logp")
    (tmp_path / file).write_text(text)
    table, own = gnnbench.predict(result, tmp_path / file).columns, gnnbench.predict(result).columns
    assert table["id"].tolist() == ids
    np.testing.assert_allclose(table["prediction"], own["prediction"][: len(ids)], atol=1e-5)


def test_a_file_of_pairs_keeps_its_order_and_is_scored_by_its_labels(tmp_path):
    _, edges = tables()
    result = train(data__edges=write_csv(tmp_path / "edges.csv", edges), task__kind="link")
    pairs = {
        "source": ["n009", "n001", "n009", "n005"],
        "target": ["n002", "n077", "n002", "n001"],
        "label": [1, 0, 1, 0],
    }
    predictions = gnnbench.predict(result, pairs=write_csv(tmp_path / "pairs.csv", pairs))
    table = predictions.columns
    assert [table[end].tolist() for end in ("source", "target")] == [pairs["source"], pairs["target"]]
    assert table["id"].tolist() == [0, 1, 2, 3]
    assert predictions.scores["new"]["roc_auc"] == metrics.roc_auc_score(pairs["label"], table["score"])


def test_user_7_and_film_7_keep_their_own_ids(tmp_path):
    users, films = np.random.default_rng(0).integers(30, size=(2, 300))
    file = write_csv(tmp_path / "ratings.csv", {"user_id": users, "movie_id": films})
    result = train(data__edges=file, task__kind="link")
    top = gnnbench.predict(result, top=30, only=[7]).columns
    assert set(top["source"]) == {"7"}
    assert set(top["target"].astype(int)) == set(films) - set(films[users == 7])
    again = gnnbench.predict(result, pairs=[["7", film] for film in top["target"]]).columns
    fresh = again["split"] == "new"
    np.testing.assert_allclose(again["score"][fresh], top["score"][fresh], atol=1e-5)


def test_a_missing_feature_is_named(run, tmp_path):
    nodes, edges = tables()
    del nodes["size"]
    files = saved(tmp_path / "new", nodes, edges)
    with pytest.raises(InputError, match=r"nodes\.csv lacks the column size"):
        gnnbench.predict(run[0], files)
    with pytest.raises(InputError, match="no table of nodes"):
        gnnbench.predict(run[0], files[0])


def test_training_files_that_changed_or_are_gone_are_explained(run, tmp_path):
    with pytest.raises(InputError, match=r"can no longer be read.*edges\.csv does not exist"):
        gnnbench.predict(run[0])
    files = saved(tmp_path / "old", *tables(seed=1))
    with pytest.raises(InputError, match=r"has changed since.*as new data"):
        gnnbench.predict(run[0])
    assert len(gnnbench.predict(run[0], files)) == 120
