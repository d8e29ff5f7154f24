"""Each table's columns, with one row for each node, edge or graph, in an order that no file's order changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from gnnbench.config.data import Data
from gnnbench.data.direction import pack_pairs
from gnnbench.data.files.columns import differs, read_columns, sort_rows, take
from gnnbench.data.files.keys import KEY_ROLES, Keyed
from gnnbench.data.files.spelling import Spelling, spellings
from gnnbench.dataset import Column
from gnnbench.errors import InputError


@dataclass(eq=False)
class Frame:
    keyed: Keyed
    spelled: Mapping[str, Spelling]
    columns: dict[str, Column]
    strays: Mapping[str, str]
    """A note for each column with cells that could not be read."""
    file_rows: np.ndarray
    """The row of the file that each row comes from, or -1."""
    notes: list[str] = field(default_factory=list)

    def keep(self, rows: np.ndarray) -> None:
        """Only these rows, in this order. -1 adds a blank one."""
        self.columns = take(self.columns, rows)
        self.file_rows = np.append(self.file_rows, np.int32(-1))[rows]


def read_frame(keyed: Keyed, data: Data) -> Frame:
    roles = {name: choice.role for name, choice in keyed.choices.items()}
    samples = {name: cells for name, cells in keyed.samples.items() if roles.get(name) not in KEY_ROLES}
    numeric = {name for name, role in roles.items() if role in ("number", "weight", "time")}
    spelled = spellings(keyed.sheet, samples, numeric, data)
    columns, strays = read_columns(keyed.sheet, spelled)
    for name in sorted(numeric):
        if name in strays and np.isnan(columns[name].values).all():
            raise InputError(
                f'{keyed.sheet.file}: the column "{name}" cannot be a {roles[name]}, as it holds text like '
                f'"{samples[name][0][:40]}". Make it a category, or for dates set data.date_format.'
            )
    return Frame(
        keyed, spelled, columns, strays, np.arange(keyed.sheet.rows, dtype=np.int32), list(keyed.sheet.notes)
    )


def order_edges(frame: Frame, ends: np.ndarray) -> np.ndarray:
    """Sort by source, target and attributes, and return the ends in that order."""
    sheet, usable = frame.keyed.sheet, (ends >= 0).all(0)
    if not usable.all():
        unused = sheet.name_rows(np.flatnonzero(~usable))
        frame.notes.append(f"{sheet.file}: left out for lack of a source or a target: {unused}.")
        frame.keep(np.flatnonzero(usable))
        ends = ends[:, usable]
    order = sort_rows(pack_pairs(*ends), [column.values for column in frame.columns.values()])
    frame.keep(order)
    return np.take(ends, order, axis=1)


def order_by_id(frame: Frame, positions: np.ndarray, ids: np.ndarray) -> None:
    """One row for each id: blank where the file has none, and an error where it has two that differ."""
    sheet, level = frame.keyed.sheet, frame.keyed.level
    rows = np.flatnonzero(positions >= 0)
    if len(rows) < sheet.rows:
        frame.notes.append(
            f"{sheet.file}: left out for lack of an id: {sheet.name_rows(np.flatnonzero(positions < 0))}."
        )
    row_of_id = np.full(len(ids), -1, np.int32)
    row_of_id[positions[rows[::-1]]] = rows[::-1]
    if (repeats := rows[row_of_id[positions[rows]] != rows]).size:
        firsts = row_of_id[positions[repeats]]
        for name, column in frame.columns.items():
            if (clash := np.flatnonzero(differs(column, repeats, firsts))).size:
                row, first = repeats[clash[0]], firsts[clash[0]]
                raise InputError(
                    f"{sheet.file}: data rows {first + 1} and {row + 1} both describe the {level} "
                    f'"{ids[positions[row]].decode()}", and differ in "{name}". Keep one. '
                    f"Or is another column the id? {frame.keyed.how_to_set('id')}"
                )
        frame.notes.append(
            f"{sheet.file}: read once, as they repeat an earlier row: {sheet.name_rows(repeats)}."
        )
    if (absent := np.flatnonzero(row_of_id < 0)).size:
        frame.notes.append(
            f"{sheet.file} lacks {name_ids(ids[absent], level)}, which stay with blank attributes."
        )
    frame.keep(row_of_id)


def name_ids(ids: np.ndarray, level: str) -> str:
    listed = ", ".join(name.decode() for name in ids[:5]) + (", …" if len(ids) > 5 else "")
    return f"{len(ids):,} of the {level}s ({listed})"
