"""What is known of a dataset without loading it. Defaults and conflicts are decided from this."""

from dataclasses import dataclass
from typing import Literal

Level = Literal["node", "edge", "graph"]
TaskKind = Literal["node", "edge", "link", "graph", "isomorphism"]


@dataclass(frozen=True)
class Facts:
    task: TaskKind
    """The task that the dataset is meant for."""
    nodes: int
    edges: int
    features: int
    graphs: int = 1
    edge_features: int = 0
    labelled: tuple[Level, ...] = ()
    """The levels that carry labels of their own."""
    timed: bool = False
    molecules: bool = False
    splits: int = 0
    """How many published splits it has."""
