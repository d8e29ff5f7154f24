"""Compiled loops, spread over torch's own OpenMP threads.

A second pool would fight those threads, which spin between torch's operations, and waking it through the
GIL takes longer than a small graph's whole layer. So each loop is a C function of addresses and numbers,
and the team's threads claim pieces of its range. Each starts on its own share, whose rows are still in its
core's cache from the last loop, and then helps the others. How a range is cut depends on its size alone, so
no sum changes with the number of threads.
"""

import ctypes
import inspect
import struct
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, cached_property
from operator import itemgetter
from threading import get_ident, main_thread
from time import perf_counter
from typing import Annotated, Any, cast

import numpy as np
import torch

from gnnbench.jit import c_function, numba
from gnnbench.kernels.lanes import OPTIONS, ir, types

# A loop's array arguments: contiguous tensors or numpy arrays of this type. None is a null pointer.
Floats = Annotated[Any, "float32"]
Shorts = Annotated[Any, "int16"]
Ints = Annotated[Any, "int32"]
Longs = Annotated[Any, "int64"]

# A job is its threads, pieces, range, whether one thread did it all, function and omp_get_thread_num, then the
# function's integers and its floats, then each share's count of claims on a cache line of its own.
_HEADER, _INTEGERS, _FLOATS, _APART = 6, 20, 8, 16
_SLOTS = _HEADER + _INTEGERS + _FLOATS
# Where numpy's C interface has an array's address. `array.ctypes.data` takes as long as a small loop.
_ARRAY_DATA, _address_at = object.__basicsize__, ctypes.c_void_p.from_address
# Numbers read or written in about ten microseconds, which is worth handing to another thread.
_GRAIN = 2**16
_PART = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

WITNESS: ContextVar[Callable[..., None] | None] = ContextVar("witness", default=None)
"""Is told of each loop that is called: itself, its count, pieces and arguments, and the values that it launches."""

_driver = main_thread().ident
_alone_until = 0.0


def set_threads(count: int) -> None:
    """Use `count` threads for what the calling thread computes. Other threads, which prefetch, work alone."""
    global _driver
    _driver = get_ident()
    torch.set_num_threads(count)


