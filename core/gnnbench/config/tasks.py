"""The `[task]` section: what is predicted, and by which head."""

from typing import Annotated, Literal

from pydantic import Field

from gnnbench.config.section import Section

Metric = Literal[
    "accuracy", "precision", "recall", "f1", "roc_auc", "average_precision", "mrr", "hits_at_k",
    "rmse", "mae", "r2",
]  # fmt: skip
REGRESSION_METRICS = ("rmse", "mae", "r2")
RANKING_METRICS = ("mrr", "hits_at_k")
LOWER_IS_BETTER = frozenset({"rmse", "mae"})
PairHead = Literal["concat", "dot", "bilinear"]
GraphHead = Literal["mean", "max", "sum", "diffpool"]
STRUCTURAL_LABELS = ("pagerank", "clustering")


class _Scored(Section):
    metric: Metric | None = None
    """The validation score that picks the best epoch. By default it suits the labels."""


class _Labelled(_Scored):
    label: str | tuple[str, ...] | None = None
    """A column or columns; for nodes also "pagerank" or "clustering". By default the dataset's own."""
    loss: Literal["cross_entropy", "mse"] | None = None
    """Cross-entropy classifies and MSE regresses. By default the labels decide."""
    class_weights: bool = False
    """Weigh each class by the inverse of its share of the training labels."""
    positive: str | None = None
    """Of two classes, the one to find. By default the later in sorted order."""
    below: float | None = None
    """Make two classes of a number: values below this one are the class to find."""

    @property
    def labels(self) -> tuple[str, ...]:
        return (self.label,) if isinstance(self.label, str) else self.label or ()


class AutoTask(_Labelled):
    """The task that the dataset is meant for."""

    kind: Literal["auto"] = "auto"
    head: Literal["linear"] | PairHead | GraphHead | None = None
    """A head of that task."""


class NodeTask(_Labelled):
    """Predict a class, labels or numbers for each node."""

    kind: Literal["node"] = "node"
    head: Literal["linear"] = "linear"
    """A linear layer on the node's embedding."""


class EdgeTask(_Labelled):
    """Predict labels on edges, such as fraud on transactions."""

    kind: Literal["edge"] = "edge"
    head: PairHead = "concat"
    """How the embeddings of the two ends become a prediction."""


class LinkTask(_Scored):
    """Hide some edges and tell them from pairs that are not linked."""

    kind: Literal["link"] = "link"
    head: PairHead = "dot"
    """How the embeddings of the two ends become a score."""
    loss: Literal["cross_entropy"] = "cross_entropy"
    """Binary cross-entropy of edges against non-edges."""
    negatives: int = Field(1, ge=1, le=1000)
    """Non-edges drawn afresh for each training edge."""
    disjoint: float = Field(0, ge=0, lt=1)
    """Share of the training edges that only supervise and carry no message. At 0 all do both."""
    hits_k: int = Field(20, ge=1, le=1_000_000)
    """The K of Hits@K."""


class _Pooled(Section):
    head: GraphHead = "mean"
    """How the embeddings of a graph's nodes become one."""
    clusters: tuple[Annotated[int, Field(ge=1, le=4096)], ...] = Field((16, 4), min_length=1, max_length=8)
    """DiffPool's number of clusters at each level."""
    link_weight: float = Field(0.1, ge=0, le=1000)
    """Weight of DiffPool's loss that keeps linked nodes in one cluster."""
    entropy_weight: float = Field(0.01, ge=0, le=1000)
    """Weight of DiffPool's loss that keeps each node in few clusters."""


class GraphTask(_Labelled, _Pooled):
    """Predict a class, labels or numbers for each whole graph."""

    kind: Literal["graph"] = "graph"


class IsomorphismTask(_Scored, _Pooled):
    """Tell a relabelled copy of a graph from a rewired one."""

    kind: Literal["isomorphism"] = "isomorphism"
    loss: Literal["cross_entropy"] = "cross_entropy"
    """Binary cross-entropy of same against different."""
    pairs: int = Field(1, ge=1, le=100)
    """Positive pairs, and as many negative ones, made of each graph."""


Task = AutoTask | NodeTask | EdgeTask | LinkTask | GraphTask | IsomorphismTask
