"""The files of a run, each with one writer, and how runs are made and found."""

import json
import secrets
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gnnbench.errors import InputError, suggest
from gnnbench.paths import replacing, runs_dir

if TYPE_CHECKING:
    from gnnbench.config.schema import Config

FORMAT = 1
"""Raised whenever an older release would misread a folder."""


@dataclass(frozen=True)
class Manifest:
    """What was asked for. It never changes."""

    created: float
    preset: str | None
    settings: dict[str, Any]
    """The keys that were set, as `build_config` takes them."""
    sweep: str | None = None
    """The id of the sweep that made the run."""
    format: int = FORMAT


class _File:
    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, folder: RunFolder, owner: type) -> Path:
        return folder.path / self.name


@dataclass(frozen=True)
class RunFolder:
    path: Path

    noun = "run"

    # Written by whoever makes the run.
    manifest_file = _File("run.json")
    # Written by the supervisor.
    lock = _File("lock")
    state = _File("state.json")
    telemetry = _File("telemetry.jsonl")
    spare = _File("spare")
    # Written by the trainer.
    events = _File("events.jsonl")
    log = _File("trainer.log")
    resolved = _File("resolved.json")
    checkpoint = _File("checkpoint.safetensors")
    diagnostics = _File("diagnostics.json")
    result = _File("result.json")
    failure = _File("failure.json")
    tensorboard = _File("tensorboard")

    @property
    def id(self) -> str:
        return self.path.name

    def request(self, desire: str) -> Path:
        """An empty file, which needs no block: a run can be stopped on a full disk."""
        return self.path / f"{desire}.request"

    def repeat_dir(self, repeat: int) -> Path:
        return self.path / "repeats" / str(repeat)

    def manifest(self) -> Manifest:
        stored = read_json(self.manifest_file) or {}
        if isinstance(version := stored.get("format"), int) and version > FORMAT:
            raise InputError(f"Run {self.id} was made by a newer gnnbench. Upgrade to open it.")
        try:
            return Manifest(
                float(stored["created"]), stored["preset"], dict(stored["settings"]), stored.get("sweep")
            )
        except KeyError, TypeError, ValueError:
            raise InputError(
                f"{self.manifest_file} is missing or damaged, so the run's settings are unknown. "
                f"Restore the file, or remove the run with: gnnbench rm {self.id}"
            ) from None

    def config(self) -> Config:
        """The config as it was given, before defaults were chosen."""
        from gnnbench.config.settings import build_config

        return build_config(self.manifest().settings)


def create_run(config: Config, preset: str | None = None, sweep: str | None = None) -> RunFolder:
    settings = config.as_dict()
    # A run may be resumed from any working directory.
    settings["data"] |= {key: str(value.absolute()) for key, value in config.data if isinstance(value, Path)}
    if config.model.init_from:
        settings["model"]["init_from"] = lasting_ref(config.model.init_from)
    folder = RunFolder(runs_dir() / new_id())
    draft = RunFolder(folder.path.with_name(f".{folder.id}"))  # No reader meets a run without its settings.
    try:
        draft.path.mkdir(parents=True)
        write_json(draft.manifest_file, asdict(Manifest(time.time(), preset, settings, sweep)))
        draft.path.rename(folder.path)
    except OSError as error:
        with suppress(OSError):
            draft.path.rmdir()
        raise InputError(
            f"Cannot make a run in {runs_dir()}: {error.strerror}. "
            "Set GNNBENCH_HOME to a folder that you can write to and that has room."
        ) from None
    return folder


def all_runs() -> list[RunFolder]:
    """In no order. A name that starts with a dot is a run being made or removed."""
    paths = runs_dir().iterdir() if runs_dir().is_dir() else ()
    return [RunFolder(path) for path in paths if not path.name.startswith(".") and path.is_dir()]


def find_run(ref: str) -> RunFolder:
    """The run with this id or unique prefix of one, the `last` one made, or the one at this path."""
    if "/" in ref:
        folder = RunFolder(Path(ref).expanduser().resolve())
        if not folder.manifest_file.is_file():
            raise InputError(f"{ref} is not a run folder: it has no {folder.manifest_file.name}.")
        folder.manifest()
        return folder
    runs = all_runs()
    if not runs:
        raise InputError(f"There are no runs in {runs_dir()}. Start one with: gnnbench --preset demo")
    if ref == "last":
        return max(runs, key=_created)
    near = [run for run in runs if run.id == ref] or [run for run in runs if run.id.startswith(ref.lower())]
    if not ref or not near:
        raise InputError(f'There is no run "{ref}". {suggest(ref, ["last", *(run.id for run in runs)])}')
    if len(near) > 1:
        ids = ", ".join(sorted(run.id for run in near)[:8])
        raise InputError(f'"{ref}" starts {len(near)} runs, such as {ids}. Give more of the id.')
    return near[0]


def lasting_ref(ref: str) -> str:
    """A name that stays this run's: "last" or a prefix would come to mean another."""
    folder = find_run(ref)
    return folder.id if folder.path.parent == runs_dir() else str(folder.path)


def read_json(file: Path) -> dict[str, Any] | None:
    """None when the file is missing or damaged."""
    try:
        stored = json.loads(file.read_bytes())
    except OSError, ValueError:
        return None
    return stored if isinstance(stored, dict) else None


def write_json(file: Path, value: dict[str, Any]) -> None:
    with replacing(file) as temporary:
        temporary.write_text(json.dumps(value, indent=1))


def new_id() -> str:
    """Random from the first letter on, so that a short prefix is unique, and never a number to TOML."""
    letters = "abcdefghjkmnpqrstuvwxyz"
    return secrets.choice(letters) + "".join(secrets.choice(letters + "23456789") for _ in range(7))


def _created(folder: RunFolder) -> float:
    try:
        return folder.manifest().created
    except InputError:
        return 0
