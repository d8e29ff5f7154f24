"""What lies between two layers, in one pass: dropout(activation(norm(z))).

The compiled form draws dropout from a hash of (key, position), so the backward pass needs no stored mask.
"""

from contextvars import ContextVar
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gnnbench.kernels.affine import Fixed, Rows
from gnnbench.kernels.buffers import empty
from gnnbench.kernels.device import compiled
from gnnbench.kernels.gradients import destination, rectified, reusing
from gnnbench.kernels.lanes import (
    Lanes,
    exp,
    given,
    if_less,
    keep_first,
    load_like,
    sqrt,
    store,
    total,
    uniform_like,
    zeros_of,
)
from gnnbench.kernels.sparse import Sparse
from gnnbench.kernels.tape import Operation, differentiating
from gnnbench.kernels.threads import Floats, Longs, Loop, inlined, pieces

Activation = Literal["relu", "elu", "gelu"]
Norm = nn.BatchNorm1d | nn.LayerNorm | None

BEFORE: ContextVar[np.ndarray | None] = ContextVar("before", default=None)
"""Where a row stands for several nodes in batch norm's statistics: how many the earlier rows stand for."""

_NONE, _RELU, _ELU, _GELU = range(4)
_CODES = {"relu": _RELU, "elu": _ELU, "gelu": _GELU}
# Several registers at a time, as the loops' choices cost more than their arithmetic.
_SPAN = 32
_zeros = zeros_of(_SPAN)


def activate(z: Tensor, norm: Norm, activation: Activation, rate: float, key: int) -> Tensor:
    """The caller gives up z, which may be overwritten."""
    if compiled(z):
        weight, bias = (None, None) if norm is None else (norm.weight, norm.bias)
        plan = norm, _CODES[activation], rate, key
        if differentiating():
            out = _Activate.run(z.contiguous(), weight, bias, plan)
            return rectified(out) if activation == "relu" else out
        return _forward(z := z.contiguous(), z, weight, bias, *plan)[0]
    if isinstance(norm, nn.LayerNorm):
        z = functional.layer_norm(z, norm.normalized_shape, norm.weight, norm.bias, norm.eps)
    elif norm is not None and _measures_batch(norm, z):
        z = norm(z)
    elif norm is not None:
        z = functional.batch_norm(z, norm.running_mean, norm.running_var, norm.weight, norm.bias)
    z = getattr(functional, activation)(z)
    return functional.dropout(z, rate) if rate else z


def dropout(x: Rows, rate: float, key: int) -> Rows:
    """A new x. Of sparse features only the stored entries are visited."""
    if isinstance(x, Fixed):
        assert isinstance(x.sources, Sparse) and x.sources.weight is not None
        weight = thinned(torch.from_numpy(x.sources.weight), rate, key).numpy()
        return Fixed(
            x.sources.reweighted(weight), x.own.reweighted(weight) if isinstance(x.own, Sparse) else None
        )
    if not compiled(x):
        return functional.dropout(x, rate)
    return _Activate.run(x, None, None, (None, _NONE, rate, key))


def thinned(values: Tensor, rate: float, key: int) -> Tensor:
    """Dropout in the compiled form, outside autograd."""
    out = empty(values.numel(), 1).view_as(values)
    _thin(values.numel(), pieces(values.numel()), values, out, rate, key)
    return out


def _measures_batch(norm: Norm, z: Tensor) -> bool:
    """One row has no spread, so it is normalised as in evaluation."""
    return isinstance(norm, nn.BatchNorm1d) and norm.training and _nodes(z) > 1


def _nodes(z: Tensor) -> int:
    return z.shape[0] if (before := BEFORE.get()) is None else before.item(-1)


