import copy

import pytest
import torch

from gnnbench.training.optimizer import Adam


def model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(7, 19), torch.nn.Tanh(), torch.nn.Linear(19, 3))


def backward(network, step):
    network(torch.randn(9, 7, generator=torch.Generator().manual_seed(step))).square().sum().backward()


@pytest.mark.parametrize(("decay", "clip"), [(0, 0), (0.1, 0.5)])
def test_steps_equal_torchs_adam_and_leave_frozen_weights_alone(form, decay, clip):
    ours, theirs = model(), model()
    ours[0].bias.requires_grad = theirs[0].bias.requires_grad = False
    optimizer = Adam(ours.parameters(), decay, clip)
    reference = torch.optim.Adam(theirs.parameters(), 0.01, weight_decay=decay)
    for step in range(20):
        backward(ours, step)
        optimizer.step(0.01)
        reference.zero_grad()
        backward(theirs, step)
        if clip:
            torch.nn.utils.clip_grad_norm_(theirs.parameters(), clip)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_loaded_state_continues_bit_for_bit(form):
    first, second = model(), model()
    optimizer, resumed = Adam(first.parameters(), 0.1), Adam(second.parameters(), 0.1)
    for step in range(6):
        if step == 3:
            second.load_state_dict(first.state_dict())
            resumed.load(copy.deepcopy(optimizer.state()))
        for network, adam in [(first, optimizer), (second, resumed)][: 1 + (step >= 3)]:
            backward(network, step)
            adam.step(0.01)
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)
