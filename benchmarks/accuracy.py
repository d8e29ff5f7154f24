"""Test scores of the shipped presets beside published ones: python -m benchmarks.accuracy [PRESET]..."""

import sys
from dataclasses import dataclass, field
from typing import Any

import gnnbench
from gnnbench.runs.events import Result

TEN_SEEDS = {"train.seeds": list(range(10))}
THREE_SEEDS = {"train.seeds": [0, 1, 2]}


@dataclass(frozen=True)
class Row:
    published: str
    overrides: dict[str, Any] = field(default_factory=dict)


ROWS = {
    "cora-gcn": Row("81.5", TEN_SEEDS),
    "citeseer-gcn": Row("70.3", TEN_SEEDS),
    "pubmed-gcn": Row("79.0", TEN_SEEDS),
    "cora-gat": Row("82.1", TEN_SEEDS),
    "citeseer-gat": Row("71.0", TEN_SEEDS),
    "pubmed-gat": Row("78.0", TEN_SEEDS),
    "cora-sgc": Row("81.0", TEN_SEEDS),
    "citeseer-sgc": Row("71.9", TEN_SEEDS),
    "pubmed-sgc": Row("78.9", TEN_SEEDS),
    "photo-sage": Row("96.8", THREE_SEEDS),
    "minesweeper-gcn": Row("97.9"),
    "tolokers-gcn": Row("83.6"),
    "cora-link": Row("91.0", TEN_SEEDS),
    "nci1-gin": Row("80.0 ± 1.4"),
    "proteins-gin": Row("73.3 ± 4.0"),
    "imdb-binary-gin": Row("71.2 ± 3.9"),
    "nci1-diffpool": Row("76.9 ± 1.9"),
    "proteins-diffpool": Row("73.7 ± 3.5"),
    "dd-diffpool": Row("75.0 ± 3.5"),
    "esol-gcn": Row("0.86", THREE_SEEDS),
    "bace-gcn": Row("84", THREE_SEEDS),
    "tox21-gcn": Row("77", THREE_SEEDS),
}


def cells(result: Result) -> str:
    score, (scale, digits) = result.test[result.metric], (1, 2) if result.metric == "rmse" else (100, 1)
    assert score.mean is not None and score.std is not None
    return f"{result.metric} | {len(result.repeats)} | {scale * score.mean:.{digits}f} ± {scale * score.std:.{digits}f}"


def main(names: list[str]) -> None:
    if unknown := set(names) - set(ROWS):
        sys.exit(f"There is no row {', '.join(sorted(unknown))}. Choose from: {', '.join(ROWS)}")
    for name in names or ROWS:
        result = gnnbench.train(name, overrides=ROWS[name].overrides)
        print(f"| `{name}` | {cells(result)} | {ROWS[name].published} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
