"""Settings as plain nested dicts: parsed from `--set`, merged, and validated once into a Config."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from gnnbench.config.catalogue import known_facts
from gnnbench.config.conflicts import ConfigError, Problem, check
from gnnbench.config.data import SOURCES
from gnnbench.config.keys import SECTIONS, all_keys, default_kind, kind_classes, kinds_with, section_keys
from gnnbench.config.schema import Config
from gnnbench.errors import InputError, suggest

Settings = dict[str, Any]


def parse_value(text: str) -> Any:
    """A TOML value, or else the bare string."""
    try:
        parsed = tomllib.loads(f"value = {text}")
    except ValueError, RecursionError:
        return text.strip()
    return parsed["value"] if len(parsed) == 1 else text.strip()


def parse_override(override: str) -> Settings:
    """`"train.lr=0.1"` as `{"train": {"lr": 0.1}}`."""
    name, equals, text = override.partition("=")
    name = name.strip()
    if not equals or not name:
        raise InputError(f'"{override}" is not KEY=VALUE. An example: --set train.epochs=100')
    value = parse_value(text)
    if (key := all_keys().get(name.lower())) and key.type == "list" and isinstance(value, str):
        value = parse_value(f"[{value}]")
    elif key and key.type in ("text", "path") and not isinstance(value, str | list):
        value = text.strip()  # A name such as 007 or true stays as it was typed.
    return tidy(nest(name, value), Path.cwd())


def nest(name: str, value: Any) -> Settings:
    """A value under its dotted name. What follows a table's name is one entry of it, dots and all."""
    table = next(
        (k.name for k in all_keys().values() if k.type == "table" and name.startswith(f"{k.name}.")), ""
    )
    parts = [*table.split("."), name[len(table) + 1 :]] if table else name.split(".")
    for part in reversed(parts):
        value = {part: value}
    return dict(value)


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Settings:
    """`{"train": {"lr": 0.1}}` as `{"train.lr": 0.1}`. A key whose value is a table stays whole."""
    flat: Settings = {}
    for name, value in settings.items():
        if isinstance(value, Mapping) and prefix + name not in all_keys():
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


def tidy(settings: Mapping[str, Any], folder: Path, prefix: str = "") -> Settings:
    """Lower the case of keys and of named choices, and make paths absolute from `folder`."""
    tidied: Settings = {}
    for typed, value in settings.items():
        name = str(typed).strip().lower()
        key = all_keys().get(prefix + name)
        if name in tidied:
            raise ConfigError([Problem(prefix + name, "is given twice, in different letter case.")])
        if key is None and isinstance(value, Mapping):
            value = tidy(value, folder, f"{prefix}{name}.")
        elif key and key.type == "path" and isinstance(value, str | Path):
            value = str(folder / Path(value).expanduser())
        elif key and isinstance(value, str) and value.strip().lower() in key.choices:
            value = value.strip().lower()
        tidied[name] = value
    return tidied


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """`changes` on top of `base`, table by table."""
    merged = dict(base)
    for name, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(name), Mapping)
        merged[name] = overlay(merged[name], value) if both_tables else value
    return merged


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Settings:
    """Like `overlay`, but a new kind or data source first drops the keys that belonged to the old one."""
    kept = dict(base)
    for section, changed in changes.items():
        if isinstance(changed, Mapping) and isinstance(base.get(section), Mapping):
            kept[section] = _surviving(section, base[section], changed)
    return overlay(kept, changes)


def _surviving(section: str, old: Mapping[str, Any], changed: Mapping[str, Any]) -> Mapping[str, Any]:
    if section == "data":
        other_source = any(source in changed and source not in old for source in SOURCES)
        return {} if other_source or changed.get("name", old.get("name")) != old.get("name") else old
    kind = changed.get("kind")
    if section not in SECTIONS or not isinstance(kind, str) or kind not in kind_classes(section):
        return old
    if section == "task" and old.get("kind", "auto") not in ("auto", kind):
        return {}  # Tasks share the names of their keys, but not their values.
    return {name: value for name, value in old.items() if name in kind_classes(section)[kind].model_fields}


