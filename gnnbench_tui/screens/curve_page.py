"""The keys of every screen that shows learning curves."""

from gnnbench_tui.bindings import bind
from gnnbench_tui.screens.page import Page
from gnnbench_tui.widgets.curves import Lens

LENS = [
    bind("l", "next('log')", "Log scale", "Draw losses on a log scale, or a linear one"),
    bind("m", "next('smoothing')", "Smooth", "Smooth the curves more, or not at all"),
    bind("plus,equals_sign", "zoom(2)", "Zoom", "Zoom in on the latest epochs"),
    bind("minus", "zoom(0.5)", "Zoom out", "Zoom out", show=False),
    bind("comma", "pan(-1)", "Earlier", "Move a zoomed view earlier", show=False),
    bind("full_stop", "pan(1)", "Later", "Move a zoomed view later", show=False),
    bind("y", "next('best_part')", "Magnify", "Magnify the better end of the y axis, or show all of it"),
    bind("x", "next('by_time')", "Axis", "Draw against training time, or epochs"),
]


class CurvePage(Page):
    """Put `LENS` among the bindings, after the keys that matter more."""

    lens = Lens()

    def draw_curves(self) -> None:
        raise NotImplementedError

    def action_next(self, name: str) -> None:
        self._look_through(self.lens.next(name))

    def action_zoom(self, factor: float) -> None:
        self._look_through(self.lens.zoomed(factor))

    def action_pan(self, direction: int) -> None:
        self._look_through(self.lens.panned(direction))

    def _look_through(self, lens: Lens) -> None:
        self.lens = lens
        self.draw_curves()
