"""What `inspect` and `plan` find. These load without torch, and are what `--json` prints."""

from typing import Any

from gnnbench.config.facts import Facts
from gnnbench.runs.events import Record


class DataFacts(Record):
    facts: Facts


class DegreeBin(Record):
    low: int
    high: int
    """Inclusive."""
    nodes: int


class Hub(Record):
    id: str
    degree: int


class Homophily(Record):
    """Over the edges whose ends both have a class."""

    edge: float
    """The share of them that join one class."""
    adjusted: float | None
    """The same, where 0 is chance and 1 is all (Platonov et al., 2023). None with one class."""
    class_insensitive: float | None
    """Each class's excess over its share of the nodes, averaged (Lim et al., 2021)."""
    advice: str


class Reach(Record):
    """How many nodes lie within `hops` of a node, itself included."""

    hops: int
    mean: float
    batch: int
    """Within `hops` of any of `Inspection.batch_size` random nodes."""


class PartReport(Record):
    name: str
    examples: int
    classes: dict[str, int]
    nodes: int
    message_edges: int
    supervision_edges: int
    negatives: int
    cut_edges: int
    """Edges from this part's nodes to nodes that it may not see."""


class Inspection(Record):
    """Edges are counted as the source lists them, and PyG lists an undirected one both ways."""

    name: str
    task: str
    directed: bool
    nodes: int
    edges: int
    edges_once: int
    """With an undirected edge as one. A node's degree is how many ends of these it has."""
    graphs: int
    self_loops: int
    isolated_nodes: int
    components: int
    largest_component: int
    mean_degree: float
    median_degree: float
    degrees: list[DegreeBin]
    hubs: list[Hub]
    hub_share: float
    """The share of all edge ends that the busiest 1% of the nodes hold."""
    features: int
    feature_density: float | None
    """The share of the feature matrix that is not zero."""
    classes: dict[str, int]
    """Examples of each class; of several yes-or-no labels, those that have each. Empty for regression."""
    homophily: Homophily | None
    reach: list[Reach]
    batch_size: int
    parts: list[PartReport]
    notes: list[str]


class Work(Record):
    nodes: float
    messages: float


class Estimate(Record):
    """One strategy, before training. What could not be measured in the free memory is None."""

    sampler: str
    peak_memory_bytes: int
    seconds_per_epoch: float | None
    fits: bool
    available_bytes: int
    """The peak that the device has room for now."""
    device: str
    overrides: list[str]
    """The KEY=VALUE arguments that choose this strategy."""
    settings: dict[str, Any]
    """Its whole `[sampler]` section."""
    steps: int | None = None
    formula: str = ""
    textbook_batch: Work | None = None
    textbook_epoch: Work | None = None
    batch: Work | None = None
    """The mean of real batches."""
    epoch: Work | None = None
    edges_kept: float | None = None
    """Of the edges into the nodes that a batch computes, the share that it holds."""
    recommended: bool = False
    reason: str = ""
    """Why it is recommended, or why it could not be measured."""


class GradientQuality(Record):
    """Batch gradients against the exact one, g, at the same weights."""

    sampler: str
    settings: dict[str, Any]
    batches: int
    variance: float
    """E‖batch - mean‖² / ‖g‖²"""
    bias: float | None
    """‖mean - g‖ / ‖g‖, less what the variance alone would give. None if g does not fit: the mean stands in."""
    bias_resolution: float
    """The standard error of the mean, over ‖g‖. A bias below it cannot be told from none."""
    cosine: float
    """The mean cosine between a batch's gradient and g."""
