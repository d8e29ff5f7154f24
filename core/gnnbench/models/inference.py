"""Exact embeddings of some nodes, whatever sampler trained the model."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from gnnbench.graph import Block, Graph
from gnnbench.kernels.affine import Fixed, Rows, linear, projects_first
from gnnbench.kernels.blocks import exact_blocks
from gnnbench.kernels.buffers import empty
from gnnbench.kernels.device import chunk_rows, upload
from gnnbench.models.dense import Linear
from gnnbench.models.encoder import Feed
from gnnbench.models.inputs import Inputs
from gnnbench.models.layers import AffineLayer, Dense, SumLayer
from gnnbench.models.network import Network, evaluating


class Inference:
    """Call it for the encoder's output at `nodes`, or with `embeddings` for the input of a folded last layer.

    It goes layer by layer over the rows that the next layer reads. On a large graph it holds one layer's
    input and output, and a chunk of everything else. On a small one it keeps its staging from call to call.
    """

    def __init__(
        self, network: Network, graph: Graph | None, inputs: Inputs, nodes: np.ndarray, *,
        embeddings: bool = False,
    ) -> None:  # fmt: skip
        self._encoder = encoder = network.encoder
        self._inputs = inputs
        self._depth = len(encoder.layers) - (embeddings and encoder.folded)
        self._nodes: np.ndarray | None = np.asarray(nodes, np.int32)
        self._blocks: tuple[Block, ...] = ()
        self._wanted: Tensor | None = None
        self._sources = len(nodes)
        first = encoder.layers[0]
        if graph is not None and self._depth and not isinstance(first, Dense):
            whole = 0 if first.is_local else self._depth
            self._nodes, self._blocks, rows = exact_blocks(
                graph, graph.degree, nodes, self._depth, whole, grouped=True
            )
            if not np.array_equal(rows, np.arange(self._blocks[-1].num_dst)):
                self._wanted = upload(rows, inputs.device)
            self._sources = self._blocks[0].num_src
        self._step = chunk_rows(
            max(*encoder.widths[1:], 0 if inputs.is_sparse else inputs.width), inputs.device
        )
        if not self._blocks:  # Each row is read once, so larger chunks would only leave the cache.
            self._step = max(self._step // 8, 1)
        self._feed: Feed | None = None
        if self._sources <= self._step and self._depth:
            self._feed = encoder.stage(self._nodes, self._blocks, inputs, training=False)

    def __call__(self) -> Tensor:
        with evaluating(self._encoder):
            h = self._in_chunks() if self._feed is None else self._layers(self._feed)
            return h if self._wanted is None else h.index_select(0, self._wanted)

    def _layers(self, feed: Feed) -> Tensor:
        return self._encoder(Feed(feed.x, feed.nodes, feed.messages[: self._depth]), 0)

    def _in_chunks(self) -> Tensor:
        encoder, inputs = self._encoder, self._inputs
        if not self._blocks:
            return self._stack(self._sources, self._without_graph)
        h: Rows | None = None
        if encoder.pre or encoder.embedding is not None:
            h = self._stack(self._sources, lambda start, stop: self._without_graph(start, stop, depth=0))
        elif inputs.is_sparse or not isinstance(encoder.layers[0], SumLayer):
            h = encoder.stage_features(self._nodes, inputs, self._blocks[0].num_dst, training=False)
        i = 0
        if h is None and self._narrows(0):
            project = self._projection(0)
            h = self._stack(self._sources, lambda start, stop: project(inputs.dense(self._run(start, stop))))
            h, i = self._from_projection(0, h), 1
        while i < self._depth:
            if self._narrows(i + 1):
                h = self._layer(i, h, self._projection(i + 1))
                h, i = self._from_projection(i + 1, h), i + 2
            else:
                h, i = self._layer(i, h), i + 1
        assert isinstance(h, Tensor)
        return h

    def _narrows(self, i: int) -> bool:
        """Layer i's weights can meet each chunk of its input, which is then read once and never held whole."""
        encoder = self._encoder
        if i == self._depth or not isinstance(encoder.layers[i], AffineLayer):
            return False
        return 2 * encoder.widths[i + 1] < encoder.widths[i]

    def _factors(self, i: int) -> tuple[AffineLayer, Linear, Tensor | None, Tensor]:
        layer = self._encoder.layers[i]
        assert isinstance(layer, AffineLayer)
        return layer, *layer.factors(self._encoder.skip(i))

    def _projection(self, i: int) -> Callable[[Tensor], Tensor]:
        """x ↦ [x Wᵀ, x Rᵀ]"""
        _, lin, root, _ = self._factors(i)
        weights = lin.weight if root is None else torch.cat([lin.weight, root])
        return lambda x: linear(x, weights, None, lin.bf16)

    def _from_projection(self, i: int, both: Tensor) -> Tensor:
        layer, _, root, bias = self._factors(i)
        sent = empty(len(both), len(bias), both).copy_(both[:, : len(bias)])
        z = layer.matrix(self._blocks[i]).times(sent, bias)
        return self._encoder.after(i, z if root is None else z.add_(both[: len(z), len(bias) :]), 0)

    def _run(self, start: int, stop: int) -> np.ndarray:
        return np.arange(start, stop, dtype=np.int32) if self._nodes is None else self._nodes[start:stop]

    def _without_graph(self, start: int, stop: int, depth: int | None = None) -> Tensor:
        nodes = self._run(start, stop)
        encoder, depth = self._encoder, self._depth if depth is None else depth
        if not (depth or encoder.pre or encoder.embedding is not None):
            return self._inputs.dense(nodes)
        feed = encoder.stage(nodes, (), self._inputs, training=False)
        return encoder(Feed(feed.x, feed.nodes, feed.messages[:depth]), 0)

    def _layer(self, i: int, h: Rows | None, then: Callable[[Tensor], Tensor] = lambda z: z) -> Tensor:
        """Layer i on the previous one's output, or with None on the feature matrix where it lies."""
        encoder, block = self._encoder, self._blocks[i]
        layer = encoder.layers[i]
        if isinstance(layer, SumLayer) and not isinstance(h, Fixed):
            matrix = layer.matrix(block)
            inputs, outputs = encoder.widths[i : i + 2]

            def chunk(start: int, stop: int) -> Tensor:
                rows = matrix.rows(start, stop)
                if isinstance(h, Tensor):
                    return encoder.layer(i, Fixed(rows.times(h), h[start:stop]), rows, 0)
                return encoder.layer(
                    i, self._inputs.summed(rows, self._nodes, own=encoder.reads_own(i)), rows, 0
                )

            if h is None or 2 * outputs > inputs or not projects_first(matrix, outputs, inputs):
                return self._stack(block.num_dst, lambda start, stop: then(chunk(start, stop)))
        assert h is not None
        return then(encoder.layer(i, h, layer.stage(block, self._inputs, backward=False), 0))

    def _stack(self, rows: int, compute: Callable[[int, int], Tensor]) -> Tensor:
        first = compute(0, min(self._step, rows))
        if rows <= self._step:
            return first
        out = empty(rows, first.shape[1], first)
        out[: self._step] = first
        del first
        for start in range(self._step, rows, self._step):
            out[start : start + self._step] = compute(start, min(start + self._step, rows))
        return out
