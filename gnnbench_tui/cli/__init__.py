"""The `gnnbench` command. Each start loads every command's file, so those import what is heavy late."""

import atexit
import os
import sys

from gnnbench.runs.processes import TRAINER, start_owner
from gnnbench.runs.torchrun import is_follower, world_size


def main() -> None:
    if is_follower():  # Rank 0 reads the arguments, and tells the others what to do.
        os.dup2(2, 1)  # Older gloo greets on stdout, which is shared with rank 0's result.
        os.execv(sys.executable, [sys.executable, "-P", "-m", TRAINER])
    if world_size() > 1 and "--foreground" not in sys.argv:
        sys.argv.append("--foreground")
    # A trainer loads torch while the arguments are parsed and checked. If they are wrong, it just ends.
    early = start_owner(foreground="--foreground" in sys.argv) if _will_train(sys.argv[1:]) else None

    status: list[object] = []
    atexit.register(_leave, status)  # The first to be registered is the last to run.

    from gnnbench_tui.cli.commands import run

    try:
        run(early)
    except SystemExit as end:
        status.append(end.code)
        raise


def _leave(status: list[object]) -> None:
    """All is done and closed by now, and taking torch apart would cost half a second."""
    if "torch" in sys.modules and status == [0]:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


def _will_train(arguments: list[str]) -> bool:
    has_settings = any(argument.startswith(("--preset", "--set", "-p", "-s")) for argument in arguments)
    return has_settings and arguments[0].startswith("-") and {"--tui", "--help", "-h"}.isdisjoint(arguments)
