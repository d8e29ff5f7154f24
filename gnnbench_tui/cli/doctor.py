"""`gnnbench doctor`."""

from dataclasses import asdict

import typer

from gnnbench_tui.cli.options import Json
from gnnbench_tui.cli.output import console, print_json, showing_progress, table

_STYLES = {"ok": "green", "note": "dim", "warning": "yellow", "problem": "red"}


def doctor(as_json: Json = False) -> None:
    """Say what this machine can do, and why not where it can't."""
    from rich.text import Text

    from gnnbench_tui.cli.checks import check_machine

    with showing_progress() as progress:
        progress("Loading torch and trying each device")
        checks = check_machine()
    if as_json:
        print_json([asdict(check) for check in checks])
    else:
        rows = [
            (Text(check.verdict, _STYLES[check.verdict]), check.subject, check.finding) for check in checks
        ]
        drawn, screen = table(["", "", ""], rows), console()
        drawn.show_header = False
        screen.print(drawn)
        # Below the table, where a command is not broken over lines.
        for advice in dict.fromkeys(check.advice for check in checks if check.advice):
            screen.print(f"\n{advice}", soft_wrap=True)
    if any(check.verdict == "problem" for check in checks):
        raise typer.Exit(1)
