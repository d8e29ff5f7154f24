import pytest
import torch
from torch.nn import functional

from gnnbench.kernels.losses import cross_entropy, logistic


def assert_same(ours, theirs, scores):
    torch.testing.assert_close(ours, theirs.float(), rtol=1e-5, atol=1e-7)
    for factor in 1, 3:
        slopes = (torch.autograd.grad(factor * loss, scores, retain_graph=True)[0] for loss in (ours, theirs))
        torch.testing.assert_close(*slopes, rtol=1e-4, atol=1e-6 / len(scores))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("spread", [1, 30, 1e12])
@pytest.mark.parametrize(("rows", "classes"), [(1, 3), (37, 8), (5000, 41)])
def test_the_losses_and_their_slopes_equal_torchs(rows, classes, spread, weighted):
    torch.manual_seed(0)
    scores, targets = (
        (spread * torch.randn(rows, classes) - spread).requires_grad_(),
        torch.randint(classes, (rows,)),
    )
    weight = torch.rand(rows) if weighted else None
    each = functional.cross_entropy(scores.double(), targets, reduction="none")
    assert_same(cross_entropy(scores, targets, weight), (each * weight if weighted else each).mean(), scores)
    logits, answers = scores[:, :1], (targets[:, None] % 2).float()
    each = functional.binary_cross_entropy_with_logits(logits.double(), answers.double(), reduction="none")[
        :, 0
    ]
    assert_same(logistic(logits, answers, weight), (each * weight if weighted else each).mean(), scores)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("column", [0, 2])
def test_a_diverged_score_gives_a_loss_that_is_not_finite(bad, column):
    scores = torch.zeros(4, 3)
    scores[1, column] = bad
    assert not cross_entropy(scores, torch.ones(4, dtype=torch.int64), None).isfinite()
    assert not logistic(scores[:, column, None], torch.zeros(4, 1), None).isfinite()
