"""The schema as a list of keys, for the panels, `--set`, completion and the reference page."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from gnnbench.config.schema import LAYERS, Config
from gnnbench.config.section import Section

SECTIONS = tuple(Config.model_fields)
KeyType = Literal["bool", "int", "float", "text", "path", "list", "table", "choice"]

_CHOICE_HELP = {
    "task.head": {
        "linear": "A linear layer on the node's embedding.",
        "concat": "A linear layer on both embeddings side by side; an MLP with post layers.",
        "dot": "The dot product of the two embeddings: one output.",
        "bilinear": "One bilinear form of the two embeddings for each output.",
        "mean": "The mean of the nodes' embeddings.",
        "max": "The largest value of each channel over the nodes.",
        "sum": "The sum of the nodes' embeddings, which also sees the graph's size.",
        "diffpool": "Learns to merge nodes into clusters, level by level.",
    },
    "split.setting": {
        "transductive": "One graph for all splits; only the labels are held out.",
        "inductive": "Edges between the splits are cut, and each sees only its own graph.",
    },
    "model.layer": {
        "gcn": "Degree-normalised sum of the node and its neighbors.",
        "sage": "The node and the mean of its neighbors, each with its own weights.",
        "gat": "Neighbors weighted by learned attention.",
        "gin": "Sum of the neighbors through an MLP: tells the most structures apart.",
        "gine": "GIN whose messages also read the edge features.",
        "mlp": "No graph: the baseline that a GNN has to beat.",
    },
}


@dataclass(frozen=True)
class Key:
    name: str
    """Dotted, as `--set` takes it."""
    help: str
    default: Any
    type: KeyType
    choices: tuple[Any, ...] = ()
    """The named values. Unless the type is "choice", others are allowed too."""


@cache
def kind_classes(section: str) -> dict[str, type[Section]]:
    """The class of each `kind` of a section, the default first. Empty for a section with no kinds."""
    members = get_args(Config.model_fields[section].annotation)
    return {member.model_fields["kind"].default: member for member in members}


def kinds(section: str) -> dict[str, str]:
    return {kind: inspect.getdoc(member) or "" for kind, member in kind_classes(section).items()}


def default_kind(section: str) -> str | None:
    return next(iter(kind_classes(section)), None)


@cache
def section_keys(section: str, kind: str | None = None) -> tuple[Key, ...]:
    """The keys of a section under one kind, `kind` itself first."""
    if not (first := default_kind(section)):
        return tuple(_keys(section, Config.model_fields[section].annotation))
    chooser = Key(f"{section}.kind", f"Which {section} to use.", first, "choice", tuple(kinds(section)))
    return (chooser, *_keys(section, kind_classes(section)[kind or first]))


@cache
def all_keys() -> dict[str, Key]:
    """Every key of every kind, by name."""
    keys: dict[str, Key] = {}
    for section in SECTIONS:
        for kind in [*kind_classes(section)] or [""]:
            for key in section_keys(section, kind):
                keys.setdefault(key.name, key)
    return keys


def kinds_with(name: str) -> list[str]:
    """The kinds of its section that have this key."""
    section = name.partition(".")[0]
    return [k for k in kind_classes(section) if any(key.name == name for key in section_keys(section, k))]


def choice_help(name: str, value: object) -> str:
    section, _, field = name.partition(".")
    explained = kinds(section) if field == "kind" else _CHOICE_HELP.get(name, {})
    return explained.get(str(value), "")


def _keys(prefix: str, model: Any) -> Iterator[Key]:
    for name, field in model.model_fields.items():
        dotted = f"{prefix}.{name}"
        if inspect.isclass(field.annotation) and issubclass(field.annotation, Section):
            yield from _keys(dotted, field.annotation)
        elif name != "kind":
            types, choices = _members(field.annotation)
            if choices and bool in types:
                types, choices = set(), (False, True, *choices)
            yield Key(
                dotted,
                " ".join((field.description or "").split()),
                field.get_default(call_default_factory=True),
                next((label for kind, label in _TYPES.items() if kind in types), "choice"),
                LAYERS if dotted == "model.layer" else choices,
            )


_TYPES: dict[type, KeyType] = {
    Path: "path", str: "text", tuple: "list", list: "list", dict: "table", bool: "bool", float: "float", int: "int",
}  # fmt: skip


def _members(annotation: Any) -> tuple[set[Any], tuple[Any, ...]]:
    """The plain types and the literal values that an annotation admits."""
    origin = get_origin(annotation)
    if origin is Literal:
        return set(), get_args(annotation)
    if origin is None or origin in _TYPES:
        return {origin or annotation}, ()
    members = [_members(argument) for argument in get_args(annotation)]
    return set().union(*(types for types, _ in members)), tuple(c for _, choices in members for c in choices)