def _forward(
    z: Tensor,
    out: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    norm: Norm,
    code: int,
    rate: float,
    key: int,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """`out`, then the mean and 1 / deviation of each column (batch norm) or of each row (layer norm)."""
    (rows, width), by_column, by_row = z.shape, None, None
    if isinstance(norm, nn.BatchNorm1d):
        by_column, sums, parts = torch.empty(2, width), None, 0
        if _measures_batch(norm, z):
            parts = pieces(rows * width, 64)
            sums = torch.empty(parts, 2, width)
            _moments(rows, parts, z, BEFORE.get(), sums, width)
        running = norm.running_mean, norm.running_var, norm.num_batches_tracked
        _statistics(width, 1, sums, parts, rows, BEFORE.get(), *running, by_column, norm.momentum, norm.eps)
    elif norm is not None:
        by_row = torch.empty(rows, 2)
    epsilon = 0 if norm is None else norm.eps
    parts = pieces(rows * max(width, _SPAN))
    _activate(rows, parts, z, out, width, by_column, by_row, weight, bias, epsilon, code, rate, key)
    return out, by_column, by_row


class _Activate(Operation):
    @staticmethod
    def forward(ctx: Any, z: Tensor, weight: Tensor | None, bias: Tensor | None, plan: tuple) -> Tensor:
        norm, code = plan[:2]
        # ReLU's output shows where its input was positive, so it can take the input's place.
        in_place = norm is None and code == _RELU
        out, *statistics = _forward(z, z if in_place else empty(*z.shape), weight, bias, *plan)
        if in_place:
            ctx.mark_dirty(z)
        ctx.save_for_backward(z, weight, bias)
        ctx.plan = *statistics, 1 / _nodes(z) if _measures_batch(norm, z) else 0, BEFORE.get(), plan[1:]
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        z, weight, bias = ctx.saved_tensors
        by_column, by_row, share, before, settings = ctx.plan
        rows, width = z.shape
        parts = pieces(rows * max(width, _SPAN), 64)
        out, sums = reusing(grad, ctx), None if weight is None else torch.empty(parts, 2 * width)
        _gradient(
            rows, parts, grad.contiguous(), z, out, width, by_column, by_row, weight, bias, sums, *settings
        )
        if sums is None:
            return out, None, None, None
        (to_weight, grad_weight), (to_bias, grad_bias) = destination(weight), destination(bias)
        _norm_gradient(width, 1, sums, parts, to_weight, to_bias)
        if by_column is not None:
            _through_batch(rows, parts, z, out, width, by_column, weight, sums, before, share)
        return out, grad_weight, grad_bias, None


@inlined
def _normal(u: Lanes) -> tuple[Lanes, Lanes]:
    """Φ(u) and φ(u), by Abramowitz and Stegun's 26.2.17, whose error is below 1e-7."""
    density = exp(u * u * -0.5) * 0.3989422804
    t = 1 / (1 + 0.2316419 * if_less(u, 0, 0 - u, u))
    series = 0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)))
    tail = density * t * series
    return if_less(u, 0, tail, 1 - tail), density


@inlined
def _earlier(before: Longs, row: int) -> int:
    return before[row] if given(before) else row


@inlined
def _copies(before: Longs, row: int) -> int:
    return before[row + 1] - before[row] if given(before) else 1


@Loop
def _thin(piece: int, start: int, stop: int, x: Floats, out: Floats, rate: float, key: int) -> None:
    zero = _zeros()
    for at in range(start, stop, _SPAN):
        store(
            load_like(zero, x, at, stop - at) * if_less(uniform_like(zero, key, at), rate, 0, 1 / (1 - rate)),
            out,
            at,
            stop - at,
        )


