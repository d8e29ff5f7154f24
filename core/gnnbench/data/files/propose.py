"""Settings that suit the user's files, each with its reason: what `gnnbench new` and the file picker show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gnnbench.config.conflicts import check
from gnnbench.config.data import ColumnRole, Data
from gnnbench.config.facts import Facts, Level
from gnnbench.config.settings import Settings, build_config, merge, nest, overlay
from gnnbench.data.files import names
from gnnbench.data.files.keys import GIVEN
from gnnbench.data.files.parts import PARTS, assign_parts, files_in
from gnnbench.data.files.read import Reading, read_sources
from gnnbench.data.files.recipe import recipe
from gnnbench.data.files.roles import FLAG
from gnnbench.data.files.sheets import database
from gnnbench.data.files.sources import Sources, open_sources
from gnnbench.data.layout import holds_arrays
from gnnbench.errors import InputError, suggest
from gnnbench.progress import Progress, silent

_EXAMPLES = 5


@dataclass(frozen=True)
class ColumnView:
    name: str
    role: ColumnRole
    reason: str
    examples: tuple[str, ...]


@dataclass(frozen=True)
class TableView:
    key: str
    """The key of `[data]` that holds its roles."""
    file: str
    rows: int
    columns: tuple[ColumnView, ...]
    flags: int = 0
    """Further columns, all of 0s and 1s, that form a sparse matrix."""


@dataclass(frozen=True)
class Proposal:
    parts: Mapping[str, Path]
    settings: Settings
    """A whole preset, with absolute paths."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    """Why each key has its value, by its dotted name."""
    tables: tuple[TableView, ...] = ()
    facts: Facts | None = None
    """None where the graphs are not built until training: for molecules and ready-made arrays."""
    notes: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()
    """What only the user can settle. Until then the settings rest on a guess."""


def propose(
    files: Sequence[Path],
    labels: Sequence[str] = (),
    settings: Settings | None = None,
    roles: Mapping[str, str] | None = None,
    progress: Progress = silent,
) -> Proposal:
    """`settings` and `roles` are the user's corrections. A role goes to each table with that column."""
    given = overlay(
        settings or {}, {"task": {"label": labels[0] if len(labels) == 1 else list(labels)}} if labels else {}
    )
    parts = _parts(files, given.get("data", {}))
    given = overlay(given, {"data": {part: str(file) for part, file in parts.items()}})
    config = build_config(given)
    if config.data.path and holds_arrays(config.data.path):
        return Proposal(parts, given, {"data.path": "ready-made arrays, whose own labels and split are used"})
    with database() as db:
        progress("Reading the files")
        sources = open_sources(db, config.data)
        data = build_config(overlay(given, {"data": _placed(roles or {}, sources)})).data
        reading = read_sources(sources, data, getattr(config.task, "labels", ()), progress)
        tables = tuple(
            _view(reading, level) for level in ("edge", "node", "graph") if level in reading.frames
        )
    facts = None if reading.smiles else reading.dataset.facts
    chosen = {f"data.{key}": choice for key, choice in reading.chosen.items()} | recipe(reading, config)
    proposed: Settings = {}
    for key, (value, _) in chosen.items():
        proposed = overlay(proposed, nest(key, value))
    whole = merge(proposed, {section: keys for section, keys in given.items() if section != "data"})
    if "task.label" in chosen:
        whole["task"]["label"] = chosen["task.label"][0]  # As the file spells it.
    whole["data"] = given["data"] | proposed.get("data", {})
    whole["data"] |= {table.key: {column.name: column.role for column in table.columns} for table in tables}
    reasons = {key: reason for key, (_, reason) in chosen.items()}
    reasons |= {
        f"{section}.{key}": GIVEN for section, keys in given.items() for key in keys if key not in parts
    }
    if not reading.questions:
        check(build_config(whole), facts)
    return Proposal(parts, whole, reasons, tables, facts, reading.dataset.notes, tuple(reading.questions))


def _parts(files: Sequence[Path], section: Mapping[str, Any]) -> dict[str, Path]:
    given = {part: Path(section[part]).absolute() for part in PARTS if part in section}
    paths = [file.expanduser().absolute() for file in files]
    for path in (*paths, *given.values()):
        if not path.exists():
            near = [other.name for other in path.parent.glob("*")]
            raise InputError(
                f"{path} does not exist. {suggest(path.name, near) if near else 'Check the path.'}"
            )
    if arrays := next(filter(holds_arrays, paths), None):
        if len(paths) > 1:
            raise InputError(
                f"{arrays.name} is a whole dataset, so it cannot go with other files. Give it alone."
            )
        return {"path": arrays}
    options = {key: value for key, value in section.items() if key not in PARTS}
    data: Data = build_config({"data": options | {"path": "."}}).data
    return assign_parts(
        [file for path in paths for file in (files_in(path) if path.is_dir() else [path])], data, given
    )


def _placed(roles: Mapping[str, str], sources: Sources) -> Settings:
    """Each role under the key of the tables that have its column. `nodes.age` is that of the nodes alone."""
    placed: Settings = {}
    for name, role in roles.items():
        found = [
            (level, column)
            for level, sheet in sources.sheets.items()
            for column in sheet.columns
            if names.same(name, f"{level}s.{column}")
            or (names.same(name, column) and _can_have(level, role, sources))
        ]
        if not found:
            columns = [column for sheet in sources.sheets.values() for column in sheet.columns]
            raise InputError(
                f'No table has a column "{name}" that can be the {role}. {suggest(name, columns)}'
            )
        if len(found) > 1 and not all(sources.sheets[level].named for level, _ in found):
            raise InputError(
                f'Several tables have a "{name}". Write {" or ".join(f"{level}s.{name}" for level, _ in found)}.'
            )
        for level, column in found:
            placed.setdefault(f"{level}_columns", {})[column] = role
    return placed


def _can_have(level: Level, role: str, sources: Sources) -> bool:
    if role == "id":
        return level != "edge" or len(sources.sheets) == 1
    return level == "edge" or role not in ("source", "target", "weight")


def _view(reading: Reading, level: Level) -> TableView:
    keyed = reading.frames[level].keyed
    shown = [name for name in keyed.sheet.columns if keyed.choices[name].reason != FLAG]
    rows = keyed.sheet.select(", ".join(keyed.sheet.columns[name] for name in shown), f"LIMIT {_EXAMPLES}")
    columns = (
        ColumnView(name, *keyed.choices[name], tuple(row[at] or "" for row in rows))
        for at, name in enumerate(shown)
    )
    flags = len(keyed.sheet.columns) - len(shown)
    return TableView(f"{level}_columns", keyed.sheet.file, keyed.sheet.rows, tuple(columns), flags)
