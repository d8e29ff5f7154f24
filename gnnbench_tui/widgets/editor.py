"""A line of text that opens on top of a list's row, to edit a value where it stands."""

from collections.abc import Callable
from typing import Any, ClassVar

from textual.widgets import Input

from gnnbench_tui.bindings import Bindings, bind
from gnnbench_tui.widgets.lines import RowList


class Editor(Input):
    BINDINGS: ClassVar[Bindings] = [
        bind("enter,tab", "submit", "Accept", "Accept the value; an empty one is the default"),
        bind("escape", "cancel", "Cancel", "Keep the old value"),
    ]

    def __init__(self) -> None:
        super().__init__(compact=True)
        self.cursor_blink = False
        self.display = False

    def open(self, rows: RowList[Any], column: int, text: str, accept: Callable[[str], None]) -> None:
        self._rows, self._accept = rows, accept
        place = rows.content_region
        self.styles.offset = (place.x + column, place.y + rows.cursor - rows.scroll_offset.y)
        self.styles.width = max(place.width - column, 6)
        self.value, self.display = text, True
        self.screen.set_focus(self)

    async def action_submit(self) -> None:
        self.action_cancel()
        self._accept(self.value)

    def action_cancel(self) -> None:
        self.screen.set_focus(self._rows)
        self.display = False

    def on_blur(self) -> None:
        if self.screen.focused is not self:
            self.display = False
