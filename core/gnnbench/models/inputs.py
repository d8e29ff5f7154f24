"""One message graph's features, wherever they fit, and the rows of them that a batch reads."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from gnnbench.graph import Block
from gnnbench.kernels.affine import Fixed, Rows
from gnnbench.kernels.blocks import row_entries
from gnnbench.kernels.device import CPU, chunk_rows, compiled, upload
from gnnbench.kernels.gather import gather
from gnnbench.kernels.sparse import Sparse
from gnnbench.kernels.twins import Classes, find_twins, row_hashes
from gnnbench.sorting import sorted_unique

if TYPE_CHECKING:
    from gnnbench.dataset import Matrix

# The rest of a GPU's free memory is left for activations.
_RESIDENT_SHARE = 0.4
_COPY_NUMBERS = 2**24
_MOST_KINDS = 64
# Above this share of non-zeros a dense product is faster, and below this many numbers a dense copy is small.
_SPARSE_SHARE, _SMALL = 0.15, 2**27


class Inputs:
    def __init__(self, x: Matrix, edge_x: np.ndarray | None, device: torch.device | str) -> None:
        self.device = torch.device(device)
        self._sparse: Sparse | None = None
        if not isinstance(x, np.ndarray) and compiled(self.device):
            numbers = x.shape[0] * x.shape[1]
            if x.nnz > _SPARSE_SHARE * numbers and numbers < _SMALL:
                x = x.toarray()
            else:
                indices, values = np.asarray(x.indices, np.int32), np.asarray(x.data, np.float32)
                self._sparse = Sparse(x.indptr.astype(np.int64), indices, x.shape[1], values)
        self._nodes = _Store(x, self.device)
        self._edges = None if edge_x is None else _Store(edge_x, self.device)

    @property
    def width(self) -> int:
        return int(self._nodes.matrix.shape[1])

    @property
    def is_sparse(self) -> bool:
        """The first layer reads the features as a sparse matrix."""
        return self._sparse is not None

    @property
    def gatherable(self) -> Tensor | None:
        """The dense features, if a compiled loop gathers their rows."""
        return self._nodes.host if compiled(self.device) else None

    def dense(self, nodes: np.ndarray | None) -> Tensor:
        return self._nodes.take(nodes)

    def rows(self, nodes: np.ndarray | None, own: int | None, *, backward: bool) -> Rows:
        """The rows of `nodes`, of which a layer reads the first `own` once more."""
        if (x := self._sparse) is None:
            return self.dense(nodes)
        if nodes is not None:
            assert x.weight is not None
            indptr, positions = row_entries(x.indptr, nodes)
            x = Sparse(indptr, x.indices.take(positions), x.columns, x.weight.take(positions))
        x = x.staged(self.device, backward=backward)
        if own is None or own == len(x):
            return Fixed(x, None if own is None else x)
        return Fixed(x, x.rows(0, own).staged(self.device, backward=backward))

    def summed(
        self, matrix: Sparse, nodes: np.ndarray | None, *, own: bool, sums: Tensor | None = None
    ) -> Fixed:
        """matrix @ x[nodes], straight from the feature matrix, or looked up in every node's `sums`."""
        start, stop = matrix.first, matrix.first + len(matrix)
        if sums is not None and nodes is not None:
            total = gather(sums, nodes[start:stop])
        elif (x := self._nodes.whole) is not None:
            total = matrix.times(x, nodes=nodes)
        elif (x := self._nodes.host) is not None:
            total = upload(matrix.times(x, nodes=nodes).numpy(), self.device)
        else:
            total = matrix.times(self.dense(nodes))
        if not own:
            return Fixed(total, None)
        return Fixed(total, self._nodes.take(slice(start, stop) if nodes is None else nodes[start:stop]))

    def edge_rows(self, ids: np.ndarray | None) -> Tensor | None:
        return None if self._edges is None or ids is None else self._edges.take(ids)

    def edge_kinds(self, ids: np.ndarray | None) -> tuple[Tensor | None, np.ndarray | None]:
        """The few distinct rows of the edge features and each message's, or else `edge_rows` and None."""
        if self._edges is None or ids is None or not compiled(self.device) or self._edges.kinds is None:
            return self.edge_rows(ids), None
        rows, kinds = self._edges.kinds
        return rows, kinds.take(ids)

    def twins(
        self, nodes: np.ndarray, block: Block, layers: int, *, degrees: bool
    ) -> tuple[np.ndarray, list[Classes]] | None:
        """`find_twins` among `nodes`, for layers that read their features, and with `degrees` those too."""
        if self.is_sparse or not compiled(self.device):
            return None
        own, carried = self._nodes.hashes.take(nodes), None
        if degrees:
            own = own ^ block.degree.view(np.int32)
        if self._edges is not None and block.edge_ids is not None:
            carried = self._edges.hashes.take(block.edge_ids)
        if block.weight is not None:
            carried = block.weight.view(np.int32) ^ (np.zeros(1, np.int64) if carried is None else carried)
        return find_twins(block, layers, own, carried)


class _Store:
    """A matrix that is read by rows, as float32 on the device."""

    def __init__(self, matrix: Matrix, device: torch.device) -> None:
        self.matrix, self.device = matrix, device
        mapped = isinstance(matrix, np.ndarray) and matrix.dtype in (np.float32, np.float16)
        self.host = upload(matrix, CPU) if mapped else None
        self.whole = self.host if device.type == "cpu" else None
        (rows, width), kind = matrix.shape, torch.float32 if self.host is None else self.host.dtype
        size = kind.itemsize * rows * width
        if device.type == "cuda" and size < _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]:
            whole = torch.empty(rows, width, dtype=kind, device=device)
            step = max(_COPY_NUMBERS // max(width, 1), 1)
            for start in range(0, rows, step):
                whole[start : start + step] = self.take(slice(start, start + step))
            self.whole = whole

    @cached_property
    def hashes(self) -> np.ndarray:
        rows, step = self.matrix.shape[0], chunk_rows(8 * self.matrix.shape[1], CPU)
        chunks = (self.take(slice(start, start + step)).numpy() for start in range(0, max(rows, 1), step))
        return np.concatenate([row_hashes(chunk.view(np.int32)) for chunk in chunks])

    @cached_property
    def kinds(self) -> tuple[Tensor, np.ndarray] | None:
        """The distinct rows and each row's place among them, if they are few. The first rows show if they may be."""
        first = row_hashes(self.take(slice(16 * _MOST_KINDS)).numpy().view(np.int32))
        if len(sorted_unique(first)) > _MOST_KINDS:
            return None
        if len(distinct := sorted_unique(self.hashes.copy())) > _MOST_KINDS:
            return None
        kinds, chosen = (
            np.searchsorted(distinct, self.hashes).astype(np.int32),
            np.empty(len(distinct), np.int32),
        )
        chosen[kinds] = np.arange(len(kinds), dtype=np.int32)
        return self.take(chosen), kinds

    def take(self, rows: np.ndarray | slice | None) -> Tensor:
        rows = slice(None) if rows is None else rows
        if self.whole is not None and isinstance(rows, slice):
            return self.whole[rows].float()
        if self.whole is not None and self.whole.is_cuda:
            return self.whole.index_select(0, upload(np.asarray(rows), self.device)).float()
        if self.host is not None and compiled(CPU) and not isinstance(rows, slice):
            found = gather(self.host, rows)
            return found if self.device == CPU else upload(found.numpy(), self.device)
        part = self.matrix[rows]
        return upload(part if isinstance(part, np.ndarray) else part.toarray(), self.device).float()
