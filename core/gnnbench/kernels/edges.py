"""A block's messages one by one, for layers whose messages are not linear in the sender."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from gnnbench.kernels.device import CPU, chunk_rows, upload
from gnnbench.kernels.sparse import Sparse


@dataclass(frozen=True, eq=False)
class EdgeList:
    matrix: Sparse
    """With no loops or scales apart from its entries."""
    index: Tensor | None
    """int32 [2, messages]: senders, then receivers. The compiled form reads `matrix` instead."""
    weight: Tensor | None

    def __len__(self) -> int:
        return len(self.matrix)

    def chunks(self, width: int) -> Iterator[tuple[slice, slice]]:
        """Runs of destinations, each with its run of messages. A gradient needs them all at once."""
        indptr, start = self.matrix.indptr, 0
        device = CPU if self.index is None else self.index.device
        budget = indptr[-1] if torch.is_grad_enabled() else chunk_rows(width, device)
        while True:
            stop = int(np.searchsorted(indptr, indptr[start] + budget, "right")) - 1
            stop = min(max(stop, start + 1), len(self))
            yield slice(start, stop), slice(int(indptr[start]), int(indptr[stop]))
            if (start := stop) == len(self):
                return

    def ends(self, messages: slice) -> Tensor:
        assert self.index is not None
        return self.index[:, messages].long()

    def sum_by_sender(self, values: Tensor) -> Tensor:
        """[sources, width] from a row for each message, in the compiled form."""
        back = self.matrix.transposed
        assert back is not None and back.order is not None
        return Sparse(back.indptr, back.order, len(values)).times(values)


def edge_list(matrix: Sparse, device: torch.device, *, listed: bool, backward: bool) -> EdgeList:
    """`listed` is for torch's operations, which index by message."""
    if matrix.loops:
        matrix = matrix.plain() if matrix.weight is not None else replace(matrix.plain(), weight=None)
    if not listed:
        return EdgeList(replace(matrix, symmetric=False).staged(device, backward=backward), None, None)
    receivers = np.repeat(np.arange(len(matrix), dtype=np.int32), np.diff(matrix.indptr))
    index = upload(np.stack([matrix.indices[: len(receivers)], receivers]), device)
    return EdgeList(matrix, index, None if matrix.weight is None else upload(matrix.weight, device))


def joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)
