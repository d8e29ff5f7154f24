"""The reference page of keys, from the schema: python -m gnnbench.config.reference > docs/keys.md"""

import inspect
from collections.abc import Iterator

from gnnbench.config.keys import SECTIONS, Key, kinds, section_keys
from gnnbench.config.schema import Config
from gnnbench.config.settings import format_value

_INTRODUCTION = """\
# Keys

A preset is a TOML file with these sections, and `--set SECTION.KEY=VALUE` changes one key. Only `[data]` is
required. Paths are relative to the preset. Where a key is left unset, the default below gives way to one that
[suits the data and the task](tasks.md#defaults); a run's `resolved.json` lists what it used.

This page is made by `python -m gnnbench.config.reference > docs/keys.md`.
"""


def reference() -> str:
    return "\n".join([_INTRODUCTION, *(line for section in SECTIONS for line in _section(section))])


def _section(section: str) -> Iterator[str]:
    yield f"## [{section}]\n"
    if explained := kinds(section):
        yield "| `kind` | Meaning |\n|---|---|"
        yield from (f"| `{kind}` | {meaning} |" for kind, meaning in explained.items())
        yield "\nThe first is the default.\n"
    else:
        yield f"{inspect.getdoc(Config.model_fields[section].annotation)}\n"
    owners: dict[str, list[str]] = {}
    for kind in [*explained] or [""]:
        for key in section_keys(section, kind):
            if key.name != f"{section}.kind":
                owners.setdefault(_row(key), []).append(kind)
    yield "| Key | Values | Default | Meaning |" + (" Kinds |" if explained else "")
    yield "|---" * (5 if explained else 4) + "|"
    for row, named in owners.items():
        yield f"{row} {'all' if len(named) == len(explained) else ', '.join(named)} |" if explained else row
    yield ""


def _row(key: Key) -> str:
    values = [f"`{format_value(choice)}`" for choice in key.choices] + [key.type] * (key.type != "choice")
    default = "" if key.default in (None, {}) else f"`{format_value(key.default)}`"
    return f"| `{key.name.partition('.')[2]}` | {', '.join(values)} | {default} | {key.help} |"


if __name__ == "__main__":
    print(reference(), end="")
