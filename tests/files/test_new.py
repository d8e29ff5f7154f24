import json
import tomllib

import pytest
from typer.testing import CliRunner

from gnnbench.config.presets import load_config
from gnnbench.data.files.propose import propose
from gnnbench.data.load import load_dataset
from gnnbench.errors import InputError
from gnnbench_tui.cli.commands import app
from tests.files.contents import csv, meaning, pairs, roles

PAYMENTS = csv(
    ("payer", "payee", 'fee "net".x', "day"), *((n % 7, n % 5, n * 37 % 11 + 0.5, n) for n in range(40))
)
ACCOUNTS = csv(("id", "age", "bad"), *((n, 20.5 + n * 3 % 7, n % 2) for n in range(7)))


def new(*arguments):
    return CliRunner().invoke(app, ["new", *map(str, arguments)], catch_exceptions=False).stdout


def test_the_preset_moves_with_its_files_and_reads_as_a_bare_one_does(read, write, tmp_path):
    files = write("old/in/a.csv", ACCOUNTS), write("old/in/b.csv", PAYMENTS)
    new(*files, "--label", "BAD", "--out", tmp_path / "old/my.toml")
    folder = (tmp_path / "old").rename(tmp_path / "moved")
    config = load_config(folder / "my.toml")
    assert (config.data.edges, config.task.kind, config.task.label) == (folder / "in/b.csv", "node", "bad")
    assert meaning(load_dataset(config.data)) == meaning(read(["bad"], edges=PAYMENTS, nodes=ACCOUNTS))


def test_a_column_of_the_nodes_is_the_label_though_an_end_has_its_name(write):
    edges = write("a.csv", csv(("source", "target"), *((n, n * 3 % 7) for n in range(7))))
    nodes = write("b.csv", csv(("id", "x", "y", "target"), *((n, n % 3, n % 4, n % 2) for n in range(7))))
    proposal = propose([nodes, edges], ["target"])
    assert proposal.parts == {"edges": edges, "nodes": nodes}
    assert proposal.settings["data"]["edge_columns"] == {"source": "source", "target": "target"}
    assert (proposal.settings["task"]["kind"], proposal.facts.features) == ("node", 2)


def test_a_file_is_replaced_only_when_asked(write):
    edges, out = write("e.csv", PAYMENTS), write("my.toml", "mine")
    with pytest.raises(InputError, match="--force"):
        new(edges, "--out", out)
    assert out.read_text() == "mine"
    with pytest.raises(InputError, match=r"\.toml"):
        new(edges, "--out", edges, "--force")
    new(edges, "--out", out, "--force")
    assert tomllib.loads(out.read_text())["task"]["kind"] == "link"


def test_flags_win_over_what_is_worked_out(write):
    edges = write("e.csv", PAYMENTS)
    assert json.loads(new(edges, "--json"))["settings"]["split"]["kind"] == "time"
    flags = ("--role", "payer=target", "--role", "payee=source", "--set", "split.kind=random", "--json")
    settings = json.loads(new(edges, *flags))["settings"]
    assert (settings["split"]["kind"], settings["data"]["edge_columns"]["payer"]) == ("random", "target")


def test_a_question_stops_the_command_and_writes_nothing(write, tmp_path):
    file = write("m.csv", "smiles,logp,mass\nCCO,0.5,46.1\nCC(C)O,1.5,60.1\n")
    with pytest.raises(InputError, match=r"any of logp, mass.*--label"):
        new(file, "--out", tmp_path / "m.toml")
    assert not (tmp_path / "m.toml").exists()


@pytest.mark.parametrize(
    ("path", "label", "nodes", "edges", "features", "task"),
    [
        ("air-routes", "country", 3749, 57645, None, "node"),
        ("amlsim", None, 20000, 120558, 1, "node"),
        ("bitcoin", "column3", 5881, 35592, 0, "edge"),
        ("gexf/les-miserables.gexf", None, 77, 254, 0, "node"),
        ("gexf/us-airports.gexf", None, 235, 1297, 2, "link"),
        ("gml/polblogs.gml", None, 1490, 19089, None, "node"),
        ("gml/polbooks.gml", None, 105, 441, 0, "node"),
        ("graphml", "dist", 47, 1390, None, "edge"),
        ("karateclub-twitch", None, 7126, 35324, 3170, "node"),
        ("linqs-cora", None, 2708, 5429, 1433, "node"),
        ("mtx", None, 769, 16656, 0, "link"),
        ("musae-facebook", None, 22470, 171002, 4714, "node"),
        ("musae-github", None, 37700, 289003, 4005, "node"),
        ("musae-wikipedia/chameleon", None, 2277, 36101, 3132, "node"),
        ("openflights", "column4", 7698 + 112, 67663, None, "node"),  # Routes name 112 unlisted airports.
        ("snap-astroph", None, 18772, 396160, 0, "link"),
        ("snap-email-eu-core", None, 1005, 25571, 0, "node"),
    ],
)
def test_real_files_have_their_published_sizes(real_data, path, label, nodes, edges, features, task):
    proposal = propose([real_data.parent / "files" / path], [label] if label else [])
    assert (proposal.facts.nodes, proposal.facts.edges, proposal.settings["task"]["kind"]) == (
        nodes,
        edges,
        task,
    )
    assert features in (None, proposal.facts.features)
    assert not proposal.questions


def test_the_traps_of_real_files_are_avoided(real_data, read):
    files = real_data.parent / "files"
    assert roles(read(path=files / "amlsim").nodes)["fraudStep"] == "ignored"
    assert ("1033", "35") in pairs(read(edges=files / "linqs-cora/cora.cites"))
    routes = read(edges=files / "openflights/routes.dat", nodes=files / "openflights/airports.dat")
    assert routes.listed_edges - routes.edges.rows == 423
