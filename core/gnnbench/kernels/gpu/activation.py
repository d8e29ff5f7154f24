"""dropout(activation(batch_norm(z))) in one pass, with the hash that the numba form draws dropout from."""

from typing import Any

import torch
from torch import Tensor, nn

from gnnbench.kernels.device import SALT
from gnnbench.kernels.gpu.launch import launch, tile, tl, triton

_TILE, _MOST_LANES, _SUMMING_PROGRAMS = 2048, 128, 1024


def activate(
    z: Tensor, norm: nn.BatchNorm1d | None, measures: bool, kind: str, rate: float, key: int
) -> Tensor:
    """`measures` normalises by z's own statistics. A `kind` of "" is no activation, and leaves z as it is."""
    statistics: tuple[Tensor | None, ...] = (None, None)
    if norm is not None:
        statistics = norm.running_mean, norm.running_var
        if measures:
            assert norm.num_batches_tracked is not None
            norm.num_batches_tracked += 1
            statistics = torch.batch_norm_update_stats(z.detach(), *statistics, norm.momentum or 0)
    weight, bias, epsilon = (None, None, 0.0) if norm is None else (norm.weight, norm.bias, norm.eps)
    return _Activate.apply(
        z, weight, bias, (*statistics, epsilon, kind, rate or None, key, SALT.get()), measures
    )


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, z: Tensor, weight: Tensor | None, bias: Tensor | None, plan: tuple, measures: bool
    ) -> Tensor:
        # ReLU's output shows where its input was positive, so it can take the input's place.
        in_place = (weight is None and plan[3] == "relu") or (plan[3] and not any(ctx.needs_input_grad))
        out = z if in_place else torch.empty_like(z)
        _sweep(z, None, out, None, weight, bias, plan)
        if in_place:
            ctx.mark_dirty(z)
        ctx.save_for_backward(z, weight, bias)
        ctx.plan, ctx.measures = plan, measures
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        z, weight, bias = ctx.saved_tensors
        grad, out, sums = grad.contiguous(), torch.empty_like(z), None
        if weight is not None:
            sums = _sweep(z, grad, None, None, weight, bias, ctx.plan).sum(0)
        _sweep(z, grad, out, sums if ctx.measures else None, weight, bias, ctx.plan)
        return out, *((None, None) if sums is None else sums), None, None


def _sweep(
    z: Tensor, grad: Tensor | None, out: Tensor | None, sums: Tensor | None, weight: Tensor | None,
    bias: Tensor | None, plan: tuple,
) -> Tensor:  # fmt: skip
    """Fill `out` with the output or, given `grad`, z's gradient. With no `out`, give shares of the norm's."""
    (rows, width), summing = z.shape, out is None
    lanes, tiles = tile(max(width, 1), _MOST_LANES)
    programs = -(-rows * lanes // _TILE)
    if out is None:
        programs = min(programs, _SUMMING_PROGRAMS)
        out = z.new_empty(programs, 2, width)
    launch(
        _activate, (programs, tiles), z, grad, out, sums, weight, bias, *plan, rows, width, summing,
        _TILE // lanes, lanes,
    )  # fmt: skip
    return out


@triton.jit(do_not_specialize=["key", "rows"])
def _activate(
    z: tl.tensor, grad: tl.tensor, out: tl.tensor, sums: tl.tensor, weight: tl.tensor, bias: tl.tensor,
    mean: tl.tensor, variance: tl.tensor, epsilon: tl.tensor, KIND: tl.constexpr, rate: tl.tensor,
    key: tl.int64, salt: tl.tensor, rows: tl.tensor, width: tl.tensor, SUMMING: tl.constexpr,
    ROWS: tl.constexpr, LANES: tl.constexpr,
) -> None:  # fmt: skip
    c = (tl.program_id(1) * LANES + tl.arange(0, LANES))[None, :]
    if weight is not None:
        centre, scale = (
            tl.load(mean + c, c < width, 0.0),
            tl.rsqrt(tl.load(variance + c, c < width, 1.0) + epsilon),
        )
        gain, shift = tl.load(weight + c, c < width, 0.0), tl.load(bias + c, c < width, 0.0)
    along, plain = tl.zeros([ROWS, LANES], tl.float32), tl.zeros([ROWS, LANES], tl.float32)
    first = tl.program_id(0).to(tl.int64) * ROWS
    while first < rows:
        row = (first + tl.arange(0, ROWS))[:, None]
        at, inside = row * width + c, (row < rows) & (c < width)
        u = tl.load(z + at, inside, 0.0)
        if weight is not None:
            unit = (u - centre) * scale
            u = unit * gain + shift
        result = _value(u, KIND) if grad is None else _times_slope(tl.load(grad + at, inside, 0.0), u, KIND)
        if rate is not None:
            result *= tl.where(_uniform(key, salt, at) < rate, 0.0, 1 / (1 - rate))
        if SUMMING:
            along += result * unit
            plain += result
        else:
            if sums is not None:
                result -= (
                    tl.load(sums + width + c, c < width, 0.0) + unit * tl.load(sums + c, c < width, 0.0)
                ) / rows
            if grad is not None and weight is not None:
                result *= scale * gain
            tl.store(out + at, result, inside)
        first += tl.num_programs(0) * ROWS
    if SUMMING:
        tl.store(out + 2 * tl.program_id(0) * width + c, tl.sum(along, 0)[None, :], c < width)
        tl.store(out + (2 * tl.program_id(0) + 1) * width + c, tl.sum(plain, 0)[None, :], c < width)


@triton.jit
def _value(u: tl.tensor, KIND: tl.constexpr) -> tl.tensor:
    if KIND == "relu":
        u = tl.where(u < 0, 0.0, u)
    if KIND == "elu":
        u = tl.where(u < 0, tl.exp(tl.minimum(u, 0.0)) - 1, u)
    if KIND == "gelu":
        u *= 0.5 + 0.5 * tl.erf(u * 0.7071067812)
    return u


@triton.jit
def _times_slope(g: tl.tensor, u: tl.tensor, KIND: tl.constexpr) -> tl.tensor:
    if KIND == "relu":
        g = tl.where(u > 0, g, 0.0)
    if KIND == "elu":
        g *= tl.exp(tl.minimum(u, 0.0))
    if KIND == "gelu":
        g *= 0.5 + 0.5 * tl.erf(u * 0.7071067812) + u * 0.3989422804 * tl.exp(-0.5 * u * u)
    return g


@triton.jit
def _uniform(key: tl.tensor, salt: tl.tensor, counter: tl.tensor) -> tl.tensor:
    key = key.to(tl.int64)
    if salt is not None:
        key ^= tl.load(salt)
    bits = (key + counter).to(tl.uint32) * 0x9E3779B1 ^ ((key >> 32) + (counter >> 32)).to(tl.uint32)
    bits = (bits ^ bits >> 16) * 0x21F0AAAD
    bits = (bits ^ bits >> 15) * 0x735A2D97
    return (bits >> 8).to(tl.float32) * 2.0**-24
