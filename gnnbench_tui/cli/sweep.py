"""The commands that start and list sweeps. `attach`, `stop`, `resume` and `rm` take their ids too."""

from typing import Annotated

import typer

from gnnbench.analysis.sweeps.folder import all_sweeps
from gnnbench.errors import InputError
from gnnbench.runs.state import read_state
from gnnbench_tui.cli.compare import Exports, Force, Report, Reveal, Target
from gnnbench_tui.cli.follow import Mode, start
from gnnbench_tui.cli.formats import ago
from gnnbench_tui.cli.options import Detach, Foreground, Json, Overrides, Preset, complete_setting
from gnnbench_tui.cli.output import console, print_json, say, table

Vary = Annotated[
    list[str] | None,
    typer.Option(
        "--vary",
        "-v",
        metavar="KEY=A,B",
        help="Values to try, or LOW..HIGH with --trials. sampler.kind=all races the strategies. May be repeated.",
        autocompletion=complete_setting,
    ),
]


def sweep(
    preset: Preset = None,
    vary: Vary = None,
    overrides: Overrides = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, max=1000, metavar="N", help="Train each run on this many seeds.")
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Search this many settings with Optuna, not a grid."),
    ] = None,
    prune: Annotated[
        bool, typer.Option(help="In a search, end trials that validate poorly early on.")
    ] = True,
    target: Target = None,
    reveal: Reveal = False,
    exports: Exports = None,
    force: Force = False,
    as_json: Json = False,
    detach: Detach = False,
    foreground: Foreground = False,
) -> None:
    """Train many settings and rank them by validation."""
    from gnnbench.analysis.sweeps.control import create_sweep
    from gnnbench.config.presets import load_settings

    mode = Mode(as_json, detach, foreground, Report(reveal, target, tuple(exports or ()), force))
    if detach and mode.report != Report():
        raise InputError("--detach prints no table. Give its options to `gnnbench compare last-sweep` later.")
    mode.report.check()
    seeding = [f"train.seeds={list(range(seeds))}"] if seeds else []
    settings = load_settings(preset, [*(overrides or ()), *seeding])
    start(create_sweep(settings, vary or (), trials or 0, preset, prune=prune), mode)


def sweeps(as_json: Json = False) -> None:
    """List the sweeps, newest first."""
    from gnnbench.analysis.sweeps.control import read_design

    listed = [
        {
            "sweep": folder.id,
            "status": read_state(folder).status,
            "created": (manifest := folder.manifest()).created,
            "preset": manifest.preset,
            "vary": [axis.key for axis in design.axes],
            "finished": sum(run.result.exists() for run in folder.runs()),
            "total": design.trials or len(folder.trials()),
        }
        for folder in all_sweeps()
        for design in [read_design(folder)]
    ]
    if as_json:
        print_json(listed)
    elif not listed:
        say("There are no sweeps yet. Start one with: gnnbench sweep --preset demo --vary sampler.kind=all")
    else:
        console().print(
            table(["sweep", "status", "preset", "varies", "finished", "age"], map(_cells, listed), (4, 5))
        )


def _cells(sweep: dict) -> list[str]:
    return [
        sweep["sweep"],
        sweep["status"],
        (sweep["preset"] or "").rpartition("/")[2],
        " ".join(sweep["vary"]),
        f"{sweep['finished']}/{sweep['total']}",
        ago(sweep["created"]).removesuffix(" ago"),
    ]