@Loop
def _moments(piece: int, start: int, stop: int, z: Floats, before: Longs, sums: Floats, width: int) -> None:
    """The mean of each column in this piece, and the sum of squares about it, merged from cached runs of rows."""
    zero = _zeros()
    for c in range(0, width, _SPAN):
        store(zero, sums, 2 * piece * width + c, width - c)
        store(zero, sums, (2 * piece + 1) * width + c, width - c)
    for first in range(start, stop, 32):
        last = min(first + 32, stop)
        past, nodes = (
            _earlier(before, first) - _earlier(before, start),
            _earlier(before, last) - _earlier(before, first),
        )
        for c in range(0, width, _SPAN):
            at, count = 2 * piece * width + c, width - c
            mean = squares = zero
            for row in range(first, last):
                mean += load_like(zero, z, row * width + c, count) * _copies(before, row)
            mean *= 1 / nodes
            for row in range(first, last):
                offset = load_like(zero, z, row * width + c, count) - mean
                squares += offset * offset * _copies(before, row)
            shift, share = mean - load_like(zero, sums, at, count), nodes / (past + nodes)
            store(load_like(zero, sums, at, count) + shift * share, sums, at, count)
            squares += load_like(zero, sums, at + width, count) + shift * shift * (share * past)
            store(squares, sums, at + width, count)


