"""What tells runs apart: the settings that name them, and those that make their scores incomparable."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gnnbench.config.keys import all_keys
from gnnbench.config.settings import format_value

Values = dict[str, Any]
"""By dotted key."""

_BARE = ("sampler.kind", "model.layer", "data.name")
_SCORING = (
    "task.kind",
    "task.label",
    "task.metric",
    "task.positive",
    "task.below",
    "task.hits_k",
    "task.pairs",
)


def changes_the_question(key: str) -> bool:
    """Whether runs that differ in this key are scored on other examples, or by another measure."""
    return key.startswith(("data.", "split.")) or key in _SCORING


def differing(settings: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys that have more than one value among the settings that have them."""
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if len({format_value(one[key]) for one in settings if key in one}) > 1]


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def describe(values: Values) -> str:
    """Such as "neighbor fanout=[5,5] lr=0.01"."""
    fields = [key.partition(".")[2] for key in values]
    words = []
    for (key, value), field in zip(values.items(), fields, strict=True):
        is_path = key in all_keys() and all_keys()[key].type == "path"
        text = format_value(Path(value).name if is_path else value)
        name = key if field == "kind" or fields.count(field) > 1 else field
        if (key, value) == ("sampler.kind", "mlp"):
            text = "mlp (no graph)"
        words.append(text if key in _BARE else f"{name}={text}")
    return " ".join(words)
