"""Frames whose columns have roles, as the tables of a dataset."""

from dataclasses import replace

import numpy as np

from gnnbench.data.files.frames import Frame
from gnnbench.data.files.keys import KEY_ROLES
from gnnbench.data.files.roles import FLAG, Ties, per_graph
from gnnbench.data.files.splits import split_codes
from gnnbench.dataset import UNUSED, Column, Dataset, Matrix, Table
from gnnbench.errors import InputError


def to_table(frame: Frame | None, rows: int) -> Table:
    if frame is None:
        return Table(rows)
    columns, flags, splits = {}, {}, {}
    for name, column in frame.columns.items():
        role, reason = frame.keyed.choices[name]
        if role != "ignored" and name in frame.strays:
            frame.notes.append(frame.strays[name])
        match role:
            case "number" if reason == FLAG:
                flags[name] = column.values.astype(np.float32)
            case "split":
                splits[name] = column
            case "category":
                codes, categories = column.as_categories()
                columns[name] = Column(role, codes.astype(np.int32, copy=False), categories)
            case "weight" if (negative := column.values < 0).any():
                raise InputError(
                    f'{frame.keyed.sheet.file}: the weight "{name}" is negative in '
                    f'{frame.keyed.sheet.name_rows(np.sort(frame.file_rows[negative]))}. Give it the role "number".'
                )
            case "label" | "number" | "time" | "weight" | "ignored":
                columns[name] = replace(column, role=role)
    keys = {name: role for name, (role, _) in frame.keyed.choices.items() if role in (*KEY_ROLES, "split")}
    published = split_codes(frame.keyed.sheet.file, splits)
    table = Table(
        rows, columns=columns, splits=published, origin=frame.file_rows, keys=dict(sorted(keys.items()))
    )
    if not flags:
        return table
    return with_matrix(
        table, frame.keyed.sheet.file, np.nan_to_num(np.stack(list(flags.values())).T), tuple(flags)
    )


def with_matrix(table: Table, file: str, matrix: Matrix, titles: tuple[str, ...] | None) -> Table:
    from gnnbench.data.arrays import feature_matrix

    if table.matrix is not None:
        raise InputError(
            f"The nodes have a matrix of 0s and 1s among their columns, and another in {file}. Keep one."
        )
    return replace(table, matrix=feature_matrix(file, matrix, table.rows), matrix_columns=titles)


def graph_table(dataset: Dataset, graphs: Table, ties: Ties) -> Dataset:
    """A label, time or split that is the same in every row of each graph is the graph's."""
    for level in ("node", "edge"):
        table, owner = dataset.table(level), ties.graph_of(level)
        assert owner is not None
        lifted = {
            name: per_graph(column, owner, graphs.rows)
            for name, column in table.with_role("label", "time").items()
        }
        moved = {name: column for name, column in lifted.items() if column and name not in graphs.columns}
        graphs = replace(graphs, columns={**graphs.columns, **moved})
        table = replace(
            table, columns={name: column for name, column in table.columns.items() if name not in moved}
        )
        if table.splits is not None and graphs.splits is None:
            sides = np.full((len(table.splits), graphs.rows), UNUSED, np.int8)
            sides[:, owner] = table.splits
            graphs = replace(graphs, splits=sides) if (sides[:, owner] == table.splits).all() else graphs
        dataset = replace(dataset, nodes=table) if level == "node" else replace(dataset, edges=table)
    return replace(dataset, graphs=graphs)
