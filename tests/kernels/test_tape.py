import pytest
import torch
from torch import nn

from gnnbench.kernels.activation import activate
from gnnbench.kernels.affine import linear
from gnnbench.kernels.losses import cross_entropy
from gnnbench.kernels.tape import Tape

X, CLASSES = torch.randn(50, 9, generator=torch.Generator().manual_seed(0)), torch.arange(50) % 9


def act(z):
    return activate(z, None, "relu", 0.3, 7)


SHAPES = {
    "straight": (True, lambda a, b: linear(act(linear(X, a)), b)),
    "one weight twice": (True, lambda a, b: linear(act(linear(act(linear(X, a)), b)), a)),
    "residual": (False, lambda a, b: linear(h := act(linear(X, a)), b) + h),
    "a sum of weights": (False, lambda a, b: linear(X, a + b)),
    "a computed weight": (False, lambda a, b: linear(X, linear(a, b))),
    "torch in between": (False, lambda a, b: linear(linear(X, a).tanh(), b)),
}


def weights():
    torch.manual_seed(0)
    return [nn.Parameter(torch.randn(9, 9)) for _ in range(2)]


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_step_gives_exactly_autograds_gradient(shape, frozen):
    (straight, model), (a, b), tape = SHAPES[shape], weights(), Tape()
    trained = [b] if frozen else [a, b]
    a.requires_grad_(not frozen)

    def forward():
        return cross_entropy(model(a, b), CLASSES, None), "rest"

    expected = torch.autograd.grad(forward()[0], trained)
    for _ in range(3):
        a.grad = b.grad = None
        assert tape.backpropagate(forward) == "rest"
        torch.testing.assert_close([weight.grad for weight in trained], list(expected), rtol=0, atol=0)
        assert (a.grad is None) == frozen
    assert frozen or tape.straight == straight


def test_a_later_step_that_leaves_the_line_fails_instead_of_losing_its_gradient():
    (a, b), tape = weights(), Tape()
    tape.backpropagate(lambda: (cross_entropy(SHAPES["straight"][1](a, b), CLASSES, None), None))
    with pytest.raises(AssertionError, match="line"):
        tape.backpropagate(lambda: (cross_entropy(SHAPES["residual"][1](a, b), CLASSES, None), None))
    assert torch.is_grad_enabled()
