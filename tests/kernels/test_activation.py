import pytest
import torch
from torch.nn import functional

from gnnbench.kernels.activation import activate, dropout
from gnnbench.kernels.device import subkey
from gnnbench.kernels.pooling import segment_max


@pytest.mark.parametrize("activation", ["relu", "elu", "gelu"])
def test_activations_and_their_slopes_equal_torchs_over_the_whole_range(activation):
    z = torch.cat([torch.linspace(-12, 12, 4000), torch.tensor([-1e30, -200, 0, 200, 1e15])])[None]
    z.requires_grad_()
    ours, theirs = activate(z.clone(), None, activation, 0, 0), getattr(functional, activation)(z.double())
    torch.testing.assert_close(ours, theirs.float(), rtol=1e-5, atol=2e-6)
    slopes = (torch.autograd.grad(out.sum(), z)[0][:, :-5] for out in (ours, theirs))
    torch.testing.assert_close(*slopes, rtol=1e-5, atol=2e-6)


@pytest.mark.parametrize("activation", ["relu", "elu", "gelu"])
def test_nan_is_passed_on_so_that_divergence_shows(activation):
    h = activate(torch.tensor([[1.0], [torch.nan], [2.0]]), None, activation, 0.5, 0)
    assert h.isnan().flatten().tolist() == [False, True, False]
    assert segment_max(h, torch.tensor([0, 3])).isnan().all()


def test_batch_norm_keeps_a_small_spread_around_a_large_mean():
    z = 1000 + torch.randn(50_000, 19, generator=torch.Generator().manual_seed(0))
    ours, theirs = torch.nn.BatchNorm1d(19), torch.nn.BatchNorm1d(19).double()
    torch.testing.assert_close(
        activate(z, ours, "relu", 0, 0), theirs(z.double()).relu().float(), atol=2e-3, rtol=0
    )
    torch.testing.assert_close(ours.running_var, theirs.running_var.float())


def test_dropout_keeps_the_mean_and_is_independent_across_rows_columns_and_keys():
    one, other = (dropout(torch.ones(4000, 100), 0.3, subkey(step, 0)) for step in (0, 1))
    assert one.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert one.mean() == pytest.approx(1, abs=0.005)
    assert (one.mean(0) - 1).abs().max() < 0.05
    for a, b in (one, other), (one[1:], one[:-1]), (one[:, 1:], one[:, :-1]), (one[:, 16:], one[:, :-16]):
        assert torch.corrcoef(torch.stack([a.flatten(), b.flatten()]))[0, 1].abs() < 0.007
