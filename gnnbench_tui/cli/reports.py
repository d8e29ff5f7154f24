"""What `inspect` and `plan` find, drawn for the command line and the workbench alike."""

import shlex
from collections.abc import Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from gnnbench.analysis.reports import Estimate, GradientQuality, Inspection, Work
from gnnbench_tui.cli.formats import MISSING, clean, count, duration, size
from gnnbench_tui.cli.output import ACCENT, table

_BAR = 24
_MOST_CLASSES = 12


def inspection_view(found: Inspection) -> RenderableType:
    graphs = f"{found.graphs:,} graphs, " if found.graphs > 1 else ""
    edges = f"{found.edges_once:,} {'directed' if found.directed else 'undirected'} edges"
    edges += f" (listed as {found.edges:,})" if found.edges != found.edges_once else ""
    density = "" if found.feature_density is None else f", {_share(found.feature_density)} not zero"
    facts = [
        ("size", f"{graphs}{found.nodes:,} nodes, {edges}, {found.self_loops:,} self loops"),
        ("features", f"{found.features:,}{density}"),
        (
            "components",
            f"{found.components:,}, the largest with {_share(found.largest_component / found.nodes)} of the "
            f"nodes; {found.isolated_nodes:,} isolated nodes",
        ),
        (
            "degree",
            f"mean {found.mean_degree:,.1f}, median {found.median_degree:,.0f}; the busiest 1% of the nodes "
            f"hold {_share(found.hub_share)} of the edge ends",
        ),
        ("hubs", ", ".join(f"{hub.id} ({hub.degree:,})" for hub in found.hubs) or "none"),
    ]
    if homophily := found.homophily:
        scores = {"edge": homophily.edge, "adjusted": homophily.adjusted}
        scores["class-insensitive"] = homophily.class_insensitive
        listed = ", ".join(f"{name} {value:.2f}" for name, value in scores.items() if value is not None)
        facts.append(("homophily", f"{listed}\n{homophily.advice}"))
    summary = Table.grid(padding=(0, 2))
    for name, text in facts:
        summary.add_row(Text(name, style="dim"), Text(clean(text)))
    degrees = {f"{b.low:,}" + (f"-{b.high:,}" if b.high > b.low else ""): b.nodes for b in found.degrees}
    reach = table(
        ["hops", "from one node", f"from {found.batch_size:,} nodes", "of the graph"],
        ([str(r.hops), f"{r.mean:,.1f}", f"{r.batch:,}", _share(r.batch / found.nodes)] for r in found.reach),
        right=range(4),
    )
    title = Text.assemble((clean(found.name), f"bold {ACCENT}"), f"  {found.task} task")
    sections = [summary, _bars(["degree", "nodes"], degrees), reach, _parts(found)]
    if found.classes:
        sections.append(_classes(found))
    notes = [Text(clean(note), style="dim") for note in found.notes]
    return Group(title, *(piece for section in sections + notes for piece in ("", section)))


def _bars(headers: list[str], counts: dict[str, int]) -> Table:
    most = max(counts.values())
    return table(
        [*headers, ""], ([name, f"{n:,}", _bar(n, most)] for name, n in counts.items()), right=(0, 1)
    )


