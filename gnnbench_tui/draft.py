"""The settings that the panels edit, and what the config's own rules say about them."""

import shlex
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, Self

from gnnbench.config.catalogue import known_facts
from gnnbench.config.conflicts import ConfigError, Problem, check
from gnnbench.config.defaults import resolve
from gnnbench.config.facts import Facts
from gnnbench.config.keys import Key, all_keys, default_kind, section_keys
from gnnbench.config.presets import load_config, read_preset
from gnnbench.config.schema import Config
from gnnbench.config.settings import Settings, as_overrides, build_config, flatten, merge, nest, overlay
from gnnbench.config.tasks import REGRESSION_METRICS
from gnnbench.errors import InputError

_ABOUT_COLUMNS = ("task.label", "task.below", "task.positive", "task.loss", "task.metric")


@dataclass(frozen=True)
class Draft:
    settings: Settings
    """Only what the user or the preset set. It may be invalid."""
    preset: str | None = None
    file_facts: Facts | None = field(default=None, compare=False)
    """What reading the user's own files showed. The catalogue knows the facts of the rest."""

    @classmethod
    def of_preset(cls, preset: str) -> Self:
        return cls(read_preset(preset), preset)

    @cached_property
    def given(self) -> Settings:
        return flatten(self.settings)

    @cached_property
    def _outcome(self) -> Config | list[Problem]:
        try:
            config = build_config(self.settings)
            if self.file_facts:
                check(config, self.file_facts)
        except ConfigError as error:
            return error.problems
        return config

    @property
    def config(self) -> Config | None:
        return self._outcome if isinstance(self._outcome, Config) else None

    @property
    def problems(self) -> list[Problem]:
        return [] if isinstance(self._outcome, Config) else self._outcome

    @cached_property
    def _sound(self) -> Self:
        """Without the keys that are in error, so that one typo does not blank every default and reason."""
        return self if self.config else self._dropping_conflicts("data.name", tolerated=[])

    @cached_property
    def facts(self) -> Facts | None:
        return (known_facts(self._sound.config.data) or self.file_facts) if self._sound.config else None

    @cached_property
    def defaults(self) -> Settings:
        """The value that each key comes to. Empty until the facts of the data are known."""
        if not (self._sound.config and self.facts):
            return {}
        return flatten(resolve(self._sound.config, self.facts).as_dict(complete=True))

    @property
    def files(self) -> list[Path]:
        """The user's own files that the data comes from."""
        paths = (self.given.get(key.name) for key in section_keys("data") if key.type == "path")
        return [Path(path) for path in paths if isinstance(path, str)]

    @property
    def source(self) -> Settings:
        """The settings that the facts of files depend on."""
        label = {"task": {"label": self.given["task.label"]}} if "task.label" in self.given else {}
        return {"data": self.settings.get("data", {})} | label

    def kind(self, section: str) -> str | None:
        return self.given.get(f"{section}.kind", default_kind(section))

    def keys(self, section: str) -> list[Key]:
        """The keys to offer. The `auto` task offers those of the task it comes to, and always a label."""
        kind = self.kind(section)
        if section != "task" or kind != "auto":
            return list(section_keys(section, kind))
        keys = list(section_keys(section, self.defaults.get("task.kind")))
        return keys + [all_keys()["task.label"]] * all(key.name != "task.label" for key in keys)

    def with_change(self, change: Settings) -> Self:
        auto_keys = {key.name for key in section_keys("task", "auto")}
        if self.kind("task") == "auto" and not auto_keys >= set(flatten({"task": change.get("task", {})})):
            change = overlay({"task": {"kind": self.defaults.get("task.kind", "auto")}}, change)
        settings = self.settings
        if "task.below" in flatten(change):  # The label becomes two classes, which those cannot score.
            unfit = {"task.loss": ("mse",), "task.metric": REGRESSION_METRICS}
            settings = self._holding(
                {k: v for k, v in self.given.items() if v not in unfit.get(k, ())}
            ).settings
        return self._becoming(merge(settings, change))

    def without(self, name: str) -> Self:
        if name.endswith(".kind"):
            return self.choosing(name, all_keys()[name].default)
        return self._holding({key: value for key, value in self.given.items() if key != name})

    def choosing(self, name: str, value: Any) -> Self:
        """Make a choice. Later settings that it rules out go back to their defaults; earlier ones stay."""
        chosen = self.with_change(nest(name, value))
        if name == "data.name" and self.files:
            chosen = chosen._holding({k: v for k, v in chosen.given.items() if k not in _ABOUT_COLUMNS})
        return chosen._dropping_conflicts(name, self.problems) if chosen._new(self.problems) else chosen

    def refusal(self, name: str, value: Any) -> str:
        """Why this choice is impossible, or "" when it is not."""
        new = self._sound.choosing(name, value)._new(self._sound.problems)
        return "" if not new else new[0].reason if new[0].key == name else str(new[0])

    @cached_property
    def command(self) -> str:
        """The command line that trains the same thing."""
        if not self.config:
            return ""
        words = ["gnnbench"]
        overrides = self._overrides_of_preset(self.config)
        if overrides is not None:
            words += ["--preset", str(self.preset)]
        for override in as_overrides(self.config) if overrides is None else overrides:
            words += ["--set", override]
        return shlex.join(words)

    def _overrides_of_preset(self, config: Config) -> list[str] | None:
        """None when the preset is no help: `--set` cannot take back a key that the preset gives."""
        try:
            overrides = as_overrides(config, load_config(self.preset))
            reached = load_config(self.preset, overrides)
        except InputError:
            return None
        return overrides if _choices(reached) == _choices(config) else None

    def _new(self, known: list[Problem]) -> list[Problem]:
        return [problem for problem in self.problems if problem not in known]

    def _holding(self, flat: Settings) -> Self:
        return self._becoming(reduce(overlay, (nest(*item) for item in flat.items()), {}))

    def _becoming(self, settings: Settings) -> Self:
        same_data = settings.get("data") == self.settings.get("data")
        return replace(self, settings=settings, file_facts=self.file_facts if same_data else None)

    def _dropping_conflicts(self, name: str, tolerated: list[Problem]) -> Self:
        order = {key: position for position, key in enumerate(all_keys())}
        later = sorted((key for key in self.given if order.get(key, -1) > order[name]), key=order.__getitem__)
        later = [key for key in later if not key.startswith("data.")]
        kept = self._holding({key: value for key, value in self.given.items() if key not in later})
        for key in [] if kept._new(tolerated) else later:
            trial = kept._holding(kept.given | {key: self.given[key]})
            kept = kept if trial._new(tolerated) else trial
        return kept


def _choices(config: Config) -> Settings:
    """What a config sets, leaving out kinds that are the default anyway."""
    given = flatten(config.as_dict())
    return {
        key: value
        for key, value in given.items()
        if not key.endswith(".kind") or value != all_keys()[key].default
    }
