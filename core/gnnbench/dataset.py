"""What every source is read into: one graph, or many laid end to end, with a table for each level."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from gnnbench.config.facts import Facts, Level, TaskKind

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Matrix = np.ndarray | csr_array
Role = Literal["label", "number", "category", "time", "weight", "scaffold", "ignored"]

TRAIN, VAL, TEST, UNUSED = 0, 1, 2, -1


@dataclass(frozen=True, eq=False)
class Column:
    """One raw attribute. Only `number` and `category` columns become features, encoded after the split.

    Numbers and times (seconds) are floats with NaN for a blank. Text is int32 codes into the sorted
    `categories`, with -1 for a blank. A label with `categories` is a class label.
    """

    role: Role
    values: np.ndarray
    categories: tuple[str, ...] | None = None

    def as_categories(self) -> tuple[np.ndarray, tuple[str, ...]]:
        """Codes and their names, also for a column of numbers."""
        if self.categories is not None:
            return self.values, self.categories
        blank = np.isnan(self.values)
        distinct = np.unique(self.values[~blank])
        codes = np.where(blank, -1, np.searchsorted(distinct, self.values))
        return codes, tuple(f"{value:.15g}" for value in distinct)


@dataclass(frozen=True, eq=False)
class Table:
    """The attributes of the nodes, the edges or the graphs: one row each."""

    rows: int
    matrix: Matrix | None = None
    """[rows, d] ready-made finite features, used as they are: float32, or float32 CSR with int32 indices."""
    columns: Mapping[str, Column] = field(default_factory=dict)
    ids: np.ndarray | None = None
    """The user's own ids as UTF-8 byte strings (dtype S). Without them a row's id is its position."""
    splits: np.ndarray | None = None
    """int8 [published splits, rows] of TRAIN, VAL, TEST or UNUSED."""
    matrix_columns: tuple[str, ...] | None = None
    """The names of the matrix's columns, when the source gives features by name and not by position."""
    origin: np.ndarray | None = None
    """int32 [rows]: each row's position in the user's file, or -1, when the reader has put them in another order."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """The role of each column of the file that became ids, ends, graphs or splits, and so is not in `columns`."""

    def take(self, rows: np.ndarray) -> Table:
        """The rows at these positions."""
        return replace(
            self,
            rows=len(rows),
            matrix=None if self.matrix is None else self.matrix[rows],
            columns={
                name: replace(column, values=column.values[rows]) for name, column in self.columns.items()
            },
            ids=None if self.ids is None else self.ids[rows],
            splits=None if self.splits is None else self.splits[:, rows],
            origin=None if self.origin is None else self.origin[rows],
        )

    def with_role(self, *roles: Role) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if column.role in roles}

    @property
    def width(self) -> int:
        """Features before encoding: the matrix's, and one for each number or category column."""
        return (0 if self.matrix is None else self.matrix.shape[1]) + len(
            self.with_role("number", "category")
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    edge_index: np.ndarray
    """int32 [2, edges.rows], sources then targets. An undirected edge is listed once, either way round."""
    directed: bool
    nodes: Table
    edges: Table
    listed_edges: int
    """Edges as the source counts them: rows of a file, or columns of PyG's `edge_index`."""
    graphs: Table | None = None
    graph_ptr: np.ndarray | None = None
    """int64 [graphs + 1]: graph g owns nodes graph_ptr[g]:graph_ptr[g + 1], which may be none."""
    negatives: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Published non-edges for "val" and "test": int32 [n, 2], or [positives, k, 2] for k per positive."""
    metric: str | None = None
    """The metric that the dataset is published with."""
    hits_k: int | None = None
    notes: tuple[str, ...] = ()
    """What the user should know of the reading, such as rows that could not be used."""
    fingerprint: str = ""
    """Changes whenever the source or an option of its reading does."""
    bipartite: bool = False
    """Sources and targets have ids of their own, so each id starts with its kind, as in `user:7`."""

    def table(self, level: Level) -> Table:
        return {"node": self.nodes, "edge": self.edges, "graph": self.graphs or Table(1)}[level]

    @property
    def edge_weight(self) -> np.ndarray | None:
        """The weight column, where a blank weighs 1."""
        weights = self.edges.with_role("weight").values()
        return next((np.nan_to_num(column.values, nan=1) for column in weights), None)

    @property
    def node_ranges(self) -> np.ndarray:
        """`graph_ptr`, also of a single graph."""
        return np.array([0, self.nodes.rows]) if self.graph_ptr is None else self.graph_ptr

    @property
    def graph_of_node(self) -> np.ndarray:
        sizes = np.diff(self.node_ranges)
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)

    @property
    def facts(self) -> Facts:
        levels: tuple[Level, ...] = ("graph", "node", "edge")
        labelled = tuple(level for level in levels if self.table(level).with_role("label"))
        task: TaskKind = "graph" if self.graphs else labelled[0] if labelled else "link"
        return Facts(
            task=task,
            nodes=self.nodes.rows,
            edges=self.listed_edges,
            features=self.nodes.width,
            graphs=self.graphs.rows if self.graphs else 1,
            edge_features=self.edges.width,
            labelled=labelled,
            timed=any(self.table(level).with_role("time") for level in levels),
            molecules=bool(self.table("graph").with_role("scaffold")),
            splits=max(len(s) if (s := self.table(level).splits) is not None else 0 for level in levels),
        )
