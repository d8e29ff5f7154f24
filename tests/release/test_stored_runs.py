"""`format-1` holds a run that release 0.1 stopped in its second seed. Every later release must take it whole."""

import shutil
from pathlib import Path

import pytest

import gnnbench
from gnnbench.paths import runs_dir
from gnnbench.runs.folder import find_run
from gnnbench.runs.history import summarise
from gnnbench.training.execute import execute
from tests.planted import curve


@pytest.fixture
def folder():
    shutil.copytree(Path(__file__).with_name("format-1"), runs_dir())
    return find_run("last")


def test_it_opens_with_its_curves(folder):
    assert (summarise(folder).status, len(curve(folder.id))) == ("stopped", 12 + 6)


def test_it_predicts_what_it_did(folder):
    columns = gnnbench.predict(folder.id).columns
    assert "".join(columns["prediction"]) == "1111111102111100120102002200200000"
    assert columns["probability_0"][:3] == pytest.approx([0.231151, 0.245756, 0.253011], abs=1e-5)
    assert list(columns["split"][:4]) == ["train", "test", "val", "val"]


def test_it_resumes_to_where_it_would_have_ended(folder):
    assert len(execute(folder).repeats) == 2
    assert curve(folder.id)[-1] == pytest.approx((1.255770, 1.304365, 2 / 3), abs=1e-4)
