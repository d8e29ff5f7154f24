"""Compiled loops, spread over torch's own OpenMP threads.

A second pool would fight those threads, which spin between torch's operations, and waking it through the
GIL takes longer than a small graph's whole layer. So each loop is a C function of addresses and numbers,
and the team's threads claim pieces of its range. How a range is cut depends on its size alone, so no sum
changes with the number of threads.
"""

import ctypes
import inspect
import struct
import threading
from collections.abc import Callable
from functools import cache, cached_property
from time import perf_counter
from typing import Annotated, Any, cast

import numpy as np
import torch

from gnnbench.jit import numba
from gnnbench.kernels.lanes import OPTIONS, ir, types

# A loop's array arguments: contiguous tensors or numpy arrays of this type. None is a null pointer.
Floats = Annotated[Any, "float32"]
Shorts = Annotated[Any, "int16"]
Ints = Annotated[Any, "int32"]
Longs = Annotated[Any, "int64"]

# A job is its next piece, pieces, range, whether one thread did it all, and function, then that function's
# integers and its floats.
_HEADER, _INTEGERS, _FLOATS = 5, 20, 8
_JOB = struct.Struct(f"{_HEADER + _INTEGERS}q{_FLOATS}d")
_Job = ctypes.c_int64 * (_JOB.size // 8)
# Numbers read or written in about ten microseconds, which is worth handing to another thread.
_GRAIN = 2**16

_driver = threading.main_thread().ident
_alone_until = 0.0


def set_threads(count: int) -> None:
    """Use `count` threads for what the calling thread computes. Other threads, which prefetch, work alone."""
    global _driver
    _driver = threading.get_ident()
    torch.set_num_threads(count)


def pieces(work: int, most: int = 256) -> int:
    """How many pieces to cut a loop into that touches `work` numbers: a power of two, or `most`."""
    return max(min(1 << (work // _GRAIN).bit_length() >> 1, most), 1)


class Loop:
    """Decorates `f(piece, start, stop, *arguments)`, to be called as `f(count, pieces, *arguments)`."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self.name = function, function.__name__.lstrip("_")
        kinds = list(inspect.get_annotations(function, eval_str=True).values())[3:-1]
        names = [kind.__metadata__[0] if kind not in (int, float) else None for kind in kinds]
        self._dtypes = [
            (getattr(torch, n), np.dtype(n)) if n else k for k, n in zip(kinds, names, strict=True)
        ]
        scalars = {int: types.int64, float: types.float64}
        self._types = [
            types.CPointer(getattr(types, n)) if n else scalars[k] for k, n in zip(kinds, names, strict=True)
        ]
        floats = kinds.count(float)
        self._padding = [0] * (_INTEGERS - len(kinds) + floats), [0.0] * (_FLOATS - floats)

    @cached_property
    def _compiled(self) -> Any:
        signature = types.void(types.int64, types.int64, types.int64, *self._types)
        return numba.cfunc(signature, cache=True, **OPTIONS)(self._function)

    def __call__(self, count: int, parts: int, *arguments: Any) -> None:
        integers, floats = [], []
        for value, kind in zip(arguments, self._dtypes, strict=True):
            if kind is int:
                integers.append(value)
            elif kind is float:
                floats.append(value)
            elif value is None:
                integers.append(0)
            elif type(value) is np.ndarray:
                assert value.dtype == kind[1] and value.flags.c_contiguous
                integers.append(value.ctypes.data)
            else:
                assert value.dtype is kind[0] and value.is_contiguous()
                integers.append(value.data_ptr())
        job, (more_integers, more_floats) = _Job(), self._padding
        header = 0, parts, count, 0, self._compiled.address
        _JOB.pack_into(job, 0, *header, *integers, *more_integers, *floats, *more_floats)
        _run(job, parts)


def _run(job: Any, parts: int) -> None:
    global _alone_until
    work, team = _entries()
    threads = torch.get_num_threads() if parts > 1 and threading.get_ident() == _driver else 1
    if threads == 1 or team is None or (began := perf_counter()) < _alone_until:
        work(job)
        return
    team(work, job, threads, 0)
    # On a busy machine the team waits milliseconds for a thread that has no core, and then finds nothing
    # left for it. Working alone for a while keeps such waits to a small share of the time.
    if job[3] and (took := perf_counter() - began) > 1e-3:
        _alone_until = began + min(20 * took, 0.25)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A part of several loops."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options, **OPTIONS)(function))


@cache
def _entries() -> tuple[Any, Any]:
    """What each thread runs, and OpenMP's call that runs it on the team, if this torch is built with one."""
    compiled = numba.cfunc(types.void(types.CPointer(types.int64)), cache=True, **OPTIONS)(_work)
    work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(compiled.address)
    work.compiled = compiled  # type: ignore[attr-defined]
    return work, getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def _work(job: Any) -> None:
    parts, count = job[1], job[2]
    for _ in range(parts):
        piece = _claim(job)
        if piece >= parts:
            return
        _call(job, piece, count * piece // parts, count * (piece + 1) // parts)
    job[3] = 1


@numba.extending.intrinsic
def _claim(_: Any, job: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", values[0], ir.IntType(64)(1), "monotonic")

    return types.int64(job), emit


@numba.extending.intrinsic
def _call(_: Any, job: Any, piece: Any, start: Any, stop: Any) -> Any:
    """Pass every slot. x86-64 and arm64 place integers and floats apart, and ignore those not declared."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        slots = [builder.load(builder.gep(values[0], [ir.IntType(64)(i)])) for i in range(_JOB.size // 8)]
        floats = [builder.bitcast(slot, ir.DoubleType()) for slot in slots[-_FLOATS:]]
        arguments = [*values[1:], *slots[_HEADER:-_FLOATS], *floats]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.inttoptr(slots[_HEADER - 1], kind.as_pointer()), arguments)
        return context.get_dummy_value()

    return types.void(job, types.int64, types.int64, types.int64), emit
