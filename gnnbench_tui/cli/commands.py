"""The list of commands, and how an error becomes a message and an exit code."""

import gc
import io
import sys

import typer

from gnnbench.errors import InputError, RunError
from gnnbench.runs.processes import Child
from gnnbench_tui.cli import compare, doctor, inspect, new, plan, predict, presets, runs, sweep, train
from gnnbench_tui.cli.output import say

app = typer.Typer(pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]})
app.callback(invoke_without_command=True)(train.train)
app.command("presets")(presets.presets)
app.command("runs")(runs.runs)
app.command("attach")(runs.attach)
app.command("stop")(runs.stop)
app.command("pause")(runs.pause)
app.command("resume")(runs.resume)
app.command("rm")(runs.rm)
app.command("new")(new.new)
app.command("inspect")(inspect.inspect)
app.command("plan")(plan.plan)
app.command("predict")(predict.predict)
app.command("sweep")(sweep.sweep)
app.command("sweeps")(sweep.sweeps)
app.command("compare")(compare.compare)
app.command("doctor")(doctor.doctor)


def run(early: Child | None = None) -> None:
    """`early` is a supervisor that waits to be handed a run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="gnnbench", obj=early)
    except (InputError, RunError) as error:
        say(f"Error: {error}", "red")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Exception as error:
        from gnnbench.runs.failures import machine_trouble

        if not (trouble := machine_trouble(error)) and not isinstance(error, OSError):
            raise
        say(f"Error: {trouble or error}", "red")
        sys.exit(1)
    finally:
        gc.freeze()  # Spares the interpreter a last walk over every object.
