"""DiffPool's products within each graph of a batch. They are many and tiny, so the CPU fuses them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.device import compiled, upload_all
from gnnbench.kernels.lanes import LANES, load, load_like, store, zeros2
from gnnbench.kernels.pairs import dot
from gnnbench.kernels.threads import Floats, Longs, Loop, called, pieces

_TILE = 32
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Segments:
    """Graphs laid end to end.

    The torch form pads each only to the next whole tile of rows, so memory grows with the batch's nodes and
    not with its largest graph.
    """

    graph_ptr: Tensor
    slots: Tensor | None = None
    """[nodes]: each node's row among the tiles."""
    owners: Tensor | None = None
    """[tiles]: each tile's graph."""

    @classmethod
    def of(cls, graph_ptr: np.ndarray, device: torch.device) -> Segments:
        if compiled(device):
            return cls(*upload_all([graph_ptr], device))
        sizes = np.diff(graph_ptr)
        tiles = -(-sizes // _TILE)
        slots = np.arange(graph_ptr[-1]) + np.repeat(
            _TILE * (np.cumsum(tiles) - tiles) - graph_ptr[:-1], sizes
        )
        return cls(*upload_all([graph_ptr, slots, np.repeat(np.arange(len(sizes)), tiles)], device))


def coarsen(
    s: Tensor, log_s: Tensor, spread: Tensor, z: Tensor, squares: Tensor, segments: Segments | None
) -> tuple[Tensor, Tensor, Tensor]:
    """SᵀZ, SᵀAS and the measures of each graph, given AS as `spread` and ‖A‖² as `squares`.

    With no `segments` the graphs are of one size, and come as [graphs, nodes, channels].
    The measures are [3, graphs]: ‖A − SSᵀ‖ / n², the mean entropy of S's rows, and the share of the clusters
    in use, which is the exponential of the entropy of their sizes. ‖A − SSᵀ‖² = ‖A‖² − 2 tr(SᵀAS) + ‖SᵀS‖²,
    which needs nothing of size n².
    """
    if compiled(s):
        ptr = torch.arange(0, s.shape[:2].numel() + 1, s.shape[1]) if segments is None else segments.graph_ptr
        return _Coarsen.apply(s, spread, z, squares, log_s.detach(), ptr)
    k, rows = s.shape[-1], torch.cat([s, spread, z, -(s * log_s).sum(-1, keepdim=True)], -1)
    nodes: Tensor | int = s.shape[1]
    if segments is None:
        sums = s.mT @ rows
    else:
        assert segments.slots is not None and segments.owners is not None
        nodes, tiles = segments.graph_ptr.diff().clamp(min=1), len(segments.owners)
        padded = rows.new_zeros(tiles * _TILE, rows.shape[1]).index_copy_(0, segments.slots, rows)
        padded = padded.unflatten(0, (tiles, _TILE))
        products = padded[..., :k].mT @ padded
        sums = products.new_zeros(len(squares), *products.shape[1:]).index_add_(0, segments.owners, products)
    overlap, a, x, entropy = sums.split([k, k, z.shape[-1], 1], 2)
    distance = squares - 2 * a.diagonal(dim1=1, dim2=2).sum(1) + overlap.square().sum((1, 2))
    mass = overlap.detach().sum(2)
    used = torch.special.entr(mass / mass.sum(1, keepdim=True).clamp(min=_TINY)).sum(1).exp()
    link = distance.clamp(min=_TINY).sqrt() / nodes**2
    return x, a, torch.stack([link, entropy.sum((1, 2)) / nodes, used / k])


def beside_means(mean: Tensor, x: Tensor) -> Tensor:
    """[mean @ x, x] as [graphs · nodes, 2 · channels], where x is [graphs · nodes, channels]."""
    if compiled(x):
        return _BesideMeans.apply(mean.contiguous(), x.contiguous())
    return torch.cat([(mean @ x.unflatten(0, mean.shape[:2])).flatten(0, 1), x], 1)


class _Coarsen(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, s: Tensor, spread: Tensor, z: Tensor, squares: Tensor, log_s: Tensor, graph_ptr: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        graphs, k, width = squares.shape[0], s.shape[-1], z.shape[-1]
        x, a, overlap = (torch.empty(graphs, k, columns) for columns in (width, k, k))
        measures, parts = torch.empty(3, graphs), pieces(k * z.numel(), graphs)
        arrays = graph_ptr, *(t.contiguous() for t in (s, log_s, spread, z)), overlap, measures
        _coarsen(graphs, parts, *arrays, squares, x, a, graphs, k, width)
        ctx.save_for_backward(*arrays)
        ctx.sizes = parts, graphs, k, width
        return x, a, measures

    @staticmethod
    def backward(
        ctx: Any, grad_x: Tensor, grad_a: Tensor, grad_measures: Tensor
    ) -> tuple[Tensor | None, ...]:
        (parts, graphs, k, width), arrays = ctx.sizes, ctx.saved_tensors
        shapes = (arrays[i].shape for i in (1, 3, 4))
        grads = *(empty(shape[:-1].numel(), shape[-1]).view(shape) for shape in shapes), torch.empty(graphs)
        given = (g.contiguous() for g in (grad_x, grad_x.mT, grad_a, grad_a.mT, grad_measures))
        _coarsen_gradient(graphs, parts, *arrays, *given, *grads, graphs, k, width)
        return *grads, None, None


class _BesideMeans(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, mean: Tensor, x: Tensor) -> Tensor:
        (graphs, k, _), (rows, width) = mean.shape, x.shape
        assert rows == graphs * k
        ctx.save_for_backward(mean, x)
        out = empty(rows, 2 * width)
        _beside_means(graphs, pieces(k * x.numel(), graphs), mean, x, out, k, width)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        mean, x = ctx.saved_tensors
        (graphs, k, _), grads = mean.shape, (torch.empty_like(mean), empty(*x.shape))
        parts = pieces(k * x.numel(), graphs)
        _beside_means_gradient(graphs, parts, mean, x, grad.contiguous(), *grads, k, x.shape[1])
        return grads


@called
def _product(out: tuple, base: tuple, left: tuple, right: tuple, shape: tuple, factor: float) -> None:
    """out = base + factor · left @ right, four rows at a time.

    Each is (array, start, row stride). `left` has a column stride too, and a `base` with no stride is zeros.
    """
    (rows, depth, width), (a, origin, stride, step), zero = shape, left, zeros2()
    for row in range(0, rows, 4):
        last = min(rows - 1 - row, 3)  # Rows past the end repeat the last one.
        r1, r2, r3 = min(1, last) * stride, min(2, last) * stride, last * stride
        for c in range(0, width, 2 * LANES):
            s0 = s1 = s2 = s3 = zero
            for d in range(depth):
                theirs = load_like(zero, right[0], right[1] + d * right[2] + c, width - c)
                at = origin + row * stride + d * step
                s0 += theirs * a[at]
                s1 += theirs * a[at + r1]
                s2 += theirs * a[at + r2]
                s3 += theirs * a[at + r3]
            for i in range(row, row + last + 1):
                before = load_like(zero, base[0], base[1] + i * base[2] + c, width - c) if base[2] else zero
                store(before + s0 * factor, out[0], out[1] + i * out[2] + c, width - c)
                s0, s1, s2 = s1, s2, s3


@Loop
def _coarsen(
    piece: int, start: int, stop: int, graph_ptr: Longs, s: Floats, log_s: Floats, spread: Floats, z: Floats,
    overlap: Floats, measures: Floats, squares: Floats, x: Floats, a: Floats, graphs: int, k: int, width: int,
) -> None:  # fmt: skip
    for graph in range(start, stop):
        low, nodes, square = graph_ptr[graph], graph_ptr[graph + 1] - graph_ptr[graph], graph * k * k
        for out, rows, columns in (x, z, width), (a, spread, k), (overlap, s, k):
            result, right = (out, graph * k * columns, columns), (rows, low * columns, columns)
            _product(result, (out, 0, 0), (s, low * k, 1, k), right, (k, nodes, columns), 1.0)
        distance, disorder = squares[graph] + dot(overlap, square, overlap, square, k * k), 0.0
        for i in range(k):
            distance -= 2 * a[square + i * k + i]
            mass = 0.0
            for j in range(k):
                mass += overlap[square + i * k + j] / max(nodes, 1)
            disorder -= mass * np.log(mass) if mass else 0
        measures[graph] = np.sqrt(_TINY if distance < _TINY else distance) / max(nodes, 1) ** 2
        measures[graphs + graph] = -dot(s, low * k, log_s, low * k, nodes * k) / max(nodes, 1)
        measures[2 * graphs + graph] = np.exp(disorder) / k


@Loop
def _coarsen_gradient(
    piece: int, start: int, stop: int, graph_ptr: Longs, s: Floats, log_s: Floats, spread: Floats, z: Floats,
    overlap: Floats, measures: Floats, by_x: Floats, by_x_t: Floats, by_a: Floats, by_a_t: Floats,
    by_measure: Floats, to_s: Floats, to_spread: Floats, to_z: Floats, to_squares: Floats, graphs: int, k: int,
    width: int,
) -> None:  # fmt: skip
    """Each `by_` is an output's gradient, or its transpose. The entropy's is right up to what a softmax ignores."""
    for graph in range(start, stop):
        low, nodes = graph_ptr[graph], graph_ptr[graph + 1] - graph_ptr[graph]
        root = np.float64(measures[graph]) * max(nodes, 1) ** 2
        by_distance = by_measure[graph] / (2 * root * max(nodes, 1) ** 2) if root**2 > 1.01 * _TINY else 0.0
        to_squares[graph], by_entropy = by_distance, by_measure[graphs + graph] / max(nodes, 1)
        for i in range(low * k, (low + nodes) * k):
            to_s[i] = -2 * by_distance * spread[i] - by_entropy * log_s[i]
            to_spread[i] = -2 * by_distance * s[i]
        for out, columns, adds, rows, depth, matrix, factor in (
            (to_z, width, False, s, k, by_x, 1.0), (to_spread, k, True, s, k, by_a, 1.0),
            (to_s, k, True, z, width, by_x_t, 1.0), (to_s, k, True, spread, k, by_a_t, 1.0),
            (to_s, k, True, s, k, overlap, 4 * by_distance),
        ):  # fmt: skip
            left, right = (rows, low * depth, depth, 1), (matrix, graph * depth * columns, columns)
            result, base = (out, low * columns, columns), (out, low * columns, columns * adds)
            _product(result, base, left, right, (nodes, depth, columns), factor)


@Loop
def _beside_means(
    piece: int, start: int, stop: int, mean: Floats, x: Floats, out: Floats, k: int, width: int
) -> None:
    for graph in range(start, stop):
        for row in range(graph * k, (graph + 1) * k):
            for c in range(0, width, LANES):
                store(load(x, row * width + c, width - c), out, (2 * row + 1) * width + c, width - c)
        at, left = graph * k * width, (mean, graph * k * k, k, 1)
        _product((out, 2 * at, 2 * width), (out, 0, 0), left, (x, at, width), (k, k, width), 1.0)


@Loop
def _beside_means_gradient(
    piece: int, start: int, stop: int, mean: Floats, x: Floats, grad: Floats, to_mean: Floats, to_x: Floats,
    k: int, width: int,
) -> None:  # fmt: skip
    for graph in range(start, stop):
        at = graph * k * width
        for row in range(graph * k, (graph + 1) * k):
            for j in range(k):
                to_mean[row * k + j] = dot(grad, 2 * row * width, x, at + j * width, width)
        means, own = (grad, 2 * at, 2 * width), (grad, 2 * at + width, 2 * width)
        _product((to_x, at, width), own, (mean, graph * k * k, 1, k), means, (k, k, width), 1.0)
