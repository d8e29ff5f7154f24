"""Themes, the style names that widgets draw with, and the last filter before the terminal."""

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.theme import Theme as RichTheme
from textual.color import Color
from textual.filter import LineFilter
from textual.theme import Theme

from gnnbench_tui.cli.formats import clean


def _theme(name: str, accent: str, text: str, ground: str, line: str, *, dark: bool, **states: str) -> Theme:
    cursor = Color.parse(ground).blend(Color.parse(accent), 0.22).hex
    return Theme(
        name,
        primary=accent,
        accent=accent,
        foreground=text,
        background=ground,
        surface=ground,
        panel=Color.parse(ground).blend(Color.parse(text), 0.07).hex,
        success=states["good"],
        warning=states["warn"],
        error=states["bad"],
        dark=dark,
        variables={
            "border-blurred": line,
            "scrollbar": line,
            "scrollbar-background": ground,
            "block-cursor-background": cursor,
            "block-cursor-foreground": text,
        },
    )


DARK = _theme(
    "gnnbench-dark", "#5fd7d7", "#dadee4", "#14171c", "#39404b", dark=True,
    good="#87d787", warn="#e5c07b", bad="#ff8787",
)  # fmt: skip
LIGHT = _theme(
    "gnnbench-light", "#00748a", "#1f242b", "#fbfbf9", "#c2c7ce", dark=False,
    good="#2a7a35", warn="#9a6400", bad="#c22f2f",
)  # fmt: skip

# Where several runs or classes share a picture, these follow the accent.
_HUES = {
    True: ("#ffaf5f", "#af87ff", "#87d787", "#ff87af", "#d7d75f", "#5f9fff", "#d7875f", "#bcbcbc"),
    False: ("#c75f00", "#7a3fd1", "#2a7a35", "#c2307a", "#857a00", "#1f5fd7", "#875f3f", "#6c6c6c"),
}
HUES = 1 + len(_HUES[True])


def hue(index: int) -> str:
    return f"hue{index % HUES}"


def named_styles(theme: Theme, *, colourless: bool) -> RichTheme:
    """What "accent", "muted", "faint", "good", "warn", "bad" and each `hue` look like under `theme`."""
    colours = {name: Color.parse(value) for name, value in theme.to_color_system().generate().items()
               if name in ("primary", "success", "warning", "error", "foreground", "background")}  # fmt: skip
    names = {"accent": "primary", "good": "success", "warn": "warning", "bad": "error", "hue0": "primary"}
    styles = {name: Style(color=colours[role].rich_color) for name, role in names.items()}
    styles |= {f"hue{index}": Style(color=colour) for index, colour in enumerate(_HUES[theme.dark], 1)}
    for name, share in (("muted", 0.64), ("faint", 0.38)):
        blend = colours["background"].blend(colours["foreground"], share)
        styles[name] = Style(dim=True) if colourless or theme.ansi else Style(color=blend.rich_color)
    # The command line's views name the terminal's colours.
    styles |= {
        "cyan": styles["accent"],
        "bold cyan": styles["accent"] + Style(bold=True),
        "dim": styles["muted"],
    }
    styles |= {"green": styles["good"], "yellow": styles["warn"], "red": styles["bad"]}
    styles["strong"] = styles["accent"] + Style(bold=True)
    return RichTheme(styles)


def _dots_as_ascii(dots: int) -> str:
    top, middle, bottom = dots & 0x09, dots & 0x36, dots & 0xC0
    if top and bottom:
        return ":"
    return "-" if middle else "'" if top else "." if bottom else " "


_ASCII = {0x2800 + dots: _dots_as_ascii(dots) for dots in range(256)} | {
    ord(glyph): stand_in
    for stand_in, glyphs in {
        "-": "─╌╴╶–—−", "=": "━╸╺▒", "|": "│┃┊▏▕▎▌▐", "P": "Π", "+": "┏┓┗┛╭╮╰╯┌┐└┘├┤┬┴┼±", "#": "█▓▇▆▅▉▊▋■",
        "_": "▁▂▃▄", ".": "·░", "~": "…≈", "*": "●◆•", "o": "○°", "x": "×✗", "v": "✓▼↓", "^": "▲↑",
        ">": "→›▸▶⏎🔎", "<": "←⌫", "u": "µ", "2": "²", " ": "\xa0▔▀",
    }.items()
    for glyph in glyphs
}  # fmt: skip


class TerminalText(LineFilter):
    """Drops control characters from all that is drawn, so no name from a user's data steers the terminal."""

    def __init__(self, *, ascii_only: bool) -> None:
        super().__init__()
        self.ascii_only = ascii_only

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [Segment(self._clean(text), style) for text, style, _ in segments]

    def _clean(self, text: str) -> str:
        if not text.isprintable():
            text = "".join(c if clean(c) == c else "?" * cell_len(c) for c in text)
        if self.ascii_only and not text.isascii():
            return "".join(c if c.isascii() else _ASCII.get(ord(c), "?") * cell_len(c) for c in text)
        return text
