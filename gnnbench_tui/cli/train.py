"""`gnnbench` with no command: the workbench, or a headless run."""

import sys
from typing import Annotated

import typer

from gnnbench.errors import InputError
from gnnbench.runs.torchrun import world_size
from gnnbench_tui.cli.options import Detach, Foreground, Json, Overrides, Preset, chosen_config


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"gnnbench {version('gnnbench-tui')}")
        raise typer.Exit


def train(
    context: typer.Context,
    preset: Preset = None,
    overrides: Overrides = None,
    as_json: Json = False,
    detach: Detach = False,
    foreground: Foreground = False,
    tui: Annotated[bool, typer.Option("--tui", help="Open the workbench on these settings.")] = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Train graph neural networks. With no arguments, open the workbench; with --preset, train headless."""
    has_settings, headless = preset is not None or bool(overrides), as_json or detach or foreground
    if command := context.invoked_subcommand:
        if has_settings or headless or tui:
            raise InputError(f"Options go after the command: gnnbench {command} --help lists those it takes.")
    elif tui and headless:
        raise InputError("--json, --detach and --foreground are for headless runs. Leave out --tui.")
    elif tui or not (has_settings or headless):
        _open_workbench(preset, overrides or [])
    else:
        from gnnbench.runs.folder import create_run
        from gnnbench_tui.cli.follow import Mode, start

        mode = Mode(as_json, detach, foreground)
        if world_size() > 1:
            overrides = [*(overrides or ()), f"train.devices={world_size()}"]
        start(create_run(chosen_config(preset, overrides), preset), mode, context.obj)


def _open_workbench(preset: str | None, overrides: list[str]) -> None:
    settings = None
    if preset is not None or overrides:
        from gnnbench.config.data import SOURCES

        names = {override.partition("=")[0].strip().lower() for override in overrides}
        if preset is None and names.isdisjoint(f"data.{source}" for source in SOURCES):
            preset = "demo"
        settings = chosen_config(preset, overrides).as_dict()
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(
            "The workbench needs a terminal (ssh -t gives one). To train without: gnnbench --preset demo"
        )
    from gnnbench_tui.app import run_workbench

    run_workbench(settings, preset)
