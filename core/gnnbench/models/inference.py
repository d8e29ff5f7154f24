"""Exact embeddings of some nodes, whatever sampler trained the model."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from gnnbench.graph import Block, Graph
from gnnbench.kernels.affine import Fixed, Rows, projects_first
from gnnbench.kernels.blocks import exact_blocks
from gnnbench.kernels.buffers import empty
from gnnbench.kernels.dense import product
from gnnbench.kernels.device import chunk_rows, compiled, upload
from gnnbench.kernels.sparse import Sparse
from gnnbench.models.encoder import Feed
from gnnbench.models.inputs import Inputs
from gnnbench.models.layers import AffineLayer, Dense, SumLayer
from gnnbench.models.network import Network, evaluating

type Chunks = Callable[[int, int], Tensor]
"""Computes a range of some matrix's rows."""
type Input = Rows | Chunks | None
"""What a layer reads. None is the feature matrix, where it lies."""

# An array of this many chunks may be held for speed alone.
_SPARE_CHUNKS = 8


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
        h: Input = None
        if encoder.pre or encoder.embedding is not None:
            h = self._stack(self._sources, lambda start, stop: self._without_graph(start, stop, depth=0))
        elif inputs.is_sparse or not isinstance(encoder.layers[0], SumLayer):
            h = encoder.stage_features(self._nodes, inputs, self._blocks[0].num_dst, training=False)
        # Each layer takes two steps, between which what it read is let go.
        for i, block in enumerate(self._blocks):
            if self._projects(i, h):
                projected, h = self._project(i, self._in_ranges(h)), None
                h = self._spread(i, *projected)
                del projected
            else:
                h = self._stack(block.num_src, h) if callable(h) else h
                h = self._layer(i, h)
        return h if isinstance(h, Tensor) else self._stack(block.num_dst, self._in_ranges(h))

    def _in_ranges(self, h: Input) -> Chunks:
        assert not isinstance(h, Fixed)
        if h is None:
            return lambda start, stop: self._inputs.dense(self._run(start, stop))
        return (lambda start, stop: h[start:stop]) if isinstance(h, Tensor) else h

    def _projects(self, i: int, h: Input) -> bool:
        """Layer i's weights should meet each chunk of its input, which need then never be held whole.

        That saves memory if the layer narrows. If not, it may hold an array more, to skip the zeros of ReLU.
        """
        encoder, block = self._encoder, self._blocks[i]
        layer, (inputs, outputs) = encoder.layers[i], encoder.widths[i : i + 2]
        if not isinstance(layer, AffineLayer) or encoder.adds_input[i] or isinstance(h, Fixed):
            return False
        if 2 * outputs < inputs and not isinstance(h, Tensor):
            return True
        if h is None or not compiled(self._inputs.device) or block.num_src > _SPARE_CHUNKS * self._step:
            return False
        return projects_first(layer.matrix(block), outputs, inputs)

    def _project(self, i: int, chunks: Chunks) -> tuple[Tensor, Tensor | None]:
        """x Wᵀ for the sources, and if the layer reads their own rows, x Rᵀ + b for the destinations."""
        layer, block = self._affine(i), self._blocks[i]
        lin, root, bias = layer.factors(self._encoder.skip(i))
        sent = empty(block.num_src, len(bias), bias)
        own = None if root is None else empty(block.num_dst, len(bias), bias)
        for start in range(0, block.num_src, self._step):
            x = chunks(start, stop := min(start + self._step, block.num_src))
            product(x, lin.weight.T, bf16=lin.bf16, out=sent[start:stop])
            if root is not None and own is not None and start < len(own):
                product(x[: len(own) - start], root.T, bias, bf16=lin.bf16, out=own[start:stop])
            del x
        return sent, own

    def _spread(self, i: int, sent: Tensor, own: Tensor | None) -> Tensor:
        layer = self._affine(i)
        bias = layer.factors(self._encoder.skip(i))[2] if own is None else None
        return self._encoder.after(i, layer.matrix(self._blocks[i]).times(sent, bias, own), 0)

    def _affine(self, i: int) -> AffineLayer:
        layer = self._encoder.layers[i]
        assert isinstance(layer, AffineLayer)
        return layer

    def _run(self, start: int, stop: int) -> np.ndarray:
        return np.arange(start, stop, dtype=np.int32) if self._nodes is None else self._nodes[start:stop]

    def _without_graph(self, start: int, stop: int, depth: int | None = None) -> Tensor:
        nodes = self._run(start, stop)
        encoder, depth = self._encoder, self._depth if depth is None else depth
        if not (depth or encoder.pre or encoder.embedding is not None):
            return self._inputs.dense(nodes)
        feed = encoder.stage(nodes, (), self._inputs, training=False)
        return encoder(Feed(feed.x, feed.nodes, feed.messages[:depth]), 0)

    def _layer(self, i: int, h: Rows | None) -> Tensor | Chunks:
        encoder, block = self._encoder, self._blocks[i]
        layer, (inputs, outputs) = encoder.layers[i], encoder.widths[i : i + 2]
        if isinstance(layer, SumLayer) and not isinstance(h, Fixed):
            matrix = layer.matrix(block)
            if h is None or 2 * outputs > inputs or not projects_first(matrix, outputs, inputs):
                return lambda start, stop: self._chunk(i, h, matrix.rows(start, stop))
        assert h is not None
        return encoder.layer(i, h, layer.stage(block, self._inputs, backward=False), 0)

    def _chunk(self, i: int, h: Tensor | None, rows: Sparse) -> Tensor:
        if h is None:
            x = self._inputs.summed(rows, self._nodes, own=self._encoder.reads_own(i))
        else:
            x = Fixed(rows.times(h), h[rows.first : rows.first + len(rows)])
        return self._encoder.layer(i, x, rows, 0)

    def _stack(self, rows: int, compute: Chunks) -> Tensor:
        first = compute(0, min(self._step, rows))
        if rows <= self._step:
            return first
        out = empty(rows, first.shape[1], first)
        out[: self._step] = first
        del first
        for start in range(self._step, rows, self._step):
            out[start : start + self._step] = compute(start, min(start + self._step, rows))
        return out
