"""The results as a Markdown table and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import geometric_mean
from typing import Any

from benchmarks.cases import Case
from benchmarks.sides import Timing
from gnnbench_tui.cli.formats import size


@dataclass(frozen=True)
class Row:
    case: Case
    ours: Timing | str
    peer: Timing | str
    """A side with no timing says why."""

    @property
    def ratio(self) -> float | None:
        """How many times faster gnnbench is, if both sides trained the same model."""
        if isinstance(self.ours, str) or isinstance(self.peer, str) or self.mismatch:
            return None
        return self.peer.seconds / self.ours.seconds

    @property
    def mismatch(self) -> str | None:
        counts = [getattr(side, "parameters", None) for side in (self.ours, self.peer)]
        differ = all(counts) and counts[0] != counts[1]
        return f"models differ: {counts[0]:,} and {counts[1]:,} parameters" if differ else None


def mean_ratio(rows: Sequence[Row]) -> float | None:
    ratios = [row.ratio for row in rows if row.ratio]
    return geometric_mean(ratios) if ratios else None


def markdown_row(row: Row) -> str:
    sides = (row.ours, row.peer)
    times = [side if isinstance(side, str) else _time(side.seconds) for side in sides]
    peaks = ["" if isinstance(side, str) else size(side.peak_bytes) for side in sides]
    ratio = f"{row.ratio:.1f}×" if row.ratio else row.mismatch or ""
    target = f"{row.case.target:g}×" if row.case.peer else ""
    return f"| {' | '.join([f'`{row.case.name}`', row.case.summary, *times, ratio, target, *peaks])} |"


def markdown(rows: Sequence[Row]) -> str:
    lines = [
        "| Case | What | gnnbench | PyG | Ratio | Target | gnnbench peak | PyG peak |",
        "|---|---|--:|--:|--:|--:|--:|--:|",
        *map(markdown_row, rows),
    ]
    if mean := mean_ratio(rows):
        counted = sum(row.ratio is not None for row in rows)
        lines += ["", f"Geometric mean: {mean:.1f}× over {counted} of {len(rows)} cases."]
    return "\n".join(lines)


def as_json(rows: Sequence[Row]) -> dict[str, Any]:
    def side(timing: Timing | str) -> dict[str, Any]:
        return {"missing": timing} if isinstance(timing, str) else asdict(timing)

    cases = {
        row.case.name: {
            "measure": row.case.measure,
            "gnnbench": side(row.ours),
            "peer": side(row.peer),
            "ratio": row.ratio,
            "target": row.case.target,
        }
        for row in rows
    }
    return {"geometric_mean": mean_ratio(rows), "cases": cases}


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"
