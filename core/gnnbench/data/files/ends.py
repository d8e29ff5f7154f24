"""Which two columns are the ends of an edge: by their names, or else by the values that they share."""

from collections.abc import Sequence
from itertools import combinations, permutations

from gnnbench.data.files import names
from gnnbench.data.files.keys import Choice, Keyed, share_within
from gnnbench.data.files.spelling import is_measure
from gnnbench.errors import InputError

_MOST_CANDIDATES = 12


def find_ends(edges: Keyed, nodes: Keyed | None) -> None:
    named = named_ends(edges)
    (source, target), reason = (named, "by its name") if named else _ends_by_cells(edges, nodes)
    is_linqs = edges.sheet.file.lower().removesuffix(".gz").endswith(".cites") and not edges.sheet.named
    if is_linqs and not (edges.column("source") or edges.column("target")):
        source, target, reason = target, source, "a .cites file lists the cited paper first"
    edges.choices.setdefault(source, Choice("source", reason))
    edges.choices.setdefault(target, Choice("target", reason))


def named_ends(edges: Keyed) -> tuple[str, str] | None:
    usable = [name for name in _id_like(edges) if not names.time_score(name)]

    def best(end: names.End) -> list[str]:
        if given := edges.column(end):
            return [given]
        ranks = {name: (names.end_score(name, end), names.is_id(name)) for name in usable}
        return [name for name, rank in ranks.items() if rank[0] and rank == max(ranks.values())]

    sources, targets = best("source"), best("target")
    if sources and targets and sources != targets:
        if len(sources) > 1 or len(targets) > 1:
            raise _unclear(edges, [*sources, *targets])
        return sources[0], targets[0]
    if not edges.sheet.named or edges.column("source") or edges.column("target"):
        return None
    pairs = list(permutations(usable[:32], 2))
    twins = [(a, b) for a, b in pairs if names.are_twins(a, b) and not names.fold(a).startswith("column")]
    twins = [(a, b) for a, b in twins if names.is_id(a) or "node" in names.words(a)] or twins
    kinds = [(a, b) for a, b in pairs if names.are_kinds(a, b)]
    return next((found[0] for found in (twins, kinds) if len(found) == 1), None)


def _id_like(edges: Keyed) -> list[str]:
    return [name for name in edges.free[:256] if not is_measure(edges.samples[name][:100])]


def _ends_by_cells(edges: Keyed, nodes: Keyed | None) -> tuple[tuple[str, str], str]:
    """The two columns that share the most values, among those whose values are in the table of nodes."""
    sheet = edges.sheet
    usable = [name for name in _id_like(edges) if edges.samples[name]][:_MOST_CANDIDATES]
    if sheet.named:  # The unnamed first column that pandas writes counts the rows.
        usable = [name for name in usable if name != "column1" and names.id_score(name) < 3]
    if nodes and (key := nodes.column("id")):
        inside = [name for name in usable if share_within(edges.samples[name][:500], nodes.sheet, key) > 0.5]
        usable = inside if len(inside) >= 2 else usable
    if source := edges.column("source"):
        pairs = [(source, name) for name in usable]
    elif target := edges.column("target"):
        pairs = [(name, target) for name in usable]
    else:
        pairs = list(combinations(usable, 2))
    if not pairs:
        step = edges.how_to_set("source") if len(sheet.columns) > 1 else "Separate them by commas or tabs."
        found = ", ".join(sheet.columns)[:300]
        raise InputError(f"{sheet.file} needs two columns for the ends of an edge, and has: {found}. {step}")
    if len(pairs) == 1:
        return pairs[0], "one of the only two columns that can be the ends"

    def shared(pair: tuple[str, str]) -> int:
        a, b = (f"SELECT {sheet.columns[name]} FROM {sheet.table}" for name in pair)
        return int(sheet.db.execute(f"SELECT count(*) FROM ({a} INTERSECT {b})").fetchall()[0][0])

    counts = {pair: shared(pair) for pair in pairs}
    close = [pair for pair in pairs if counts[pair] >= 0.8 * max(counts.values())]
    first_two = pairs[0] == tuple(sheet.columns)[:2] and not sheet.named
    # Users and items share few ids, and share more with a column of small numbers by chance.
    if first_two and (pairs[0] in close or max(counts.values()) < 20):
        return pairs[0], "one of the first two columns"
    if len(close) > 1:
        raise _unclear(edges, list(dict.fromkeys(name for pair in close for name in pair)))
    return close[0], "one of the two columns that share the most values"


def _unclear(edges: Keyed, candidates: Sequence[str]) -> InputError:
    return InputError(
        f"{edges.sheet.file}: the ends of an edge could be any two of {', '.join(candidates)}. "
        f'{edges.how_to_set("source")} Do the same for the "target".'
    )
