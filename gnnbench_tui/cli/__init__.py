"""The `gnnbench` command. Each start loads every command's file, so those import what is heavy late."""

import sys

from gnnbench.runs.processes import start_owner


def main() -> None:
    # A trainer loads torch while the arguments are parsed and checked. If they are wrong, it just ends.
    early = start_owner(foreground="--foreground" in sys.argv) if _will_train(sys.argv[1:]) else None

    from gnnbench_tui.cli.commands import run

    run(early)


def _will_train(arguments: list[str]) -> bool:
    has_settings = any(argument.startswith(("--preset", "--set", "-p", "-s")) for argument in arguments)
    return has_settings and arguments[0].startswith("-") and {"--tui", "--help", "-h"}.isdisjoint(arguments)
