"""The workbench: three screens, and the few things that they ask of each other.

Only the set-up screen loads at the start. The rest, and numpy with them, load once it is painted.
"""

import asyncio
import gc
import importlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from textual import work
from textual.app import SystemCommand
from textual.binding import Binding
from textual.filter import LineFilter
from textual.screen import Screen
from textual.theme import Theme

from gnnbench.config.schema import Config
from gnnbench.config.settings import Settings
from gnnbench.errors import InputError
from gnnbench_tui.bindings import Bindings, actions, bind
from gnnbench_tui.draft import Draft
from gnnbench_tui.look import DARK, LIGHT, TerminalText, named_styles
from gnnbench_tui.preferences import read_preferences, remember
from gnnbench_tui.screens.dialogs import Dialog, help_for
from gnnbench_tui.screens.setup import Setup
from gnnbench_tui.typeahead import TypeaheadApp
from gnnbench_tui.widgets.lines import Transcript

if TYPE_CHECKING:
    from gnnbench.runs.folder import RunFolder

_MODES = "setup", "run", "history"


def _run_screen() -> Screen[None]:
    from gnnbench_tui.screens.run import Run

    return Run()


def _history_screen() -> Screen[None]:
    from gnnbench_tui.screens.history import History

    return History()


def _end_with_the_terminal() -> None:
    """A terminal can go with no hang-up signal, as under `docker exec`, and Textual would spin on its input."""
    if not os.isatty(0):
        os._exit(1)


