"""The Python interface."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from gnnbench.config.presets import read_preset
from gnnbench.config.schema import Config
from gnnbench.config.settings import Settings, build_config, flatten, merge, nest, overlay, tidy
from gnnbench.data.store import MANIFEST, save_dataset
from gnnbench.errors import InputError
from gnnbench.paths import home
from gnnbench.prediction import predict as prediction
from gnnbench.prediction.model import TrainedModel
from gnnbench.prediction.table import Predictions
from gnnbench.prediction.trained import open_trained
from gnnbench.runs.events import Result
from gnnbench.runs.folder import RunFolder, create_run, find_run
from gnnbench.runs.torchrun import world_size
from gnnbench.training.execute import execute, see_through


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
        settings["data"] = {"path": _kept(data, settings)}
    if world_size() > 1:
        raise InputError("Under torchrun, start the command: torchrun … -m gnnbench_tui --preset FILE")
    built = build_config(settings)
    folder = create_run(built, preset)
    return execute(folder) if built.train.devices == 1 else see_through(folder)


def load(run: Result | str | PathLike[str], repeat: int | None = None) -> TrainedModel:
    """A run's model, on the CPU. Of several seeds or folds it is the best on validation, or else `repeat`."""
    return TrainedModel(open_trained(_folder(run), repeat))


def predict(
    run: Result | str | PathLike[str],
    data: object = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    embeddings: bool = False,
    pairs: object = None,
    top: int | None = None,
    only: Sequence[object] = (),
    out: str | PathLike[str] | None = None,
    force: bool = False,
    repeat: int | None = None,
    device: str = "auto",
) -> Predictions:
    """What `gnnbench predict` does with the flags of these names.

    `data` is a file, a list of files or any object that `train` takes. `pairs` is a file or [n, 2] ids.
    """
    file = None if out is None else Path(out).expanduser()
    request = prediction.Request(
        data, _nested(overrides or {}), embeddings, pairs, top, only, file, force, repeat, device
    )
    return prediction.predict(_folder(run), request)


def _folder(run: Result | str | PathLike[str]) -> RunFolder:
    return find_run(
        run.run if isinstance(run, Result) else run if isinstance(run, str) else str(Path(run).absolute())
    )


def _nested(settings: Mapping[str, Any]) -> Settings:
    nested: Settings = {}
    for name, value in settings.items():
        nested = overlay(nested, nest(name, value))
    return tidy(nested, Path.cwd())


def _kept(data: object, settings: Settings) -> Path:
    """The object as a folder beside the runs, not in the cache: a run needs it to resume and to predict."""
    from gnnbench.data.objects import from_object  # It imports PyG, which takes seconds.

    given = flatten(settings)
    label = given.get("task.label", ())
    dataset = from_object(data, given.get("data.directed"), [label] if isinstance(label, str) else label)
    folder = home() / "datasets" / dataset.fingerprint
    if not (folder / MANIFEST).is_file():
        save_dataset(dataset, folder)
    return folder
