"""The Python interface."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from gnnbench.config.presets import read_preset
from gnnbench.config.schema import Config
from gnnbench.config.settings import Settings, build_config, merge, nest, overlay, tidy
from gnnbench.data.objects import from_object
from gnnbench.data.store import MANIFEST, save_dataset, with_fingerprint
from gnnbench.paths import home
from gnnbench.runs.events import Result
from gnnbench.runs.folder import create_run
from gnnbench.training.execute import execute


def train(
    config: Config | Mapping[str, Any] | str | PathLike[str] | None = None,
    data: object = None,
    *,
    overrides: Mapping[str, Any] | None = None,
) -> Result:
    """Train in this process and return what `--json` prints. The run is stored, and can be watched, like any other.

    `config` is a preset's name or file, or settings such as `{"model": {"layer": "gat"}}`. `data` replaces its
    dataset with a PyG `Data`, a PyG dataset, a list of `Data` or a networkx graph. `overrides` are what `--set`
    gives, such as `{"train.epochs": 50}`.
    """
    preset = None
    if isinstance(config, str | PathLike):
        preset = str(config)
        settings = read_preset(preset)
    else:
        settings = config.as_dict() if isinstance(config, Config) else _nested(config or {})
    settings = merge(settings, _nested(overrides or {}))
    if data is not None:
        directed = settings.get("data", {}).get("directed")
        settings["data"] = {"path": _kept(data, directed)}
    return execute(create_run(build_config(settings), preset))


def _nested(settings: Mapping[str, Any]) -> Settings:
    nested: Settings = {}
    for name, value in settings.items():
        nested = overlay(nested, nest(name, value))
    return tidy(nested, Path.cwd())


def _kept(data: object, directed: bool | None) -> Path:
    """The object as a folder beside the runs, not in the cache: a run needs it to resume and to predict."""
    dataset = with_fingerprint(from_object(data, directed))
    folder = home() / "datasets" / dataset.fingerprint
    if not (folder / MANIFEST).is_file():
        save_dataset(dataset, folder)
    return folder
