"""`gnnbench presets`."""

from typing import Annotated

import typer

from gnnbench_tui.cli.formats import clean
from gnnbench_tui.cli.options import Json, complete_preset
from gnnbench_tui.cli.output import console, print_json, table


def presets(
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME", help="The preset to print.", autocompletion=complete_preset),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the shipped presets, or print one to copy and edit."""
    from gnnbench.config.presets import load_config, preset_names, preset_path, preset_summary

    if name is None:
        rows = [(preset, preset_summary(preset)) for preset in preset_names()]
        if as_json:
            print_json([{"name": preset, "summary": summary} for preset, summary in rows])
        else:
            console().print(table(["preset", "about"], rows))
        return
    config = load_config(name)
    if as_json:
        print_json(config.as_dict())
        return
    text, screen = clean(preset_path(name).read_text(encoding="utf-8-sig")), console()
    if screen.is_terminal:
        from rich.syntax import Syntax

        screen.print(Syntax(text.rstrip(), "toml", theme="ansi_dark", word_wrap=True))
    else:
        print(text, end="")
