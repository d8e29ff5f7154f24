"""Which columns tie the tables together: ids, the two ends of an edge, the graph, the SMILES."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from typing import NamedTuple

from gnnbench.config.data import ColumnRole
from gnnbench.config.facts import Level
from gnnbench.data.files import names
from gnnbench.data.files.sheets import Sheet
from gnnbench.data.files.spelling import is_measure, sample_cells
from gnnbench.errors import InputError, suggest

KEY_ROLES: tuple[ColumnRole, ...] = ("id", "source", "target", "graph", "smiles")
GIVEN, ASKED = "as you set it", "the label that you asked for"
_MOST_CANDIDATES = 12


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

    def how_to_set(self, role: str, name: str = "COLUMN") -> str:
        return (
            f'Say which with --role "{name}={role}" of `gnnbench new`, or under [data.{self.level}_columns].'
        )


def with_given(sheet: Sheet, level: Level, given: Mapping[str, ColumnRole], labels: Sequence[str]) -> Keyed:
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
    asked = set(map(names.fold, labels))
    for name in columns:
        # In a table of edges, `target` is an end even when the nodes have a label of that name.
        is_end = level == "edge" and 2 in (names.end_score(name, "source"), names.end_score(name, "target"))
        if (
            names.fold(name) in asked
            and not (is_end and name not in choices)
            and choices.get(name, ("",))[0] not in KEY_ROLES
        ):
            keyed.choose(name, "label", ASKED)
    if keyed.column("graph") is None and level != "graph":
        for name in [name for name in keyed.free if names.is_graph(name)][:1]:
            keyed.choose(name, "graph", "by its name")
    return keyed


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
    if not seen or _share_within(seen, nodes.sheet, current) > 0.2:
        return
    candidates = [name for name in nodes.free[:64] if _share_within(seen, nodes.sheet, name) > 0.5]
    if name := next((name for name in candidates if is_unique(nodes.sheet, name)), None):
        del nodes.choices[current]
        nodes.choose(name, "id", "the edges name their ends by it")


def find_smiles(keyed: Keyed) -> None:
    if keyed.column("smiles") is not None:
        return
    found = [name for name in keyed.free if names.is_smiles(name)] or smiles_like(keyed.samples)
    found = [name for name in found if names.fold(name) == "smiles"] or found
    if len(found) != 1:
        listed = ", ".join(found or keyed.sheet.columns)[:300]
        raise InputError(
            f"{keyed.sheet.file}: which column holds the SMILES ({listed})? {keyed.how_to_set('smiles')}"
        )
    keyed.choose(found[0], "smiles", "holds SMILES")


def smiles_like(samples: Mapping[str, Sequence[str]]) -> list[str]:
    def holds(cells: Sequence[str]) -> bool:
        symbols = set("BCNOSPFIHKlraiecnosp0123456789()[]=#+-@/\\.%")
        fits = [cell for cell in cells if set(cell) <= symbols and {"C", "c"} & set(cell)]
        return 10 * len(fits) > 8 * len(cells) and any("(" in cell or "=" in cell for cell in fits)

    return [name for name, cells in samples.items() if holds(cells[:100])]


def named_ends(keyed: Keyed) -> tuple[str, str, str] | None:
    """The source, the target and the reason, if the names tell them."""
    usable = [
        name
        for name in keyed.free[:256]
        if not is_measure(keyed.samples[name][:100]) and not names.time_score(name)
    ]
    given = keyed.column("source"), keyed.column("target")
    best: list[list[str]] = []
    for end, fixed in zip(("source", "target"), given, strict=True):
        scores = {name: names.end_score(name, end) for name in usable}  # type: ignore[arg-type]
        ranks = {name: (score, names.is_id(name)) for name, score in scores.items() if score}
        best.append([fixed] if fixed else [name for name in ranks if ranks[name] == max(ranks.values())])
    sources, targets = best
    if sources and targets and sources != targets:
        if len(sources) > 1 or len(targets) > 1:
            raise _unclear_ends(keyed, [*sources, *targets])
        return sources[0], targets[0], "by its name"
    if not keyed.sheet.named or any(given):
        return None
    pairs = list(permutations(usable[:32], 2))
    twins = [(a, b) for a, b in pairs if names.are_twins(a, b) and not names.fold(a).startswith("column")]
    kinds = [(a, b) for a, b in pairs if names.is_kind(a, "source") and names.is_kind(b, "target")]
    twins = [(a, b) for a, b in twins if names.is_id(a) or "node" in names.words(a)] or twins
    return next(((*found[0], "by its name") for found in (twins, kinds) if len(found) == 1), None)


def find_ends(keyed: Keyed, nodes: Keyed | None) -> None:
    source, target, reason = named_ends(keyed) or _ends_by_cells(keyed, nodes)
    if (
        keyed.sheet.file.lower().removesuffix(".gz").endswith(".cites")
        and not keyed.sheet.named
        and not keyed.column("source")
    ):
        source, target, reason = target, source, "a .cites file lists the cited paper first"
    keyed.choices.setdefault(source, Choice("source", reason))
    keyed.choices.setdefault(target, Choice("target", reason))


def is_unique(sheet: Sheet, name: str) -> bool:
    return bool(sheet.select(f"count(DISTINCT {sheet.columns[name]})")[0][0] == sheet.rows)


def _ends_by_cells(keyed: Keyed, nodes: Keyed | None) -> tuple[str, str, str]:
    """The two columns that share the most values, among those whose values are in the table of nodes."""
    sheet, source, target = keyed.sheet, keyed.column("source"), keyed.column("target")
    usable = [
        name for name in keyed.free if keyed.samples[name] and not is_measure(keyed.samples[name][:100])
    ]
    usable = usable[:_MOST_CANDIDATES]
    if sheet.named:  # The unnamed first column that pandas writes counts the rows.
        usable = [name for name in usable if name != "column1" and names.id_score(name) < 3]
    if nodes and (key := nodes.column("id")):
        inside = [name for name in usable if _share_within(keyed.samples[name][:500], nodes.sheet, key) > 0.5]
        usable = inside if len(inside) >= 2 else usable
    pairs = (
        [(source, b) for b in usable]
        if source
        else [(a, target) for a in usable]
        if target
        else list(combinations(usable, 2))
    )
    if not pairs:
        raise InputError(
            f"{sheet.file} needs two columns for the ends of each edge, and has: {', '.join(sheet.columns)[:300]}. "
            + (
                keyed.how_to_set("source")
                if len(sheet.columns) > 1
                else "Separate them by commas, tabs or spaces."
            )
        )
    if len(pairs) == 1:
        return (*pairs[0], "the only two columns that can be the ends")

    def shared(pair: tuple[str, str]) -> int:
        a, b = (f"SELECT {sheet.columns[name]} FROM {sheet.table}" for name in pair)
        return int(sheet.db.execute(f"SELECT count(*) FROM ({a} INTERSECT {b})").fetchall()[0][0])

    counts = {pair: shared(pair) for pair in pairs}
    close = [pair for pair in pairs if counts[pair] >= 0.8 * max(counts.values())]
    if not sheet.named and close[0] == tuple(sheet.columns)[:2]:
        return (*close[0], "the first two columns")
    if len(close) > 1:
        raise _unclear_ends(keyed, list(dict.fromkeys(name for pair in close for name in pair)))
    return (*close[0], "the two columns that share the most values")


def _share_within(cells: Sequence[str], sheet: Sheet, name: str) -> float:
    column, wanted = sheet.columns[name], sorted(set(cells))
    found = sheet.select(f"count(DISTINCT {column})", f"WHERE {column} IN (SELECT unnest(?))", wanted)
    return float(found[0][0] / len(wanted))


def _unclear_ends(keyed: Keyed, candidates: Sequence[str]) -> InputError:
    return InputError(
        f"{keyed.sheet.file}: the ends of an edge could be any two of {', '.join(candidates)}. "
        f'{keyed.how_to_set("source")} Do the same for the "target".'
    )
