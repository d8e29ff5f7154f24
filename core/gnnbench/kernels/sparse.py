"""A sparse matrix and its product with a dense one: every linear aggregation, and sparse features."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnnbench.jit import kernel
from gnnbench.kernels.buffers import empty
from gnnbench.kernels.device import compiled, upload, upload_all
from gnnbench.kernels.gradients import give_away
from gnnbench.kernels.lanes import (
    LANES,
    Lanes,
    given,
    load_like,
    prefetch,
    store,
    widen_like,
    zeros,
    zeros2,
    zeros4,
)
from gnnbench.kernels.tape import Operation
from gnnbench.kernels.threads import Floats, Ints, Longs, Loop, Shorts, inlined, pieces

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")

_NO_FLOATS = np.empty(0, np.float32)
# Rows of x are fetched this many entries ahead, when x has more numbers than the cache.
_AHEAD, _CACHED = 12, 2**19
# Rows of a small matrix go this many at a time, which spreads the cost of choosing a loop.
_TOGETHER = 16


@dataclass(frozen=True, eq=False)
class Sparse:
    """diag(row_scale) (W + loops · I) diag(column_scale), where W is in CSR. An absent factor is all ones.

    The factors stay apart, so a graph's own arrays serve as they are, with nothing stored per message.
    """

    indptr: np.ndarray
    indices: np.ndarray
    columns: int
    weight: np.ndarray | None = None
    """[entries], or [entries, heads] for a matrix of its own in each group of channels."""
    row_scale: np.ndarray | None = None
    column_scale: np.ndarray | None = None
    loops: bool = False
    symmetric: bool = False
    """W is its own transpose."""
    first: int = 0
    """The column of row 0's loop."""
    order: np.ndarray | None = None
    """In a transpose, each entry's position in the original, whose `weight` it shares."""
    tensor: Tensor | None = None
    """The whole product as sparse CSR on a device, for the torch form."""
    transposed: Sparse | None = None

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def entries(self) -> int:
        return int(self.indptr.item(-1) - self.indptr.item(0))

    def rows(self, start: int, stop: int) -> Sparse:
        scale = None if self.row_scale is None else self.row_scale[start:stop]
        return Sparse(
            self.indptr[start : stop + 1], self.indices, self.columns, self.weight, scale, self.column_scale,
            self.loops, first=self.first + start,
        )  # fmt: skip

    def reweighted(self, weight: np.ndarray) -> Sparse:
        transposed = None if self.transposed is None else self.transposed.reweighted(weight)
        return Sparse(
            self.indptr, self.indices, self.columns, weight, order=self.order, transposed=transposed
        )

    def staged(self, device: torch.device, *, backward: bool) -> Sparse:
        """Ready for `times` on the device, and with `backward` for its gradient too."""
        tensor = None if compiled(device) else self._tensor(device)
        transposed = self.transpose().staged(device, backward=False) if backward else None
        return replace(self, tensor=tensor, transposed=transposed)

    def transpose(self) -> Sparse:
        indptr, indices, order = self.indptr, self.indices, None
        if not self.symmetric:
            indptr, indices = np.empty(self.columns + 2, np.int64), np.empty(self.entries, np.int32)
            order = np.empty(self.entries, np.int32)
            _transpose(len(self), 1, self.indptr, self.indices, self.columns, indptr, indices, order)
            indptr = indptr[:-1]
        scales = self.column_scale, self.row_scale
        return Sparse(indptr, indices, len(self), self.weight, *scales, self.loops, order=order)

    def plain(self) -> Sparse:
        """The same matrix with its loops and scales written into the entries."""
        weight = self.weight if self.weight is None or self.order is None else self.weight[self.order]
        weight, left, right = (
            _NO_FLOATS if f is None else f for f in (weight, self.row_scale, self.column_scale)
        )
        loops = self.columns if self.loops else 0
        indptr, indices, values = _multiply_out(
            self.indptr, self.indices, weight, left, right, self.first, loops
        )
        return Sparse(indptr, indices, self.columns, values)

    def times(
        self,
        x: Tensor,
        bias: Tensor | None = None,
        into: Tensor | None = None,
        nodes: np.ndarray | None = None,
    ) -> Tensor:
        """self @ x[nodes] + bias, or added to `into`, outside autograd. x may be float16."""
        if not compiled(x) and x.dtype is torch.float16:  # Widened whole, it would take thrice its memory.
            matrix, read = self._over_read_columns()
            rows_read = x.index_select(0, upload(read if nodes is None else nodes[read], x.device))
            return matrix.times(rows_read.float(), bias, into)
        if not compiled(x):
            staged = self.tensor if nodes is None else None
            out = (self._tensor(x.device, nodes, len(x)) if staged is None else staged) @ x
            return into.add_(out) if into is not None else out if bias is None else out.add_(bias)
        rows, (height, width) = len(self), x.shape
        assert (height if nodes is None else len(nodes)) >= self.columns
        out = empty(rows, width) if into is None else into
        loops = self.columns if self.loops else 0
        heads = 1 if self.weight is None or self.weight.ndim == 1 else self.weight.shape[1]
        entries, x = self.entries, x.contiguous()
        sources = (None, x.view(torch.int16)) if x.dtype is torch.float16 else (x, None)
        _times(
            rows, pieces((entries + 4 * rows) * max(width, LANES * heads) // 2), self.indptr, self.indices,
            self.weight, self.order, self.row_scale, self.column_scale, self.first,
            loops, self.indptr.item(-1) - _AHEAD if height * width > _CACHED else 0,
            *sources, nodes, bias, out, into is not None, width, heads,
        )  # fmt: skip
        return out

    def _over_read_columns(self) -> tuple[Sparse, np.ndarray]:
        """Without the columns that have no entry, and which those left are."""
        plain, is_read = self.plain(), np.zeros(self.columns, bool)
        is_read[plain.indices] = True
        read, place = np.flatnonzero(is_read), np.cumsum(is_read, dtype=np.int32) - 1
        return Sparse(plain.indptr, place[plain.indices], len(read), plain.weight), read

    def _tensor(self, device: torch.device, nodes: np.ndarray | None = None, columns: int = 0) -> Tensor:
        plain = self.plain()
        assert plain.weight is not None
        indices = plain.indices if nodes is None else nodes[plain.indices]
        indptr, weight, size = plain.indptr, plain.weight, (len(self), columns or self.columns)
        # Parallel edges can outnumber the places, which cuSPARSE refuses.
        if len(indices) > size[0] * size[1]:
            from scipy.sparse import csr_array

            merged = csr_array((weight, indices, indptr), size)
            merged.sum_duplicates()
            indptr, indices, weight = merged.indptr, merged.indices, merged.data
        index = np.int32 if len(indices) < 2**31 else np.int64
        arrays = indptr.astype(index, copy=False), indices.astype(index, copy=False), weight
        row, column, value = upload_all(arrays, device)
        return torch.sparse_csr_tensor(row, column, value, size, device=device, check_invariants=False)


def aggregate(matrix: Sparse, x: Tensor) -> Tensor:
    """matrix @ x, with a gradient for x."""
    return _Aggregate.run(x, matrix)


class _Aggregate(Operation):
    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Sparse) -> Tensor:
        ctx.matrix = matrix
        return matrix.times(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, None]:
        return give_away(ctx.matrix.transposed.times(grad), ctx), None


