"""Each guide's commands, as printed, on generated files that start with the rows it shows."""

import csv
import itertools
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def follow(tmp_path):
    def follow(guide, **files):
        text = (DOCS / guide).read_text(encoding="utf-8")
        for (name, rows), shown in zip(
            files.items(), re.findall(r"```csv\n(.*?)```", text, re.S), strict=True
        ):
            (tmp_path / f"{name}.csv").write_text(
                shown + "".join(",".join(map(str, row)) + "\n" for row in rows)
            )
        for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.S)).splitlines():
            program, *arguments = shlex.split(line)
            command = [Path(sys.executable).with_name(program), *arguments]
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
            assert done.returncode == 0, done.stderr
        return lambda name: list(csv.DictReader((tmp_path / name).read_text().splitlines()))

    return follow


def test_the_social_guide_finds_the_unknown_communities_and_new_friends(follow):
    chance, clubs = np.random.default_rng(0), ["chess", "rowing"]
    friends = {
        (a, b)
        for a, b in chance.integers(0, 320, (4000, 2))
        if a < b and (a % 2 == b % 2 or chance.random() < 0.05)
    }
    people = [
        (
            n,
            f"P {n}",
            chance.integers(20, 40) + 12 * (n % 2),
            chance.choice(["Oslo", "Lima"]),
            clubs[n % 2] * (n >= 40),
        )
        for n in range(320)
    ]
    output = follow("social-graph.md", friends=sorted(friends), people=people)
    found = {row["id"]: row["prediction"] for row in output("communities.csv")}
    assert np.mean([found[str(n)] == clubs[n % 2] for n in range(40)]) > 0.8
    suggested = [(row["source"], row["target"]) for row in output("suggestions.csv")]
    new = [tuple(sorted(map(int, pair))) for pair in suggested if all(map(str.isdigit, pair))]
    assert not friends & set(new)
    assert np.mean([a % 2 == b % 2 for a, b in new]) > 0.7


def test_the_transactions_guide_foresees_bad_ratings_in_the_latest_rows(follow):
    chance = np.random.default_rng(0)
    ratings = [
        (
            f"t{a}",
            f"t{b}",
            chance.integers(1, 10) * (-1 if b < 8 else 1),
            np.datetime64("2024-04-01T00:00") + np.timedelta64(at, "h"),
        )
        for at, (a, b) in enumerate(chance.integers(0, 60, (900, 2)))
    ]
    rows = follow("transactions.md", ratings=ratings)("scores.csv")
    assert [split for split, _ in itertools.groupby(row["split"] for row in rows)] == ["train", "val", "test"]
    tested = [
        (rating[2] < 0, float(row["probability"]))
        for rating, row in zip(ratings, rows[1:], strict=True)
        if row["split"] == "test"
    ]
    assert roc_auc_score(*zip(*tested, strict=True)) > 0.9


def test_the_molecules_guide_predicts_new_molecules_in_their_order(follow):
    def oxygen(smiles):
        return 10 * smiles.count("O") / sum(map(str.isalpha, smiles))

    rings = [f"C1{'C' * size}{atom}1" for size in range(1, 6) for atom in "CNOS"]
    known = [ring + tail for ring in rings for tail in (".O", ".CCO", ".OCCO", ".CCC", ".OCC(O)CO")]
    candidates = ["C1CCC1.OCC(O)CO", "C1CC", "C1CCCCC1.CC", "C1COC1.OCO", "C1CCN1.CO"]
    measured = [(f"k{at}", smiles, round(oxygen(smiles), 3)) for at, smiles in enumerate(known)]
    output = follow(
        "molecules.md", measured=measured, candidates=[(f"n{at}", s) for at, s in enumerate(candidates)]
    )
    predictions = [row["prediction"] for row in output("predicted.csv")[1:]]
    assert predictions.pop(1) == ""
    assert r2_score([oxygen(s) for s in candidates if s != "C1CC"], list(map(float, predictions))) > 0.5
