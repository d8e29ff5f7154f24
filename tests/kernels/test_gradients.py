import pytest
import torch
from torch.nn import functional

from gnnbench.kernels.activation import activate
from gnnbench.kernels.affine import linear
from gnnbench.kernels.pairs import pair_distance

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


def test_the_distance_of_pairs_has_the_gradient_of_its_formula():
    h = torch.randn(6, 5, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    pairs = torch.tensor([[0, 1], [1, 0], [2, 2], [0, 4]], dtype=torch.int32)
    expected = ((h[pairs[:, 0]] - h[pairs[:, 1]]) / 0.5).square().log1p() / 5**0.5
    torch.testing.assert_close(pair_distance(h, pairs, 0.5), expected)
    assert torch.autograd.gradcheck(lambda h: pair_distance(h, pairs, 0.5), h)