@Loop
def _statistics(
    piece: int, start: int, width: int, sums: Floats, parts: int, rows: int, before: Longs,
    running_mean: Floats, running_variance: Floats, batches: Longs, by_column: Floats, momentum: float,
    epsilon: float,
) -> None:  # fmt: skip
    """Merge the pieces' moments and update the running ones. With no pieces, use the running ones."""
    zero, nodes = _zeros(), _earlier(before, rows)
    batches[0] += parts > 0
    for c in range(0, width, _SPAN):
        count = width - c
        mean, variance = load_like(zero, running_mean, c, count), load_like(zero, running_variance, c, count)
        if parts:
            centre = squares = zero
            for part in range(parts):
                past, after = (
                    _earlier(before, rows * part // parts),
                    _earlier(before, rows * (part + 1) // parts),
                )
                shift, share = (
                    load_like(zero, sums, 2 * part * width + c, count) - centre,
                    (after - past) / max(after, 1),
                )
                centre += shift * share
                squares += load_like(zero, sums, (2 * part + 1) * width + c, count) + shift * shift * (
                    share * past
                )
            store(mean + (centre - mean) * momentum, running_mean, c, count)
            store(variance + (squares / (nodes - 1) - variance) * momentum, running_variance, c, count)
            mean, variance = centre, squares / nodes
        store(mean, by_column, c, count)
        store(1 / sqrt(variance + epsilon), by_column, width + c, count)


@Loop
def _activate(
    piece: int, start: int, stop: int, z: Floats, out: Floats, width: int, by_column: Floats, by_row: Floats,
    weight: Floats, bias: Floats, epsilon: float, code: int, rate: float, key: int,
) -> None:  # fmt: skip
    zero = _zeros()
    origin = 0
    if not given(weight):  # With no norm the columns are all alike, so narrow rows join into one.
        origin, width, start, stop = start * width, (stop - start) * width, 0, 1
    for row in range(start, stop):
        mean, scale = zero, zero
        if given(by_row):
            for c in range(0, width, _SPAN):
                mean += load_like(zero, z, row * width + c, width - c)
            by_row[2 * row] = total(mean) / width
            mean = zero + by_row[2 * row]
            for c in range(0, width, _SPAN):
                offset = keep_first(load_like(zero, z, row * width + c, width - c) - mean, width - c)
                scale += offset * offset
            by_row[2 * row + 1] = 1 / np.sqrt(total(scale) / width + epsilon)
            scale = zero + by_row[2 * row + 1]
        for c in range(0, width, _SPAN):
            at, count = origin + row * width + c, width - c
            u = load_like(zero, z, at, count)
            if given(weight):
                if given(by_column):
                    mean, scale = (
                        load_like(zero, by_column, c, count),
                        load_like(zero, by_column, width + c, count),
                    )
                u = (u - mean) * scale * load_like(zero, weight, c, count) + load_like(zero, bias, c, count)
            if code == _RELU:
                u = if_less(u, 0, 0, u)
            elif code == _ELU:
                u = if_less(u, 0, exp(u) - 1, u)
            elif code == _GELU:
                u *= _normal(u)[0]
            if rate:
                u *= if_less(uniform_like(zero, key, at), rate, 0, 1 / (1 - rate))
            store(u, out, at, count)


@Loop
def _gradient(
    piece: int, start: int, stop: int, grad: Floats, z: Floats, out: Floats, width: int, by_column: Floats,
    by_row: Floats, weight: Floats, bias: Floats, sums: Floats, code: int, rate: float, key: int,
) -> None:  # fmt: skip
    """z's gradient, or under batch norm that of the norm's output, and this piece's share of the norm's own."""
    zero = _zeros()
    origin = 0
    if not given(weight):
        origin, width, start, stop = start * width, (stop - start) * width, 0, 1
    for c in range(0, 2 * width if given(weight) else 0, _SPAN):
        store(zero, sums, 2 * piece * width + c, 2 * width - c)
    for row in range(start, stop):
        mean = scale = plain = along = zero
        if given(by_row):
            mean, scale = zero + by_row[2 * row], zero + by_row[2 * row + 1]
        for c in range(0, width, _SPAN):
            at, count = origin + row * width + c, width - c
            g = load_like(zero, grad, at, count)
            u = unit = load_like(zero, z, at, count)
            if given(weight):
                if given(by_column):
                    mean, scale = (
                        load_like(zero, by_column, c, count),
                        load_like(zero, by_column, width + c, count),
                    )
                unit = (u - mean) * scale
                u = unit * load_like(zero, weight, c, count) + load_like(zero, bias, c, count)
            if code == _RELU:
                g = if_less(0, u, g, 0)
            elif code == _ELU:
                g = if_less(u, 0, g * exp(u), g)
            elif code == _GELU:
                below, density = _normal(u)
                g *= below + u * density
            if rate:
                g *= if_less(uniform_like(zero, key, at), rate, 0, 1 / (1 - rate))
            if given(weight):
                to = 2 * piece * width + c
                store(load_like(zero, sums, to, count) + g * unit, sums, to, count)
                store(load_like(zero, sums, to + width, count) + g, sums, to + width, count)
            if given(by_row):
                g *= load_like(zero, weight, c, count)
                plain += g
                along += g * unit
            store(g, out, at, count)
        if given(by_row):
            offset, slope = total(plain) / width, total(along) / width
            for c in range(0, width, _SPAN):
                at, count = row * width + c, width - c
                unit = (load_like(zero, z, at, count) - mean) * scale
                store((load_like(zero, out, at, count) - offset - unit * slope) * scale, out, at, count)


@Loop
def _norm_gradient(
    piece: int, start: int, width: int, sums: Floats, parts: int, weight: Floats, bias: Floats
) -> None:
    """Sum the pieces' shares into the first, and add that to the gradients of the weight and the bias."""
    zero = _zeros()
    for side in range(2):
        for c in range(0, width, _SPAN):
            running, into = zero, bias if side else weight
            for part in range(parts):
                running += load_like(zero, sums, (2 * part + side) * width + c, width - c)
            store(running, sums, side * width + c, width - c)
            store(load_like(zero, into, c, width - c) + running, into, c, width - c)


@Loop
def _through_batch(
    piece: int, start: int, stop: int, z: Floats, grad: Floats, width: int, by_column: Floats, weight: Floats,
    sums: Floats, before: Longs, each: float,
) -> None:  # fmt: skip
    """From the gradient of batch norm's output to that of z, in place. `each` is a node's share in the statistics."""
    zero = _zeros()
    for row in range(start, stop):
        share = each * _copies(before, row)
        for c in range(0, width, _SPAN):
            at, count = row * width + c, width - c
            scale = load_like(zero, by_column, width + c, count)
            unit = (load_like(zero, z, at, count) - load_like(zero, by_column, c, count)) * scale
            g = (
                load_like(zero, grad, at, count)
                - (load_like(zero, sums, width + c, count) + unit * load_like(zero, sums, c, count)) * share
            )
            store(g * scale * load_like(zero, weight, c, count), grad, at, count)
