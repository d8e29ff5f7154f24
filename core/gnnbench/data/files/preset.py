"""A proposal as a preset that the user can read and correct."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from gnnbench.config.data import COLUMN_ROLES
from gnnbench.config.schema import Config
from gnnbench.data.files.propose import Proposal

_COMMENT_AT = 34


def preset_text(proposal: Proposal, folder: Path) -> str:
    """For a file in `folder`, which its paths are relative to."""
    files = " and ".join(file.name for file in proposal.parts.values())
    lines = [_comment(f"Made for {files}. Change any line; a key that is left out takes its default.")]
    lines += map(_comment, proposal.notes)
    paths = {
        part: Path(os.path.relpath(file.parent.resolve(), folder.resolve())) / file.name
        for part, file in proposal.parts.items()
    }
    tables = {table.key for table in proposal.tables}
    for section in Config.model_fields:
        keys: Mapping[str, Any] = proposal.settings.get(section, {})
        if section == "data":
            keys = {part: path.as_posix() for part, path in paths.items()} | {
                key: value for key, value in keys.items() if key not in (*paths, *tables)
            }
        if keys:
            lines += ["", f"[{section}]"]
            lines += (
                _line(key, value, proposal.reasons.get(f"{section}.{key}")) for key, value in keys.items()
            )
    for at, table in enumerate(proposal.tables):
        lines += ["", *[_comment(f"Roles: {', '.join(COLUMN_ROLES)}.")] * (at == 0)]
        lines.append(f"[data.{table.key}]  {_comment(table.file)}")
        lines += (_line(column.name, column.role, column.reason) for column in table.columns)
        if table.flags:
            lines.append(
                _comment(f"{table.flags:,} more columns hold only 0 and 1, and form a sparse matrix.")
            )
    return "\n".join(lines) + "\n"


def _line(key: str, value: Any, reason: str | None) -> str:
    if isinstance(value, Mapping):
        value, entries = tomlkit.inline_table(), value
        value.update(entries)
    line = f"{tomlkit.key(key).as_string()} = {tomlkit.item(value).as_string()}"
    return f"{line:<{_COMMENT_AT - 2}}  {_comment(reason)}" if reason else line


def _comment(text: str) -> str:
    """One line, whatever the user's names hold."""
    return "# " + "".join(character if character.isprintable() else " " for character in text)
