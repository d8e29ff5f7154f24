"""Writing a finished run's predictions. The command does it, in a process of its own that may load torch."""

import shlex
import subprocess
import sys
from typing import TYPE_CHECKING

from rich.text import Text

from gnnbench.errors import InputError
from gnnbench.progress import Progress
from gnnbench.runs.folder import RunFolder
from gnnbench_tui.jobs import in_background
from gnnbench_tui.screens.dialogs import Ask, Read

if TYPE_CHECKING:
    from gnnbench_tui.app import Workbench

_HINT = (
    "For new data, name its files too. Also --embeddings, --top K, --pairs FILE, and --force to replace "
    "the file."
)


def ask_to_predict(
    app: "Workbench", folder: RunFolder, typed: str = "--out predictions.csv", why: str = ""
) -> None:
    """A refusal brings the line back as it was typed, with the reason."""

    def accept(text: str) -> None:
        try:
            arguments = shlex.split(text)
        except ValueError as error:
            raise InputError(f"{error}.") from None
        app.run_worker(_predict(app, folder, text, arguments))

    app.push_screen(Ask(f"gnnbench predict {folder.id}", Text(why, "bad") or _HINT, typed, accept))


async def _predict(app: "Workbench", folder: RunFolder, typed: str, arguments: list[str]) -> None:
    def command(_: Progress) -> subprocess.CompletedProcess[str]:
        words = [sys.executable, "-P", "-m", "gnnbench_tui", "predict", str(folder.path), *arguments]
        return subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )

    def say(words: str, style: str = "") -> None:
        app.notify(words, markup=False, timeout=60)

    say("Predicting…")
    if not (done := await in_background(command, say)):
        return
    app.clear_notifications()
    *log, outcome = done.stderr.splitlines() or [f"It ended with status {done.returncode}."]
    log = [line for line in log if line.endswith(".")]  # The notes, without the stages.
    if done.returncode:
        ask_to_predict(app, folder, typed, outcome)
    else:
        app.push_screen(
            Read("Predictions", Text(f"{outcome}\n"), Text(done.stdout), Text("\n".join(log), "muted"))
        )
