"""One message graph's features, wherever they fit, and the rows of them that a batch reads."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from gnnbench.kernels.affine import Fixed, Rows
from gnnbench.kernels.device import upload
from gnnbench.kernels.sparse import Sparse

if TYPE_CHECKING:
    from gnnbench.dataset import Matrix

# The rest of a GPU's free memory is left for activations.
_RESIDENT_SHARE = 0.4
_COPY_ROWS = 2**16


class Inputs:
    def __init__(self, x: Matrix, edge_x: np.ndarray | None, device: torch.device | str) -> None:
        self.device = torch.device(device)
        self._nodes = _Store(x, self.device)
        self._edges = None if edge_x is None else _Store(edge_x, self.device)

    @property
    def width(self) -> int:
        return int(self._nodes.matrix.shape[1])

    @property
    def is_sparse(self) -> bool:
        """The first layer reads the features as a sparse matrix."""
        return False

    def dense(self, nodes: np.ndarray | None) -> Tensor:
        return self._nodes.take(nodes)

    def rows(self, nodes: np.ndarray | None, own: int | None, *, backward: bool) -> Rows:
        """The rows of `nodes`, of which a layer reads the first `own` once more."""
        return self.dense(nodes)

    def summed(self, matrix: Sparse, nodes: np.ndarray | None, *, own: bool) -> Fixed:
        """matrix @ x[nodes], straight from the feature matrix."""
        start, stop = matrix.first, matrix.first + len(matrix)
        if (x := self._nodes.whole) is not None:
            total = matrix.times_rows(x, nodes)
        else:
            total = matrix.times_rows(self.dense(nodes), None)
        if not own:
            return Fixed(total, None)
        return Fixed(total, self.dense(np.arange(start, stop) if nodes is None else nodes[start:stop]))

    def edge_rows(self, ids: np.ndarray | None) -> Tensor | None:
        return None if self._edges is None or ids is None else self._edges.take(ids)


class _Store:
    """A matrix that is read by rows, as float32 on the device."""

    def __init__(self, matrix: Matrix, device: torch.device) -> None:
        self.matrix, self.device = matrix, device
        self.whole: Tensor | None = None
        rows, width = matrix.shape
        if device.type == "cpu":
            if isinstance(matrix, np.ndarray) and matrix.dtype == np.float32:
                self.whole = upload(matrix, device)
        elif 4 * rows * width < _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]:
            self.whole = torch.empty(rows, width, device=device)
            for start in range(0, rows, _COPY_ROWS):
                self.whole[start : start + _COPY_ROWS] = self._copy(slice(start, start + _COPY_ROWS))

    def take(self, rows: np.ndarray | None) -> Tensor:
        if self.whole is None:
            return self._copy(slice(None) if rows is None else rows)
        if rows is None:
            return self.whole
        # numpy gathers on the calling thread, where torch would start a thread pool for each prefetcher.
        if self.device.type == "cpu":
            return torch.from_numpy(self.whole.numpy().take(rows, axis=0))
        return self.whole.index_select(0, upload(rows, self.device))

    def _copy(self, rows: np.ndarray | slice) -> Tensor:
        part = self.matrix[rows]
        return upload(part if isinstance(part, np.ndarray) else part.toarray(), self.device).float()
