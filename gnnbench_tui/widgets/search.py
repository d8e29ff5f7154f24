"""A line of text that filters a list, while the arrow keys and Enter still work the list."""

from typing import Any, ClassVar

from textual.binding import Binding
from textual.widgets import Input

from gnnbench_tui.bindings import Bindings
from gnnbench_tui.widgets.lines import RowList


class Search(Input):
    BINDINGS: ClassVar[Bindings] = [
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "move(-10)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("escape", "leave", show=False),
    ]

    def __init__(self, rows: RowList[Any], placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True)
        self.rows = rows
        self.cursor_blink = False

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.rows.searched = has_focus
        self.rows.refresh()

    def action_move(self, step: int) -> None:
        self.rows.action_move(step)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "leave" or self.rows.can_focus

    def action_leave(self) -> None:
        self.value = ""
        self.rows.focus()

    async def action_submit(self) -> None:
        self.rows.action_choose()


def matches(query: str, text: str) -> bool:
    return all(word in text.lower() for word in query.lower().split())