@Loop
def _times(
    piece: int, start: int, stop: int, indptr: Longs, indices: Ints, weight: Floats, order: Ints,
    row_scale: Floats, column_scale: Floats, first: int, loops: int, fetches: int, x: Floats, halves: Shorts,
    nodes: Ints, bias: Floats, out: Floats, adds: int, width: int, heads: int,
) -> None:  # fmt: skip
    """Rows whose own column is below `loops` have a loop. Entries below `fetches` have one _AHEAD of them."""
    channels = width // heads
    source, result = (x, halves, nodes, width, fetches), (out, adds, bias)
    # A small matrix is bound by instructions, so its usual forms have loops with no other branch.
    plain = not (fetches or given(halves) or given(nodes) or (given(weight) and given(column_scale)))
    together = 1 if fetches else _TOGETHER
    for top in range(start, stop, together):
        rows = top, min(top + together, stop), indptr, row_scale, first, loops, plain
        for head in range(heads):
            entries, end = (indices, weight, order, heads, head, column_scale), (head + 1) * channels
            for c in range(head * channels, end, 4 * LANES):
                if end - c > 2 * LANES:
                    _rows(zeros4(), rows, entries, source, c, end - c, result)
                elif end - c > LANES:
                    _rows(zeros2(), rows, entries, source, c, end - c, result)
                else:
                    _rows(zeros(), rows, entries, source, c, end - c, result)


