"""What can be done to a run, from its own screen and from the history alike."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from gnnbench.analysis.sweeps.control import remove_sweep, resume_sweep
from gnnbench.analysis.sweeps.folder import SweepFolder
from gnnbench.runs import control
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.state import LIVE, read_desire
from gnnbench_tui.bindings import bind
from gnnbench_tui.screens.dialogs import Confirm

if TYPE_CHECKING:
    from gnnbench_tui.app import Workbench

STEERING = [
    bind("p", "steer('pause')", "Pause", "Hold the trainer between two steps"),
    bind("r", "steer('resume')", "Resume", "Go on from the pause or the last checkpoint"),
    bind("s", "steer('stop')", "Stop", "Checkpoint and stop; again to end it at once"),
    bind("e", "steer('clone')", "Clone", "Clone this run's settings into the panels"),
    bind("D", "steer('remove')", "Delete", "Delete this run and its weights", show=False),
]
_WHEN = {
    "pause": ("running",),
    "resume": ("paused", "stopped", "failed", "lost"),
    "stop": LIVE,
    "remove": ("stopped", "finished", "failed", "lost"),
}


def can_steer(verb: object, status: str) -> bool:
    return status in _WHEN.get(str(verb), (status,))


def steer(app: "Workbench", verb: str, folder: RunFolder, then: Callable[[], object]) -> None:
    sweep = isinstance(folder, SweepFolder)

    def do(action: Callable[[Any], None]) -> None:
        with app.reporting():
            action(folder)
        then()

    match verb:
        case "clone":
            app.clone(folder)
        case "pause":
            do(control.pause)
        case "resume":
            do(resume_sweep if sweep else control.resume)
        case "stop" if read_desire(folder) == "stop":
            question = "It is saving a checkpoint. Ending it now loses the epochs since the one before."
            app.ask(Confirm("End it at once?", question), lambda _: do(partial(control.stop, force=True)))
        case "stop":
            do(control.stop)
        case "remove":
            question = f"{folder.id} would go for good, with its {'runs' if sweep else 'curves and weights'}."
            app.ask(Confirm("Delete it?", question), lambda _: do(remove_sweep if sweep else control.remove))
