"""DiffPool's pooling of each graph of a batch. The CPU fuses it into a few loops."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.dense_graphs import small_product, within
from gnnbench.kernels.device import compiled, upload_all
from gnnbench.kernels.lanes import LANES, given, load, store, total, zeros
from gnnbench.kernels.losses import exponentials
from gnnbench.kernels.pairs import dot
from gnnbench.kernels.pooling import even_ptr
from gnnbench.kernels.sparse import Sparse, aggregate
from gnnbench.kernels.tape import Operation
from gnnbench.kernels.threads import Floats, Longs, Loop, called, pieces
from gnnbench.kernels.tiles import turn

_TILE = 32
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Layout:
    """A batch's graphs, laid end to end.

    The torch form pads each only to the next whole tile of rows, so memory grows with the batch's nodes and
    not with its largest graph.
    """

    adjacency: Sparse
    graph_ptr: Tensor
    squares: Tensor
    """[graphs]: Σ w² over the messages."""
    shares: Tensor
    """[graphs]: each one's in a mean over those that have nodes."""
    slots: Tensor | None = None
    """[nodes]: each node's row among the tiles."""
    owners: Tensor | None = None
    """[tiles]: each tile's graph."""

    @classmethod
    def of(cls, adjacency: Sparse, graph_ptr: np.ndarray, device: torch.device, *, backward: bool) -> Layout:
        ends, sizes = adjacency.indptr[graph_ptr], np.diff(graph_ptr)
        if adjacency.weight is not None:
            ends = np.concatenate([[0], np.cumsum(np.square(adjacency.weight, dtype=np.float64))])[ends]
        shares = (sizes > 0) / max(int(np.count_nonzero(sizes)), 1)
        arrays = [graph_ptr, np.diff(ends).astype(np.float32), shares.astype(np.float32)]
        if not compiled(device):
            tiles = -(-sizes // _TILE)
            shifts = np.repeat(_TILE * (np.cumsum(tiles) - tiles) - graph_ptr[:-1], sizes)
            arrays += np.arange(graph_ptr[-1]) + shifts, np.repeat(np.arange(len(sizes)), tiles)
        return cls(adjacency.staged(device, backward=backward), *upload_all(arrays, device))


class Coarse(NamedTuple):
    """Graphs of k clusters each, whose rows lie end to end."""

    x: Tensor
    """SᵀZ"""
    a: Tensor
    """SᵀAS"""
    mean: Tensor
    """`a` with each row divided by its sum, if that is over 1."""
    measures: Tensor
    """[3, graphs]: ‖A − SSᵀ‖ / n², the mean entropy of S's rows, and the share of the clusters in use, which is
    the exponential of the entropy of their sizes."""


def coarsen(z: Tensor, logits: Tensor, graphs: Layout | Tensor) -> Coarse:
    """Pool by S = softmax(logits). `graphs` may be a former level's `a`.

    ‖A − SSᵀ‖² = ‖A‖² − 2 tr(SᵀAS) + ‖SᵀS‖², which needs nothing of size n².
    """
    if compiled(z):
        return Coarse(*_Coarsen.run(logits.contiguous(), z.contiguous(), graphs))
    s, k = (log_s := logits.log_softmax(1)).exp(), logits.shape[1]
    nodes: Tensor | int
    if isinstance(graphs, Layout):
        spread, squares, nodes = (
            aggregate(graphs.adjacency, s),
            graphs.squares,
            graphs.graph_ptr.diff().clamp(min=1),
        )
    else:
        nodes = graphs.shape[1]
        spread, squares = within(graphs, s), graphs.square().view(-1, nodes * nodes).sum(1)
    rows = torch.cat([s, spread, z, -(s * log_s).sum(1, keepdim=True)], 1)
    overlap, a, x, entropy = _pooled(rows, k, graphs).split([k, k, z.shape[1], 1], 2)
    distance = squares - 2 * a.diagonal(dim1=1, dim2=2).sum(1) + overlap.square().sum((1, 2))
    mass = overlap.detach().sum(2)
    used = torch.special.entr(mass / mass.sum(1, keepdim=True).clamp(min=_TINY)).sum(1).exp()
    link, a = distance.clamp(min=_TINY).sqrt() / nodes**2, a.flatten(0, 1).contiguous()
    measures = torch.stack([link, entropy.sum((1, 2)) / nodes, used / k])
    return Coarse(x.flatten(0, 1), a, a / a.sum(1, keepdim=True).clamp(min=1), measures)


def _pooled(rows: Tensor, k: int, graphs: Layout | Tensor) -> Tensor:
    """[graphs, k, columns]: Sᵀ rows within each graph, where S is the first k columns."""
    if isinstance(graphs, Tensor):
        rows = rows.unflatten(0, (-1, graphs.shape[1]))
        return rows[..., :k].mT @ rows
    assert graphs.slots is not None and graphs.owners is not None
    padded = rows.new_zeros(len(graphs.owners) * _TILE, rows.shape[1]).index_copy_(0, graphs.slots, rows)
    padded = padded.unflatten(0, (len(graphs.owners), _TILE))
    products = padded[..., :k].mT @ padded
    return products.new_zeros(len(graphs.squares), k, rows.shape[1]).index_add_(0, graphs.owners, products)


class _Coarsen(Operation):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, z: Tensor, graphs: Layout | Tensor) -> tuple[Tensor, ...]:
        (rows, k), width = logits.shape, z.shape[1]
        s, log_s = empty(rows, k), empty(rows, k)
        _softmax(rows, pieces(8 * rows * k), logits, s, log_s, k)
        if isinstance(graphs, Layout):
            ctx.adjacency, dense, squares = graphs.adjacency, None, graphs.squares
            graph_ptr, spread = graphs.graph_ptr, graphs.adjacency.times(s)
        else:
            dense, squares = graphs.contiguous(), None
            graph_ptr, spread = even_ptr(*dense.shape), empty(rows, k)
        count = graph_ptr.shape[0] - 1
        assert graph_ptr.numpy()[-1] == rows == z.shape[0]
        x, a, mean, overlap = (empty(count * k, columns) for columns in (width, k, k, k))
        measures, parts = torch.empty(3, count), pieces(k * rows * width, count)
        arrays = graph_ptr, dense, s, log_s, spread, z, overlap, measures
        _coarsen(count, parts, *arrays, squares, x, a, mean, k, width, count)
        ctx.save_for_backward(a, *arrays)
        ctx.set_materialize_grads(False)
        ctx.sizes = parts, count, rows, k, width
        return x, a, mean, measures

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        (parts, count, rows, k, width), (a, *arrays) = ctx.sizes, ctx.saved_tensors
        _, dense, s, *_ = arrays
        by_x, by_a, by_mean, by_measure = (None if grad is None else grad.contiguous() for grad in grads)
        by_x = torch.zeros(count * k, width) if by_x is None else by_x
        by_both, turned = empty(count * k, k), empty(count * k, max(k, width))
        _through_mean(count * k, pieces(count * k * k), a, by_a, by_mean, by_both, k)
        to_s, to_spread, to_z = empty(rows, k), empty(rows, k), empty(rows, width)
        to_dense = None if dense is None else empty(*dense.shape)
        _coarsen_gradient(
            count, parts, *arrays, by_x, by_both, by_measure, turned,
            to_s, to_spread, to_z, to_dense, k, width, count,
        )  # fmt: skip
        if dense is None:
            ctx.adjacency.transposed.times(to_spread, into=to_s)
        _through_softmax(rows, pieces(4 * rows * k), s, to_s, k)
        return to_s, to_z, to_dense