def _bar(amount: int, most: int) -> Text:
    return Text("■" * -(-_BAR * amount // max(most, 1)), style=ACCENT)


def _parts(found: Inspection) -> Table:
    names = ["examples", "nodes", "message_edges", "supervision_edges", "negatives", "cut_edges"]
    shown = [name for name in names if name == "cut_edges" or any(getattr(p, name) for p in found.parts)]
    rows = ([part.name, *(f"{getattr(part, name):,}" for name in shown)] for part in found.parts)
    return table(["split", *(name.replace("_", " ") for name in shown)], rows, right=range(1, len(shown) + 1))


def _classes(found: Inspection) -> Table:
    """The largest and, where there are many, the smallest."""
    names, most = (
        sorted(found.classes, key=found.classes.__getitem__, reverse=True),
        max(found.classes.values()),
    )
    rows: list[list[str | Text]] = [
        [
            name,
            *(f"{counts[name]:,}" for counts in (found.classes, *(part.classes for part in found.parts))),
            _bar(found.classes[name], most),
        ]
        for name in names
    ]
    if len(rows) > _MOST_CLASSES:
        rows[_MOST_CLASSES - 3 : -2] = [[Text(f"{len(rows) - _MOST_CLASSES + 1:,} more", style="dim")]]
    return table(["class", "all", *(part.name for part in found.parts), ""], rows, right=range(1, 5))


def plan_rows(estimates: Sequence[Estimate]) -> tuple[list[str], list[list[Text]]]:
    """What each strategy takes of the machine."""
    rows = [
        [
            _name(e),
            _settings(e.settings),
            count(e.steps),
            size(e.peak_memory_bytes),
            duration(e.seconds_per_epoch),
        ]
        for e in estimates
    ]
    rows = [[*row, "yes" if e.fits else "no"] for e, row in zip(estimates, rows, strict=True)]
    return ["strategy", "settings", "steps", "memory", "epoch", "fits"], _styled(estimates, rows)


def work_rows(estimates: Sequence[Estimate]) -> tuple[list[str], list[list[Text]]]:
    """Real batches, and in brackets the textbook's."""

    def both(real: Work | None, book: Work | None, name: str) -> str:
        found = count(getattr(real, name) if real else None)
        return f"{found} ({count(getattr(book, name))})" if book else found

    rows = [
        [
            _name(e),
            e.formula,
            both(e.batch, e.textbook_batch, "nodes"),
            both(e.batch, e.textbook_batch, "messages"),
            both(e.epoch, e.textbook_epoch, "messages"),
            _share(e.edges_kept),
        ]
        for e in estimates
    ]
    headers = ["strategy", "textbook", "nodes/batch", "messages/batch", "messages/epoch", "edges"]
    return headers, _styled(estimates, rows)


def plan_view(estimates: Sequence[Estimate], wide: bool) -> RenderableType:
    (headers, rows), (more, work) = plan_rows(estimates), work_rows(estimates)
    tables: list[RenderableType] = [table(headers, rows, range(2, 5)), "", table(more, work, range(2, 6))]
    if wide:
        joined = (row + rest[1:] for row, rest in zip(rows, work, strict=True))
        tables = [table(headers + more[1:], joined, (2, 3, 4, 7, 8, 9, 10))]
    first = estimates[0]
    key = (
        "Real batches, and in brackets the textbook's. \"edges\" is the share of a batch's edges that it keeps. "
        f"There is room for {size(first.available_bytes)} on {first.device}."
    )
    lines = [
        Text(f"{e.sampler}: {e.reason}", style="dim") for e in estimates if e.reason and not e.recommended
    ]
    verdict = Text("No strategy is sure to fit. Lower model.hidden, or use a larger device.", style="yellow")
    for best in (e for e in estimates if e.recommended):
        chosen = "".join(f"\n  --set {shlex.quote(override)}" for override in best.overrides)
        verdict = Text.assemble((f"Recommended: {best.sampler}. ", f"bold {ACCENT}"), best.reason, chosen)
    return Group(*tables, "", Text(key, style="dim"), *lines, "", verdict)


def gradients_view(qualities: Sequence[GradientQuality]) -> RenderableType:
    def bias(quality: GradientQuality) -> str:
        if quality.bias is None:
            return MISSING
        unclear = quality.bias < quality.bias_resolution and quality.bias_resolution >= 0.005
        return f"< {quality.bias_resolution:.2f}" if unclear else f"{quality.bias:.2f}"

    rows = (
        [q.sampler, _settings(q.settings), str(q.batches), f"{q.variance:,.3f}", bias(q), f"{q.cosine:.2f}"]
        for q in qualities
    )
    key = (
        "At the initial weights, with no dropout, in units of the exact gradient: at variance 1 a batch's noise "
        "is as long as that gradient. More steps average noise away, and never bias. What does not fit is left out."
    )
    headers = ["strategy", "settings", "batches", "variance", "bias", "cosine"]
    return Group(table(headers, rows, range(2, 6)), "", Text(key, style="dim"))


def _name(estimate: Estimate) -> str:
    return "minibatch" if estimate.sampler == "auto" else estimate.sampler


def _styled(estimates: Sequence[Estimate], rows: list[list[str]]) -> list[list[Text]]:
    styles = (f"bold {ACCENT}" if e.recommended else "" if e.fits else "dim" for e in estimates)
    return [[Text(cell, style=style) for cell in row] for row, style in zip(rows, styles, strict=True)]


def _settings(sampler: dict[str, Any]) -> str:
    match sampler:
        case {"parts": parts, "parts_per_batch": each}:
            return f"{each:,} of {parts:,} parts"
        case {"walk_length": length, "batch_size": walks}:
            return f"{walks:,} walks of {length}"
        case {"fanout": fanout, "batch_size": batch}:
            return f"batch {batch:,}, {'/'.join(map(str, fanout))}"
        case {"hops": hops, "batch_size": batch}:
            return f"batch {batch:,}, {hops} hops"
        case {"batch_size": batch}:
            return f"batch {batch:,}"
    return ""


def _share(fraction: float | None) -> str:
    return MISSING if fraction is None else f"{fraction:.{int(0 < fraction < 0.0995)}%}"
