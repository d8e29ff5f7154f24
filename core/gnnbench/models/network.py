"""The whole model of a config: an encoder, for graph tasks a pooling, and a head."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor, nn

from gnnbench.config.schema import Config
from gnnbench.config.tasks import EdgeTask, GraphTask, IsomorphismTask, LinkTask
from gnnbench.graph import Batch
from gnnbench.kernels.coarsening import Layout
from gnnbench.kernels.device import seed, subkey, upload
from gnnbench.kernels.pooling import segment_max
from gnnbench.kernels.sparse import Sparse, aggregate
from gnnbench.kernels.tape import Tape
from gnnbench.models.diffpool import DiffPool
from gnnbench.models.encoder import Encoder, Ending, Feed
from gnnbench.models.heads import ConcatHead, ProductHead, RowHead, SameHead
from gnnbench.models.inputs import Inputs
from gnnbench.models.layers import adjacency


@dataclass(frozen=True)
class Shape:
    """What the data fixes of a model."""

    features: int
    outputs: int
    edge_features: int = 0
    """Width of the features that messages carry."""
    pair_features: int = 0
    """Width of the features of the pairs that are predicted."""
    symmetric: bool = False
    """(u, v) and (v, u) get the same prediction."""
    nodes: int = 0
    """Rows of the learned embedding."""


@dataclass(frozen=True, eq=False)
class Staged:
    """A batch on the device, with all the work done that needs no weights."""

    feed: Feed
    seeds: Tensor
    in_order: bool
    """The seeds are rows 0, 1, 2, …"""
    graphs: Sparse | Tensor | Layout | None = None
    """In a batch of whole graphs: the [graphs, nodes] matrix that sums them, or for a maximum `graph_ptr`."""

    def with_seeds(self, seeds: np.ndarray) -> Staged:
        return replace(self, seeds=_indices(seeds, self.seeds.device), in_order=False)


@dataclass(frozen=True, eq=False)
class Output:
    scores: Tensor
    """[seeds, outputs]"""
    embeddings: Tensor
    """The rows that the seeds index: nodes of the last block, or graphs."""
    penalty: Tensor | None = None
    """Weighted auxiliary losses, to add to the task's."""
    extras: dict[str, Tensor] = field(default_factory=dict)


class Network(nn.Module):
    def __init__(self, config: Config, shape: Shape) -> None:
        super().__init__()
        model, task = config.model, config.task
        width = model.output or model.hidden
        embedding = shape.nodes, config.features.embedding
        ending: Ending = "activated"
        if task.head in ("dot", "bilinear") and not model.post_layers:
            ending = "linear"
        elif task.kind == "node":
            width, ending = (model.hidden, ending) if model.post_layers else (shape.outputs, "folded")
        self.encoder = Encoder(model, shape.features, width, ending, shape.edge_features, embedding)
        if self.encoder.embedding is not None and task.kind != "link":
            # A node that training never reaches then adds no noise. Links are found by comparing the vectors.
            nn.init.normal_(self.encoder.embedding.weight, std=0.01)
        self.pooling, self.tape = task.head, Tape()
        self.diffpool: DiffPool | None = None
        self.head: nn.Module
        match task:
            case EdgeTask(head="concat") | LinkTask(head="concat"):
                self.head = ConcatHead(model, width, shape.outputs, shape.pair_features, shape.symmetric)
            case EdgeTask() | LinkTask():
                forms = task.head == "bilinear"
                self.head = ProductHead(
                    model, width, shape.outputs, shape.pair_features,
                    forms=forms, symmetric=shape.symmetric, bias=forms or task.kind == "edge",
                )  # fmt: skip
            case GraphTask() | IsomorphismTask():
                if task.head == "diffpool":
                    self.diffpool = DiffPool(
                        model, task, shape.features, width, shape.edge_features, embedding
                    )
                    width = self.diffpool.width
                same = task.kind == "isomorphism"
                self.head = SameHead(model, width) if same else RowHead(model, width, shape.outputs)
            case _:
                self.head = RowHead(model, width, shape.outputs, folded=ending == "folded")
        for module in self.modules():
            if hasattr(module, "bf16"):
                module.bf16 = config.train.precision == "bf16"  # type: ignore[assignment]

    @property
    def extras(self) -> tuple[str, ...]:
        """The names in each output's `extras`."""
        return () if self.diffpool is None else DiffPool.SHOWN

    def stage(
        self,
        batch: Batch,
        inputs: Inputs,
        *,
        reuse: bool = False,
        training: bool = True,
        sums: Tensor | None = None,
    ) -> Staged:
        """Safe on any thread. With `training` off it is cheaper, and serves evaluation alone."""
        device, seeds = inputs.device, batch.seeds
        if batch.graph_ptr is None or batch.nodes is None:
            feed = self.encoder.stage(
                batch.nodes, batch.blocks, inputs, training=training, reuse=reuse, sums=sums
            )
        else:
            feed = self.encoder.stage_graphs(
                batch.nodes, batch.blocks, inputs, training=training, reuse=reuse
            )
        in_order = seeds.tobytes() == np.arange(len(seeds), dtype=seeds.dtype).tobytes()
        graphs: Sparse | Tensor | Layout | None = None
        ptr = batch.graph_ptr
        if ptr is not None and self.pooling in ("mean", "sum"):
            scale = (1 / np.maximum(np.diff(ptr), 1)).astype(np.float32) if self.pooling == "mean" else None
            graphs = Sparse(ptr, np.arange(ptr[-1], dtype=np.int32), int(ptr[-1]), row_scale=scale)
            graphs = graphs.staged(device, backward=training)
        elif ptr is not None and self.diffpool is not None:
            graphs = Layout.of(adjacency(batch.blocks[0]), ptr, device, backward=training)
        elif ptr is not None:
            graphs = upload(ptr, device)
        return Staged(feed, _indices(seeds, device), in_order, graphs)

    def forward(self, staged: Staged, key: int = 0, pair_x: Tensor | None = None) -> Output:
        """`key` decides all the dropout of the step."""
        if self.training:
            seed(staged.seeds.device, key)
        h = self.encoder(staged.feed, subkey(key, 1))
        penalty, extras = None, {}
        if isinstance(staged.graphs, Layout):
            assert self.diffpool is not None
            h, penalty, extras = self.diffpool(h, staged.feed, staged.graphs, subkey(key, 2))
        elif isinstance(staged.graphs, Sparse):
            h = aggregate(staged.graphs, h)
        elif staged.graphs is not None:
            h = segment_max(h, staged.graphs)
        seeds = None if staged.in_order and h.shape[0] == staged.seeds.shape[0] else staged.seeds
        return Output(self.head(h, seeds, pair_x, subkey(key, 3)), h, penalty, extras)

    def score(self, h: Tensor, seeds: np.ndarray, pair_x: Tensor | None = None) -> Tensor:
        """The head's scores for `seeds`, which index the rows of h, as in evaluation."""
        with evaluating(self.head):
            return self.head(h, _indices(seeds, h.device), pair_x, 0)


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """No gradients, no dropout and the norms' running statistics, for a while."""
    training = [part for part in module.modules() if part.training] if module.training else []
    for part in training:
        part.__dict__["training"] = False  # Module.__setattr__ is slow enough to show on small graphs.
    try:
        with torch.no_grad():
            yield
    finally:
        for part in training:
            part.__dict__["training"] = True


def _indices(seeds: np.ndarray, device: torch.device) -> Tensor:
    return upload(np.asarray(seeds, np.int32), device)