class Workbench(TypeaheadApp, inherit_bindings=False):
    TITLE = "gnnbench"
    CSS_PATH = "app.tcss"
    DEFAULT_MODE = "setup"
    BINDINGS: ClassVar[Bindings] = [
        bind("1", "go('setup')", "Set-up", "Set up a run", show=False),
        bind("2", "go('run')", "Run", "Watch the latest run, or the one last opened", show=False),
        bind("3", "go('history')", "History", "List every run", show=False),
        bind("question_mark,f1", "help", "Help", "Explain this screen and its keys"),
        bind("ctrl+p", "command_palette", "Palette", "Find any action by name", show=False),
        bind("T", "flip_theme", "Light or dark", "Switch between light and dark", show=False),
        bind("A", "flip_ascii", "ASCII", "Switch drawing with ASCII alone on or off", show=False),
        bind("q,ctrl+c", "quit", "Quit", "Leave the workbench; runs go on"),
        Binding("ctrl+z", "suspend_process", show=False),
        Binding("ctrl+q", "quit", show=False, priority=True),
    ]  # fmt: skip

    def __init__(self, draft: Draft) -> None:
        self.preferences = read_preferences()
        # With the terminal's own colours, NO_COLOR means none at all, and not shades of grey.
        super().__init__(ansi_color=True if os.environ.get("NO_COLOR") else None)
        self.no_color = bool(os.environ.get("NO_COLOR"))
        self.animation_level = "none"
        unicode = (sys.stdout.encoding or "").lower().startswith("utf")
        wanted = self.preferences.ascii or bool(os.environ.get("GNNBENCH_ASCII"))
        self.text_filter = TerminalText(ascii_only=wanted or not unicode)
        self.setup = Setup(draft)
        self.watched: RunFolder | None = None
        for mode, screen in zip(_MODES, (lambda: self.setup, _run_screen, _history_screen), strict=True):
            self.add_mode(mode, screen)
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        # Assigning the theme would parse the stylesheet again and paint the first screen twice.
        theme = self.get_theme(self.preferences.theme) or DARK
        self.set_reactive(Workbench.theme, theme.name)
        self.stylesheet.set_variables(self.get_css_variables())
        self.update_classes({"-dark-mode": theme.dark, "-light-mode": not theme.dark}, update=False)
        self.console.push_theme(named_styles(theme, colourless=self.no_color))

    def on_load(self) -> None:
        # With the eager tasks that Textual asks for, a mode's screen mounts before it is on the stack, and an
        # Input in it crashes.
        asyncio.get_running_loop().set_task_factory(None)

    def on_mount(self) -> None:
        self.call_after_refresh(self._load_the_rest)
        if not self.is_headless:
            self.set_interval(2, _end_with_the_terminal)
        self.set_keymap(self.preferences.keys)
        self.theme_changed_signal.subscribe(self, self._restyle)

    @work(thread=True)
    def _load_the_rest(self) -> None:
        for screen in ("run", "history"):
            importlib.import_module(f"gnnbench_tui.screens.{screen}")

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self.text_filter]

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        """Every key that works here is also a command of the palette."""
        for binding, names in actions(screen).items():
            hint = f"{binding.tooltip}  ({names[0]})"
            yield SystemCommand(binding.description, hint, partial(self.simulate_key, binding.key))
        yield from (c for c in super().get_system_commands(screen) if c.title in ("Theme", "Screenshot"))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show bad input as a message, and carry on."""
        try:
            yield
        except InputError as error:
            self.notify(str(error), severity="error", markup=False, timeout=12)

    def ask[Answer](self, dialog: Dialog[Answer], then: Callable[[Answer], object]) -> None:
        """Open a dialog, and go on with its answer unless the user cancels."""

        def answered(answer: Answer | None) -> None:
            if answer is not None:
                with self.reporting():
                    then(answer)

        self.push_screen(dialog, answered)

    def train(self, config: Config, preset: str | None) -> None:
        from gnnbench.runs.control import launch
        from gnnbench.runs.folder import create_run

        with self.reporting():
            folder = create_run(config, preset)
            launch(folder)
            self.show_run(folder)

    def show_run(self, folder: "RunFolder") -> None:
        self.watched = folder
        self.switch_mode("run")

    def clone(self, folder: "RunFolder") -> None:
        with self.reporting():
            manifest = folder.manifest()
            self.setup.follow(Draft(manifest.settings, manifest.preset))
            self.open_over("setup", None)
            self.notify(f"The panels hold the settings of {folder.id}.", markup=False)

    @work
    async def open_over(self, mode: str, screen: Screen[None] | None) -> None:
        """Go to a mode's own screen, closing what lies over it, and open `screen` there."""
        await self.switch_mode(mode)
        while len(self.screen_stack) > 1:
            await self.pop_screen()
        if screen:
            self.push_screen(screen)

    def action_go(self, mode: str) -> None:
        if mode == self.current_mode and len(self.screen_stack) > 1:
            self.open_over(mode, None)
        else:
            self.switch_mode(mode)

    def action_help(self) -> None:
        self.push_screen(help_for(self.screen))

    def action_flip_theme(self) -> None:
        self.theme = (LIGHT if self.current_theme.dark else DARK).name

    def action_flip_ascii(self) -> None:
        # A new filter, as lines are cached by the filters that they went through.
        self.text_filter = TerminalText(ascii_only=not self.text_filter.ascii_only)
        remember("ascii", self.text_filter.ascii_only)
        self._repaint()

    def _restyle(self, theme: Theme) -> None:
        self.console.pop_theme()
        self.console.push_theme(named_styles(theme, colourless=self.no_color))
        remember("theme", theme.name)
        self._repaint()

    def _repaint(self) -> None:
        for mode in _MODES:
            with suppress(KeyError):  # It has not been opened yet.
                for screen in self.get_screen_stack(mode):
                    for widget in screen.query("*"):
                        widget.refresh()
                    for transcript in screen.query(Transcript):
                        transcript.redraw()


def run_workbench(settings: Settings | None = None, preset: str | None = None) -> None:
    """Open the panels on `settings`, which came from `preset`. With neither they hold the demo."""
    # Collections would take a tenth of the start, and later stall a key to walk what the imports made.
    gc.freeze()
    gc.set_threshold(50_000)
    Workbench(Draft(settings, preset) if settings else Draft.of_preset(preset or "demo")).run()
