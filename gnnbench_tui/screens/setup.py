"""The set-up screen: a panel for each section of the settings, and what can be done with them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from gnnbench.config.catalogue import Entry
from gnnbench.config.keys import Key, choice_help
from gnnbench.config.presets import preset_names, preset_summary, to_toml
from gnnbench.config.schema import Config
from gnnbench.config.settings import Settings, format_value, parse_override
from gnnbench.errors import InputError
from gnnbench.paths import replacing
from gnnbench_tui.bindings import Bindings, bind
from gnnbench_tui.draft import Draft
from gnnbench_tui.jobs import Job
from gnnbench_tui.screens.dialogs import Ask, Confirm, Option, Pick, Read
from gnnbench_tui.screens.page import Page
from gnnbench_tui.widgets.columns import wrapped
from gnnbench_tui.widgets.datasets import Datasets
from gnnbench_tui.widgets.editor import Editor
from gnnbench_tui.widgets.estimate import LiveEstimate
from gnnbench_tui.widgets.fields import Choice, Fields
from gnnbench_tui.widgets.lines import Card, RowList, set_titles
from gnnbench_tui.widgets.search import Search


class Setup(Page):
    HELP = (
        "Values in the accent colour are set; grey ones are defaults, which follow the data and the task. "
        "A choice marked × is impossible here, and the line below the panels says why."
    )
    PANES: ClassVar[dict[str, str]] = {
        "data": "Dataset", "task": "Task head", "split": "Split", "sampler": "Sampling",
        "features": "Features", "model": "Model", "train": "Training",
    }  # fmt: skip
    BINDINGS: ClassVar[Bindings] = [
        bind("t", "train", "Train", "Train with these settings"),
        bind("i", "inspect", "Inspect", "Describe the graph and its split"),
        bind("p", "plan", "Plan", "Estimate what each sampling strategy would cost"),
        bind("w", "sweep", "Sweep", "Train many variants of these settings, and rank them"),
        bind("o", "open", "Open", "Open a preset"),
        bind("s", "save", "Save", "Save these settings as a preset"),
        bind("f", "files", "Files", "Use your own files, and give each column its role"),
        bind("c", "command", "Command", "Show and copy the equivalent command line"),
        bind("slash", "search", "Search", "Search the datasets"),
    ]

    def __init__(self, draft: Draft) -> None:
        super().__init__()
        self.draft = draft
        self.estimate = LiveEstimate()
        self._asked_about: Settings | None = None

    def compose_body(self) -> ComposeResult:
        with Horizontal(classes="shelf", id="first-shelf"):
            yield Datasets(self.draft)
            yield from map(self._panel, ("task", "split", "sampler"))
        with Horizontal(classes="shelf", id="second-shelf"):
            yield from map(self._panel, ("features", "model", "train"))
            yield Card("The same from a shell", id="whole-command", classes="card")
        yield Card(id="explanation")
        yield Card(id="command")
        yield Editor()

    def _panel(self, section: str) -> Vertical:
        below = [self.estimate] if section == "sampler" else []
        return Vertical(Fields(section, self.draft), *below, id=section, classes="pane")

    def on_mount(self) -> None:
        for name, label in self.PANES.items():
            set_titles(self.query_one(f"#{name}"), label)
        self.follow(self.draft)

    def follow(self, draft: Draft) -> None:
        had_facts, self.draft = self.draft.file_facts, draft
        self.query_one(Datasets).follow(draft)
        for fields in self.query(Fields):
            fields.follow(draft)
        for name in self.PANES:
            self.query_one(f"#{name}").set_class(self.tab_alert(name), "-wrong")
        self.show_tabs()
        if draft.source != self._asked_about or (had_facts and not draft.file_facts):
            self._asked_about = draft.source
            self._learn_facts(draft)
        self.estimate.follow(draft.config)
        if self.pane == "sampler":
            self.estimate.wake()
        words, style = (
            ("\n".join(map(str, draft.problems)), "bad") if draft.problems else (draft.command, "muted")
        )
        self.query_one("#command", Card).show([Text(words.partition("\n")[0], style)])
        lines = words if draft.problems else words.replace(" --set ", " \\\n  --set ")
        self.query_one("#whole-command", Card).show(lambda width, _: wrapped(lines, width, style))

    @work(exclusive=True, group="facts")
    async def _learn_facts(self, draft: Draft) -> None:
        """Defaults and impossible choices follow from the data, so the user's files are read for them."""
        pane, job = self.query_one("#data"), Job()

        def say(words: str, style: str = "muted") -> None:
            set_titles(pane, subtitle=words * (style != "bad"))
            if style == "bad":
                self.notify(words, severity="error", markup=False, timeout=12)

        say("")
        if draft.files and (config := Draft(draft.source).config):
            say("Reading…")
            with closing(job):
                facts = await job.ask(lambda analyst: analyst.facts, config, say)
            if facts and self.draft.source == draft.source:
                self.follow(replace(self.draft, file_facts=facts))
            say("")

    def tab_alert(self, pane: str) -> bool:
        return any(problem.key.partition(".")[0] == pane for problem in self.draft.problems)

    def choose(self, name: str, value: Any) -> None:
        chosen = self.draft.choosing(name, value)
        section = name.partition(".")[0]
        if lost := [
            key for key in self.draft.given if key not in chosen.given and not key.startswith(section)
        ]:
            self.notify(f"Back to the default, to go with {value}: {', '.join(lost)}", markup=False)
        self.follow(chosen)

    @on(RowList.Moved)
    def explain(self) -> None:
        self.query_one("#explanation", Card).show(self._explanation)
        if self.pane == "sampler":
            self.estimate.wake()

    def _explanation(self, width: int, height: int) -> Sequence[Text]:
        fields = self.query_one(f"#{self.pane}-fields", Fields)
        if self.pane == "data" and not fields.has_focus and not self.query_one(Editor).display:
            return self.query_one(Datasets).explain()
        match row := fields.current:
            case Choice():
                text = Text.assemble((str(row.value), "strong"), "  ", Text(row.refusal, "warn") or row.help)
            case Key():
                about_value = choice_help(row.name, fields.value(row.name))
                text = Text.assemble((row.name, "strong"), f"  {row.help} ", (about_value, "muted"))
            case _:
                text = Text()
        return list(text.wrap(self.app.console, width))

    @on(RowList.Chosen, "#catalogue")
    def choose_dataset(self, event: RowList.Chosen) -> None:
        event.rows.focus()
        if isinstance(entry := event.rows.current, Entry):
            self.choose("data.name", entry.name)
        else:
            self.action_files()

    @on(RowList.Chosen, "Fields")
    def change_field(self, event: RowList.Chosen) -> None:
        fields, row = event.rows, event.rows.current
        assert isinstance(fields, Fields)
        match row:
            case Choice(refusal=""):
                self.choose(row.key.name, row.value)
            case Key(type="bool") if row.default is not None:
                self._switch(row.name, not fields.value(row.name))
            case Key(type="table") if row.name.startswith("data."):
                self.action_files()
            case Key() if row.type in ("choice", "bool") or (row.type == "text" and row.choices):
                self._pick(row, fields.value(row.name))
            case Key():
                value = fields.value(row.name)
                text = "" if value is None else format_value(value)
                self.query_one(Editor).open(
                    fields, fields.value_column, text, lambda typed: self._type(row.name, typed)
                )

    def _switch(self, name: str, value: bool) -> None:
        if refusal := self.draft.refusal(name, value):
            self.notify(f"{name}: {refusal}", severity="warning", markup=False)
        else:
            self.choose(name, value)

    def _pick(self, key: Key, current: Any) -> None:
        options = [
            Option(
                value, format_value(value), choice_help(key.name, value), self.draft.refusal(key.name, value)
            )
            for value in key.choices or (True, False)
        ]
        dialog = Pick(key.name, options, current, free=key.type == "text")
        self.app.ask(dialog, lambda option: self.choose(key.name, option.value))

    def _type(self, name: str, text: str) -> None:
        if text.strip():
            # Without the old value, a table is replaced and not merged.
            self.follow(self.draft.without(name).with_change(parse_override(f"{name}={text}")))
        else:
            self.follow(self.draft.without(name))

    def on_fields_reset(self, event: Fields.Reset) -> None:
        self.follow(self.draft.without(event.name))

    def _checked(self) -> Config | None:
        """The config, or else None with the cursor on the first thing that is wrong."""
        for problem in self.draft.problems[:1]:
            self.notify(str(problem), severity="error", markup=False)
            if (section := problem.key.partition(".")[0]) in self.PANES:
                self.action_open_pane(section)
                self.query_one(f"#{section}-fields", Fields).point_at(problem.key)
        return self.draft.config

    def action_train(self) -> None:
        if config := self._checked():
            self.estimate.sleep()
            self.app.train(config, self.draft.preset)

    def action_inspect(self) -> None:
        from gnnbench_tui.screens.analysis import Inspect

        if config := self._checked():
            self.app.push_screen(Inspect(config))

    def action_plan(self) -> None:
        from gnnbench_tui.screens.analysis import Plan

        if config := self._checked():
            self.estimate.sleep()
            self.app.push_screen(Plan(config))

    def action_sweep(self) -> None:
        from gnnbench_tui.screens.sweep import ask_for_sweep

        if self._checked():
            self.estimate.sleep()
            ask_for_sweep(self.app, self.draft)

    def action_search(self) -> None:
        self.action_open_pane("data")
        self.query_one(Search).focus()

    def action_files(self) -> None:
        from gnnbench_tui.screens.files import OwnFiles

        self.app.push_screen(OwnFiles(self.draft))

    def action_command(self) -> None:
        if self._checked():
            self.app.copy_to_clipboard(self.draft.command)
            note = Text("\nCopied, if your terminal lets programs set the clipboard.", "muted")
            self.app.push_screen(Read("The same from a shell", Text(self.draft.command), note))

    def action_open(self) -> None:
        own = [file.name for file in sorted(Path().glob("*.toml")) if file.name != "pyproject.toml"]
        options = [Option(name, name, _summary(name)) for name in (*own, *preset_names())]
        self.app.ask(Pick("Open a preset, or type a path", options, self.draft.preset, free=True), self._open)

    def _open(self, option: Option) -> None:
        self.follow(Draft.of_preset(option.value))

    def action_save(self) -> None:
        if self._checked():
            own = self.draft.preset if self.draft.preset not in preset_names() else None
            question = f"A name alone is saved in {Path.cwd()}."
            self.app.push_screen(Ask("Save as a preset", question, own or "my.toml", self._save))

    def _save(self, name: str) -> None:
        if not name.strip("./"):
            raise InputError("Give the file a name, such as my.toml.")
        name = name if name.lower().endswith(".toml") else f"{name}.toml"
        if Path(name).expanduser().exists():
            confirm = Confirm("Replace the file?", f"{name} exists. Its settings and comments would be lost.")
            self.app.call_after_refresh(self.app.ask, confirm, lambda _: self._write(name))
        else:
            self._write(name)

    def _write(self, name: str) -> None:
        assert self.draft.config
        try:
            with replacing(Path(name).expanduser().resolve()) as file:
                file.write_text(to_toml(self.draft.config), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{name} cannot be written: {error.strerror}. Choose another folder.") from None
        self.follow(replace(self.draft, preset=name))
        self.notify(f"Saved {name}", markup=False)


def _summary(preset: str) -> str:
    try:
        return preset_summary(preset)
    except InputError as error:
        return str(error)
