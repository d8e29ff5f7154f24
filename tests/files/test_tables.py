import gzip
import random
import re

import duckdb
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gnnbench.errors import InputError
from tests.files.contents import cells, csv, ids, meaning, pairs

CLEAN = """source,target,amount,date,kind
ann,bo,1200.5,2024-01-31,card
bo,cy,3.25,2024-02-01,wire
cy,ann,45,2024-03-15,card
ann,cy,7.5,2024-04-20,wire
bo,ann,10,2024-05-02,card
"""
EXPECTED = (
    ["bo", "cy", "ann"],
    [("bo", "cy"), ("bo", "ann"), ("cy", "ann"), ("ann", "bo"), ("ann", "cy")],
    True,
    [
        [],
        [
            ("amount", "number", [3.25, 10, 45, 1200.5, 7.5]),
            ("date", "time", [1706745600, 1714608000, 1710460800, 1706659200, 1713571200]),
            ("kind", "category", ["wire", "card", "card", "card", "wire"]),
        ],
    ],
)
SEMICOLONS = CLEAN.replace(",", ";")


def dates(form):
    return re.sub(r"(\d{4})-(\d\d)-(\d\d)", form, CLEAN)


FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "bare CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "decimal commas": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "thousands and a currency": CLEAN.replace("1200.5", '"$1,200.50"'),
    "title": "Payments 2024,,,,\n,,,,\nExported:,today\n" + CLEAN,
    "comments": "# payments, by day\n# 5 rows\n" + CLEAN,
    "empty rows": CLEAN.replace("\nbo", "\n\n  \n,,,,\nbo") + ",,,,\n",
    "totals": CLEAN + "Total,,1266.25,,\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces around cells": CLEAN.replace(",", " ,\u00a0"),
    "letter case": CLEAN.replace("source,target,amount", "SOURCE,Target,AMOUNT").replace("card", "Card", 1),
    "day first": dates(r"\3/\2/\1"),
    "month first": dates(r"\2/\3/\1"),
    "dotted dates": dates(r"\3.\2.\1 00:00"),
    "time zones": dates(r"\1-\2-\3T02:00+02:00"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_means_the_same_however_it_was_saved(read, form):
    assert meaning(read(edges=FORMS[form])) == EXPECTED


def test_gzip_parquet_and_other_encodings_mean_the_same(read, write, tmp_path):
    duckdb.read_csv(str(write("clean.csv", CLEAN))).write_parquet(str(tmp_path / "e.parquet"))
    assert meaning(read(edges=tmp_path / "e.parquet")) == EXPECTED
    assert meaning(read(edges=write("it's [1]*/e.CSV.GZ", gzip.compress(CLEAN.encode())))) == EXPECTED
    assert meaning(read(edges=CLEAN.encode("utf-16"), encoding="utf-16")) == EXPECTED


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_and_columns_changes_nothing(read, seed):
    chance = random.Random(seed)
    edges = [("src", "dst", "amount", "kind")]
    edges += [
        (chance.randrange(5), chance.randrange(5), chance.randrange(3), chance.choice("pq"))
        for _ in range(60)
    ]
    nodes = [("id", "age", "label"), *((node, chance.random(), chance.choice("ab")) for node in range(7))]

    def shuffled(table):
        order = chance.sample(range(len(table[0])), len(table[0]))
        return csv(
            *([row[at] for at in order] for row in [table[0], *chance.sample(table[1:], len(table) - 1)])
        )

    clean = read(edges=csv(*edges), nodes=csv(*nodes))
    assert meaning(read(edges=shuffled(edges), nodes=shuffled(nodes))) == meaning(clean)


def test_ids_are_never_rounded_or_merged(read):
    listed = [("007", "7"), ("9007199254740992123", "9007199254740992124"), ("NA", "null"), ("7.0", "#ml")]
    assert sorted(pairs(read(edges=csv(("source", "target"), *listed)))) == sorted(listed)


@pytest.mark.parametrize(
    "text",
    [
        "# Nodes: 3\n# FromNodeId\tToNodeId\n1\t2\n2\t3\n",
        "1 2\n2 3\n",
        "Target,Source,Type,Id\n2,1,Directed,0\n3,2,Directed,1\n",
        ":END_ID,:START_ID,:TYPE\n2,1,KNOWS\n3,2,KNOWS\n",
        "~id,~to,~from,~label\n8,2,1,knows\n9,3,2,knows\n",
        ",u,v\n0,1,2\n1,2,3\n",
        "oldbalanceOrg,nameDest,nameOrig,newbalanceDest\n1.5,2,1,0\n2.5,3,2,0\n",
    ],
)
def test_the_ends_are_found_in_each_convention(read, text):
    assert pairs(read(edges=text)) == [("1", "2"), ("2", "3")]


def test_a_first_row_of_names_is_data_when_they_recur(read):
    assert len(pairs(read(edges="ann,bo\nbo,cy\n"))) == 2
    assert len(pairs(read(edges="mentor,pupil\nann,bo\nbo,cy\n"))) == 2
    assert len(pairs(read(edges="di,ed\nann,bo\nbo,cy\n", header=False))) == 3


def test_rows_and_cells_that_cannot_be_used_are_counted_and_named(read):
    dataset = read(edges=CLEAN.replace("bo,cy", "bo,\\N").replace(",45,", ",about 45,"))
    assert (dataset.listed_edges, dataset.edges.rows) == (5, 4)
    assert "lack of a source or a target: data row 2" in dataset.notes[0]
    assert 'data row 3, but "about 45"' in dataset.notes[1]


def test_nodes_that_only_one_table_has_are_kept(read):
    dataset = read(edges="from,to\na,b\nb,c\n", nodes="id,size\na,1.5\nb,2.5\nd,3.5\nd,3.5\n")
    assert ids(dataset.nodes) == ["a", "b", "c", "d"]
    assert cells(dataset.nodes.columns["size"]) == [1.5, 2.5, None, 3.5]
    assert any("lacks 1 of the nodes (c)" in note for note in dataset.notes)


def test_an_undirected_edge_is_kept_once_and_a_parallel_one_stays(read):
    dataset = read(edges="from,to\na,b\nb,a\na,b\nb,a\nc,c\n")
    assert (dataset.directed, pairs(dataset)) == (False, [("a", "b"), ("a", "b"), ("c", "c")])
    assert read(edges="from,to,amount\na,b,1.5\nb,a,2.5\n").directed
    assert not read(edges="Source,Target,Type\na,b,Undirected\nb,c,Undirected\n").directed


def test_a_user_and_a_film_with_one_id_are_two_nodes(read):
    assert pairs(read(edges="userId,movieId\n1,1\n1,2\n")) == [("user:1", "movie:1"), ("user:1", "movie:2")]


def test_a_line_break_in_quotes_stays_in_its_cell(read):
    assert pairs(read(edges='from,to,memo\na,b,"one\ntwo"\nb,c,three\n')) == [("a", "b"), ("b", "c")]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"edges": ""}, "is empty"),
        ({"edges": "source,target\n"}, "no rows of data"),
        ({"edges": "source,target\nJosé,b\n".encode("latin-1")}, "not utf-8 text.*data.encoding"),
        ({"edges": "source,target\na,b\nLee, Ann,c\nc,d\n"}, "data row 2 has more than the 2 cells"),
        ({"edges": 'source,target\na,b\n"c,d\ne,f\ng,h\n'}, "quote"),
        ({"edges": "source,target,date\na,b,01/02/2024\nb,c,03/04/2024\n"}, "data.date_format"),
        ({"edges": 'source,target,cost\na,b,"1,234"\nb,c,"2,500"\n'}, "data.decimal"),
        (
            {"edges": CLEAN, "edge_columns": {"ammount": "ignored"}},
            'no column "ammount". Did you mean "amount"',
        ),
        ({"edges": CLEAN, "edge_columns": {"kind": "number"}}, 'cannot be a number.*"card"'),
        ({"edges": "from,to,w\na,b,-1\n", "edge_columns": {"w": "weight"}}, "negative in data row 1"),
        ({"edges": CLEAN, "nodes": "id,age\nann,30\nann,31\n"}, 'rows 1 and 2 both describe the node "ann"'),
        ({"edges": "from,to\n1.0,2.0\n", "nodes": "id,age\n1,30\n2,31\n"}, "No id of nodes.csv"),
        ({"edges": "src_ip,src_mac,dst_ip\na,b,c\n"}, "any two of src_ip, src_mac, dst_ip.*--role"),
        ({"edges": "," * 30_000 + "\n"}, "more than 20,000 columns"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, keys, message):
    with pytest.raises(InputError, match=message):
        read(**keys)


def test_an_option_settles_what_can_be_read_both_ways(read):
    text = 'source,target,cost,date\na,b,"1,234",01/02/1970\nb,c,"2,500",01/03/1970\n'
    columns = read(edges=text, decimal=",", date_format="%m/%d/%Y").edges.columns
    assert (cells(columns["cost"]), cells(columns["date"])) == ([1.234, 2.5], [86400, 172800])


def test_a_name_that_looks_like_sql_stays_text(read):
    name = "x'); DROP TABLE t; --"
    assert cells(read(edges=f"from,to,{name}\na,b,1.5\nb,c,2.5\n").edges.columns[name]) == [1.5, 2.5]


PIECES = [
    *',,,;\t \n\n\n\r"#%\x00',
    "a",
    "1",
    "2",
    "1.5",
    "id",
    "source",
    "target",
    "label",
    "\\N",
    "1/2/2024",
]


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_gives_a_valid_graph_or_a_message_that_names_the_file(read, text):
    try:
        assert read(edges=text).edges.rows
    except InputError as error:
        assert "edges.csv" in str(error)
