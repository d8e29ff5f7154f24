import json
import subprocess
import sys

import duckdb
import numpy as np
import pytest

import gnnbench
from gnnbench.config.settings import build_config
from gnnbench.errors import InputError
from gnnbench.prediction import writing
from gnnbench.prediction.table import Predictions, Text
from gnnbench.runs.folder import create_run
from tests.prediction.samples import community, read_csv, train

FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3", " =1", "\t=1", "'=1"]
HARMLESS = [
    "-5",
    "+3",
    "-1.5e-3",
    "007",
    "9223372036854775807",
    "a=b",
    "O'Neil",
    'say "hi", twice',
    "Zoë",
    "NA",
]


def table_of(ids):
    cells = {"id": Text(np.arange(len(ids)), ids), "prediction": -np.arange(len(ids)) / 3}
    return Predictions("run", 0, "rmse", cells)


@pytest.mark.parametrize(("name", "delimiter"), [("p.csv", ","), ("P.TSV", "\t")])
def test_a_formula_stays_text_and_all_else_stays_exact(tmp_path, name, delimiter):
    table = table_of(FORMULAS + HARMLESS)
    (note,) = writing.write(table, tmp_path / name)
    written = read_csv(tmp_path / name, delimiter)
    assert written["id"].tolist() == [f"'{text}" for text in FORMULAS] + HARMLESS
    assert written["prediction"].astype(float).tolist() == table.cells["prediction"].tolist()
    assert "formula" in note


def test_parquet_keeps_all_text_as_it_is(tmp_path):
    assert writing.write(table_of(FORMULAS + HARMLESS), tmp_path / "p.parquet") == ()
    rows = (
        duckdb.connect().execute("SELECT id FROM read_parquet(?)", [str(tmp_path / "p.parquet")]).fetchall()
    )
    assert [name for (name,) in rows] == FORMULAS + HARMLESS


def test_a_class_may_have_any_name(tmp_path):
    cells = {name: np.ones(1) for name in ("id", "probability_a.b c", 'probability_"); --')}
    writing.write(Predictions("run", 0, "accuracy", cells), tmp_path / "p.csv")
    assert list(read_csv(tmp_path / "p.csv")) == list(cells)


def test_embeddings_go_to_npy_with_their_ids_beside_them_and_to_a_table(tmp_path):
    result = train(community())
    gnnbench.predict(result, embeddings=True, out=tmp_path / "v.npy")
    gnnbench.predict(result, embeddings=True, out=tmp_path / "v.csv")
    table, vectors = read_csv(tmp_path / "v.csv"), np.load(tmp_path / "v.npy")
    assert vectors.shape == (120, 16)
    np.testing.assert_array_equal(vectors[:, 3], table["embedding_3"].astype(np.float32))
    assert read_csv(tmp_path / "v.ids.csv")["id"].tolist() == table["id"].tolist()


def test_a_file_is_replaced_only_when_asked_and_an_input_never(tmp_path):
    result, file = train(community()), tmp_path / "p.csv"
    file.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        gnnbench.predict(result, out=file)
    with pytest.raises(InputError, match="is an input"):
        writing.check_destination(file, embeddings=False, overwrite=True, inputs=[tmp_path / "." / "p.csv"])
    assert file.read_text() == "mine"
    gnnbench.predict(result, out=file, force=True)
    assert len(read_csv(file)["id"]) == 120


@pytest.mark.parametrize(
    ("name", "message"),
    [("p.xlsx", "must end in"), ("p.npy", "--embeddings"), ("no/p.csv", "does not exist")],
)
def test_a_name_that_cannot_be_written_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        writing.check_destination(tmp_path / name, embeddings=False, overwrite=False)


def test_a_write_that_fails_halfway_leaves_the_old_file_and_no_other(tmp_path):
    resource = pytest.importorskip("resource")
    file, limits = tmp_path / "p.csv", resource.getrlimit(resource.RLIMIT_FSIZE)
    file.write_text("mine")
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write .*p\.csv: File too large"):
            writing.write(table_of([f"node {i}" for i in range(100_000)]), file)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(left.name, left.read_text()) for left in tmp_path.iterdir()] == [("p.csv", "mine")]


def test_a_run_with_no_model_yet_says_so():
    folder = create_run(build_config({"data": {"name": "karate"}}))
    with pytest.raises(InputError, match="no trained model yet"):
        gnnbench.load(folder.id)


def test_the_command_writes_the_table_and_prints_the_scores(tmp_path):
    result, file = train(community()), tmp_path / "p.csv"

    def command(*arguments):
        line = [sys.executable, "-m", "gnnbench_tui", "predict", "last", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True)

    printed = json.loads(command("--out", file, "--json").stdout)
    assert (printed["run"], printed["rows"], printed["out"]) == (result.run, 120, str(file))
    assert printed["scores"] == {"test": result.repeats[0].test}
    assert list(read_csv(file))[:2] == ["id", "prediction"]
    refused = command("--out", file)
    assert (refused.returncode, "Traceback" in refused.stderr) == (2, False)
    assert command().stdout.split()[:2] == ["id", "prediction"]
