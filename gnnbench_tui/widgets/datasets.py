"""The dataset panel: the catalogue with sizes and what is on disk, the user's own files, and their keys."""

from functools import cache

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Input

from gnnbench.config.catalogue import CATALOGUE, Entry, is_on_disk, lookup
from gnnbench.config.facts import Facts
from gnnbench_tui.cli.formats import count
from gnnbench_tui.draft import Draft
from gnnbench_tui.widgets.columns import between
from gnnbench_tui.widgets.fields import Fields
from gnnbench_tui.widgets.lines import Card, RowList
from gnnbench_tui.widgets.search import Search, matches

OWN_FILES = "Your own files…"
Source = Entry | str


def describe(facts: Facts) -> str:
    sizes = {"graphs": facts.graphs * (facts.graphs > 1), "nodes": facts.nodes, "edges": facts.edges}
    sizes |= {"features": facts.features, "edge features": facts.edge_features}
    parts = [f"{size:,} {name[:-1] if size == 1 else name}" for name, size in sizes.items() if size]
    return " · ".join([f"{facts.task} task", *parts, *[f"{facts.splits} splits"] * (facts.splits > 1)])


class Datasets(Container):
    HELP = (
        "Enter picks the dataset under the cursor. A tick marks those on disk; the rest are downloaded "
        "when they are first trained on."
    )

    def __init__(self, draft: Draft) -> None:
        super().__init__(id="data", classes="pane")
        self.draft = draft
        self.on_disk = cache(is_on_disk)
        self.list: RowList[Source] = RowList(self._draw, empty="No dataset matches.", id="catalogue")

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Search(self.list, f"/ search {len(CATALOGUE)} datasets")
            yield Card(classes="columns")
            yield self.list
        yield Fields("data", self.draft)

    def on_mount(self) -> None:
        self.query_one(Card).show(self._heading)
        self.list.show([OWN_FILES, *CATALOGUE], self.chosen)

    @property
    def chosen(self) -> Source:
        return lookup(str(self.draft.given.get("data.name", ""))) or OWN_FILES

    def follow(self, draft: Draft) -> None:
        before, self.draft = self.chosen, draft
        self.on_disk.cache_clear()
        if self.chosen != before:
            self.query_one(Search).value = ""
            self.list.show([OWN_FILES, *CATALOGUE], self.chosen)
        self.list.refresh_changes()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        if not event.value.strip():
            self.list.show([OWN_FILES, *CATALOGUE])
            return
        found = [
            e for e in CATALOGUE if matches(event.value, f"{e.name} {e.family} {e.facts.task} {e.summary}")
        ]
        found.sort(key=lambda entry: not entry.name.startswith(event.value.strip().lower()))
        self.list.show(found, found[0] if found else None)

    def explain(self) -> list[Text]:
        source = self.list.current
        if not isinstance(source, Entry):
            facts = self.draft.file_facts
            how = "Tables of edges and nodes, SMILES, or a graph file. Enter opens the file picker."
            return [Text(how), Text(describe(facts) if facts else "", "muted")] if source else []
        where = "" if self.on_disk(source) else " Downloaded on first use."
        facts = self.draft.facts if source == self.chosen and self.draft.facts else source.facts
        title = Text.assemble((source.name, "strong"), f"  {source.summary}.", (where, "warn"))
        return [title, Text(f"{source.family} · {describe(facts)}", "muted")]

    def _draw(self, source: Source, width: int) -> Text:
        chosen = source == self.chosen
        mark = "● " if chosen else "  "
        if isinstance(source, str):
            return Text.assemble((mark + source, "strong" if chosen else ""))
        facts = self.draft.facts if chosen and self.draft.facts else source.facts
        numbers = _numbers(
            width, facts.task, count(facts.nodes), count(facts.edges), "✓ " * self.on_disk(source)
        )
        return between(
            Text.assemble((mark + source.name, "strong" if chosen else "")), Text(numbers, "muted"), width
        )

    def _heading(self, width: int, height: int) -> list[Text]:
        width -= 1  # The list's scroll bar.
        return [Text(_numbers(width, "task", "nodes", "edges", "disk").rjust(width), "faint")]


def _numbers(width: int, task: str, nodes: str, edges: str, disk: str) -> str:
    """A narrow panel leaves out the task, then the edges, so that the names stay whole."""
    return (
        f"{task:>5}" * (width >= 42) + f"{nodes:>7}" + f"{edges:>7}" * (width >= 34) + f"{disk:>5}"
    ).lstrip()
