import pytest
import torch
from torch.nn import functional

from gnnbench.kernels.activation import activate
from gnnbench.kernels.affine import linear

SHAPES = {
    "in a row": lambda act, lin, a, b: lin(act(a)) + b,
    "two summed": lambda act, lin, a, b: lin(act(a) + act(b)),
    "read twice": lambda act, lin, a, b: lin(h := act(a)) * lin(h) + b,
    "residual": lambda act, lin, a, b: lin(act(lin(h := act(a)) + h) + h) + b,
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_gradient_is_overwritten_only_where_nothing_else_reads_it(shape):
    torch.manual_seed(0)
    a, b, weight = (torch.randn(*size, requires_grad=True) for size in ((50, 9), (50, 9), (9, 9)))

    def gradients(act, product):
        out = SHAPES[shape](act, lambda x: product(x, weight), a * 1, b * 1)
        return torch.autograd.grad(out.square().mean(), (a, b, weight))

    ours = gradients(lambda z: activate(z, None, "elu", 0, 0), linear)
    torch.testing.assert_close(ours, gradients(functional.elu, functional.linear), atol=1e-4, rtol=1e-4)
