"""Runs grouped by what they were scored on, and ranked within each group by validation alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from gnnbench.analysis.comparison.labels import Values, changes_the_question, describe, differing
from gnnbench.analysis.comparison.rows import Row, read_row
from gnnbench.analysis.sweeps.folder import SweepFolder, sweeps_dir
from gnnbench.config.data import SOURCES
from gnnbench.config.settings import format_value
from gnnbench.config.tasks import LOWER_IS_BETTER
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.view import RunView

TARGET_SLACK = 0.05
"""The default target is this share short of the best validation score."""


@dataclass(frozen=True)
class Group:
    """Runs on the same data, labels, split and metric."""

    title: str
    metric: str | None
    target: float | None
    """The validation score that `seconds_to_target` is about."""
    rows: tuple[Row, ...]


@dataclass(frozen=True)
class Comparison:
    groups: tuple[Group, ...]
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> list[Row]:
        return [row for group in self.groups for row in group.rows]


def compare(folders: Sequence[RunFolder], *, reveal: bool = False, target: float | None = None) -> Comparison:
    rows = []
    for folder in dict.fromkeys(folders):
        view = RunView(folder)
        view.poll()
        rows.append(read_row(view))
    return tabulate(rows, reveal=reveal, target=target)


def tabulate(
    rows: Sequence[Row], notes: Sequence[str] = (), *, reveal: bool = False, target: float | None = None
) -> Comparison:
    """Of a sweep's runs only the winners keep their test scores, unless `reveal`."""
    if not reveal:
        sweeps = {row.sweep for row in rows if row.sweep}
        winners = {run for sweep in sweeps for run in SweepFolder(sweeps_dir() / sweep).winners()}
        rows = [replace(r, test=None, test_std=None) if r.sweep and r.run not in winners else r for r in rows]
    members = _group(rows)
    questions = [_question(group[0]) for group in members]
    apart = differing(questions)
    groups = tuple(_ranked(_labelled(group), _title(group[0], apart), target) for group in members)
    notes = list(notes)
    if len(groups) > 1:
        notes.append(
            f"These runs are not comparable: they differ in {', '.join(apart) or 'their settings'}. "
            "Each group is ranked by itself."
        )
    if len({_hardware(row.device) for row in rows if row.device}) > 1:
        notes.append("The runs were on different kinds of device, so their times and memory do not compare.")
    return Comparison(groups, tuple(notes))


def _question(row: Row) -> Values:
    """The data counts by its contents, so that a moved file is the same and an edited one is not."""
    settings = {
        key: row.settings.get(key, "")
        for key in (*row.settings, "task.label", "task.positive", "task.below")
        if changes_the_question(key) and not key.startswith("data.")
    }
    if row.metric != "hits_at_k":
        settings.pop("task.hits_k", None)
    if settings.get("split.kind") == "random":
        settings["train.seeds"] = sorted(row.settings.get("train.seeds", ()))
    settings.pop("task.metric", None)
    return {"data": row.fingerprint, "metric": row.metric} | settings


def _group(rows: Sequence[Row]) -> list[list[Row]]:
    """A run that has not got as far as its data joins those that were asked the same."""

    def asked(row: Row) -> Values:
        return {key: value for key, value in row.asked.items() if changes_the_question(key)}

    groups: list[list[Row]] = []
    for row in sorted(rows, key=lambda row: row.metric is None):
        key = _question if row.metric else asked
        if group := next((group for group in groups if key(group[0]) == key(row)), None):
            group.append(row)
        else:
            groups.append([row])
    return groups


def _title(row: Row, apart: Sequence[str]) -> str:
    settings = row.settings
    source = next((settings[f"data.{name}"] for name in SOURCES if f"data.{name}" in settings), "")
    parts = [Path(source).name]
    if row.metric:
        parts += [f"{settings.get('task.kind')} task", f"{settings.get('split.kind')} split"]
        parts += [row.metric] if "metric" in apart else []
    shown = ("data", "metric", "task.kind", "split.kind")
    parts += [f"{key}={format_value(settings[key])}" for key in apart if key in settings and key not in shown]
    if "data" in apart and row.fingerprint:
        parts[0] += f" ({row.fingerprint[:6]})"
    return ", ".join(parts)


def _labelled(rows: list[Row]) -> list[Row]:
    """Runs of no sweep are named by the keys that were set for any of them and that differ."""
    given = {"model.layer", "sampler.kind"}.union(*(row.asked for row in rows))
    keys = [key for key in differing([row.settings for row in rows]) if key in given]
    keys = [key for key in keys if not changes_the_question(key)] or ["model.layer", "sampler.kind"]
    keys.sort(key=lambda key: key not in ("model.layer", "sampler.kind"))
    values = [{key: row.settings[key] for key in keys if key in row.settings} for row in rows]
    return [
        row if row.label else replace(row, values=own, label=describe(own))
        for row, own in zip(rows, values, strict=True)
    ]


def _ranked(rows: list[Row], title: str, target: float | None) -> Group:
    metric = rows[0].metric
    sign = -1 if metric in LOWER_IS_BETTER else 1
    # The sort is stable: of equal scores the earlier run wins.
    rows = sorted(rows, key=lambda row: (row.status != "finished", row.val is None, -sign * (row.val or 0)))
    if target is None and (best := rows[0].val) is not None:
        target = float(f"{best - sign * TARGET_SLACK * abs(best):.3g}")
    ranked = (
        replace(
            row,
            rank=place if row.status == "finished" and row.val is not None else None,
            seconds_to_target=None if target is None else _seconds_to(row, target, sign),
        )
        for place, row in enumerate(rows, 1)
    )
    return Group(title, metric, target, tuple(ranked))


def _seconds_to(row: Row, target: float, sign: int) -> float | None:
    """The mean over the repeats, if each of them got there."""
    times = [seconds for curve in row.curves if (seconds := curve.seconds_to(target, sign)) is not None]
    return fmean(times) if times and len(times) == len(row.curves) else None


def _hardware(device: str) -> str:
    """Two cards of one model are alike: "cuda:1 (NVIDIA H100)" is "(NVIDIA H100)"."""
    return device.partition(" ")[2] or device
