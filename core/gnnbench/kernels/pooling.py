"""The largest value of each channel within each graph."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from gnnbench.kernels.buffers import empty
from gnnbench.kernels.device import compiled
from gnnbench.kernels.lanes import LANES, if_less, load, store, zeros
from gnnbench.kernels.tape import Operation
from gnnbench.kernels.threads import Floats, Longs, Loop, pieces


def segment_max(h: Tensor, graph_ptr: Tensor) -> Tensor:
    """An empty graph gets zeros. Nodes that tie share the gradient."""
    if compiled(h):
        return _SegmentMax.run(h.contiguous(), graph_ptr)
    owners = torch.repeat_interleave(graph_ptr.diff(), output_size=len(h))[:, None].expand_as(h)
    top = h.new_full((len(graph_ptr) - 1, h.shape[1]), -torch.inf).scatter_reduce(0, owners, h, "amax")
    return top.masked_fill((graph_ptr.diff() == 0)[:, None], 0)


def even_max(h: Tensor, size: int) -> Tensor:
    """`segment_max` of graphs that have `size` rows each."""
    return segment_max(h, even_ptr(h.shape[0], size)) if compiled(h) else h.unflatten(0, (-1, size)).amax(1)


@lru_cache(16)
def even_ptr(rows: int, size: int) -> Tensor:
    return torch.arange(0, rows + 1, size)


class _SegmentMax(Operation):
    @staticmethod
    def forward(ctx: Any, h: Tensor, graph_ptr: Tensor) -> Tensor:
        top = torch.empty(len(graph_ptr) - 1, h.shape[1])
        _maxima(len(top), pieces(h.numel()), graph_ptr, h, top, h.shape[1])
        ctx.save_for_backward(h, graph_ptr, top)
        return top

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        h, graph_ptr, top = ctx.saved_tensors
        out = empty(*h.shape)
        _gradient(len(top), pieces(h.numel()), graph_ptr, h, top, grad.contiguous(), out, h.shape[1])
        return out, None


@Loop
def _maxima(piece: int, start: int, stop: int, graph_ptr: Longs, h: Floats, out: Floats, width: int) -> None:
    for graph in range(start, stop):
        low, high = graph_ptr[graph], graph_ptr[graph + 1]
        for c in range(0, width, LANES):
            top, poison = load(h, low * width + c, width - c if low < high else 0), zeros()
            for node in range(low, high):
                value = load(h, node * width + c, width - c)
                top = if_less(top, value, value, top)
                poison += value * 0  # NaN loses every comparison, and must still show.
            store(top + poison, out, graph * width + c, width - c)


@Loop
def _gradient(
    piece: int, start: int, stop: int, graph_ptr: Longs, h: Floats, tops: Floats, grad: Floats, out: Floats,
    width: int,
) -> None:  # fmt: skip
    for graph in range(start, stop):
        for c in range(0, width, LANES):
            count = width - c
            top, ties = load(tops, graph * width + c, count), zeros()
            for node in range(graph_ptr[graph], graph_ptr[graph + 1]):
                ties += if_less(load(h, node * width + c, count), top, 0, 1)
            share = load(grad, graph * width + c, count) / ties
            for node in range(graph_ptr[graph], graph_ptr[graph + 1]):
                store(if_less(load(h, node * width + c, count), top, 0, share), out, node * width + c, count)
