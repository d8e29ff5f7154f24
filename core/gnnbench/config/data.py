"""The `[data]` section: where the graph comes from."""

from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from gnnbench.config.section import Section

ColumnRole = Literal[
    "id", "source", "target", "graph", "smiles", "time", "weight", "label", "split", "number", "category",
    "ignored",
]  # fmt: skip
COLUMN_ROLES: tuple[ColumnRole, ...] = get_args(ColumnRole)
Roles = dict[str, Annotated[ColumnRole, BeforeValidator(lambda role: str(role).strip().lower())]]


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
    features: Path | None = None
    """More node features: a .npy matrix, JSON lists of feature ids, (node, feature, value) rows or a table."""
    graphs: Path | None = None
    """A table with one row for each of many small graphs."""
    molecules: Path | None = None
    """A table with a column of SMILES."""
    directed: bool | None = None
    """Whether edges have a direction. By default the source decides."""
    bipartite: bool | None = None
    """Whether a source and a target with the same id are two nodes, like user 7 and film 7."""
    header: bool | None = None
    """Whether the first row names the columns, for a table whose cells do not show it."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a table whose numbers can be read both ways, like 1,234."""
    date_format: str | None = None
    """How dates are written, such as "%d/%m/%Y", where they can be read in more than one way."""
    encoding: Literal["utf-8", "utf-16", "latin-1"] = "utf-8"
    """The encoding of text tables."""
    edge_columns: Roles = Field(default_factory=dict)
    """The role of each column of the edges. One that is left out is worked out from its name and cells."""
    node_columns: Roles = Field(default_factory=dict)
    """The same for the nodes."""
    graph_columns: Roles = Field(default_factory=dict)
    """The same for the graphs or molecules."""
    generator: Generator = Field(default_factory=Generator)
    """The size and shape of the generated graph."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [key for key in SOURCES if getattr(self, key) is not None]
        if len(given) != 1:
            found = f"has {' and '.join(given)}" if given else "names no dataset"
            raise ValueError(f"{found}; give one of {', '.join(SOURCES)}")
        beside = [key for key in ("nodes", "features", "graphs") if getattr(self, key) is not None]
        if beside and self.edges is None:
            raise ValueError(f"has {beside[0]}, which goes with edges and not with {given[0]}")
        return self


SOURCES = ("name", "path", "edges", "molecules")
