"""A sweep's folder. It has a lock, a state and requests as a run's has, so the same code steers both."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gnnbench.errors import InputError, suggest
from gnnbench.paths import home, runs_dir
from gnnbench.runs.folder import RunFolder, read_json

PREFIX = "sweep-"
LAST = "last-sweep"


@dataclass(frozen=True)
class Trial:
    values: dict[str, Any]
    run: str | None = None
    """None until its turn comes."""

    @property
    def folder(self) -> RunFolder | None:
        """None too when the user has removed the run."""
        return RunFolder(path) if self.run and (path := runs_dir() / self.run).is_dir() else None


@dataclass(frozen=True)
class SweepFolder(RunFolder):
    """`resolved` lists the trials once they are checked against the data, and `result` names the winners."""

    noun = "sweep"

    @property
    def design(self) -> Path:
        return self.path / "design.json"

    def trials(self) -> list[Trial]:
        return [Trial(**trial) for trial in (read_json(self.resolved) or {}).get("trials", ())]

    def runs(self) -> list[RunFolder]:
        return [run for trial in self.trials() if (run := trial.folder)]

    def notes(self) -> list[str]:
        return list((read_json(self.resolved) or {}).get("notes", ()))

    def winners(self) -> list[str]:
        """The runs that validation chose. There are none before every run has had its turn."""
        return list((read_json(self.result) or {}).get("winners", ()))


def sweeps_dir() -> Path:
    return home() / "sweeps"


def pruned_mark(run: RunFolder) -> Path:
    return run.path / "pruned"


def all_sweeps() -> list[SweepFolder]:
    """Newest first."""
    designs = sorted(sweeps_dir().glob(f"{PREFIX}*/design.json"), key=os.path.getmtime, reverse=True)
    return [SweepFolder(design.parent) for design in designs]


def names_sweep(ref: str) -> bool:
    return "/" not in ref and (ref == LAST or ref.lower().startswith(PREFIX))


def find_sweep(ref: str) -> SweepFolder:
    """The sweep with this id or unique prefix of one, or the `last-sweep` made."""
    sweeps = all_sweeps()
    if not sweeps:
        raise InputError(
            "There are no sweeps. Start one with: gnnbench sweep -p demo --vary sampler.kind=all"
        )
    near = sweeps[:1] if ref == LAST else [sweep for sweep in sweeps if sweep.id.startswith(ref.lower())]
    if not near:
        raise InputError(f'There is no sweep "{ref}". {suggest(ref, [LAST, *(s.id for s in sweeps)])}')
    if len(near) > 1:
        raise InputError(f'"{ref}" starts {len(near)} sweeps, such as {near[0].id}. Give more of the id.')
    return near[0]
