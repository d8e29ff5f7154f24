import numpy as np
import torch

from gnnbench.kernels import buffers
from gnnbench.training.allocations import counting


def test_tensors_that_are_alive_never_share_memory():
    random, alive = np.random.default_rng(0), {}
    for number in range(400):
        # Only a view is kept, which must hold the whole tensor's place.
        alive[number] = buffers.empty(int(random.integers(2**10, 2**13)), 257).fill_(number)[1:]
        if len(alive) > random.integers(12):
            gone = int(random.choice(list(alive)))
            assert (alive.pop(gone) == gone).all()


def test_steps_of_varying_size_settle_on_little_more_memory_than_the_largest_needs():
    buffers.release()
    random, before = np.random.default_rng(0), list(buffers._segments)
    for _ in range(60):
        rows = int(random.integers(8000, 10_000))
        step = [buffers.empty(rows // share, 256) for share in (1, 1, 4, 2, 1)]
        del step
    kept = sum(segment.touched for segment in buffers._segments if segment not in before)
    assert kept <= 1.5 * 3.75 * 10_000 * 256
    buffers.release()
    assert set(buffers._segments) <= set(before)


def test_a_tensor_saved_for_the_backward_pass_keeps_its_memory():
    weight = torch.ones(1, requires_grad=True)
    loss = (buffers.empty(2**12, 2**7).fill_(2) * weight).mean()
    buffers.empty(2**12, 2**7).fill_(9)
    loss.backward()
    assert weight.grad == 2


def test_a_small_tensor_that_joins_a_large_one_counts_as_its_own_size():
    buffers.release()
    large = buffers.empty(2**16, 2**8)
    with counting(large.device) as usage:
        small = buffers.empty(2**12, 2**7)
    assert usage.peak <= 1.1 * small.nbytes
