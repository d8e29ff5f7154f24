"""From a run and what the user asks of it to a table, and to its file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from gnnbench.config.settings import Settings
from gnnbench.errors import InputError
from gnnbench.prediction import answers, sources
from gnnbench.prediction.rows import example_rows, find_rows, given_rows, link_rows
from gnnbench.prediction.subject import Subject, join
from gnnbench.prediction.table import Predictions
from gnnbench.prediction.trained import Trained, open_trained
from gnnbench.prediction.writing import check_destination, write
from gnnbench.progress import Progress, silent
from gnnbench.runs.folder import RunFolder
from gnnbench.runs.view import read_result
from gnnbench.training.devices import cuda_problem, set_up_device

DEFAULT_TOP = 10


@dataclass(frozen=True)
class Request:
    data: object = None
    """New data: a file, a list of files, or a PyG or networkx object."""
    changes: Settings = field(default_factory=dict)
    """To the run's `[data]`."""
    embeddings: bool = False
    pairs: object = None
    top: int | None = None
    only: Sequence[object] = ()
    """The ids of the nodes that `top` is for. By default it is for all."""
    out: Path | None = None
    overwrite: bool = False
    repeat: int | None = None
    device: str = "auto"


def predict(folder: RunFolder, request: Request, progress: Progress = silent) -> Predictions:
    trained = open_trained(folder, request.repeat)
    _check(trained, request)
    device = _device(trained, request.device)
    set_up_device(trained.config.train, device)
    files = sources.as_files(request.data)
    data = sources.new_data(trained, files, request.changes) if files or request.changes else None
    if request.out:
        inputs = [value for _, value in (*trained.config.data, *(data or ())) if isinstance(value, Path)]
        inputs += sources.as_files(request.pairs)
        check_destination(
            request.out, embeddings=request.embeddings, overwrite=request.overwrite, inputs=inputs
        )
    new = None
    if request.data is not None and not files:
        new = sources.read_object(trained, request.data)
    elif data:
        new = sources.read_new(trained, data, request.changes.get("data", {}), progress)
    return _answer(join(trained, new, device, progress), request, progress)


def _check(trained: Trained, request: Request) -> None:
    kind, ranks = trained.config.task.kind, request.top is not None or len(request.only) > 0
    asked = {"--embeddings": request.embeddings, "--pairs": request.pairs is not None, "--top": ranks}
    if len(chosen := [name for name, given in asked.items() if given]) > 1:
        raise InputError(f"{' and '.join(chosen)} ask for different tables. Give one of them.")
    about = f"run {trained.folder.id} predicts {kind} labels"
    if ranks and kind != "link":
        raise InputError(f'--top and --only suggest new links, and {about}. Train with task.kind = "link".')
    if request.top is not None and request.top < 1:
        raise InputError(f"--top must be at least 1, not {request.top}.")
    if request.pairs is not None and kind in ("node", "graph"):
        raise InputError(f"--pairs is for runs on links, edges or isomorphism, and {about}.")
    if request.pairs is not None and trained.shape.pair_features:
        raise InputError(
            f"Run {trained.folder.id} also reads each edge's own columns, which a pair lacks. "
            "Give the edges as new data instead of --pairs."
        )


def _device(trained: Trained, asked: str) -> torch.device:
    if asked == "auto":
        result = read_result(trained.folder)
        on_gpu = result and result.device.startswith("cuda") and cuda_problem("cuda") is None
        return torch.device("cuda:0" if on_gpu else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", asked):
        raise InputError(f'--device cannot be "{asked}". Choose from: auto, cpu, cuda, cuda:N.')
    if asked != "cpu" and (problem := cuda_problem(asked)):
        raise InputError(f"torch cannot use {asked}: {problem}. Use --device cpu, or see `gnnbench doctor`.")
    return torch.device("cuda:0" if asked == "cuda" else asked)


def _answer(subject: Subject, request: Request, progress: Progress) -> Predictions:
    def deliver(table: Predictions) -> tuple[str, ...]:
        if request.out is None:
            return ()
        progress(f"Writing {request.out.name}")
        return write(table, request.out)

    def delivered(table: Predictions) -> Predictions:
        return replace(table, notes=table.notes + deliver(table))

    if request.embeddings:
        return delivered(answers.embeddings(subject))
    if request.pairs is not None:
        rows = given_rows(subject, sources.read_pairs(request.pairs, progress))
        return answers.predictions(subject, rows, deliver, given=True)
    if subject.trained.config.task.kind != "link":
        return answers.predictions(subject, example_rows(subject), deliver)
    if subject.parts and not request.top and not len(request.only):
        return answers.predictions(subject, link_rows(subject), deliver)
    only = None
    if len(request.only):
        asked = np.array([str(name).encode() for name in dict.fromkeys(request.only)])
        only = find_rows(subject.experiment.source, "node", asked, 0, "--only")
    return delivered(answers.suggestions(subject, request.top or DEFAULT_TOP, only))
