"""Which columns tie the tables together: the ids, the graph, the SMILES."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from gnnbench.config.data import ColumnRole
from gnnbench.config.facts import Level
from gnnbench.data.files import names
from gnnbench.data.files.formats import suffix_of
from gnnbench.data.files.sheets import Sheet
from gnnbench.data.files.smiles import are_molecules
from gnnbench.data.files.spelling import sample_cells
from gnnbench.errors import InputError, suggest

KEY_ROLES: tuple[ColumnRole, ...] = ("id", "source", "target", "graph", "smiles")
GIVEN, ASKED = "as you set it", "the label that you asked for"


class Choice(NamedTuple):
    role: ColumnRole
    reason: str


@dataclass(frozen=True)
class Keyed:
    """A sheet whose keys are known, while its other columns wait for their roles."""

    sheet: Sheet
    level: Level
    samples: Mapping[str, Sequence[str]]
    choices: dict[str, Choice]

    def column(self, role: ColumnRole) -> str | None:
        return next((name for name, choice in self.choices.items() if choice.role == role), None)

    def sql(self, role: ColumnRole) -> str | None:
        name = self.column(role)
        return None if name is None else self.sheet.columns[name]

    @property
    def free(self) -> list[str]:
        return [name for name in self.sheet.columns if name not in self.choices]

    def choose(self, name: str, role: ColumnRole, reason: str) -> None:
        self.choices[name] = Choice(role, reason)

    def how_to_set(self, role: str) -> str:
        return f"Say which with --role COLUMN={role} of `gnnbench new`, or under [data.{self.level}_columns]."


def with_given(
    sheet: Sheet, level: Level, given: Mapping[str, ColumnRole], labels: Sequence[str] = ()
) -> Keyed:
    """Take the roles that the user gave. A column that they name takes their spelling of its name."""
    present = {names.fold(name): name for name in sheet.columns}
    for name in given:
        if names.fold(name) not in present:
            raise InputError(f'{sheet.file} has no column "{name}". {suggest(name, sheet.columns)}')
    spelled = {names.fold(name): names.without_type(name.strip()) for name in given}
    columns = {spelled.get(names.fold(name), name): sql for name, sql in sheet.columns.items()}
    sheet = replace(sheet, columns=columns)
    choices = {spelled[names.fold(name)]: Choice(role, GIVEN) for name, role in given.items()}
    choices |= {name: Choice(role, "by the format") for name, role in zip(columns, sheet.keys, strict=False)}
    for role in (*KEY_ROLES, "time", "weight"):
        if len(taken := [name for name, choice in choices.items() if choice.role == role]) > 1:
            raise InputError(f"{sheet.file}: only one column can be the {role}, not {' and '.join(taken)}.")
    keyed = Keyed(sheet, level, sample_cells(sheet), choices)
    mark_labels(keyed, labels)
    if keyed.column("graph") is None and level != "graph":
        for name in [name for name in keyed.free if names.is_graph(name)][:1]:
            keyed.choose(name, "graph", "by its name")
    return keyed


def mark_labels(keyed: Keyed, labels: Sequence[str]) -> None:
    asked = set(map(names.fold, labels))
    for name in keyed.sheet.columns:
        if names.fold(name) in asked and not (
            name in keyed.choices and keyed.choices[name].role in KEY_ROLES
        ):
            keyed.choose(name, "label", ASKED)


def find_id(keyed: Keyed, *, required: bool) -> None:
    """The best-named column; without one, a table of nodes or graphs starts with its ids."""
    if keyed.column("id") is not None:
        return
    scores = {name: names.id_score(name) + 4 * names.is_graph(name) for name in keyed.free}
    ranked = sorted(
        (name for name in scores if scores[name]), key=lambda name: (-scores[name], name.casefold())
    )
    if not required and keyed.level == "edge":
        ranked = [
            name
            for name in ranked
            if scores[name] == 3 or {"edge", "tx", "txn", "transaction"} & {*names.words(name)}
        ]
    unique = (name for name in ranked if keyed.column("graph") or is_unique(keyed.sheet, name))
    if name := (ranked[0] if required and ranked and scores[ranked[0]] >= 3 else next(unique, None)):
        keyed.choose(name, "id", "by its name")
    elif required and (usable := ranked or [name for name in keyed.free if keyed.samples[name]]):
        keyed.choose(usable[0], "id", "by its name" if ranked else "the first column")
    elif required:
        raise InputError(f"{keyed.sheet.file} needs a column of ids. {keyed.how_to_set('id')}")


def match_id(nodes: Keyed, edges: Keyed) -> None:
    """Where edges name their ends by another column than the likeliest id, that column is the id."""
    current = nodes.column("id")
    if current is None or nodes.choices[current].reason == GIVEN:
        return
    seen = [
        *edges.samples[edges.column("source") or ""][:200],
        *edges.samples[edges.column("target") or ""][:200],
    ]
    if not seen or share_within(seen, nodes.sheet, current) > 0.2:
        return
    candidates = [name for name in nodes.free[:64] if share_within(seen, nodes.sheet, name) > 0.5]
    if name := next((name for name in candidates if is_unique(nodes.sheet, name)), None):
        del nodes.choices[current]
        nodes.choose(name, "id", "the edges name their ends by it")


def find_smiles(keyed: Keyed) -> None:
    if keyed.column("smiles") is not None:
        return
    found = [name for name in keyed.free if names.is_smiles(name)] or smiles_like(keyed.samples)
    found = found or [name for name in keyed.free if are_molecules(keyed.samples[name][:100])]
    found = [name for name in found if names.fold(name) == "smiles"] or found
    if len(found) != 1:
        listed = ", ".join(found or keyed.sheet.columns)[:300]
        raise InputError(
            f"{keyed.sheet.file}: which column holds the SMILES ({listed})? {keyed.how_to_set('smiles')}"
        )
    keyed.choose(found[0], "smiles", "holds SMILES")
    if not keyed.sheet.named and suffix_of(Path(keyed.sheet.file)) == ".smi" and keyed.column("id") is None:
        for name in [name for name in keyed.free if name == "column2" and is_unique(keyed.sheet, name)]:
            keyed.choose(name, "id", "by the format")


def smiles_like(samples: Mapping[str, Sequence[str]]) -> list[str]:
    """The columns that cannot be anything else: a name or a code may well read as an unbranched chain."""
    return [
        name
        for name, cells in samples.items()
        if are_molecules(cells[:100]) and any("(" in cell or "=" in cell for cell in cells[:100])
    ]


def is_unique(sheet: Sheet, name: str) -> bool:
    return bool(sheet.select(f"count(DISTINCT {sheet.columns[name]})")[0][0] == sheet.rows)


def share_within(cells: Sequence[str], sheet: Sheet, name: str) -> float:
    column, wanted = sheet.columns[name], sorted(set(cells))
    found = sheet.select(f"count(DISTINCT {column})", f"WHERE {column} IN (SELECT unnest(?))", wanted)
    return float(found[0][0] / len(wanted))