@Loop
def _softmax(piece: int, start: int, stop: int, logits: Floats, s: Floats, log_s: Floats, k: int) -> None:
    for at in range(start * k, stop * k, k):
        top, mass = exponentials(logits, at, k, s)
        shift = np.log(mass)
        for c in range(0, k, LANES):
            store(load(s, at + c, k - c) * (1 / mass), s, at + c, k - c)
            store(load(logits, at + c, k - c) - top - shift, log_s, at + c, k - c)


@Loop
def _through_softmax(piece: int, start: int, stop: int, s: Floats, grad: Floats, k: int) -> None:
    for at in range(start * k, stop * k, k):
        along = dot(s, at, grad, at, k)
        for c in range(0, k, LANES):
            store((load(grad, at + c, k - c) - along) * load(s, at + c, k - c), grad, at + c, k - c)


@called
def _row_sum(x: Floats, at: int, count: int) -> float:
    running = zeros()
    for c in range(0, count, LANES):
        running += load(x, at + c, count - c)
    return total(running)


@Loop
def _coarsen(
    piece: int, start: int, stop: int, graph_ptr: Longs, dense: Floats, s: Floats, log_s: Floats, spread: Floats,
    z: Floats, overlap: Floats, measures: Floats, squares: Floats, x: Floats, a: Floats, mean: Floats, k: int,
    width: int, graphs: int,
) -> None:  # fmt: skip
    """`spread` is AS. With a `dense` A it is computed here, and so are the `squares`."""
    for graph in range(start, stop):
        low, nodes, square = graph_ptr[graph], graph_ptr[graph + 1] - graph_ptr[graph], graph * k * k
        if given(dense):
            left = dense, low * nodes, nodes, 1
            small_product((spread, low * k, k), (s, 0, 0), left, (s, low * k, k), (nodes, nodes, k), 1.0)
        for out, rows, columns in (x, z, width), (a, spread, k), (overlap, s, k):
            result, right = (out, graph * k * columns, columns), (rows, low * columns, columns)
            small_product(result, (out, 0, 0), (s, low * k, 1, k), right, (k, nodes, columns), 1.0)
        distance = (
            dot(dense, low * nodes, dense, low * nodes, nodes * nodes) if given(dense) else squares[graph]
        )
        distance, disorder = distance + dot(overlap, square, overlap, square, k * k), 0.0
        for i in range(k):
            at = square + i * k
            distance -= 2 * a[at + i]
            mass, degree = _row_sum(overlap, at, k) / max(nodes, 1), _row_sum(a, at, k)
            disorder -= mass * np.log(mass) if mass else 0
            for c in range(0, k, LANES):
                store(load(a, at + c, k - c) / (1 if degree < 1 else degree), mean, at + c, k - c)
        measures[graph] = np.sqrt(_TINY if distance < _TINY else distance) / max(nodes, 1) ** 2
        measures[graphs + graph] = -dot(s, low * k, log_s, low * k, nodes * k) / max(nodes, 1)
        measures[2 * graphs + graph] = np.exp(disorder) / k


