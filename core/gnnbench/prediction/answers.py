"""The three things that a model is asked for: predictions for rows, their embeddings, and new links."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import torch

from gnnbench.kernels.buffers import release
from gnnbench.prediction.ranking import top_links
from gnnbench.prediction.rows import NEW, SPLITS, Rows, embedded_rows, suggested_rows
from gnnbench.prediction.scoring import score_rows
from gnnbench.prediction.subject import Subject
from gnnbench.prediction.table import Cells, Predictions, Text
from gnnbench.prediction.trained import Trained

type Deliver = Callable[[Predictions], tuple[str, ...]]
"""Writes a table, and returns notes on the file."""


def predictions(subject: Subject, rows: Rows, deliver: Deliver, *, given: bool = False) -> Predictions:
    """They are scored while they are delivered. `given` rows are the user's pairs, and not the data's examples."""
    raw = compute(subject, rows)
    release()  # The table should not have to fit beside the layers' memory.
    outputs = subject.trained.fitted.objective.outputs(torch.from_numpy(raw))
    with ThreadPoolExecutor(1) as beside:
        scoring = beside.submit(score_rows, subject, rows, raw, outputs, given=given)
        table = _table(subject, rows, *_output_cells(subject.trained, raw, outputs))
        on_file, (scores, notes) = deliver(table), scoring.result()
    return replace(table, scores=scores, notes=table.notes + notes + on_file)


def embeddings(subject: Subject) -> Predictions:
    rows = embedded_rows(subject)
    vectors = compute(subject, rows, embeddings=True)
    if rows.order is not None:
        vectors = vectors[rows.order]
    table = _table(subject, rows, {}, {})
    columns = {f"embedding_{i}": column for i, column in enumerate(vectors.T)}
    return replace(table, cells={"id": table.cells["id"], **columns, **table.cells}, embeddings=vectors)


def suggestions(subject: Subject, k: int, only: np.ndarray | None) -> Predictions:
    pairs, ranks, raw = top_links(subject, k, only)
    outputs = subject.trained.fitted.objective.outputs(torch.from_numpy(raw[:, None]))
    first, rest = _output_cells(subject.trained, raw[:, None], outputs)
    return _table(subject, suggested_rows(subject, pairs), first, {"rank": ranks, **rest})


def compute(subject: Subject, rows: Rows, *, embeddings: bool = False) -> np.ndarray:
    """float32 [rows, width]: the head's raw scores, or its input. NaN for a molecule that could not be read."""
    wanted = np.ones(len(rows.seeds), bool)
    if subject.assembly.whole_graphs:
        has_nodes = np.diff(subject.experiment.dataset.node_ranges)[rows.seeds].all(1)
        wanted = has_nodes | ((rows.split >= 0) & (rows.split < NEW))
    result = None
    for chosen, predictor in subject.predictors(rows.seeds, rows.split, wanted):
        values = (predictor.embeddings()[:, 0] if embeddings else predictor.scores()).float().cpu().numpy()
        if len(chosen) == len(wanted):
            return values
        if result is None:
            result = np.full((len(wanted), values.shape[1]), np.nan, np.float32)
        result[chosen] = values
    return (
        np.full((len(wanted), subject.trained.target.outputs), np.nan, np.float32)
        if result is None
        else result
    )


def _output_cells(
    trained: Trained, raw: np.ndarray, outputs: np.ndarray
) -> tuple[dict[str, Cells], dict[str, Cells]]:
    """`prediction`, and the columns that back it up."""
    target, blank = trained.target, np.isnan(raw[:, 0])

    def named(codes: np.ndarray, names: tuple[str, ...] = target.classes) -> Text:
        return Text(np.where(blank, -1, codes), names)

    def each(prefix: str, names: tuple[str, ...]) -> dict[str, Cells]:
        return {f"{prefix}_{name}": column for name, column in zip(names, outputs.T, strict=True)}

    match target.kind:
        case "multiclass":
            return {"prediction": named(outputs.argmax(1))}, each("probability", target.classes)
        case "binary":
            # Confident links all round to a probability of 1, and the raw score still ranks them.
            score = {"score": raw[:, 0]} if trained.config.task.kind == "link" else {}
            found = named(outputs[:, 0] >= trained.threshold)
            return {"prediction": found}, {"probability": outputs[:, 0], **score}
        case "multilabel":
            sets, codes = np.unique(
                np.packbits(outputs >= trained.threshold, axis=1), axis=0, return_inverse=True
            )
            on = np.unpackbits(sets, axis=1, count=len(target.names)).astype(bool)
            lists = tuple("|".join(np.array(target.names)[row]) or "none" for row in on)
            return {"prediction": named(codes.ravel(), lists)}, each("probability", target.names)
    return {"prediction": outputs[:, 0]}, each("prediction", target.names) if target.outputs > 1 else {}


def _table(subject: Subject, rows: Rows, first: dict[str, Cells], rest: dict[str, Cells]) -> Predictions:
    trained = subject.trained
    several = len(trained.target.names) > 1
    labels = {f"label_{name}" if several else "label": cells for name, cells in rows.written.items()}
    cells = {"id": rows.keys["id"], **first, **rows.keys, **rest, **labels, "split": Text(rows.split, SPLITS)}
    if rows.order is not None:
        cells = {name: column[rows.order] for name, column in cells.items()}
    return Predictions(trained.folder.id, trained.repeat, trained.metric, cells, notes=subject.notes)
