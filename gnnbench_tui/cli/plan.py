"""`gnnbench plan`."""

from contextlib import closing
from typing import Annotated

import typer

from gnnbench_tui.cli.options import Json, Overrides, Preset, chosen_config
from gnnbench_tui.cli.output import console, print_json, showing_progress

Gradients = Annotated[
    bool,
    typer.Option("--gradients", help="Measure the variance and bias of each strategy's gradient instead."),
]


def plan(
    preset: Preset = None, overrides: Overrides = None, as_json: Json = False, gradients: Gradients = False
) -> None:
    """Predict each sampling strategy's work, memory and time, before training."""
    from gnnbench.analysis.analyst import Analyst
    from gnnbench_tui.cli.reports import gradients_view, plan_view

    config = chosen_config(preset, overrides)
    with closing(Analyst()) as analyst, showing_progress() as progress:
        qualities = analyst.gradients(config, progress) if gradients else []
        estimates = [] if gradients else analyst.plan(config, progress)
    if as_json:
        print_json([row.model_dump(mode="json") for row in (*qualities, *estimates)])
    else:
        screen = console()
        screen.print(gradients_view(qualities) if gradients else plan_view(estimates, screen.width >= 130))
