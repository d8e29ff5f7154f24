"""Making, resuming and removing a sweep. `runs.control` pauses and stops it."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

from pydantic import ValidationError

from gnnbench.analysis.comparison.labels import changes_the_question
from gnnbench.analysis.sweeps.axes import parse_axes
from gnnbench.analysis.sweeps.folder import PREFIX, SweepFolder, sweeps_dir
from gnnbench.analysis.sweeps.grid import MOST_RUNS, Design, expand
from gnnbench.config.settings import Settings, flatten, overlay, tidy
from gnnbench.errors import InputError, missing_extra
from gnnbench.runs import control
from gnnbench.runs.folder import Manifest, lasting_ref, new_id, write_json
from gnnbench.runs.processes import start_owner
from gnnbench.runs.queue import candidates
from gnnbench.runs.state import read_state, unwritable


def create_sweep(
    settings: Settings, vary: Sequence[str], trials: int = 0, preset: str | None = None, *, prune: bool = True
) -> SweepFolder:
    """A grid of the `vary` arguments over `settings`, or with `trials` a search of that length."""
    design = _pinned(
        Design(base=tidy(settings, Path.cwd()), axes=parse_axes(vary), trials=trials, prune=prune)
    )
    _check_search(design)
    expand(design)
    for device in {name.lower() for name in design.devices} - {"auto"}:
        candidates(device)  # Raises for a GPU that is not here.
    folder = SweepFolder(sweeps_dir() / f"{PREFIX}{new_id()[:6]}")
    try:
        folder.path.mkdir(parents=True)
        write_json(folder.manifest_file, asdict(Manifest(time.time(), preset, {})))
        write_json(folder.design, design.model_dump(mode="json"))
    except OSError as error:
        raise unwritable(folder, error) from None
    return folder


def read_design(folder: SweepFolder) -> Design:
    try:
        return Design.model_validate_json(folder.design.read_bytes())
    except OSError, ValidationError:
        raise InputError(f"{folder.design} is damaged. Restore it, or run: gnnbench rm {folder.id}") from None


def resume_sweep(folder: SweepFolder, *, foreground: bool = False) -> None:
    """Start the sweep, or go on with it. Runs that failed or were stopped get another turn."""
    if read_state(folder).alive:
        control.proceed(folder)
        return
    read_design(folder)
    folder.result.unlink(missing_ok=True)
    coordinator = start_owner(foreground=foreground, module="gnnbench.analysis.sweeps.coordinator")
    control.launch(folder, foreground=foreground, owner=coordinator)


def remove_sweep(folder: SweepFolder) -> None:
    """Delete a sweep that has ended, and its runs."""
    runs = folder.runs()
    control.remove(folder)
    for run in runs:
        control.remove(run)


def _check_search(design: Design) -> None:
    if not design.trials:
        if ranged := next((axis for axis in design.axes if axis.scale), None):
            raise InputError(
                f"{ranged.key} is a range, which is searched. Add --trials 20, or list values: A,B"
            )
        return
    if not 0 < design.trials <= MOST_RUNS:
        raise InputError(f"--trials must be from 1 to {MOST_RUNS:,}, not {design.trials:,}.")
    for axis in design.axes:
        if len(axis.values) > 1 and changes_the_question(axis.key):
            raise InputError(
                f"Scores under different values of {axis.key} cannot be compared, so a search cannot choose "
                "one. Vary it in a grid, without --trials."
            )
    if not find_spec("optuna"):
        raise missing_extra("search", "--trials")


def _pinned(design: Design) -> Design:
    """The sweep's own runs would change what `model.init_from = "last"` means."""
    key, base = "model.init_from", design.base
    if source := flatten(base).get(key):
        base = overlay(base, {"model": {"init_from": lasting_ref(str(source))}})
    axes = [
        axis.model_copy(update={"values": [lasting_ref(str(v)) for v in axis.values]})
        if axis.key == key
        else axis
        for axis in design.axes
    ]
    return design.model_copy(update={"base": base, "axes": axes})
