"""What `--vary KEY=…` says: a list of values, or a range to search."""

import re
from collections.abc import Sequence
from typing import Any

from gnnbench.config.keys import all_keys, kinds
from gnnbench.config.settings import nest, parse_override
from gnnbench.errors import InputError
from gnnbench.runs.events import Record

STRATEGY = "sampler.kind"
DEVICE = "train.device"
BASELINE = "mlp"
"""As a value of `sampler.kind`, the model that reads no graph."""

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?"
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})(?::(log|linear))?", re.IGNORECASE)
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|(?<!\w)'[^']*'|.""", re.DOTALL)
_LOG_RATIO = 10


class Axis(Record):
    key: str
    values: list[Any]
    """Of a range, its two ends."""
    scale: str | None = None
    """"log" or "linear" for a range."""
    race: bool = False
    """`sampler.kind=all`: strategies that do not suit the task are left out."""


def parse_axes(vary: Sequence[str]) -> list[Axis]:
    axes = [_parse_axis(text) for text in vary]
    if not axes:
        raise InputError(f"Say what to vary, such as --vary {STRATEGY}=all or --vary train.lr=0.01,0.001")
    keys = [axis.key for axis in axes]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise InputError(f"{twice} is varied twice. Give all its values at once: --vary {twice}=A,B")
    return axes


def _parse_axis(argument: str) -> Axis:
    name, _, text = (part.strip() for part in argument.partition("="))
    if not name or not text:
        raise InputError(f'"{argument}" is not KEY=A,B. An example: --vary train.lr=0.01,0.001')
    kind = key.type if (key := all_keys().get(name.lower())) else None
    if key and key.name == STRATEGY and text.lower() == "all":
        return Axis(key=STRATEGY, values=[*kinds("sampler"), BASELINE], race=True)
    if kind not in ("text", "path") and (found := _RANGE.fullmatch(text)):
        return _range(name, *found.groups())
    texts = _split(text)
    if kind in ("int", "float", "bool", "choice") and len(texts) == 1 and text[0] + text[-1] == "[]":
        texts = _split(text[1:-1])
    if not texts:
        raise InputError(f"{name} is given no value. Write --vary {name}=A,B")
    if key and kind == "list" and not all(text.startswith("[") for text in texts):
        if key.name != "train.seeds":
            raise InputError(
                f"Each value of {name} is a list and goes in brackets, as in "
                "--vary 'sampler.fanout=[5,5],[10,10]'"
            )
        texts = [f"[{','.join(texts)}]"]  # Seeds are averaged over, not chosen among.
    keys, values = zip(*(_parse_value(name, text) for text in texts), strict=True)
    if keys[0] == STRATEGY:
        values = tuple(BASELINE if str(value).lower() == BASELINE else value for value in values)
    return Axis(key=keys[0], values=[v for place, v in enumerate(values) if v not in values[:place]])


def _range(name: str, start: str, end: str, scale: str | None) -> Axis:
    key = _parse_value(name, start)[0]
    low, high = float(start), float(end)
    if not low < high:
        raise InputError(f"The range of {key} must go from low to high, not from {start} to {end}.")
    scale = scale.lower() if scale else "log" if 0 < _LOG_RATIO * low <= high else "linear"
    if scale == "log" and low <= 0:
        raise InputError(f"A log range of {key} must start above 0, such as 1e-6..{end}:log")
    known = all_keys().get(key)
    whole = (known is None or known.type == "int") and low.is_integer() and high.is_integer()
    return Axis(key=key, values=[int(low), int(high)] if whole else [low, high], scale=scale)


def _split(text: str) -> list[str]:
    """At the commas that are outside brackets and quotes."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def _parse_value(name: str, text: str) -> tuple[str, Any]:
    """The key and the value as `--set` reads them."""
    value: Any = parse_override(f"{name}={text}")
    shape, path = nest(name, None), []
    while shape is not None:
        (shape,), ((part, value),) = shape.values(), value.items()
        path.append(part)
    return ".".join(path), value
