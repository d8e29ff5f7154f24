import pytest
import torch
from torch import nn

from gnnbench.kernels.activation import activate
from gnnbench.kernels.affine import linear
from gnnbench.kernels.joins import add, side_by_side
from gnnbench.kernels.losses import cross_entropy
from gnnbench.kernels.tape import Tape

X, CLASSES = torch.randn(50, 9, generator=torch.Generator().manual_seed(0)), torch.arange(50) % 9


def act(z):
    return activate(z, None, "relu", 0.3, 7)


SHAPES = {
    "straight": (True, lambda a, b: linear(act(linear(X, a)), b)),
    "one weight twice": (True, lambda a, b: linear(act(linear(act(linear(X, a)), b)), a)),
    "residual": (False, lambda a, b: linear(h := act(linear(X, a)), b) + h),
    "a fork": (True, lambda a, b: add(linear(h := act(linear(X, a)), b), h)),
    "one gradient for both": (True, lambda a, b: add(act(linear(X, a)), act(linear(X, b)))),
    "side by side": (True, lambda a, b: side_by_side([h := act(linear(X, a)), linear(h, b), h])),
    "torch in one branch": (False, lambda a, b: add(linear(h := linear(X, a), b), h.tanh())),
    "a sum of weights": (False, lambda a, b: linear(X, a + b)),
    "a computed weight": (True, lambda a, b: linear(X, linear(a, b))),
    "torch in between": (False, lambda a, b: linear(linear(X, a).tanh(), b)),
}


def weights():
    torch.manual_seed(0)
    return [nn.Parameter(torch.randn(9, 9)) for _ in range(2)]


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_step_gives_exactly_autograds_gradient(shape, frozen):
    (suffices, model), (a, b), tape = SHAPES[shape], weights(), Tape()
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
    assert frozen or tape.suffices == suffices


@pytest.mark.parametrize("shape", ["residual", "torch in between"])
def test_a_later_step_that_uses_torch_fails_instead_of_losing_its_gradient(shape):
    (a, b), tape = weights(), Tape()
    tape.backpropagate(lambda: (cross_entropy(SHAPES["straight"][1](a, b), CLASSES, None), None))
    with pytest.raises(AssertionError, match="torch computed"):
        tape.backpropagate(lambda: (cross_entropy(SHAPES[shape][1](a, b), CLASSES, None), None))
    assert torch.is_grad_enabled()
