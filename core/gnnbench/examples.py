"""What a task hands to the split, and what the split hands on."""

from dataclasses import dataclass, field

import numpy as np

from gnnbench.config.facts import Level

PARTS = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class Examples:
    """The things that a task predicts for, one for each row of its labels."""

    level: Level
    seeds: np.ndarray
    """int32 [rows, 1] or [rows, 2]: a node or a graph, or a pair of them."""
    usable: np.ndarray
    """bool [rows]: has a label."""
    strata: np.ndarray | None = None
    """int [rows]: classes that folds should share evenly."""
    owners: np.ndarray | None = None
    """int [rows]: the row of the dataset's table that each was made from, when it is not its own. Examples
    with the same owner fall in the same split."""


@dataclass(frozen=True, eq=False)
class Scope:
    """What one split may see of the dataset. None is everything."""

    nodes: np.ndarray | None = None
    """Ascending node numbers."""
    edges: np.ndarray | None = None
    """Ascending rows of the edges that carry messages. Both ends are among `nodes`."""


@dataclass(frozen=True, eq=False)
class Part:
    """Training, validation or test. Parts that see the same graph share one `Scope` object."""

    scope: Scope
    rows: np.ndarray
    """Its examples. For links, the supervision edges."""
    negatives: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int32))
    """Frozen non-edges: int32 [n, 2] shared by all supervision edges, or [len(rows), k, 2]."""


def random_stream(purpose: str, *numbers: int) -> np.random.Generator:
    """A generator that depends on its arguments alone, so that nothing depends on what was drawn before."""
    return np.random.default_rng([*purpose.encode(), len(numbers), *numbers])
