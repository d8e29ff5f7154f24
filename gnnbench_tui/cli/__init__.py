"""The `gnnbench` command. Each start loads every command's file, so those import what is heavy late."""


def main() -> None:
    from gnnbench_tui.cli.commands import run

    run()
