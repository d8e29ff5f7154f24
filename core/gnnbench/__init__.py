"""Train graph neural networks from a preset. Nothing heavy is imported until a function here is called."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gnnbench.api import load, predict, train

__all__ = ["load", "predict", "train"]

# Importing PyG raises this, and a user can do nothing about it.
warnings.filterwarnings("ignore", "`torch.jit.script` is")


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'gnnbench' has no attribute '{name}'")
    return getattr(import_module("gnnbench.api"), name)