def as_overrides(config: Config, base: Config | None = None) -> list[str]:
    """The KEY=VALUE arguments that turn `base` into `config`."""
    before = flatten(base.as_dict(complete=True)) if base else {}
    inherited = flatten(merge(base.as_dict(), config.as_dict())) if base else flatten(config.as_dict())
    wanted, was_set = flatten(config.as_dict(complete=True)), flatten(base.as_dict()) if base else {}
    return [
        f"{name}={format_value(wanted[name])}"
        for name in inherited
        if name in wanted
        and (wanted[name] != before.get(name) or not (name in was_set or name.endswith(".kind")))
    ]


def format_value(value: Any) -> str:
    """The shortest text that `parse_value` reads back as this value."""
    if isinstance(value, str) and value and parse_value(value) == value:
        return value
    if isinstance(value, Mapping):
        import tomlkit

        table = tomlkit.inline_table()
        table.update(value)
        return table.as_string()
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def build_config(settings: Mapping[str, Any]) -> Config:
    """Validate settings, and check that they go together as far as is known without loading the data."""
    settings = tidy(settings, Path.cwd())
    for section in SECTIONS:
        if default_kind(section) and isinstance(given := settings.get(section), dict):
            given.setdefault("kind", default_kind(section))
            if (
                section == "task" and given["kind"] == "auto"
            ):  # A key such as `clusters` says which task is meant.
                fitting = (
                    kind
                    for kind, task in kind_classes(section).items()
                    if given.keys() <= {*task.model_fields}
                )
                given["kind"] = next(fitting, "auto")
    try:
        config = Config.model_validate(settings)
    except ValidationError as error:
        problems = {problem.key: problem for problem in map(_explain, reversed(error.errors()))}
        raise ConfigError(list(reversed(problems.values()))) from None
    try:
        facts = known_facts(config.data)
    except InputError as error:
        raise ConfigError([Problem("data.name", str(error))]) from None
    check(config, facts)
    return config


def _explain(error: Mapping[str, Any]) -> Problem:
    """One of pydantic's errors as the key that it concerns and a sentence."""
    section, *rest = map(str, error["loc"])
    kind = rest.pop(0) if rest and section in SECTIONS and rest[0] in kind_classes(section) else None
    path = [section, *rest]
    prefixes = (".".join(path[:length]) for length in range(1, len(path) + 1))
    name = next((prefix for prefix in prefixes if prefix in all_keys()), ".".join(path))
    given = error["input"]
    match error["type"]:
        case "extra_forbidden":
            return Problem(name, _unknown(name, kind))
        case "union_tag_invalid":
            wrong = str(given["kind"])
            return Problem(f"{section}.kind", f'cannot be "{wrong}". {suggest(wrong, kind_classes(section))}')
        case "missing" if name == "data":
            return Problem(
                name, f"is missing. Give one of {', '.join(f'data.{source}' for source in SOURCES)}."
            )
        case "model_type" | "model_attributes_type":
            return Problem(name, f"is a section: set one of its keys, such as {_first_key(name)}.")
        case "value_error":
            return Problem(name, f"{str(error['ctx']['error']).rstrip('.')}.".replace("?.", "?"))
    key = next((key for key in section_keys(section, kind) if key.name == name), None)
    if key and key.type == "choice":
        choices = [format_value(choice) for choice in key.choices]
        return Problem(name, f'cannot be "{given}". {suggest(str(given), choices)}')
    if key and key.type == "list" and error["type"] in ("tuple_type", "missing", "too_long", "too_short"):
        return Problem(name, f"must be a list such as {format_value(key.default)}, not {given}.")
    wanted = error["msg"].replace("Input should", "must").partition(", unable")[0].partition(", got")[0]
    return Problem(name, f"{wanted}, not {str(given)[:60]}.")


def _first_key(section: str) -> str:
    return next(name for name in all_keys() if name.startswith(f"{section}."))


def _unknown(name: str, kind: str | None) -> str:
    section, _, field = name.partition(".")
    if kind and (owners := kinds_with(name)):
        return f'is not a key of {section}.kind = "{kind}". Set {section}.kind to {" or ".join(owners)}.'
    if elsewhere := [key for key in all_keys() if key.rpartition(".")[2] == (field or section)]:
        return f'is not a key. Did you mean "{elsewhere[0]}"?'
    if not field:
        return f"is not a section. {suggest(name, SECTIONS)}"
    fields = [key.partition(".")[2] for key in all_keys() if key.startswith(f"{section}.")]
    advice = suggest(field, fields).replace('mean "', f'mean "{section}.')
    return f"is not a key. {advice}"
