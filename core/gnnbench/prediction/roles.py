"""The parts and column roles of new tables, taken from the run and not worked out from their cells."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from gnnbench.config.data import Data
from gnnbench.config.facts import Level
from gnnbench.config.settings import Settings
from gnnbench.data.files import names
from gnnbench.data.files.formats import FORMATS, suffix_of
from gnnbench.data.files.keys import KEY_ROLES
from gnnbench.data.files.parts import assign_parts
from gnnbench.data.files.sheets import database, open_sheet
from gnnbench.data.files.sources import open_sources
from gnnbench.errors import InputError
from gnnbench.prediction.trained import Trained

_FIRST_ROWS = 200


def parts_of(trained: Trained, files: Sequence[Path], options: Data, given: Mapping[str, Path]) -> Settings:
    """A file has the part of the run's file of that name, and one with the run's two ends is the edges."""
    keys = {level: _keys(trained, level) for level in trained.outline.tables}
    named = {file.name: file for file in files if file not in given.values()}
    own = {key: file.name for key, file in trained.config.data if isinstance(file, Path) and key != "path"}
    parts = {key: named[name] for key, name in own.items() if name in named} | dict(given)
    if "smiles" in keys["graph"].values() and len(files) == 1 and not given:
        return {"molecules": files[0]}
    ends = {names.fold(name) for name, role in keys["edge"].items() if role in ("source", "target")}
    with database() as db:
        for file in files:
            is_table = file.is_file() and suffix_of(file) not in (*FORMATS, ".json", ".npy", ".npz")
            if is_table and ends and "edges" not in parts and file not in parts.values():
                sheet = open_sheet(db, file, options, _FIRST_ROWS)
                if sheet.named and ends <= set(map(names.fold, sheet.columns)):
                    parts["edges"] = file
    return dict(assign_parts(files, options, parts))


def stored_roles(trained: Trained, data: Data, asked: Settings) -> Settings:
    """A role for each column of these files, as the `*_columns` keys of `[data]`."""
    with database() as db:
        sheets = open_sources(db, data, _FIRST_ROWS).sheets
    roles: Settings = {f"{level}_columns": {} for level in trained.outline.tables}
    for level, table in trained.outline.tables.items():
        present = {names.fold(name): name for name in sheets[level].columns} if level in sheets else {}
        keys, own = _keys(trained, level), asked.get(f"{level}_columns", {})
        needed = [name for name, role in table.roles.items() if role in ("number", "category", "weight")]
        if lacking := [n for n in _read_by_model(trained, level, needed) if names.fold(n) not in present]:
            file = sheets[level].file if level in sheets else f"The new data has no table of {level}s, and so"
            raise InputError(
                f"{file} lacks the column{'s' * (len(lacking) > 1)} {', '.join(lacking[:8])}, which the model "
                f"was trained with. Add {'that table' if level not in sheets else 'it, if need be blank'}."
            )
        # A graph's label may stand in each row of its nodes or edges.
        of_graphs = {
            name: role for name, role in trained.outline.tables["graph"].roles.items() if role == "label"
        }
        known = of_graphs | dict.fromkeys(table.matrix_columns or (), "number") | table.roles | keys
        chosen = {names.fold(name): (name, role) for name, role in known.items() if role not in _taken(own)}
        chosen |= {names.fold(name): (name, role) for name, role in own.items()}
        roles[f"{level}_columns"] = dict(chosen[name] for name in present if name in chosen) | own
        # With a key under another name, the reader has to find it among the other columns.
        if all(names.fold(name) in present for name in keys) and keys:
            extra = (name for folded, name in present.items() if folded not in chosen)
            may_be_id = names.id_score if level == "graph" else names.is_id  # A molecule's name will do.
            roles[f"{level}_columns"] |= {name: "ignored" for name in extra if not may_be_id(name)}
    return roles


def _keys(trained: Trained, level: Level) -> dict[str, str]:
    return {name: role for name, role in trained.outline.tables[level].keys.items() if role in KEY_ROLES}


def _taken(roles: Mapping[str, str]) -> set[str]:
    """The roles that only one column can have."""
    return set(roles.values()) & {*KEY_ROLES, "time", "weight"}


def _read_by_model(trained: Trained, level: Level, columns: list[str]) -> list[str]:
    encoder, roles = getattr(trained.fitted.encoders, f"{level}s"), trained.outline.tables[level].roles
    read = {column.name for column in (*encoder.numbers, *encoder.categories)}
    return [
        name
        for name in columns
        if name in read or (roles[name] == "weight" and name not in trained.target.names)
    ]
