"""The user's own files: pick them, see their first rows, and correct the role of any column."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from gnnbench.config.data import COLUMN_ROLES
from gnnbench.config.keys import section_keys
from gnnbench.config.settings import Settings, build_config, flatten, format_value, overlay, parse_override
from gnnbench.errors import InputError
from gnnbench.progress import Progress
from gnnbench_tui.bindings import Bindings, bind
from gnnbench_tui.cli.formats import clean, size
from gnnbench_tui.draft import Draft
from gnnbench_tui.jobs import in_background
from gnnbench_tui.screens.dialogs import Ask, Option, Pick
from gnnbench_tui.screens.page import BACK, Page
from gnnbench_tui.widgets.columns import aligned, between, wrapped
from gnnbench_tui.widgets.datasets import describe
from gnnbench_tui.widgets.lines import Card, RowList, Transcript, set_titles

if TYPE_CHECKING:
    from gnnbench.data.files.propose import ColumnView, Proposal, TableView

_CELL = 12


@dataclass(frozen=True)
class Item:
    path: Path
    name: str
    is_folder: bool


@dataclass(frozen=True)
class ColumnRow:
    table: "TableView"
    column: "ColumnView"


def read_proposal(files: list[Path], corrections: Settings, progress: Progress) -> "Proposal":
    """Slow, and so is its import: call it off the UI thread."""
    from gnnbench.data.files.propose import propose

    return propose(files, settings=corrections, progress=progress)


def _listing(folder: Path) -> list[Item]:
    try:
        with os.scandir(folder) as entries:
            items = [Item(Path(e.path), e.name, e.is_dir()) for e in entries if not e.name.startswith(".")]
    except OSError as error:
        raise InputError(f"Cannot list this folder: {error.strerror}. {folder}") from None
    items.sort(key=lambda item: (not item.is_folder, item.name.casefold()))
    return [Item(folder.parent, "..", True)] * (folder != folder.parent) + items


class OwnFiles(Page):
    HELP = (
        "Pick every file of one graph: its edges, and its nodes or features if it has them. A TU or OGB "
        "folder is picked whole, with the space bar. Each column is given a role, which Enter changes; the "
        "column to predict has the role label. Nothing is written to your files."
    )
    PANES: ClassVar[dict[str, str]] = {"browser": "Files", "roles": "Columns", "outcome": "Outcome"}
    BINDINGS: ClassVar[Bindings] = [
        bind("u", "use", "Use these", "Fill the panels with these files and roles"),
        bind("space", "pick", "Pick", "Pick this file or folder, or put it back"),
        bind("backspace", "up", "Up", "Go to the folder above"),
        bind("slash", "path", "Path", "Type the path of a folder or a file"),
        bind("o", "options", "Options", "Settle the header, decimal mark, dates, encoding or direction"),
        BACK,
    ]

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self.picked = draft.files
        self.folder = self.picked[0].parent if self.picked else Path.cwd()
        paths = {key.name.partition(".")[2] for key in section_keys("data") if key.type == "path"}
        kept = (
            {key: value for key, value in draft.settings["data"].items() if key not in paths}
            if self.picked
            else {}
        )
        self.corrections: Settings = {"data": kept}
        self.proposal: Proposal | None = None
        self.news = ("", "muted")
        """How the reading goes, and the style that says whether it has failed."""
        self.browser: RowList[Item] = RowList(self._draw_item, key=lambda item: item.path, id="items")
        self.columns: RowList[ColumnRow | Text] = RowList(self._draw_column, key=_column_key, id="columns")

    def compose_body(self) -> ComposeResult:
        with Horizontal(classes="shelf", id="own-files"):
            yield Vertical(self.browser, id="browser", classes="pane")
            yield Vertical(self.columns, id="roles", classes="pane")
            yield Transcript("Outcome", id="outcome", classes="pane")
        yield Card(id="explanation")

    def on_mount(self) -> None:
        set_titles(self.query_one("#roles"), "Columns")
        with self.app.reporting():
            self._enter(self.folder)
        self._read()

    def _enter(self, folder: Path, at: Path | None = None) -> None:
        items = _listing(folder)
        self.browser.show(
            items, at or (self.folder if self.folder.parent == folder else items[0].path if items else None)
        )
        self.folder = folder
        set_titles(
            self.query_one("#browser"),
            "Files",
            clean(f"…{str(folder)[-32:]}" if len(str(folder)) > 33 else folder),
        )

    @work(exclusive=True)
    async def _read(self) -> None:
        self.proposal = None
        self._say("Reading…" if self.picked else "Enter opens a folder or picks a file.")
        if self.picked:
            self.proposal = await in_background(
                partial(read_proposal, self.picked, self.corrections), self._say
            )
        # After a role that cannot be, the columns stay, so that it can be put right.
        if not (self._objection() and not self.proposal and self.corrections["data"]):
            rows: list[ColumnRow | Text] = []
            for table in self.proposal.tables if self.proposal else ():
                rows += [Text()] * bool(rows) + [
                    Text.assemble((table.file, "bold"), (f"  {table.rows:,} rows", "muted"))
                ]
                rows += [ColumnRow(table, column) for column in table.columns]
                rows += [Text(f"  and {table.flags:,} columns of 0s and 1s", "muted")] * bool(table.flags)
            self.columns.empty = (
                "This has no table to show." if self.proposal else "Pick a file to see its columns."
            )
            self.columns.show(rows)
        self._show_outcome()

    def _say(self, words: str, style: str = "muted") -> None:
        self.news = words, style
        self._show_outcome()

    def _show_outcome(self) -> None:
        self.query_one(Transcript).follow(self._outcome)
        self.browser.refresh()
        self.show_tabs()
        self.explain()

    def tab_alert(self, pane: str) -> bool:
        return pane == "outcome" and bool(self._objection())

    def _objection(self) -> str:
        words, style = self.news
        return "\n".join(self.proposal.questions) if self.proposal else words * (style == "bad")

    def _headline(self, width: int) -> list[Text]:
        if not self.proposal:
            return wrapped(clean(self.news[0]), width, self.news[1])
        if objection := self._objection():
            return wrapped(clean(objection), width, "warn")
        facts = self.proposal.facts
        return wrapped(f"{describe(facts) if facts else 'Ready'}. Press u to use it.", width, "accent")

    def _outcome(self, width: int) -> list[Text]:
        lines = self._headline(width)
        if proposal := self.proposal:
            lines += [line for note in proposal.notes for line in wrapped(clean(note), width, "warn")]
            chosen = flatten(proposal.settings)
            for key, reason in proposal.reasons.items():
                if key in chosen and not isinstance(chosen[key], dict):
                    setting = clean(f"{key} = {format_value(chosen[key])}").ljust(34)
                    lines += Text.assemble(setting, (f"  {clean(reason)}", "muted")).wrap(
                        self.app.console, width
                    )
        return lines

    @on(RowList.Moved)
    def explain(self) -> None:
        row, card = self.columns.current, self.query_one("#explanation", Card)
        if self.columns.has_focus and isinstance(row, ColumnRow) and not self._objection():
            text = clean(f"{row.column.name} is {row.column.role}: {row.column.reason}")
            card.show(lambda width, _: wrapped(text, width))
        else:
            card.show(lambda width, _: self._headline(width))

    def _draw_item(self, item: Item, width: int) -> Text:
        picked = item.path in self.picked
        name = Text.assemble(
            (f"{'●' if picked else ' '} {item.name}{'/' * item.is_folder}", "strong" if picked else "")
        )
        parts = self.proposal.parts if self.proposal else {}
        if part := next((part for part, path in parts.items() if path == item.path), ""):
            return between(name, Text(part, "accent"), width)
        return between(
            name, Text(size(item.path.stat().st_size) if item.path.is_file() else "", "muted"), width
        )

    def _draw_column(self, row: ColumnRow | Text, width: int) -> Text:
        if isinstance(row, Text):
            return row
        column = row.column
        role = self.corrections["data"].get(row.table.key, {}).get(column.name, column.role)
        style = "strong" if role == "label" else "faint" if role == "ignored" else "accent"
        examples = [
            Text(clean(cell), "muted") for cell in column.examples[: max((width - 32) // (_CELL + 2), 1)]
        ]
        cells = [Text(f"  {clean(column.name)}"), Text(role, style), *examples]
        return aligned(cells, [22, 8, *[_CELL] * len(examples)], left=range(len(cells)))

    @on(RowList.Chosen, "#items")
    def open_item(self) -> None:
        if (item := self.browser.current) and item.is_folder:
            with self.app.reporting():
                self._enter(item.path)
        else:
            self.action_pick()

    @on(RowList.Chosen, "#columns")
    def choose_role(self) -> None:
        if isinstance(row := self.columns.current, ColumnRow):
            table, name = row.table.key, row.column.name

            def correct(option: Option) -> None:
                self.corrections = overlay(self.corrections, {"data": {table: {name: option.value}}})
                self._read()

            options = [Option(role, role) for role in COLUMN_ROLES]
            self.app.ask(Pick(clean(f"Role of {name}"), options, row.column.role), correct)

    def action_pick(self) -> None:
        if self.browser.has_focus and (item := self.browser.current) and item.name != "..":
            self._toggle(item.path)

    def _toggle(self, path: Path) -> None:
        if path in self.picked:
            # Its roles go with it: they would be refused as naming columns that no file has.
            self.picked, self.corrections = [other for other in self.picked if other != path], {"data": {}}
        else:
            self.picked = [*self.picked, path]
        self._read()

    def action_up(self) -> None:
        with self.app.reporting():
            self._enter(self.folder.parent)

    def action_path(self) -> None:
        self.action_open_pane("browser")
        self.app.push_screen(
            Ask("Go to", "A folder opens, and a file is picked.", f"{self.folder}/", self._go)
        )

    def _go(self, typed: str) -> None:
        path = Path(os.path.normpath(self.folder / os.path.expanduser(typed)))  # noqa: PTH111
        if os.path.isfile(path):  # noqa: PTH113
            self._enter(path.parent, path)
            if path not in self.picked:
                self._toggle(path)
        else:
            self._enter(path)

    def action_options(self) -> None:
        keys = [
            key
            for key in section_keys("data")
            if key.type in ("bool", "choice", "text") and key.name != "data.name"
        ]
        self.app.ask(
            Pick("How to read the files", [Option(key, key.name, key.help) for key in keys]), self._ask_option
        )

    def _ask_option(self, option: Option) -> None:
        key, section = option.value, self.corrections["data"]
        field = key.name.partition(".")[2]

        def accept(typed: str) -> None:
            others = {"data": {name: value for name, value in section.items() if name != field}}
            corrections = overlay(others, parse_override(f"{key.name}={typed}") if typed else {})
            build_config(overlay(corrections, {"data": {"edges": "."}}))
            self.corrections = corrections
            self._read()

        choices = " or ".join(map(format_value, (True, False) if key.type == "bool" else key.choices))
        question = f"{key.help} {f'Give {choices}. ' * bool(choices)}Leave it empty for the default."
        self.app.push_screen(
            Ask(key.name, question, format_value(section[field]) if field in section else "", accept)
        )

    def action_use(self) -> None:
        if not self.proposal or self._objection():
            objection = self._objection() or "Pick the files first, and let them be read."
            self.notify(objection, severity="warning", markup=False)
            return
        old, new = self.app.setup.draft, Draft(self.proposal.settings, None, self.proposal.facts)
        same_question = all(old.given.get(key) == new.given.get(key) for key in ("task.kind", "task.label"))
        if old.files == new.files and same_question:  # What the user has tuned since still applies.
            new = Draft(old.settings | {"data": new.settings["data"]}, old.preset, new.file_facts)
        self.app.setup.follow(new)
        self.dismiss()


def _column_key(row: ColumnRow | Text) -> object:
    return (row.table.key, row.column.name) if isinstance(row, ColumnRow) else None
