"""Presets: TOML files of settings, shipped or the user's own."""

import tomllib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from gnnbench.config.schema import Config
from gnnbench.config.settings import Settings, build_config, merge, overlay, parse_override, tidy
from gnnbench.errors import InputError, suggest

MAX_PRESET_BYTES = 16 * 2**20

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds the presets inside the package; an editable install reads the repository's.
_SHIPPED = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parents[1] / "presets"


def preset_names() -> list[str]:
    return sorted(file.stem for file in _SHIPPED.glob("*.toml"))


def preset_path(preset: str | Path) -> Path:
    """The file of a shipped preset's name, or the user's own file."""
    if isinstance(preset, str) and preset.lower() in preset_names():
        return _SHIPPED / f"{preset.lower()}.toml"
    file = Path(preset).expanduser().absolute()
    if file.is_file():
        return file
    if file.suffix or "/" in str(preset):
        raise InputError(f"There is no preset file {file}.")
    raise InputError(f'There is no preset "{preset}". {suggest(str(preset), preset_names())}')


def preset_summary(preset: str | Path) -> str:
    """The comment on a preset's first line."""
    first = _text(preset_path(preset)).partition("\n")[0]
    return first.removeprefix("#").strip() if first.startswith("#") else ""


def read_preset(preset: str | Path) -> Settings:
    file = preset_path(preset)
    try:
        return tidy(tomllib.loads(_text(file)), file.parent)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file.name} is not valid TOML: {error}. Text values need quotes.") from None


def load_config(preset: str | Path | None, overrides: Sequence[str] = ()) -> Config:
    return build_config(load_settings(preset, overrides))


def load_settings(preset: str | Path | None, overrides: Sequence[str] = ()) -> Settings:
    """A preset with KEY=VALUE overrides, whose order matters only when they repeat a key."""
    changes: Settings = reduce(overlay, map(parse_override, overrides), {})
    return merge(read_preset(preset) if preset else {}, changes)


def to_toml(config: Config) -> str:
    import tomlkit

    return tomlkit.dumps(config.as_dict())


def _text(file: Path) -> str:
    try:
        if file.stat().st_size > MAX_PRESET_BYTES:
            raise InputError(
                f"{file.name} is larger than {MAX_PRESET_BYTES >> 20} MiB, so it is not a preset."
            )
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
