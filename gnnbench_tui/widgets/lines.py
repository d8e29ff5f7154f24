"""The widgets that the workbench is drawn with: a card of lines, a list with a cursor, and scrolling text.

They take Rich `Text`, never markup, and redraw only the lines that changed, which keeps a slow link quiet.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from rich.segment import Segment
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
_UNDIMMED = Style(dim=False)


def set_titles(widget: Widget, title: str | None = None, subtitle: str | None = None) -> None:
    """Setting a title repaints the whole widget, so it is set only when it differs."""
    for name, text in (("border_title", title), ("border_subtitle", subtitle)):
        if text is not None and (getattr(widget, name) or "") != Content(text).markup:
            setattr(widget, name, Content(text))


class _Lined(Widget):
    """Draws line by line, and knows what it drew."""

    ALLOW_SELECT = False

    def __init__(
        self, title: str = "", subtitle: str = "", *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._drawn: dict[int, tuple[Text, object]] = {}
        set_titles(self, title, subtitle)

    def line_at(self, y: int, width: int) -> Text:
        raise NotImplementedError

    def cursor_at(self, y: int) -> Style | None:
        return None

    def refresh_changes(self) -> None:
        if not self.size:
            self.refresh()
        width = self.scrollable_content_region.width
        for y in range(self.size.height):
            line = self.line_at(y, width)
            if self._drawn.get(y) != (line, line.style):
                self.refresh(Region(0, y, width, 1))

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual works these out anew at each use.
        self._ground, self._width = self.rich_style, self.scrollable_content_region.width
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        line, console = self.line_at(y, self._width), self.app.console
        self._drawn[y] = (line, line.style)
        if line.cell_len > self._width or not line.plain.isprintable():
            line = line.copy()
            line.plain = clean(line.plain).replace("\n", " ")
            line.truncate(self._width, overflow="ellipsis")
        cursor = self.cursor_at(y)
        style = self._ground + console.get_style(line.style) + cursor
        segments = [*line.render(console), Segment(" " * (self._width - line.cell_len))]
        return Strip(
            Segment.simplify(Segment.apply_style(segments, style, cursor and _UNDIMMED)), self._width
        )


class Card(_Lined):
    """Shows what a `Draw` gives for its size. Nothing is drawn while the card is out of sight."""

    _content: Draw | Sequence[Text] = ()
    _lines: Sequence[Text] = ()
    _lines_size: Size | None = None

    def show(self, content: Draw | Sequence[Text]) -> None:
        self._content, self._lines_size = content, None
        self.refresh_changes()

    def line_at(self, y: int, width: int) -> Text:
        if self._lines_size != (size := self.size):
            self._lines = self._content(*size) if callable(self._content) else self._content
            self._lines_size = size
        return self._lines[y] if y < len(self._lines) else Text()


class RowList[Row](_Lined, ScrollView, can_focus=True):
    """One line for each row. Only the rows in sight are drawn, so a list of any length opens at once."""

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
        self.refresh_changes()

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

    def watch_has_focus(self, has_focus: bool) -> None:
        """Only the cursor shows the focus, so there is no need for Textual to restyle the list."""
        self.refresh_line(self.cursor)
        if has_focus:
            self.post_message(self.Moved(self).set_sender(self))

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

    def line_at(self, y: int, width: int) -> Text:
        if (index := y + self.scroll_offset.y) < len(self.rows):
            return self._draw(self.rows[index], width)
        return Text(self.empty if index == 0 else "", "muted")

    def cursor_at(self, y: int) -> Style | None:
        here = self.rows and y + self.scroll_offset.y == self.cursor and (self.has_focus or self.searched)
        return self.get_component_rich_style("row-list--cursor") if here else None


class Transcript(_Lined, ScrollView, can_focus=True):
    """Lines that scroll. With `tail` it keeps to the last one, until the user scrolls away from it."""

    def __init__(
        self, title: str, *, tail: bool = False, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(title, id=id, classes=classes)
        self.lines: Sequence[Text] = ()
        self._draw: Callable[[int], Sequence[Text]] = lambda width: ()
        self._tail = tail

    def follow(self, draw: Callable[[int], Sequence[Text]]) -> None:
        self._draw = draw
        if self.size and (lines := draw(self.size.width - 1)) != self.lines:
            at_end = self.scroll_y >= self.max_scroll_y
            self.lines, self.virtual_size = lines, Size(0, len(lines))
            if self._tail and at_end:
                self.scroll_end(animate=False, force=True, x_axis=False)
            self.refresh()

    def redraw(self) -> None:
        self.follow(self._draw)

    def on_resize(self) -> None:
        self.redraw()

    def line_at(self, y: int, width: int) -> Text:
        index = y + self.scroll_offset.y
        return self.lines[index] if index < len(self.lines) else Text()
