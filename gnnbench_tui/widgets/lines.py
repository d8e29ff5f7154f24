"""The widgets that the workbench is drawn with: a card of lines, a list with a cursor, and scrolling text.

They take Rich `Text`, never markup, and redraw only the lines that changed, which keeps a slow link quiet.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from gnnbench_tui.bindings import Bindings
from gnnbench_tui.cli.formats import clean

Draw = Callable[[int, int], Sequence[Text]]
"""From a width and a height to the lines that fill them."""
Row = TypeVar("Row")


def _strip(widget: Widget, line: Text, width: int, style: Style) -> Strip:
    if line.cell_len > width or not line.plain.isprintable():
        line = line.copy()
        line.plain = clean(line.plain).replace("\n", " ")
        line.truncate(width, overflow="ellipsis")
    style += widget.app.console.get_style(line.style)
    return Strip(line.render(widget.app.console)).apply_style(style).adjust_cell_length(width, style)


def set_titles(widget: Widget, title: str | None = None, subtitle: str | None = None) -> None:
    """Setting a title repaints the whole widget, so it is set only when it differs."""
    for name, text in (("border_title", title), ("border_subtitle", subtitle)):
        if text is not None and (getattr(widget, name) or "") != Content(text).markup:
            setattr(widget, name, Content(text))


class Card(Widget):
    """Shows what a `Draw` gives for its size. Nothing is drawn while the card is out of sight."""

    ALLOW_SELECT = False

    def __init__(
        self, title: str = "", subtitle: str = "", *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._draw: Draw = lambda width, height: ()
        self._lines: Sequence[Text] | None = None
        set_titles(self, title, subtitle)

    def show(self, content: Draw | Sequence[Text]) -> None:
        self._draw = content if callable(content) else lambda width, height: content
        old, self._lines = self._lines, None
        if old is None or not self.size:
            self.refresh()
            return
        new = self.lines
        for y in range(max(len(old), len(new))):
            if y >= min(len(old), len(new)) or old[y] != new[y] or old[y].style != new[y].style:
                self.refresh(Region(0, y, self.size.width, 1))

    @property
    def lines(self) -> Sequence[Text]:
        if self._lines is None:
            self._lines = self._draw(*self.size)[: self.size.height] if self.size else ()
        return self._lines

    def on_resize(self) -> None:
        self._lines = None
        self.refresh()

    def render_line(self, y: int) -> Strip:
        return _strip(
            self, self.lines[y] if y < len(self.lines) else Text(), self.size.width, self.rich_style
        )


class RowList(ScrollView, Generic[Row], can_focus=True):
    """One line for each row. Only the rows in sight are drawn, so a list of any length opens at once."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"row-list--cursor"}
    BINDINGS: ClassVar[Bindings] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "end(-1)", show=False),
        Binding("end", "end(1)", show=False),
        Binding("enter", "choose", show=False),
    ]

    @dataclass
    class Moved(Message):
        """The cursor is on another row, or the list took the focus."""

        rows: "RowList[Any]"

        @property
        def control(self) -> Widget:
            return self.rows

    class Chosen(Moved):
        """Enter was pressed on the row under the cursor."""

    def __init__(
        self,
        draw: Callable[[Row, int], Text],
        *,
        key: Callable[[Row], object] = lambda row: row,
        empty: str = "",
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        """The cursor follows a row's `key` when the rows change, and skips rows whose key is None."""
        super().__init__(id=id, classes=classes)
        self.rows: Sequence[Row] = ()
        self.cursor = 0
        self.empty = empty
        self.searched = False
        """A search line has the focus on its behalf."""
        self._draw, self._key = draw, key

    @property
    def current(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def show(self, rows: Sequence[Row], at: object = None) -> None:
        """Replace the rows, with the cursor on the key `at`, or else on the row where it was."""
        if at is None and self.current is not None:
            at = self._key(self.current)
        self.rows = rows
        self.virtual_size = Size(0, len(rows))
        found = (index for index, row in enumerate(rows) if at is not None and self._key(row) == at)
        self.move_to(next(found, self.cursor))
        self.refresh()

    def move_to(self, index: int, step: int = 1) -> None:
        index = max(0, min(index, len(self.rows) - 1))
        onward = range(index, len(self.rows) if step > 0 else -1, step)
        back = range(index, -1 if step > 0 else len(self.rows), -step)
        stops = (
            i for way in (onward, back) for i in way if self.rows and self._key(self.rows[i]) is not None
        )
        self.refresh_line(self.cursor)
        self.cursor = next(stops, 0)
        self.refresh_line(self.cursor)
        self._scroll_to_cursor()
        # A message bubbles no further than its sender, which would be whoever called this.
        self.post_message(self.Moved(self).set_sender(self))

    def _scroll_to_cursor(self) -> None:
        if self.size:
            around = Region(0, max(0, self.cursor - 2), 1, min(5, self.size.height))
            self.scroll_to_region(around, animate=False, force=True, immediate=True, x_axis=False)

    def action_move(self, rows: int) -> None:
        self.move_to(self.cursor + rows, 1 if rows > 0 else -1)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * self.size.height)

    def action_end(self, direction: int) -> None:
        self.action_move(direction * len(self.rows))

    def action_choose(self) -> None:
        if self.rows:
            self.post_message(self.Chosen(self))

    def on_focus(self) -> None:
        self.post_message(self.Moved(self))

    def on_resize(self) -> None:
        self.call_after_refresh(self._scroll_to_cursor)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and (y := offset.y + self.scroll_offset.y) < len(
            self.rows
        ):
            again = y == self.cursor
            self.move_to(y)
            if again:
                self.action_choose()

    def render_line(self, y: int) -> Strip:
        index, width, style = y + self.scroll_offset.y, self.scrollable_content_region.width, self.rich_style
        if index >= len(self.rows):
            return _strip(self, Text(self.empty if index == 0 else "", "muted"), width, style)
        if index == self.cursor and (self.has_focus or self.searched):
            style += self.get_component_rich_style("row-list--cursor")
        return _strip(self, self._draw(self.rows[index], width), width, style)


class Transcript(ScrollView, can_focus=True):
    """Lines that scroll. With `tail` it keeps to the last one, until the user scrolls away from it."""

    ALLOW_SELECT = False

    def __init__(
        self, title: str, *, tail: bool = False, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.lines: Sequence[Text] = ()
        self._draw: Callable[[int], Sequence[Text]] = lambda width: ()
        self._tail = tail
        set_titles(self, title)

    def follow(self, draw: Callable[[int], Sequence[Text]]) -> None:
        self._draw = draw
        if self.size and (lines := draw(self.size.width - 1)) != self.lines:
            at_end = self.scroll_y >= self.max_scroll_y
            self.lines, self.virtual_size = lines, Size(0, len(lines))
            if self._tail and at_end:
                self.scroll_end(animate=False, force=True, x_axis=False)
            self.refresh()

    def on_resize(self) -> None:
        self.follow(self._draw)

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        line = self.lines[index] if index < len(self.lines) else Text()
        return _strip(self, line, self.scrollable_content_region.width, self.rich_style)
