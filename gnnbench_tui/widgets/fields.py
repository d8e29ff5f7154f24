"""One section of the settings as a list: its main choices as radio rows, then a row for each other key."""

from dataclasses import dataclass
from typing import Any, ClassVar

from rich.text import Text
from textual.message import Message

from gnnbench.config.catalogue import GENERATED
from gnnbench.config.keys import Key, choice_help
from gnnbench.config.settings import format_value
from gnnbench_tui.bindings import Bindings, bind
from gnnbench_tui.draft import Draft
from gnnbench_tui.widgets.columns import wrapped
from gnnbench_tui.widgets.lines import RowList

LAID_OUT = ("task.kind", "task.head", "split.kind", "split.setting", "sampler.kind")
"""The keys whose choices are all in sight."""
_ROOMY = 64  # From this width each choice has its explanation beside it.


@dataclass(frozen=True)
class Choice:
    key: Key
    value: Any
    refusal: str

    @property
    def help(self) -> str:
        return choice_help(self.key.name, self.value) or self.key.help


Row = Key | Choice | Text


def _identity(row: Row) -> object:
    return (
        (row.key.name, row.value) if isinstance(row, Choice) else row.name if isinstance(row, Key) else None
    )


def _applies(key: Key, draft: Draft) -> bool:
    """Whether a key is worth a row. One that is set always is, so nothing takes effect out of sight."""
    name = key.name
    if name == "data.name":
        return False
    if name in draft.given:
        return True
    if name.startswith("data.generator."):
        return draft.given.get("data.name") == GENERATED
    if name.startswith("data."):
        return name == "data.directed" or bool(draft.files)
    return "DiffPool" not in key.help or draft.defaults.get("task.head") == "diffpool"


class Fields(RowList[Row]):
    BINDINGS: ClassVar[Bindings] = [
        bind("enter,space", "choose", "Change", "Pick this choice, or edit this value", show=False),
        bind("delete,backspace", "reset", "Reset", "Put this value back to its default", show=False),
    ]

    @dataclass
    class Reset(Message):
        name: str

    def __init__(self, section: str, draft: Draft, *, classes: str | None = None) -> None:
        super().__init__(self._draw_row, key=_identity, id=f"{section}-fields", classes=classes)
        self.section = section
        self.draft = draft
        self.value_column = 0

    def follow(self, draft: Draft) -> None:
        if self.section == "data" and bool(draft.files) != bool(self.draft.files):
            self.show(())  # The keys of files are other ones, and start at the top.
        self.draft = draft
        if self.size.width:
            first = None if self.rows else (f"{self.section}.kind", draft.kind(self.section))
            self.show(self._rows(self.size.width - 1), first)

    def on_resize(self) -> None:
        self.follow(self.draft)

    def point_at(self, name: str) -> None:
        self.show(
            self._rows(max(self.size.width - 1, 30)), (name, self.value(name)) if name in LAID_OUT else name
        )

    def value(self, name: str) -> Any:
        """What is set, or else the default. A kind shows as it is set, `auto` included."""
        if name.endswith(".kind"):
            return self.draft.kind(self.section)
        return self.draft.given.get(name, self.draft.defaults.get(name))

    def action_reset(self) -> None:
        if isinstance(row := self.current, Key | Choice):
            self.post_message(self.Reset(row.name if isinstance(row, Key) else row.key.name))

    def _rows(self, width: int) -> list[Row]:
        keys = [key for key in self.draft.keys(self.section) if _applies(key, self.draft)]
        problems = [p for p in self.draft.problems if p.key.partition(".")[0] == self.section]
        self.value_column = 2 + max(len(key.name.rpartition(".")[2]) for key in keys)
        rows: list[Row] = []

        def remark(text: str, style: str) -> None:
            rows.extend(wrapped(text, width, style, indent="  "))

        ordered = sorted(keys, key=lambda key: key.name not in LAID_OUT)
        for key in ordered:
            if key.name in LAID_OUT:
                if rows:
                    rows.append(Text(key.name.partition(".")[2], "muted"))
                rows += [Choice(key, value, self.draft.refusal(key.name, value)) for value in key.choices]
                if width < _ROOMY:
                    remark(choice_help(key.name, self.value(key.name)), "muted")
            else:
                rows.append(key)
            for problem in problems:
                if problem.key == key.name:
                    remark(problem.reason, "bad")
            if key.name in LAID_OUT and key is not ordered[-1]:
                rows.append(Text())
        for problem in problems:
            if all(problem.key != key.name for key in keys):
                remark(str(problem), "bad")
        return rows

    def _draw_row(self, row: Row, width: int) -> Text:
        if isinstance(row, Text):
            return row
        if isinstance(row, Choice):
            return self._draw_choice(row, width)
        value, is_set = self.value(row.name), row.name in self.draft.given
        wrong = any(problem.key == row.name for problem in self.draft.problems)
        follows_data = row.default is not None or "default" in row.help
        shown = _shown(row, value) if value is not None else "auto" if follows_data else "–"
        line = Text.assemble(
            row.name.rpartition(".")[2].ljust(self.value_column),
            (shown, "bad" if wrong else "accent" if is_set else "muted"),
        )
        if width >= _ROOMY:
            line.append(" " * max(2, self.value_column + 10 - line.cell_len) + row.help, "muted")
        return line

    def _draw_choice(self, row: Choice, width: int) -> Text:
        chosen = self.value(row.key.name) == row.value
        mark = "●" if chosen else "×" if row.refusal else "○"
        label = f"{mark} {row.value}"
        if (
            chosen
            and row.value == "auto"
            and (outcome := self.draft.defaults.get(row.key.name, "auto")) != "auto"
        ):
            label += f" → {outcome}"
        line = Text.assemble((label, "strong" if chosen else "faint" if row.refusal else ""))
        if width >= _ROOMY:
            padding = " " * max(2, 16 - len(label))
            line.append(padding + (row.refusal or row.help), "faint" if row.refusal else "muted")
        return line


def _shown(key: Key, value: Any) -> str:
    if key.type == "path":
        return str(value).rpartition("/")[2]
    if value == {}:
        return "–"
    if key.type == "table" and key.name.startswith("data."):
        return f"{len(value)} roles"
    return format_value(value).removesuffix(".0") if isinstance(value, float) else format_value(value)
