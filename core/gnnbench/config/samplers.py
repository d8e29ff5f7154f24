"""The `[sampler]` section: which part of the graph each training step sees."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from gnnbench.config.section import Section


class _Batched(Section):
    batch_size: int = Field(1024, ge=1, le=100_000_000)
    """Training examples in each step: nodes, pairs or whole graphs."""


class _FannedOut(_Batched):
    fanout: tuple[Annotated[int, Field(ge=-1, le=1_000_000)], ...] = Field((10, 10), min_length=1)
    """Most neighbors at each hop, the seeds' hop first, one for each layer. -1 takes all."""

    @field_validator("fanout")
    @classmethod
    def _takes_some(cls, fanout: tuple[int, ...]) -> tuple[int, ...]:
        if 0 in fanout:
            raise ValueError("must be at least 1 at each hop, or -1 for every neighbor")
        return fanout


class AutoSampler(_Batched):
    """Full batch where it fits, else the best strategy that does."""

    kind: Literal["auto"] = "auto"


class FullSampler(Section):
    """The whole graph in each step: exact, and the most memory."""

    kind: Literal["full"] = "full"


class NaiveSampler(_Batched):
    """Random nodes and only the edges among them, so most edges are lost."""

    kind: Literal["naive"] = "naive"


class KHopSampler(_Batched):
    """Each seed's whole K-hop neighborhood: exact, and it grows fast with depth."""

    kind: Literal["khop"] = "khop"


class NeighborSampler(_FannedOut):
    """GraphSAGE sampling: a few random neighbors at each hop."""

    kind: Literal["neighbor"] = "neighbor"


class RestartWalkSampler(_FannedOut):
    """The nodes that random walks with restart visit most, weighted by their visits."""

    kind: Literal["restart-walk"] = "restart-walk"
    walk_steps: int = Field(60, ge=1, le=100_000)
    """Steps walked from each node."""
    restart: float = Field(0.5, gt=0, le=1)
    """Chance of going back to the start after each step."""


class ClusterSampler(Section):
    """Cluster-GCN: a few METIS parts in each step, with the edges between them."""

    kind: Literal["cluster"] = "cluster"
    parts: int = Field(100, ge=1, le=1_000_000)
    """Parts that the graph is cut into."""
    parts_per_batch: int = Field(10, ge=1, le=1_000_000)
    """Parts in each step. 1 is the vanilla method."""


class SaintSampler(Section):
    """GraphSAINT: the subgraph that random walks reach, normalised to be unbiased."""

    kind: Literal["saint"] = "saint"
    batch_size: int = Field(1024, ge=1, le=100_000_000)
    """Walks in each step."""
    walk_length: int = Field(2, ge=1, le=1000)
    """Steps of each walk."""
    coverage: int = Field(50, ge=1, le=10_000)
    """Times that the mean node is drawn beforehand, to estimate the normalisation."""


class SgcSampler(_Batched):
    """SGC: features are smoothed over the graph once, then train with no graph."""

    kind: Literal["sgc"] = "sgc"
    hops: int = Field(2, ge=0, le=64)
    """Times that the features are propagated."""
    keep_hops: bool = False
    """Keep the features of every hop side by side, as SIGN does."""


Sampler = (
    AutoSampler
    | FullSampler
    | NaiveSampler
    | KHopSampler
    | NeighborSampler
    | RestartWalkSampler
    | ClusterSampler
    | SaintSampler
    | SgcSampler
)