def pieces(work: int, most: int = 256) -> int:
    """How many pieces to cut a loop into that touches `work` numbers: a power of two, or `most`."""
    return 1 if work < 2 * _GRAIN else max(min(1 << (work // _GRAIN).bit_length() >> 1, most), 1)


class Loop:
    """Decorates `f(piece, start, stop, *arguments)`, to be called as `f(count, pieces, *arguments)`."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self.name = function, function.__name__.lstrip("_")
        kinds = list(inspect.get_annotations(function, eval_str=True).values())[3:-1]
        names = [kind.__metadata__[0] if kind not in (int, float) else None for kind in kinds]
        self._arrays = [(i, getattr(torch, name), np.dtype(name)) for i, name in enumerate(names) if name]
        scalars = {int: types.int64, float: types.float64}
        self._types = [
            types.CPointer(getattr(types, n)) if n else scalars[k] for k, n in zip(kinds, names, strict=True)
        ]
        integers = len(kinds) - (floats := kinds.count(float))
        self._pack = struct.Struct(f"{_HEADER + integers}q{8 * (_INTEGERS - integers)}x{floats}d").pack_into
        self._in_slot_order = itemgetter(*sorted(range(len(kinds)), key=lambda i: kinds[i] is float))

    @cached_property
    def _address(self) -> int:
        self._compiled = c_function(self._function, *[types.int64] * 3, *self._types, **OPTIONS)
        return int(self._compiled.address)

    def __call__(self, count: int, parts: int, *arguments: Any) -> None:
        values = list(arguments)
        for i, tensor_type, array_type in self._arrays:
            if (value := values[i]) is None:
                values[i] = 0
            elif type(value) is np.ndarray:
                assert value.dtype == array_type and value.flags.c_contiguous
                values[i] = _address_at(id(value) + _ARRAY_DATA).value or 0
            else:
                assert value.dtype is tensor_type and value.is_contiguous()
                values[i] = value.data_ptr()
        if witness := WITNESS.get():
            witness(self, count, parts, arguments, values)
        self.launch(count, parts, values)

    def launch(self, count: int, parts: int, values: list[Any]) -> None:
        """With an address in the place of each array."""
        global _alone_until
        work, team, seat = _entries()
        threads = min(torch.get_num_threads(), parts) if parts > 1 and team and get_ident() == _driver else 1
        if threads > 1 and (began := perf_counter()) < _alone_until:
            threads = 1
        job = _job_of(threads)()
        self._pack(job, 0, threads, parts, count, 0, self._address, seat, *self._in_slot_order(values))
        if threads == 1:
            work(job)
            return
        team(work, job, torch.get_num_threads(), 0)
        # On a busy machine the team waits milliseconds for a thread that has no core, and then finds nothing
        # left for it. Working alone for a while keeps such waits to a small share of the time.
        if job[3] and (took := perf_counter() - began) > 1e-3:
            _alone_until = began + min(20 * took, 0.25)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A part of a loop."""
    return cast(Function, numba.njit(forceinline=True, **_PART, **OPTIONS)(function))


def called[Function: Callable[..., Any]](function: Function) -> Function:
    """A part that runs long enough to pay for a call. Inlined, it would take twice as long to compile."""
    return cast(Function, numba.njit(**_PART, **OPTIONS)(function))


@cache
def _job_of(threads: int) -> Any:
    return ctypes.c_int64 * (_SLOTS + _APART * (threads + 1))


@cache
def _entries() -> tuple[Any, Any, int]:
    """What each thread runs, and if this torch has OpenMP, its calls that run the team and number a thread."""
    compiled = c_function(_work, types.CPointer(types.int64), **OPTIONS)
    work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(compiled.address)
    work.compiled = compiled  # type: ignore[attr-defined]
    library = ctypes.CDLL(torch._C.__file__)
    if not hasattr(library, "GOMP_parallel"):
        return work, None, 0
    return work, library.GOMP_parallel, ctypes.cast(library.omp_get_thread_num, ctypes.c_void_p).value or 0


def _work(job: Any) -> None:
    threads, parts, count = job[0], job[1], job[2]
    seat, done = _seat(job[5]) if threads > 1 else 0, 0
    for share in range(seat, seat + threads if seat < threads else 0):
        share %= threads
        first, last = parts * share // threads, parts * (share + 1) // threads
        for _ in range(first, last):
            piece = first + _claim(job, _SLOTS + _APART * (share + 1))
            if piece >= last:
                break
            _call(job, piece, count * piece // parts, count * (piece + 1) // parts)
            done += 1
    if done == parts:
        job[3] = 1


@numba.extending.intrinsic
def _seat(_: Any, function: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], ir.FunctionType(ir.IntType(32), []).as_pointer()), [])

    return types.int32(types.int64), emit


@numba.extending.intrinsic
def _claim(_: Any, job: Any, slot: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", builder.gep(values[0], values[1:]), ir.IntType(64)(1), "monotonic")

    return types.int64(job, types.int64), emit


@numba.extending.intrinsic
def _call(_: Any, job: Any, piece: Any, start: Any, stop: Any) -> Any:
    """Pass every slot. x86-64 and arm64 place integers and floats apart, and ignore those not declared."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slots = [builder.load(builder.gep(values[0], [ir.IntType(64)(i)])) for i in range(_SLOTS)]
        floats = [builder.bitcast(slot, ir.DoubleType()) for slot in slots[-_FLOATS:]]
        arguments = [*values[1:], *slots[_HEADER:-_FLOATS], *floats]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(slots[4], kind.as_pointer()), arguments)
        return context.get_dummy_value()

    return types.void(job, types.int64, types.int64, types.int64), emit
