"""How the user likes the workbench: `workbench.toml` in gnnbench's home."""

import tomllib
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from gnnbench.errors import InputError
from gnnbench.paths import home, replacing


class Preferences(BaseModel, frozen=True, extra="forbid"):
    theme: str = ""
    ascii: bool = False
    keys: dict[str, str] = {}
    """From the id of an action to its keys."""


def _file() -> Path:
    return home() / "workbench.toml"


def _text() -> str:
    return _file().read_text(encoding="utf-8-sig") if _file().exists() else ""


def read_preferences() -> Preferences:
    try:
        return Preferences.model_validate(tomllib.loads(_text()))
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (OSError, ValueError) as error:
        cause = str(error)
    raise InputError(f"{_file()} cannot be used ({cause}). Correct it or delete it.")


def remember(name: str, value: str | bool) -> None:
    """Keeps the rest of the file as the user wrote it. A home that cannot be written to just forgets."""
    import tomlkit

    with suppress(OSError, ValueError):
        document = tomlkit.parse(_text())
        document[name] = value
        home().mkdir(parents=True, exist_ok=True)
        with replacing(_file()) as temporary:
            temporary.write_text(tomlkit.dumps(document), encoding="utf-8")
