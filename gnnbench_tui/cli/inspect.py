"""`gnnbench inspect`."""

from contextlib import closing

from gnnbench_tui.cli.options import Json, Overrides, Preset, chosen_config
from gnnbench_tui.cli.output import console, print_json, showing_progress


def inspect(preset: Preset = None, overrides: Overrides = None, as_json: Json = False) -> None:
    """Describe the graph and its split."""
    from gnnbench.analysis.analyst import Analyst
    from gnnbench_tui.cli.reports import inspection_view

    config = chosen_config(preset, overrides)
    with closing(Analyst()) as analyst, showing_progress() as progress:
        inspection = analyst.inspect(config, progress)
    if as_json:
        print_json(inspection.model_dump(mode="json"))
    else:
        console().print(inspection_view(inspection))
