"""`gnnbench new`: a commented preset for the user's own files."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gnnbench.errors import InputError
from gnnbench_tui.cli.options import Json, Overrides
from gnnbench_tui.cli.output import console, print_json, say, showing_progress, table

if TYPE_CHECKING:
    from gnnbench.data.files.propose import Proposal

_MOST_COLUMNS = 40


def new(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Tables, a graph file, or their folder.")
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE.toml", help="Where to write it. By default it is printed."),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option("--label", "-l", metavar="COLUMN", help="What to predict. May be repeated."),
    ] = None,
    role: Annotated[
        list[str] | None,
        typer.Option("--role", metavar="COLUMN=ROLE", help="Correct a column's role. May be repeated."),
    ] = None,
    overrides: Overrides = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the preset if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Write a commented preset for your own files."""
    from functools import reduce

    from gnnbench.config.settings import overlay, parse_override
    from gnnbench.data.files.preset import preset_text
    from gnnbench.data.files.propose import propose
    from gnnbench.paths import replacing

    if out:
        _check_target(out, force)
    settings: dict[str, object] = reduce(overlay, map(parse_override, overrides or ()), {})
    with showing_progress() as progress:
        proposal = propose(files, label or (), settings, dict(map(_parse_role, role or ())), progress)
    if proposal.questions:
        raise InputError("\n".join(proposal.questions))
    text = preset_text(proposal, out.absolute().parent if out else Path.cwd())
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as temporary:
            temporary.write_text(text, encoding="utf-8")
    for note in proposal.notes:
        say(note, "yellow")
    if as_json:
        parts = {part: str(file) for part, file in proposal.parts.items()}
        print_json(asdict(proposal) | {"parts": parts, "preset": out and str(out)})
    elif out:
        _show(proposal)
        say(f"Wrote {out}. Train with: gnnbench --preset {shlex.quote(str(out))}")
    else:
        print(text, end="")


def _check_target(out: Path, force: bool) -> None:
    if out.suffix.lower() != ".toml" or out.is_dir():
        raise InputError(f"--out must name a .toml file, not {out}.")
    if out.exists() and not force:
        raise InputError(f"{out} exists. Choose another name, or pass --force to replace it.")


def _parse_role(text: str) -> tuple[str, str]:
    from gnnbench.config.data import COLUMN_ROLES
    from gnnbench.errors import suggest

    column, equals, role = text.rpartition("=")
    if not equals:
        raise InputError(f'--role "{text}" is not COLUMN=ROLE. An example: --role zip=category')
    if role.strip().lower() not in COLUMN_ROLES:
        raise InputError(f'There is no role "{role}". {suggest(role, COLUMN_ROLES)}')
    return column.strip(), role.strip().lower()


def _show(proposal: "Proposal") -> None:
    from gnnbench.config.settings import flatten, format_value
    from gnnbench_tui.cli.formats import clean

    screen = console()
    for view in proposal.tables:
        screen.print(
            clean(f"{view.file}: {view.rows:,} rows, one for each {view.key.removesuffix('_columns')}"),
            style="bold",
        )
        shown = (
            sorted(view.columns, key=lambda column: column.role != "label")
            if len(view.columns) > _MOST_COLUMNS
            else view.columns
        )
        screen.print(
            table(("Column", "Role", "Why"), ((c.name, c.role, c.reason) for c in shown[:_MOST_COLUMNS]))
        )
        if more := len(shown[_MOST_COLUMNS:]) + view.flags:
            screen.print(f"and {more:,} more columns", style="dim")
        screen.print()
    values = flatten(proposal.settings)
    chosen = (
        (key, format_value(values[key]), why)
        for key, why in proposal.reasons.items()
        if key in values and "_columns" not in key
    )
    screen.print(table(("Key", "Value", "Why"), chosen))
    if facts := proposal.facts:
        graphs = f"{facts.graphs:,} graphs, " * (facts.graphs > 1)
        screen.print(
            f"\n{graphs}{facts.nodes:,} nodes, {facts.edges:,} edges, {facts.features:,} node features"
        )
