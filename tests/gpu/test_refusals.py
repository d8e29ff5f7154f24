"""What a GPU refuses, which the stand-in must refuse too for the other tests here to mean anything."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch


def test_an_operation_takes_its_tensors_from_one_side(cuda):
    there = torch.ones(3, device=cuda)
    assert (there * torch.tensor(2)).cpu().tolist() == [2, 2, 2]
    with pytest.raises(RuntimeError):
        there[1:].exp() + torch.ones(2)
    with ThreadPoolExecutor() as pool, pytest.raises(RuntimeError):
        pool.submit(lambda: there.exp() + torch.arange(3)).result()
    with pytest.raises(TypeError):
        there.sum().numpy()


def test_gradients_lie_beside_their_weights(cuda):
    layer = torch.nn.Linear(3, 2).to(cuda)
    layer(torch.ones(4, 3).to(cuda))[1:].sum().backward()
    assert [weight.grad.device for weight in layer.parameters()] == [cuda, cuda]


@pytest.mark.parametrize("wait", [lambda x: x[0].item(), lambda x: x.tolist(), lambda x: x[x > 0]])
def test_reading_a_result_counts_as_waiting(cuda, wait):
    there = torch.ones(3, device=cuda)
    torch.cuda.set_sync_debug_mode("error")
    try:
        with pytest.raises(RuntimeError):
            wait(there)
    finally:
        torch.cuda.set_sync_debug_mode("default")
