"""Small questions over a screen: pick one, type a line, confirm, and the help."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.console import Group
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen, Screen
from textual.widgets import Input, Static

from gnnbench.errors import InputError
from gnnbench_tui.bindings import Bindings, actions
from gnnbench_tui.widgets.lines import RowList, set_titles
from gnnbench_tui.widgets.search import Search


class Dialog[Answer](ModalScreen[Answer | None]):
    BINDINGS: ClassVar[Bindings] = [Binding("escape", "dismiss", show=False)]

    def __init__(self, heading: str, keys: str) -> None:
        super().__init__()
        self.box = Vertical(classes="dialog")
        set_titles(self.box, heading, keys)


@dataclass(frozen=True)
class Option:
    value: Any
    label: str
    help: str = ""
    refusal: str = ""


class Pick(Dialog[Option]):
    """A list that narrows as the user types. With `free`, text that matches nothing is the answer."""

    def __init__(
        self, heading: str, options: Sequence[Option], current: object = None, *, free: bool = False
    ) -> None:
        super().__init__(heading, "enter picks · esc cancels")
        self.options, self.free = options, free
        self.labels = min(max((len(option.label) for option in options), default=0), 28)
        self.list: RowList[Option] = RowList(
            self._draw, key=lambda option: option.label, empty="Nothing matches."
        )
        self.list.can_focus = False
        self.current = next((option.label for option in options if option.value == current), None)

    def compose(self) -> ComposeResult:
        with self.box:
            yield Search(self.list, "Type to filter, or another value" if self.free else "Type to filter")
            yield self.list
            yield Static(id="detail")

    def on_mount(self) -> None:
        self.list.styles.height = min(max(len(self.options), 1), 13)
        self.list.show(self.options, self.current)

    def on_input_changed(self, event: Input.Changed) -> None:
        typed = event.value.strip()
        found = [option for option in self.options if typed.lower() in option.label.lower()]
        found += [
            option for option in self.options if typed.lower() in option.help.lower() and option not in found
        ]
        if self.free and typed and all(option.label != typed for option in found):
            found.append(Option(typed, typed, "As typed."))
        self.list.show(found, found[0].label if found and typed else None)

    def on_row_list_moved(self) -> None:
        option = self.list.current or Option(None, "")
        self.query_one("#detail", Static).update(Group(Text(option.refusal, "warn") or Text(option.help)))

    def on_row_list_chosen(self) -> None:
        if (option := self.list.current) and not option.refusal:
            self.dismiss(option)

    def _draw(self, option: Option, width: int) -> Text:
        label = f"{'×' if option.refusal else '●' if option.label == self.current else ' '} {option.label}"
        note = Text(option.refusal, "faint") or Text(option.help, "muted")
        return Text.assemble((label.ljust(self.labels + 4), "faint" if option.refusal else ""), note)


class Ask(Dialog[bool]):
    """A line of text that is handed to `accept`. An InputError from it is shown, and the line stays."""

    def __init__(
        self, heading: str, question: str | Text, text: str, accept: Callable[[str], object]
    ) -> None:
        super().__init__(heading, "enter accepts · esc cancels")
        self.question, self.text, self.accept = question, text, accept

    def compose(self) -> ComposeResult:
        with self.box:
            yield Input(self.text, compact=True)
            yield Static(Group(Text.assemble(self.question, style="muted")), id="detail")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self.accept(event.value.strip())
        except InputError as error:
            self.query_one("#detail", Static).update(Group(Text(str(error), "bad")))
        else:
            self.dismiss(True)


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[Bindings] = [Binding("y", "dismiss(True)"), Binding("n", "dismiss")]

    def __init__(self, heading: str, question: str) -> None:
        super().__init__(heading, "y yes · n no")
        self.question = question

    def compose(self) -> ComposeResult:
        with self.box:
            yield Static(Text(self.question))


class Read(Dialog[None]):
    """Text or a table that is longer than its place on the screen."""

    BINDINGS: ClassVar[Bindings] = [Binding("enter,q,question_mark", "dismiss")]

    def __init__(self, heading: str, *parts: Text | Table) -> None:
        super().__init__(heading, "↑↓ scroll · esc closes")
        self.parts = parts

    def compose(self) -> ComposeResult:
        with self.box, VerticalScroll():
            yield Static(Group(*self.parts))


def help_for(screen: Screen[Any]) -> Read:
    keys = Table.grid(padding=(0, 2))
    keys.add_column(justify="right", style="strong", no_wrap=True)
    for binding, names in actions(screen).items():
        keys.add_row(Text(" ".join(names)), Text(binding.tooltip))
    nearest_first = screen.focused.ancestors_with_self if screen.focused else [screen]
    return Read("Help", *(Text(f"{node.HELP}\n") for node in nearest_first if node.HELP), keys)
