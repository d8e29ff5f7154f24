"""`gnnbench compare`, and the options that it shares with `sweep`."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gnnbench.analysis.sweeps.folder import SweepFolder
from gnnbench.errors import InputError
from gnnbench_tui.cli.options import Json, Runs, find_run_or_sweep
from gnnbench_tui.cli.output import console, print_json, say, showing_progress

if TYPE_CHECKING:
    from gnnbench.analysis.comparison.rows import Row
    from gnnbench.analysis.comparison.table import Comparison

Reveal = Annotated[
    bool,
    typer.Option("--reveal-test", help="Show the test score of each run of a sweep, not the winner's alone."),
]
Target = Annotated[
    float | None,
    typer.Option(
        metavar="SCORE", help="Time the runs to this validation score. By default 5% short of the best."
    ),
]
Exports = Annotated[
    list[Path] | None,
    typer.Option(
        "--export",
        "--out",
        "-o",
        metavar="FILE",
        help="Write the table (.csv, .md, .tex) or the curves (.png, .svg, .pdf). May be repeated.",
    ),
]
Force = Annotated[bool, typer.Option("--force", "-f", help="Let --export replace a file.")]


@dataclass(frozen=True)
class Report:
    """How a comparison is to be shown."""

    reveal: bool = False
    target: float | None = None
    exports: tuple[Path, ...] = ()
    force: bool = False
    curves: bool = False

    def check(self) -> None:
        """Before the work, so that a slip costs nothing."""
        from gnnbench.analysis.comparison.export import check_destination

        if self.target is not None and not math.isfinite(self.target):
            raise InputError(f"--target must be a validation score such as 0.8, not {self.target}.")
        for file in self.exports:
            check_destination(file, overwrite=self.force)

    def show(self, comparison: "Comparison", as_json: bool, **about: Any) -> None:
        from gnnbench.analysis.comparison.export import export
        from gnnbench_tui.cli.comparison import print_comparison

        if as_json:
            runs = [
                _as_json(row, self.curves) | {"group": group.title, "target": group.target}
                for group in comparison.groups
                for row in group.rows
            ]
            print_json(
                about | {"comparable": len(comparison.groups) < 2, "runs": runs, "notes": comparison.notes}
            )
        else:
            print_comparison(console(), comparison, curves=self.curves)
        for file in dict.fromkeys(self.exports):
            export(comparison, file, overwrite=self.force)
            say(f"Wrote {file}", "dim")


def compare(
    refs: Runs,
    as_json: Json = False,
    target: Target = None,
    reveal: Reveal = False,
    exports: Exports = None,
    force: Force = False,
    curves: Annotated[bool, typer.Option(help="Show the validation curves too.")] = True,
    gradients: Annotated[
        bool, typer.Option(help="Measure the gradient variance of runs that lack it.")
    ] = True,
) -> None:
    """Rank runs, or the runs of a sweep, by validation, beside what each cost."""
    from gnnbench.analysis.comparison import table
    from gnnbench.analysis.comparison.gradients import measure_missing
    from gnnbench.analysis.sweeps.view import SweepView

    report = Report(reveal, target, tuple(exports or ()), force, curves)
    report.check()
    found = list(dict.fromkeys(map(find_run_or_sweep, refs)))
    runs = [run for one in found for run in (one.runs() if isinstance(one, SweepFolder) else [one])]
    if not runs:
        raise InputError(f"{found[0].id} has no runs yet. Watch it with: gnnbench attach {found[0].id}")
    if gradients:
        with showing_progress() as progress:
            measure_missing(runs, progress)
    if len(found) == 1 and isinstance(found[0], SweepFolder):
        view = SweepView(found[0])
        view.poll()
        comparison = view.comparison(reveal=reveal, target=target)
    else:
        comparison = table.compare(runs, reveal=reveal, target=target)
    report.show(comparison, as_json)


def _as_json(row: "Row", curves: bool) -> dict[str, Any]:
    from gnnbench.analysis.comparison.export import COSTS

    def scores(mean: float | None, std: float | None) -> dict[str | None, Any] | None:
        return None if mean is None else {row.metric: {"mean": mean, "std": std}}

    return {
        **{
            name: getattr(row, name)
            for name in ("run", "status", "rank", "label", "values", "metric", "repeats")
        },
        "sampler": row.settings.get("sampler.kind"),
        "layer": row.settings.get("model.layer"),
        "val": scores(row.val, row.val_std),
        "test": scores(row.test, row.test_std),
        **{name: getattr(row, name) for name in COSTS},
        **({"message": row.message} if row.message else {}),
        **({"curve": vars(row.curve)} if curves else {}),
    }
