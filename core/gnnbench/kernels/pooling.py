"""The largest value of each channel within each graph."""

import torch
from torch import Tensor

from gnnbench.kernels.device import upload
from gnnbench.kernels.sparse import Sparse


def segment_max(h: Tensor, members: Sparse) -> Tensor:
    """Row g of `members` lists graph g's nodes, which are consecutive. An empty graph gets zeros."""
    offsets = upload(members.indptr, h.device)
    top = torch.segment_reduce(h, "max", offsets=offsets, unsafe=True, initial=-torch.inf)
    return top.masked_fill((offsets.diff() == 0)[:, None], 0)
