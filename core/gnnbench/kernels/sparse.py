"""A sparse matrix and its product with a dense one: every linear aggregation, and sparse features."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnbench.jit import kernel
from gnnbench.kernels.device import upload

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")

# Kernels take an empty array for an absent one, so that each is compiled once.
NO_FLOATS = np.empty(0, np.float32)
NO_INTS = np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Sparse:
    """diag(row_scale) (W + loops · I) diag(column_scale), where W is in CSR. An empty factor is all ones.

    The factors stay apart, so a graph's own arrays serve as they are, with nothing stored per message.
    """

    indptr: np.ndarray
    indices: np.ndarray
    columns: int
    weight: np.ndarray
    row_scale: np.ndarray
    column_scale: np.ndarray
    loops: bool = False
    symmetric: bool = False
    """W is its own transpose."""
    first: int = 0
    """The column of row 0's loop."""
    tensor: Tensor | None = None
    """The whole product as sparse CSR on a device, for the torch form."""
    transposed: Sparse | None = None

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def entries(self) -> int:
        return int(self.indptr[-1] - self.indptr[0])

    def rows(self, start: int, stop: int) -> Sparse:
        return Sparse(
            self.indptr[start : stop + 1], self.indices, self.columns, self.weight, self.row_scale[start:stop],
            self.column_scale, self.loops, first=self.first + start,
        )  # fmt: skip

    def staged(self, device: torch.device, *, backward: bool) -> Sparse:
        """Ready for `times` on the device, and with `backward` for its gradient too."""
        transposed = self._transpose().staged(device, backward=False) if backward else None
        return replace(self, tensor=self._tensor(device), transposed=transposed)

    def times(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        """self @ x + bias, outside autograd."""
        assert self.tensor is not None
        out = self.tensor @ x
        return out if bias is None else out.add_(bias)

    def times_rows(self, x: Tensor, nodes: np.ndarray | None) -> Tensor:
        """self @ x[nodes], without gathering x[nodes]."""
        return self._tensor(x.device, nodes, len(x)) @ x

    def _transpose(self) -> Sparse:
        indptr, indices, weight = self.indptr, self.indices, self.weight
        if not self.symmetric:
            indptr, indices, order = transpose(indptr, indices, self.columns)
            weight = weight[order] if len(weight) else weight
        return Sparse(indptr, indices, len(self), weight, self.column_scale, self.row_scale, self.loops)

    def _tensor(self, device: torch.device, nodes: np.ndarray | None = None, columns: int = 0) -> Tensor:
        indptr, indices, values = _multiply_out(
            self.indptr, self.indices, self.weight, self.row_scale, self.column_scale,
            self.first, self.columns if self.loops else 0,
        )  # fmt: skip
        if nodes is not None:
            indices = nodes[indices]
        index = np.int32 if len(indices) < 2**31 else np.int64
        arrays = indptr.astype(index, copy=False), indices.astype(index, copy=False), values
        row, column, value = (upload(array, device) for array in arrays)
        size = len(self), columns or self.columns
        return torch.sparse_csr_tensor(row, column, value, size, device=device, check_invariants=False)


def aggregate(matrix: Sparse, x: Tensor) -> Tensor:
    """matrix @ x, with a gradient for x."""
    return _Aggregate.apply(x, matrix)


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Sparse) -> Tensor:
        ctx.matrix = matrix
        return matrix.times(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return ctx.matrix.transposed.times(grad), None


@kernel
def transpose(indptr: np.ndarray, indices: np.ndarray, columns: int) -> tuple[np.ndarray, ...]:
    """The transpose's indptr and indices, and where each of its entries stood before."""
    starts = np.zeros(columns + 2, np.int64)
    for e in range(indptr[0], indptr[-1]):
        starts[indices[e] + 2] += 1
    for column in range(columns):
        starts[column + 2] += starts[column + 1]
    rows = np.empty(starts[-1], np.int32)
    order = np.empty(starts[-1], np.uint32)
    for row in range(len(indptr) - 1):
        for e in range(indptr[row], indptr[row + 1]):
            at = starts[indices[e] + 1]
            starts[indices[e] + 1] = at + 1
            rows[at] = row
            order[at] = e
    return starts[:-1], rows, order


@kernel
def _multiply_out(
    indptr: np.ndarray, indices: np.ndarray, weight: np.ndarray, row_scale: np.ndarray,
    column_scale: np.ndarray, first: int, loops: int,
) -> tuple[np.ndarray, ...]:  # fmt: skip
    """Plain CSR, with a loop in each row whose column is below `loops`."""
    rows = len(indptr) - 1
    starts = np.zeros(rows + 1, np.int64)
    columns = np.empty(indptr[-1] - indptr[0] + rows, np.int32)
    values = np.empty(len(columns), np.float32)
    at = 0
    for row in range(rows):
        end = indptr[row + 1]
        for e in range(indptr[row], end + (first + row < loops)):
            column = indices[e] if e < end else first + row
            value = weight[e] if len(weight) and e < end else np.float32(1)
            if len(row_scale):
                value *= row_scale[row]
            if len(column_scale):
                value *= column_scale[column]
            columns[at] = column
            values[at] = value
            at += 1
        starts[row + 1] = at
    return starts, columns[:at], values[:at]
