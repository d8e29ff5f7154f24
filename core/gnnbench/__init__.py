"""Train graph neural networks from a preset. Nothing heavy is imported until a function here is called."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gnnbench.api import load, predict, train

__all__ = ["load", "predict", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'gnnbench' has no attribute '{name}'")
    return getattr(import_module("gnnbench.api"), name)
