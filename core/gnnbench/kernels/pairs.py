"""Scores of node pairs."""

from torch import Tensor


def pair_dot(left: Tensor, right: Tensor, pairs: Tensor) -> Tensor:
    """[pairs, k]: each of the k vectors side by side in left[u], times right[v]."""
    u, v = left.index_select(0, pairs[:, 0]), right.index_select(0, pairs[:, 1])
    return (u.unflatten(1, (-1, v.shape[1])) * v[:, None]).sum(-1)
