"""Which trial comes next. The lanes of a sweep share one agenda, and it keeps the list of trials on disk."""

import threading
from dataclasses import asdict, dataclass, replace

from gnnbench.analysis.comparison.rows import Row, read_row
from gnnbench.analysis.sweeps.axes import DEVICE
from gnnbench.analysis.sweeps.control import read_design
from gnnbench.analysis.sweeps.folder import SweepFolder, Trial, pruned_mark
from gnnbench.analysis.sweeps.grid import configure
from gnnbench.analysis.sweeps.pruning import Bars, median_bars
from gnnbench.runs.folder import RunFolder, create_run, write_json
from gnnbench.runs.queue import Device, candidates
from gnnbench.runs.view import RunView


@dataclass(frozen=True)
class Turn:
    run: RunFolder
    bars: Bars


class Agenda:
    def __init__(self, folder: SweepFolder) -> None:
        self.design = design = read_design(folder)
        self._folder, self._notes = folder, folder.notes()
        self._lock = threading.Lock()
        self._trials = folder.trials()
        self._waiting = [place for place, trial in enumerate(self._trials) if not _is_settled(trial)]
        self._unproposed = max(design.trials - len(self._trials), 0)
        self._ended: dict[int, Row] = {}
        self._under_way: dict[str, int] = {}
        self._candidates = {name: candidates(name.lower()) for name in design.devices}

    @property
    def devices(self) -> list[Device]:
        return list(dict.fromkeys(device for found in self._candidates.values() for device in found))

    def rivals(self, device: Device) -> list[Device]:
        """The devices that could train what `device` would take next. None could if there is nothing left."""
        with self._lock:
            place = self._next(device)
            return self.devices * bool(self._unproposed) if place is None else self._devices_for(place)

    def take(self, device: Device) -> Turn | None:
        with self._lock:
            if self._next(device) is None and self._unproposed:
                self._propose()
            if (place := self._next(device)) is None:
                return None
            self._waiting.remove(place)
            trial = self._trials[place]
            if run := trial.folder:
                bars: Bars = []  # The trainer no longer knows its best score so far.
            else:
                config = configure(self.design.base, trial.values)[1]
                run, bars = create_run(config, self._folder.manifest().preset, self._folder.id), self._bars()
                self._trials[place] = replace(trial, run=run.id)
                trials = [asdict(trial) for trial in self._trials]
                write_json(self._folder.resolved, {"trials": trials, "notes": self._notes})
            self._under_way[run.id] = place
            return Turn(run, bars)

    def give_back(self, turn: Turn) -> None:
        with self._lock:
            del self._under_way[turn.run.id]

    def _devices_for(self, place: int) -> list[Device]:
        return self._candidates[self._trials[place].values.get(DEVICE, self.design.devices[0])]

    def _next(self, device: Device) -> int | None:
        return next((place for place in self._waiting if device in self._devices_for(place)), None)

    def _propose(self) -> None:
        from gnnbench.analysis.sweeps.search import propose

        values = propose(self.design, [trial.values for trial in self._trials], self._outcomes())
        self._unproposed = 0 if values is None else self._unproposed - 1
        if values is not None:
            self._waiting.append(len(self._trials))
            self._trials.append(Trial(values))

    def _bars(self) -> Bars:
        if not (self.design.trials and self.design.prune):
            return []
        finished = [row for row in self._outcomes() if row.status == "finished" and row.curves]
        return median_bars([row.curves[0] for row in finished], finished[0].metric) if finished else []

    def _outcomes(self) -> list[Row]:
        skipped = {*self._waiting, *self._under_way.values(), *self._ended}
        for place, trial in enumerate(self._trials):
            if place not in skipped and (run := trial.folder):
                view = RunView(run)
                view.poll()
                self._ended[place] = replace(read_row(view), values=trial.values)
        return [self._ended[place] for place in sorted(self._ended)]


def _is_settled(trial: Trial) -> bool:
    run = trial.folder
    return run is not None and (run.result.exists() or pruned_mark(run).exists())
