"""The linear part of a layer as one autograd node: A x Wᵀ + x[:n] Rᵀ + b."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from gnnbench.kernels.dense import add_outer, add_rows, product, transposed
from gnnbench.kernels.gradients import destination, give_away, is_rectified
from gnnbench.kernels.sparse import Sparse
from gnnbench.kernels.tape import Operation

# A sparse multiply-add waits for memory, and takes about as long as this many dense ones.
_SPARSE_COST = 16


@dataclass(frozen=True, eq=False)
class Fixed:
    """Input features, which need no gradient, in the form that is cheapest for the first layer."""

    sources: Tensor | Sparse
    """Every source's row as a sparse matrix, or the dense product A x."""
    own: Tensor | Sparse | None
    """The destinations' rows, where the layer reads them."""


type Rows = Tensor | Fixed


def linear(x: Rows, weight: Tensor, bias: Tensor | None = None, bf16: bool = False) -> Tensor:
    """x Wᵀ + b, for every source."""
    if isinstance(x, Fixed):
        x = Fixed(x.sources, x.sources)
    return _Affine.run(x, None, None, weight, bias, bf16)


def graph_linear(
    x: Rows, matrix: Sparse, weight: Tensor, root: Tensor | None, bias: Tensor | None, bf16: bool = False
) -> Tensor:
    """A x Wᵀ + x[:n] Rᵀ + b for the n destinations, aggregated on the cheaper side of W."""
    return _Affine.run(x, matrix, weight, root, bias, bf16)


def projects_first(matrix: Sparse, outputs: int, inputs: int) -> bool:
    """A near tie goes to projecting, as a layer's input has zeros to skip and its aggregate has none."""
    sparse = _SPARSE_COST * (matrix.entries + len(matrix))
    return (matrix.columns * inputs + sparse) * outputs < 1.2 * (len(matrix) * outputs + sparse) * inputs


class _Affine(Operation):
    @staticmethod
    def forward(
        ctx: Any, x: Rows, matrix: Sparse | None, weight: Tensor | None, root: Tensor | None,
        bias: Tensor | None, bf16: bool,
    ) -> Tensor:  # fmt: skip
        if isinstance(x, Fixed):
            sources, own = x.sources, x.own
        else:
            sources, own = x, x if matrix is None or root is None else x[: len(matrix)]
        out, early = None, False
        if matrix is not None and weight is not None:
            early = isinstance(sources, Sparse) or (sources is x and projects_first(matrix, *weight.shape))
            if early:
                out = matrix.times(_project(sources, weight, None, None, bf16), bias)
            else:
                sources = matrix.times(x) if isinstance(x, Tensor) else sources
                out = _project(sources, weight, bias, None, bf16)
        if root is not None:
            assert own is not None
            out = _project(own, root, bias if out is None else None, out, bf16)
        # Saved tensors are released as the backward pass goes, and attributes only with the whole graph.
        factors = sources, None if root is None else own
        ctx.save_for_backward(weight, root, bias, *(f if isinstance(f, Tensor) else None for f in factors))
        ctx.fixed = x if isinstance(x, Fixed) else None
        ctx.plan = matrix, early, bf16, is_rectified(x)
        assert out is not None
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, root, bias, sources, own = ctx.saved_tensors
        if ctx.fixed is not None:
            sources, own = ctx.fixed.sources, ctx.fixed.own
        matrix, early, bf16, gated = ctx.plan
        wants_x, _, wants_weight, wants_root, wants_bias, _ = ctx.needs_input_grad
        grad = grad.contiguous()
        grad_x = grad_weight = grad_root = grad_bias = None
        if weight is not None:
            back = matrix.transposed.times(grad) if early else grad
            if wants_weight:
                grad_weight = _weight_gradient(weight, sources, back, bf16, early)
            if wants_x:
                grad_x = product(back, weight, bf16=bf16, gate=sources if gated and early else None)
                grad_x = grad_x if early else matrix.transposed.times(grad_x)
        if root is not None:
            if wants_root:
                grad_root = _weight_gradient(root, own, grad, bf16, wants_x)
            gate = own if gated else None
            if wants_x and grad_x is None:
                grad_x = product(grad, root, bf16=bf16, gate=gate)
            elif grad_x is not None:
                product(grad, root, into=grad_x[: len(grad)], bf16=bf16, gate=gate)
        if wants_bias:
            into, grad_bias = destination(bias)
            add_rows(grad, into)
        return give_away(grad_x, ctx), None, grad_weight, grad_root, grad_bias, None


def _project(
    x: Tensor | Sparse, weight: Tensor, bias: Tensor | None, into: Tensor | None, bf16: bool
) -> Tensor:
    if isinstance(x, Tensor):
        return product(x, weight.T, bias, into, bf16)
    return x.times(transposed(weight), bias, into)


def _weight_gradient(
    weight: Tensor, x: Tensor | Sparse, grad: Tensor, bf16: bool, activated: bool
) -> Tensor | None:
    """An `activated` x has zeros to skip. Any other is likelier to have none than the gradient is."""
    into, handed = destination(weight)
    if isinstance(x, Tensor):
        add_outer(grad, x, into, bf16, skip_b=activated)
    else:
        assert x.transposed is not None
        transposed(x.transposed.times(grad), into)
    return handed
