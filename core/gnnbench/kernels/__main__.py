"""Compile the loops that every step needs, by taking a step of a tiny model with no graph."""

import torch

from gnnbench.kernels.activation import activate
from gnnbench.kernels.adam import adam_update
from gnnbench.kernels.affine import linear
from gnnbench.kernels.losses import cross_entropy

if __name__ == "__main__":
    weight = torch.ones(2, 2, requires_grad=True)
    scores = activate(linear(torch.ones(2, 2), weight), None, "relu", 0, 0)
    cross_entropy(scores, torch.arange(2), None).backward()
    weights, gradient, mean, square = torch.ones(4, 2)
    adam_update(weights, gradient, mean, square, 1, 0, 0, 0)
    print("Compiled")
