"""A block's messages one by one, for layers whose messages are not linear in the sender."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gnnbench.graph import Block
from gnnbench.kernels.device import upload

# Numbers in a tensor per message and channel, when no gradient needs them all at once.
_CHUNK = 2**26


@dataclass(frozen=True, eq=False)
class EdgeList:
    block: Block
    index: Tensor
    """int32 [2, messages]: senders, then receivers."""
    weight: Tensor | None

    def __len__(self) -> int:
        return self.block.num_dst

    def chunks(self, width: int) -> Iterator[tuple[slice, slice]]:
        """Runs of destinations, each with its run of messages."""
        indptr, start = self.block.indptr, 0
        budget = indptr[-1] if torch.is_grad_enabled() else _CHUNK // max(width, 1)
        while True:
            stop = int(np.searchsorted(indptr, indptr[start] + budget, "right")) - 1
            stop = min(max(stop, start + 1), len(self))
            yield slice(start, stop), slice(int(indptr[start]), int(indptr[stop]))
            if (start := stop) == len(self):
                return


def edge_list(block: Block, device: torch.device) -> EdgeList:
    receivers = np.repeat(np.arange(block.num_dst, dtype=np.int32), np.diff(block.indptr))
    index = upload(np.stack([block.indices[: len(receivers)], receivers]), device)
    return EdgeList(block, index, None if block.weight is None else upload(block.weight, device))


def joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)