@inlined
def _rows(zero: Lanes, rows: tuple, entries: tuple, source: tuple, c: int, count: int, result: tuple) -> None:
    top, bottom, indptr, row_scale, first, loops, plain = rows
    indices, weight, order, heads, head, column_scale = entries
    (x, halves, nodes, width, fetches), (out, adds, bias) = source, result
    base = load_like(zero, bias, c, count) if given(bias) else zero
    for row in range(top, bottom):
        running, low, high = zero, indptr[row], indptr[row + 1]
        if first + row < loops:
            running = _source(zero, source, first + row, c, count)
            if given(column_scale):
                running *= column_scale[first + row]
        if plain and given(column_scale):
            for e in range(low, high):
                running += column_scale[indices[e]] * load_like(zero, x, indices[e] * width + c, count)
        elif plain and given(weight):
            for e in range(low, high):
                factor = weight[(order[e] if given(order) else e) * heads + head]
                running += factor * load_like(zero, x, indices[e] * width + c, count)
        elif plain:
            for e in range(low, high):
                running += load_like(zero, x, indices[e] * width + c, count)
        else:
            for e in range(low, high):
                if e < fetches:
                    ahead = (nodes[indices[e + _AHEAD]] if given(nodes) else indices[e + _AHEAD]) * width + c
                    if given(halves):
                        prefetch(zero, halves, ahead)
                    else:
                        prefetch(zero, x, ahead)
                column = indices[e]
                factor = column_scale[column] if given(column_scale) else np.float32(1)
                if given(weight):
                    factor *= weight[(order[e] if given(order) else e) * heads + head]
                running += factor * _source(zero, source, column, c, count)
        if given(row_scale):
            running *= row_scale[row]
        at = row * width + c
        store(running + (load_like(zero, out, at, count) if adds else base), out, at, count)


@inlined
def _source(zero: Lanes, source: tuple, column: int, c: int, count: int) -> Lanes:
    x, halves, nodes, width, _ = source
    at = (nodes[column] if given(nodes) else column) * width + c
    return widen_like(zero, halves, at, count) if given(halves) else load_like(zero, x, at, count)


@Loop
def _transpose(
    piece: int, start: int, stop: int, indptr: Longs, indices: Ints, columns: int, starts: Longs, rows: Ints,
    order: Ints,
) -> None:  # fmt: skip
    """A counting sort, in one piece. `starts` has room for columns + 2."""
    for column in range(columns + 2):
        starts[column] = 0
    for e in range(indptr[start], indptr[stop]):
        starts[indices[e] + 2] += 1
    for column in range(columns):
        starts[column + 2] += starts[column + 1]
    for row in range(start, stop):
        for e in range(indptr[row], indptr[row + 1]):
            at = starts[indices[e] + 1]
            starts[indices[e] + 1] = at + 1
            rows[at] = row
            order[at] = e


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
