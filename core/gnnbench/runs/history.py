"""One line about each run, read without folding its events."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gnnbench.errors import InputError
from gnnbench.runs.folder import Manifest, RunFolder, all_runs, read_json
from gnnbench.runs.lines import last_bytes
from gnnbench.runs.state import State, Status, read_state

_POSITION = re.compile(rb'(?s:.*)"repeat":(\d+),"epoch":(\d+),')


@dataclass(frozen=True)
class Summary:
    folder: RunFolder
    state: State
    created: float
    preset: str | None
    settings: dict[str, dict[str, Any]]
    """With every default, once the trainer has chosen them."""
    repeat: int
    epoch: int
    metric: str | None = None
    val: float | None = None
    test: float | None = None
    test_std: float | None = None
    seconds_per_epoch: float | None = None
    peak_memory_bytes: int | None = None

    @property
    def id(self) -> str:
        return self.folder.id

    @property
    def status(self) -> Status:
        return self.state.status

    @property
    def dataset(self) -> str:
        data = self.settings.get("data", {})
        sources = (data.get(key) for key in ("name", "path", "edges", "molecules"))
        return next((Path(source).name for source in sources if source), "")

    @property
    def task(self) -> str:
        return str(self.settings.get("task", {}).get("kind", ""))

    @property
    def sampler(self) -> str:
        return str(self.settings.get("sampler", {}).get("kind", ""))

    @property
    def layer(self) -> str:
        return str(self.settings.get("model", {}).get("layer", ""))


def list_runs() -> list[Summary]:
    """Newest first."""
    return sorted(map(summarise, all_runs()), key=lambda summary: summary.created, reverse=True)


def summarise(folder: RunFolder) -> Summary:
    state = read_state(folder)
    try:
        manifest = folder.manifest()
    except InputError as error:
        manifest = Manifest(0, None, {})
        state = state if state.alive else State(status="lost", message=str(error))
    settings = (read_json(folder.resolved) or {}).get("config", manifest.settings)
    position = _POSITION.match(last_bytes(folder.events, 1 << 15))
    repeat, epoch = map(int, position.groups()) if position else (0, 0)
    # A list of a sweep's test scores would invite choosing by them.
    scores = _scores(folder) | ({"test": None, "test_std": None} if manifest.sweep else {})
    return Summary(folder, state, manifest.created, manifest.preset, settings, repeat, epoch, **scores)


def _scores(folder: RunFolder) -> dict[str, Any]:
    """Picked from the JSON as it is: building a thousand Results would be most of the time."""
    result = read_json(folder.result) or {}
    try:
        val, test = result["val"][result["metric"]], result["test"][result["metric"]]
        numbers = {"val": val["mean"], "test": test["mean"], "test_std": test["std"]}
        costs = {key: result[key] for key in ("metric", "seconds_per_epoch", "peak_memory_bytes")}
        return costs | {key: None if value is None else float(value) for key, value in numbers.items()}
    except KeyError, TypeError, ValueError:
        return {}
