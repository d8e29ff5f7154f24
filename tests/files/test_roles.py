import numpy as np
import pytest

from gnnbench.dataset import TEST, TRAIN, UNUSED, VAL
from gnnbench.errors import InputError
from tests.files.contents import cells, csv, ids, pairs, roles

ROWS = 300
CHANCE = np.random.default_rng(0)
FRAUD = (CHANCE.random(ROWS) < 0.2).astype(int)
NOISE = CHANCE.normal(size=ROWS)
RING = csv(("source", "target"), *((node, (node + 1) % ROWS) for node in range(ROWS)))


def nodes(**columns):
    return csv(("id", *columns), *zip(range(ROWS), *columns.values(), strict=True))


def test_ids_names_and_give_aways_do_not_become_features(read):
    table = nodes(
        fraud=FRAUD,
        customer_id=CHANCE.integers(0, 99, ROWS),
        nickname=[f"n{row}x" for row in range(ROWS)],
        counter=CHANCE.permutation(ROWS),
        constant=[7] * ROWS,
        status=np.where(FRAUD, "closed", "open"),
        risk=FRAUD + CHANCE.random(ROWS) / 2,
        found_on=np.where(FRAUD & (NOISE > 0), CHANCE.integers(1, 99, ROWS), -1),
        telling=2 * FRAUD + NOISE,
        city=CHANCE.choice(["Oslo", "Lima"], ROWS),
        zip=CHANCE.choice([1010, 2020, 3030], ROWS),
    )
    for labels in (["FRAUD"], []):
        dataset = read(labels, edges=RING, nodes=table)
        used = {name: role for name, role in roles(dataset.nodes).items() if role != "ignored"}
        assert used == {"fraud": "label", "telling": "number", "city": "category", "zip": "category"}
        assert [note.split('"')[1] for note in dataset.notes] == ["found_on", "risk", "status"]


def test_a_number_derived_from_a_regression_label_is_left_out(read):
    table = nodes(price=np.exp(NOISE), log=NOISE, area=NOISE + CHANCE.normal(size=ROWS) / 2)
    assert roles(read(["price"], edges=RING, nodes=table).nodes) == {
        "area": "number",
        "log": "ignored",
        "price": "label",
    }


def test_an_edge_column_that_copies_a_nodes_label_is_left_out(read):
    rows = ((node, (node + 1) % ROWS, FRAUD[node], NOISE[node]) for node in range(ROWS))
    dataset = read(edges=csv(("source", "target", "flag", "amount"), *rows), nodes=nodes(label=FRAUD))
    assert roles(dataset.edges) == {"amount": "number", "flag": "ignored"}


def test_a_role_that_the_user_gives_holds_and_is_remarked_on(read):
    dataset = read(edges=RING, nodes=nodes(label=FRAUD, copy=FRAUD), node_columns={"copy": "Number"})
    assert roles(dataset.nodes)["copy"] == "number"
    assert 'gives "label" away' in dataset.notes[0]


def test_two_likely_labels_are_named_and_a_misspelt_one_is_corrected(read):
    table = nodes(churn=FRAUD, spam=FRAUD[::-1])
    with pytest.raises(InputError, match=r"any of churn, spam.*--label"):
        read(edges=RING, nodes=table)
    with pytest.raises(InputError, match='Did you mean "churn"'):
        read(["chrun"], edges=RING, nodes=table)


def test_a_split_is_read_from_words_or_from_masks(read):
    edges, expected = "from,to\na,b\nc,d\n", [[TRAIN, VAL, TEST, UNUSED]]
    words = "id,split\na,Train\nb,valid\nc,test\nd,\n"
    masks = "id,train_mask,val_mask,test_mask\na,True,0,0\nb,False,1,0\nc,False,0,1\nd,False,0,0\n"
    assert read(edges=edges, nodes=words).nodes.splits.tolist() == expected
    assert read(edges=edges, nodes=masks).nodes.splits.tolist() == expected
    with pytest.raises(InputError, match="leak"):
        read(edges=edges, nodes=masks.replace("b,False", "b,True"))


def test_a_bag_of_words_in_columns_is_a_sparse_matrix(read):
    bag = (CHANCE.random((ROWS, 130)) < 0.05).astype(int)
    table = read(edges=RING, nodes=nodes(label=FRAUD, **{f"w{at:03}": bag[:, at] for at in range(130)})).nodes
    assert (table.matrix.toarray() == bag).all()
    assert list(table.columns) == ["label"]


def test_a_graph_column_makes_many_graphs_whose_ids_are_their_own(read):
    edges = "graph_id,source,target,label\ng2,0,1,b\ng1,0,1,a\ng1,1,2,a\n"
    dataset = read(edges=edges, nodes="graph_id,id,size\ng2,0,4.5\ng1,0,1.5\ng1,1,2.5\ng1,2,3.5\ng2,1,5.5\n")
    assert (ids(dataset.graphs), dataset.graph_ptr.tolist()) == (["g1", "g2"], [0, 3, 5])
    assert pairs(dataset) == [("g1:0", "g1:1"), ("g1:1", "g1:2"), ("g2:0", "g2:1")]
    assert cells(dataset.nodes.columns["size"]) == [1.5, 2.5, 3.5, 4.5, 5.5]
    assert cells(dataset.graphs.columns["label"]) == ["a", "b"]


def test_nodes_alone_can_name_the_graphs_and_no_edge_may_cross(read):
    tables = {"nodes": "id,graph\na,2\nb,1\nc,2\nd,1\n", "graphs": "graph,y\n2,0.5\n1,1.5\n"}
    dataset = read(edges="from,to\na,c\nb,d\n", **tables)
    assert (ids(dataset.nodes), cells(dataset.graphs.columns["y"])) == (["b", "d", "a", "c"], [1.5, 0.5])
    with pytest.raises(InputError, match="another graph"):
        read(edges="from,to\na,b\n", **tables)


def test_an_invalid_smiles_is_named_by_its_row_in_the_file(read):
    dataset = read(molecules="smiles,logp\nc1ccccc1,2.1\nC1CC,0.5\nC#N,-0.3\nCCO,-0.2\n")
    sizes = dict(zip(ids(dataset.graphs), np.diff(dataset.graph_ptr).tolist(), strict=True))
    assert sizes == {"c1ccccc1": 6, "C1CC": 0, "C#N": 2, "CCO": 3}
    assert dataset.notes[-1].endswith("data row 2.")
