"""What every screen shares: the header, the row of keys, and panes that become tabs on a small terminal."""

import socket
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Input

from gnnbench_tui.bindings import Bindings, actions, bind
from gnnbench_tui.widgets.columns import between
from gnnbench_tui.widgets.lines import Card
from gnnbench_tui.widgets.search import Search

if TYPE_CHECKING:
    from gnnbench_tui.app import Workbench

_WIDE, _TALL = 120, 40
MODES = {"setup": "Set-up", "run": "Run", "history": "History"}
BACK = bind("escape", "dismiss", "Back", "Go back")


def _link(label: str, style: str, action: str) -> Text:
    link = Text.assemble((label, style))
    link.stylize(Style(meta={"@mouse.up": action}))
    return link


class Page(Screen[None]):
    """Its panes are the widgets with the class `pane`. The stylesheet says how many are in sight at once."""

    app: "Workbench"
    AUTO_FOCUS = ""
    ALLOW_SELECT = False
    HELP = ""
    PANES: ClassVar[dict[str, str]] = {}
    """The id of each pane, and the label of its tab."""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (_WIDE, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (_TALL, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[Bindings] = [
        bind("right,tab", "turn(1)", "Next panel", "Go to the next panel", show=False),
        bind("left,shift+tab", "turn(-1)", "Previous panel", "Go to the previous panel", show=False),
    ]

    pane = ""
    focused = Reactive[Widget | None](
        None, repaint=False
    )  # Or each move of the focus sends the whole screen.

    def compose(self) -> ComposeResult:
        # Textual gives these classes only after a first layout and paint without them.
        wide, tall = self.app.size.width >= _WIDE, self.app.size.height >= _TALL
        self.add_class("-wide" if wide else "-narrow", "-tall" if tall else "-short", update=False)
        yield Card(id="header")
        yield from self.compose_above_tabs()
        if self.PANES:
            yield Card(id="tabs")
        yield from self.compose_body()
        yield Card(id="keys")

    def compose_above_tabs(self) -> ComposeResult:
        return ()

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.query_one("#header", Card).show(self._header)
        self.bindings_updated_signal.subscribe(self, lambda _: self.query_one("#keys", Card).show(self._keys))
        self.query_one("#keys", Card).show(self._keys)
        if self.PANES:
            self.action_open_pane(next(iter(self.PANES)))

    def tabs(self) -> dict[str, str]:
        """The panes that can be turned to now."""
        return self.PANES

    def open_tab(self) -> str:
        return self.pane

    def action_turn(self, step: int) -> None:
        """Each list of a pane is a stop on the way to the next pane."""
        panes = list(self.tabs())
        stops = self._stops(self.query_one(f"#{self.pane}") if panes else self)
        place = stops.index(self.focused) + step if self.focused in stops else -1
        if 0 <= place < len(stops) or (stops and not panes):
            self.set_focus(stops[place % len(stops)])
        elif panes:
            here = panes.index(self.open_tab()) if self.open_tab() in panes else 0
            self.action_open_pane(panes[(here + step) % len(panes)])

    def action_open_pane(self, name: str) -> None:
        self._mark_pane(name)
        self.set_focus(next(iter(self._stops(self.query_one(f"#{name}"))), None))

    def _stops(self, parent: Widget) -> list[Widget]:
        inside = parent.walk_children(Widget, with_self=True)
        return [
            widget
            for widget in inside
            if widget.can_focus and widget.display and not isinstance(widget, Search)
        ]

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is self.focused:
            for node in event.widget.ancestors_with_self:
                if node.id in self.PANES:
                    self._mark_pane(str(node.id))

    def _mark_pane(self, name: str) -> None:
        if name != self.pane:
            around = self.query_one(f"#{name}").ancestors_with_self
            opened = {node for node in around if node.classes & {"pane", "shelf", "page"}}
            changed = opened ^ set(self.query(".-open"))
            for node in changed:
                node.set_class(node in opened, "-open", update=False)
            self.app.stylesheet.update_nodes(changed)  # No rule makes what is inside them depend on it.
            self.pane = name
            self.show_tabs()

    def tab_alert(self, pane: str) -> bool:
        return False

    def show_tabs(self) -> None:
        self.query_one("#tabs", Card).show(self._tabs)

    def _tabs(self, width: int, height: int) -> Sequence[Text]:
        line = Text()
        for name, label in self.tabs().items():
            style = "bold reverse" if self.app.no_color else "strong"
            label += "!" * self.tab_alert(name)
            line += (
                _link(label, style if name == self.open_tab() else "muted", f"screen.open_pane('{name}')")
                + "  "
            )
            if self.tab_alert(name):
                line.stylize("bad", -3, -2)
        return [between(line, Text("← →" * (len(self.tabs()) > 1), "faint"), width)]

    def _header(self, width: int, height: int) -> Sequence[Text]:
        line = Text.assemble(("gnnbench", "strong"), "   ")
        for number, (mode, label) in enumerate(MODES.items(), 1):
            style = "bold underline" if mode == self.app.current_mode else "muted"
            line += Text.assemble((f"{number} ", "faint"), _link(label, style, f"app.go('{mode}')"), "  ")
        return [between(line, Text(socket.gethostname().partition(".")[0][: width // 3], "muted"), width)]

    def _keys(self, width: int, height: int) -> Sequence[Text]:
        """As many of the screen's keys as fit. Help is always among them, and it lists the rest."""
        own: list[Text] = []
        general: list[Text] = []
        for binding, (key, *_) in actions(self).items():
            # Textual does not see that a line of text takes a slash for itself.
            if binding.show and not (key == "/" and isinstance(self.focused, Input)):
                label = _link(binding.description, "", f"app.simulate_key('{binding.key}')")
                group = general if binding.action in ("dismiss", "help", "quit") else own
                group.append(Text.assemble((key, "strong"), " ", label))
        gap, right = Text("  "), Text("  ").join(general)
        while own and gap.join([*own, right]).cell_len > width:
            own.pop()
        return [between(gap.join(own), right, width)]
