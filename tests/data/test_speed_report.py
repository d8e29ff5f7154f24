"""The benchmark's own logic. Its timings are not tested."""

import pytest

from benchmarks.cases import GROUPS
from benchmarks.report import Row, as_json, markdown
from benchmarks.sides import Timing
from gnnbench.config.settings import build_config

CASES = [case for cases in GROUPS.values() for case in cases]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_case_is_a_valid_preset(case):
    assert build_config(case.preset).train.epochs == case.epochs


def test_only_cases_where_both_sides_trained_the_same_model_count_towards_the_mean():
    rows = [
        Row(CASES[0], Timing(1, 1, 10), Timing(2, 1, 10)),
        Row(CASES[1], Timing(1, 1), Timing(8, 1, 10)),
        Row(CASES[2], Timing(1, 1, 10), Timing(100, 1, 11)),
        Row(CASES[3], Timing(1, 1, 10), "failed: over 900 s"),
    ]
    assert as_json(rows)["geometric_mean"] == pytest.approx(4)
    table = markdown(rows)
    assert "4.0× over 2 of 4 cases" in table
    assert "models differ" in table
    assert "failed: over 900 s" in table
