"""The `[data]` section: where the graph comes from."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from gnnbench.config.section import Section


class Generator(Section):
    """A seeded graph of communities with heavy-tailed degrees, for `name = "communities"`."""

    nodes: int = Field(5000, ge=2, le=500_000_000)
    """Number of nodes."""
    degree: float = Field(12, ge=0, le=100_000)
    """Mean number of neighbors."""
    features: int = Field(32, ge=0, le=100_000)
    """Features of each node: its class's centre plus noise."""
    classes: int = Field(8, ge=2, le=10_000)
    """Number of classes."""
    homophily: float = Field(0.7, ge=0, le=1)
    """Share of the edges that stay inside a community."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The same seed gives the same graph."""


class Data(Section):
    """Give one of `name`, `path`, `edges` and `molecules`."""

    name: str | None = None
    """A dataset of the catalogue, in any letter case."""
    path: Path | None = None
    """One file or folder that holds the graph."""
    edges: Path | None = None
    """A table with one row for each edge."""
    nodes: Path | None = None
    """A table with one row for each node."""
    molecules: Path | None = None
    """A table with a column of SMILES."""
    directed: bool | None = None
    """Whether edges have a direction. By default the source decides."""
    generator: Generator = Field(default_factory=Generator)
    """The size and shape of the generated graph."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [key for key in SOURCES if getattr(self, key) is not None]
        if len(given) != 1:
            found = f"has {' and '.join(given)}" if given else "names no dataset"
            raise ValueError(f"{found}; give one of {', '.join(SOURCES)}")
        return self


SOURCES = ("name", "path", "edges", "molecules")
