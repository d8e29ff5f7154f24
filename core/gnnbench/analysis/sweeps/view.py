"""What a sweep looks like now, for whoever follows it."""

from dataclasses import replace

from gnnbench.analysis.comparison.labels import describe
from gnnbench.analysis.comparison.rows import Row, read_row
from gnnbench.analysis.comparison.table import Comparison, tabulate
from gnnbench.analysis.sweeps.control import read_design
from gnnbench.analysis.sweeps.folder import SweepFolder, Trial
from gnnbench.runs.state import State, read_state
from gnnbench.runs.view import RunView


class SweepView:
    """Call `poll`, then read the attributes."""

    def __init__(self, folder: SweepFolder) -> None:
        self.folder = folder
        self.design = read_design(folder)
        self.state = State(status="queued")
        self.trials: list[Trial] = []
        self.rows: dict[str, Row] = {}
        """By run, in the order that they started."""
        self._views: dict[str, RunView] = {}

    def poll(self) -> bool:
        """Take in what is new, and say whether there was anything."""
        before = self.state, self.trials
        self.state = read_state(self.folder)  # First, so that an ended sweep is read whole.
        self.trials = self.folder.trials()
        changed = before != (self.state, self.trials)
        for trial in self.trials:
            if not trial.run or (trial.run in self.rows and trial.run not in self._views):
                continue
            if not (run := trial.folder):
                self._views.pop(trial.run, None)
                self.rows.pop(trial.run, None)
                continue
            view = self._views.get(run.id) or self._views.setdefault(run.id, RunView(run))
            if view.poll() or run.id not in self.rows:
                changed = True
                self.rows[run.id] = replace(read_row(view), values=trial.values, label=describe(trial.values))
            if self.rows[run.id].status in ("finished", "pruned"):
                del self._views[run.id]  # Nothing more can happen to it.
        return changed

    @property
    def total(self) -> int:
        """0 until the trials of a grid have been checked against the data."""
        return len(self.trials) if self.state.status == "finished" else self.design.trials or len(self.trials)

    @property
    def ended(self) -> list[Row]:
        return [row for row in self.rows.values() if row.has_ended]

    @property
    def active(self) -> list[RunView]:
        return [view for view in self._views.values() if view.state.alive]

    def comparison(self, *, reveal: bool = False, target: float | None = None) -> Comparison:
        return tabulate(list(self.rows.values()), self.folder.notes(), reveal=reveal, target=target)