@Loop
def _through_mean(
    piece: int, start: int, stop: int, a: Floats, by_a: Floats, by_mean: Floats, out: Floats, k: int
) -> None:
    """The whole gradient of `a`: its own, and that of its rows over their sums."""
    for at in range(start * k, stop * k, k):
        degree = _row_sum(a, at, k)
        along = dot(a, at, by_mean, at, k) / degree if given(by_mean) and degree >= 1 else 0
        for c in range(0, k, LANES):
            grad = load(by_a, at + c, k - c) if given(by_a) else zeros()
            if given(by_mean):
                grad += (load(by_mean, at + c, k - c) - along) / (1 if degree < 1 else degree)
            store(grad, out, at + c, k - c)


@Loop
def _coarsen_gradient(
    piece: int, start: int, stop: int, graph_ptr: Longs, dense: Floats, s: Floats, log_s: Floats, spread: Floats,
    z: Floats, overlap: Floats, measures: Floats, by_x: Floats, by_a: Floats, by_measure: Floats, turned: Floats,
    to_s: Floats, to_spread: Floats, to_z: Floats, to_dense: Floats, k: int, width: int, graphs: int,
) -> None:  # fmt: skip
    """Each `by_` is an output's gradient. The entropy's is right up to what a softmax ignores."""
    for graph in range(start, stop):
        low, nodes = graph_ptr[graph], graph_ptr[graph + 1] - graph_ptr[graph]
        root, by_distance, by_entropy = np.float64(measures[graph]) * max(nodes, 1) ** 2, 0.0, 0.0
        if given(by_measure):
            by_distance = (
                by_measure[graph] / (2 * root * max(nodes, 1) ** 2) if root**2 > 1.01 * _TINY else 0.0
            )
            by_entropy = by_measure[graphs + graph] / max(nodes, 1)
        for i in range(low * k, (low + nodes) * k, LANES):
            count = (low + nodes) * k - i
            pull = load(spread, i, count) * (-2 * by_distance) - load(log_s, i, count) * by_entropy
            store(pull, to_s, i, count)
            store(load(s, i, count) * (-2 * by_distance), to_spread, i, count)
        own, room = (to_s, low * k, k), graph * k * max(k, width)
        for out, rows, by, columns, adds in (to_z, z, by_x, width, 0), (to_spread, spread, by_a, k, 1):
            at, to = graph * k * columns, low * columns
            left, base = (s, low * k, k, 1), (out, to, columns * adds)
            small_product((out, to, columns), base, left, (by, at, columns), (nodes, k, columns), 1.0)
            turn(by, at, columns, k, columns, turned, room, k, 0)
            small_product(own, own, (rows, to, columns, 1), (turned, room, k), (nodes, columns, k), 1.0)
        small_product(
            own, own, (s, low * k, k, 1), (overlap, graph * k * k, k), (nodes, k, k), 4 * by_distance
        )
        if given(dense):
            at = low * nodes
            small_product(own, own, (dense, at, 1, nodes), (to_spread, low * k, k), (nodes, nodes, k), 1.0)
            for i in range(nodes):
                for j in range(nodes):
                    through = dot(to_spread, (low + i) * k, s, (low + j) * k, k)
                    to_dense[at + i * nodes + j] = through + 2 * by_distance * dense[at + i * nodes + j]
