"""New data in the shape of the training data: the same column roles, feature layout and classes."""

from dataclasses import replace

import numpy as np

from gnnbench.cache import digest
from gnnbench.config.facts import Level
from gnnbench.config.tasks import EdgeTask, GraphTask, NodeTask
from gnnbench.dataset import Column, Dataset, Matrix, Table
from gnnbench.errors import InputError
from gnnbench.examples import Examples
from gnnbench.features.encoders import TableEncoder
from gnnbench.prediction.ids import positions
from gnnbench.prediction.trained import Trained
from gnnbench.tasks.build import supervise
from gnnbench.tasks.labels import read_labels, renumber
from gnnbench.training.experiment import Experiment
from gnnbench.training.stored import TableOutline

UNKNOWN_CLASS = -1


def new_experiment(trained: Trained, source: Dataset) -> Experiment:
    outline = trained.outline
    config, task, target = trained.config, trained.config.task, trained.target
    encoders, labels = trained.fitted.encoders, {task.kind: target.names}
    tables = {
        f"{level}s": _conformed(source.table(level), table, encoder, labels.get(level, ()), level)
        for (level, table), encoder in zip(outline.tables.items(), vars(encoders).values(), strict=True)
    }
    notes = tuple(note for _, own in tables.values() for note in own)
    dataset = replace(
        source,
        **{key: table for key, (table, _) in tables.items()},  # type: ignore[arg-type]
        notes=source.notes + notes,
        fingerprint=digest(source.fingerprint, trained.fingerprint),
    )
    computed = task.kind == "node" and target.names[0] not in outline.tables["node"].roles
    if computed or not isinstance(task, NodeTask | EdgeTask | GraphTask):
        made = supervise(config, dataset)
        return Experiment(config, dataset, made.dataset, made.examples, target, made.labels, trained.metric)
    table = dataset.table(task.kind)
    values = np.column_stack([_label_values(trained, task, name, table) for name in target.names])
    seeds = dataset.edge_index.T if task.kind == "edge" else np.arange(table.rows)[:, None]
    examples = Examples(task.kind, np.ascontiguousarray(seeds, np.int32), ~np.isnan(values).all(1))
    return Experiment(config, dataset, dataset, examples, target, values, trained.metric)


def _conformed(
    table: Table, outline: TableOutline, encoder: TableEncoder, labels: tuple[str, ...], level: Level
) -> tuple[Table, list[str]]:
    """Columns take their names and roles from training, in any letter case. Any others are left out."""
    spelling = {name.casefold(): name for name in table.columns}
    columns = {}
    for name, role in outline.roles.items():
        role = "label" if name in labels else role
        column = table.columns.get(name) or table.columns.get(spelling.get(name.casefold(), name))
        if column is not None:
            columns[name] = replace(column, role=role)
        elif role == "weight":
            raise InputError(f'The model was trained with {level} weights "{name}", which this data lacks.')
    columns |= {
        known.name: _respelled(columns[known.name], known.categories)
        for known in encoder.categories
        if known.name in columns
    }
    matrix, width, notes = table.matrix, encoder.matrix_width, []
    if matrix is None and outline.matrix_columns:
        table = _with_word_columns(table, outline.matrix_columns)
        matrix = table.matrix
    if matrix is not None and width:
        place = _feature_places(table, outline)
        if place is not None:
            matrix, dropped = _rearranged(matrix, place, width)
            if dropped:
                notes.append(f"Left out {dropped:,} {level} features that the model has never seen.")
    return replace(table, matrix=matrix, columns=columns), notes


def _with_word_columns(table: Table, words: tuple[str, ...]) -> Table:
    """A bag of words that is written as columns, of which a later file may have only a few."""
    present = tuple(name for name in words if name in table.columns)
    if not present:
        return table
    matrix = np.nan_to_num(np.stack([table.columns[name].values for name in present], 1, dtype=np.float32))
    return replace(table, matrix=matrix, matrix_columns=present)


def _respelled(column: Column, known: tuple[str, ...]) -> Column:
    """Its categories in the letter case that training had."""
    codes, own = column.as_categories()
    spelling = {name.casefold(): name for name in known} | {name: name for name in known}
    return Column(column.role, codes, tuple(spelling.get(n) or spelling.get(n.casefold(), n) for n in own))


def _feature_places(table: Table, outline: TableOutline) -> np.ndarray | None:
    """Each column's place in the training matrix, or -1. None leaves the matrix for the encoder to check."""
    if table.matrix_columns is None or outline.matrix_columns in (None, table.matrix_columns):
        return None
    return positions(np.array(table.matrix_columns), np.array(outline.matrix_columns))


def _rearranged(matrix: Matrix, place: np.ndarray, width: int) -> tuple[Matrix, int]:
    """Also returns how many columns had no place."""
    from scipy.sparse import csr_array

    kept = np.flatnonzero(place >= 0)
    ones, ends = np.ones(len(kept), np.float32), (kept.astype(np.int32), place[kept].astype(np.int32))
    moved = csr_array(matrix) @ csr_array((ones, ends), shape=(len(place), width))
    moved.sort_indices()
    return moved, len(place) - len(kept)


def _label_values(
    trained: Trained, task: NodeTask | EdgeTask | GraphTask, name: str, table: Table
) -> np.ndarray:
    """Numbers, or the run's class numbers. NaN is a blank, and so is a column that is not there."""
    column, target = table.columns.get(name), trained.target
    if column is None:
        return np.full(table.rows, np.nan)
    if target.kind == "regression" or task.below is not None:
        return read_labels(task.model_copy(update={"loss": "mse"}), {name: column})[1][:, 0]
    return class_numbers(column, target.classes)


def class_numbers(column: Column, classes: tuple[str, ...]) -> np.ndarray:
    """Positions in `classes`, in any letter case. NaN is a blank, and any other class is UNKNOWN_CLASS."""
    codes, own = _respelled(column, classes).as_categories()
    numbers = renumber(codes, own, classes)
    return np.where(np.isnan(numbers) & (codes >= 0), UNKNOWN_CLASS, numbers)
