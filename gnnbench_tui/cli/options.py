"""The arguments that several commands share, with their shell completion."""

from typing import TYPE_CHECKING, Annotated

import typer

from gnnbench.analysis.sweeps.folder import LAST, all_sweeps, find_sweep, names_sweep
from gnnbench.errors import InputError
from gnnbench.runs.folder import RunFolder, find_run

if TYPE_CHECKING:
    from gnnbench.config.schema import Config


def complete_preset(incomplete: str) -> list[tuple[str, str]]:
    from pathlib import Path

    from gnnbench.config.presets import preset_names, preset_summary

    shipped = [(name, preset_summary(name)) for name in preset_names()]
    typed = incomplete[: incomplete.rfind("/") + 1]
    files = [(typed + file.name, "") for file in sorted(Path(typed).expanduser().glob("*.toml"))]
    return [(name, summary) for name, summary in shipped + files if name.startswith(incomplete)]


def complete_setting(incomplete: str) -> list[tuple[str, str]]:
    from gnnbench.config.catalogue import CATALOGUE
    from gnnbench.config.keys import all_keys, choice_help
    from gnnbench.config.settings import format_value

    name, equals, _ = incomplete.partition("=")
    if not equals:
        offers = [(f"{key.name}=", key.help) for key in all_keys().values()]
    elif name == "data.name":
        offers = [(f"{name}={entry.name}", entry.summary) for entry in CATALOGUE]
    else:
        key = all_keys().get(name)
        values = () if key is None else (True, False) if key.type == "bool" else key.choices
        offers = [(f"{name}={format_value(value)}", choice_help(name, value)) for value in values]
    return [(text, summary) for text, summary in offers if text.startswith(incomplete)]


def complete_run(incomplete: str) -> list[tuple[str, str]]:
    from gnnbench.runs.history import list_runs

    offers = [("last", "The newest run"), *((run.id, run.status) for run in list_runs())]
    offers += [(LAST, "The newest sweep"), *((sweep.id, "A sweep") for sweep in all_sweeps())]
    return [(text, summary) for text, summary in offers if text.startswith(incomplete)]


Preset = Annotated[
    str | None,
    typer.Option(
        "--preset",
        "-p",
        metavar="NAME|FILE",
        help="A shipped preset, or a TOML file.",
        autocompletion=complete_preset,
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        "-s",
        metavar="KEY=VALUE",
        help="Change one key. May be repeated.",
        autocompletion=complete_setting,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Detach = Annotated[bool, typer.Option("--detach", help="Print the run's id and return at once.")]
Foreground = Annotated[
    bool, typer.Option("--foreground", help="End the run when this command ends, as Slurm and Docker expect.")
]

_RUN_HELP = 'The id of a run or a sweep, a unique prefix of one, "last" or "last-sweep".'
Run = Annotated[str, typer.Argument(metavar="RUN", help=_RUN_HELP, autocompletion=complete_run)]
Runs = Annotated[list[str], typer.Argument(metavar="RUN...", help=_RUN_HELP, autocompletion=complete_run)]


def find_run_or_sweep(ref: str) -> RunFolder:
    return find_sweep(ref) if names_sweep(ref) else find_run(ref)


def chosen_config(preset: str | None, overrides: list[str] | None) -> "Config":
    from gnnbench.config.presets import load_config

    if preset is None and not overrides:
        raise InputError(
            "Name what to train with --preset, such as --preset demo. `gnnbench presets` lists them."
        )
    return load_config(preset, overrides or ())
