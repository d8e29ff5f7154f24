"""Vectors of floats that live in registers, for the compiled loops.

numba keeps a row's running sum in memory and vectorises only long loops, while our rows are 7 to 512 wide.
A `Lanes` value is an LLVM vector instead: it takes + - * / with another or with a number, and loads and
stores are masked, so no loop needs a scalar tail.

numba's cache watches only a loop's own file: after changing this one, empty NUMBA_CACHE_DIR.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir

from gnnbench.jit import numba

types, extending, cgutils = numba.types, numba.extending, numba.core.cgutils

type Lanes = Any

_FEATURES = numba.config.CPU_FEATURES
_FEATURES = numba.core.codegen.get_host_cpu_features() if _FEATURES is None else _FEATURES
AVX2 = "+avx2" in _FEATURES and "+fma" in _FEATURES
AVX512 = "+avx512f" in _FEATURES
BF16 = "+avx512bf16" in _FEATURES or "+bf16" in _FEATURES
LANES = 16 if AVX512 else 8
OPTIONS = {"error_model": "numpy", "_nrt": False}

_F32, _I32, _I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}


class _LanesType(types.Type):  # type: ignore[name-defined]
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(f"Lanes{count}")


@extending.register_model(_LanesType)
class _LanesModel(extending.models.PrimitiveModel):  # type: ignore[name-defined]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(_F32, kind.count))


_ONE = _LanesType(LANES)


def _instruction(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, *values)` callable in compiled code. It gets integers as i64 and floats as f32."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def stub(*_: Any) -> Any:
            raise TypeError(f"{emit.__name__} exists only in compiled code")

        _register(stub, emit, result, types.VarArg(types.Any))
        return stub

    return define


def _register(function: Any, emit: Callable[..., Any], result: Callable[..., Any], *pattern: Any) -> None:
    def plain(kind: Any) -> Any:
        if isinstance(kind, types.Float):
            return types.float32
        return types.int64 if isinstance(kind, types.Integer) else kind

    class Typing(numba.core.typing.templates.AbstractTemplate):
        key = function

        def generic(self, kinds: Any, _: Any) -> Any:
            returned = result(*kinds)
            return None if returned is None else returned(*map(plain, kinds))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(builder, *values)
        return context.get_dummy_value() if signature.return_type == types.void else value

    numba.core.typing.templates.infer_global(function, types.Function(Typing))
    extending.lower_builtin(function, *pattern)(lower)


def _same(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


def _splat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, count)(None))


def _vectors(builder: Any, *values: Any) -> list[Any]:
    """The values, with each number among them repeated across the lanes."""
    count = next(value.type.count for value in values if isinstance(value.type, ir.VectorType))
    floats = [builder.sitofp(value, _F32) if value.type == _I64 else value for value in values]
    return [_splat(builder, value, count) if value.type == _F32 else value for value in floats]


def _llvm(builder: Any, name: str, result: Any, *values: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values, **flags)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(*_vectors(builder, a, b), flags=["contract"])


for _name, _code in _ARITHMETIC.items():
    for _pattern in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        for _operator in _name, f"i{_name}":
            _register(getattr(operator, _operator), _arithmetic(_code), _same, *_pattern)


def zeros_of(count: int) -> Callable[[], Lanes]:
    return _instruction(lambda: _LanesType(count))(lambda _: ir.VectorType(_F32, count)(None))


zeros, zeros2, zeros4, zeros8 = (zeros_of(registers * LANES) for registers in (1, 2, 4, 8))
zeros64 = zeros_of(64)


def _mask(builder: Any, count: Any, lanes: int) -> Any:
    limit = builder.trunc(_llvm(builder, "smin.i64", _I64, count, _I64(lanes)), _I32)
    return builder.icmp_signed(
        "<", ir.VectorType(_I32, lanes)(list(range(lanes))), _splat(builder, limit, lanes)
    )


@_instruction(_same)
def keep_first(builder: Any, value: Any, count: Any) -> Any:
    """Zero in the lanes from `count` on."""
    return builder.select(_mask(builder, count, value.type.count), value, value.type(None))


def _access(builder: Any, array: Any, at: Any, count: Any, like: Any, whole: Any, masked: Any) -> Any:
    """Only AVX-512 masks for free. Elsewhere a full vector takes the plain instruction."""
    lanes = like.type.count
    address = builder.bitcast(builder.gep(array, [at]), like.type.as_pointer())
    if count is None:
        return whole(address)
    mask = _mask(builder, count, lanes)
    if AVX512:
        return masked(address, mask)
    result = cgutils.alloca_once(builder, like.type)
    with builder.if_else(builder.icmp_signed(">=", count, _I64(lanes)), likely=True) as (then, otherwise):
        with then:
            builder.store(whole(address), result)
        with otherwise:
            builder.store(masked(address, mask), result)
    return builder.load(result)


def _load(builder: Any, like: Any, array: Any, at: Any, count: Any = None) -> Any:
    def masked(address: Any, mask: Any) -> Any:
        name = f"masked.load.v{like.type.count}{like.type.element.intrinsic_name}.p0"
        return _llvm(builder, name, like.type, address, _I32(size), mask, like.type(None))

    size = 4 if like.type.element == _F32 else 2
    return _access(builder, array, at, count, like, lambda address: builder.load(address, align=size), masked)


load_like = _instruction(_same)(_load)


@_instruction(_same)
def widen_like(builder: Any, like: Any, array: Any, at: Any, count: Any) -> Any:
    """`load_like` from 16-bit floats, which come as int16."""
    bits = _load(builder, ir.VectorType(ir.IntType(16), like.type.count)(None), array, at, count)
    return builder.fpext(builder.bitcast(bits, ir.VectorType(ir.HalfType(), like.type.count)), like.type)


@_instruction(lambda *_: _ONE)
def load(builder: Any, array: Any, at: Any, count: Any = None) -> Any:
    """array[at : at + count] and then zeros. `load_like(v, …)` gives as many lanes as v has."""
    return _load(builder, ir.VectorType(_F32, LANES)(None), array, at, count)


def _store(builder: Any, value: Any, array: Any, at: Any, count: Any = None) -> None:
    def whole(address: Any) -> Any:
        builder.store(value, address, align=4)
        return value

    def masked(address: Any, mask: Any) -> Any:
        if AVX512 or value.type.count == LANES:
            name = f"masked.store.v{value.type.count}f32.p0"
            _llvm(builder, name, ir.VoidType(), value, address, _I32(4), mask)
            return value
        # A masked store is slow even where it stores nothing.
        for first in range(0, value.type.count, LANES):
            lanes = ir.VectorType(_I32, LANES)(list(range(first, first + LANES)))
            with builder.if_then(builder.icmp_signed(">", count, _I64(first))):
                part, to = builder.shuffle_vector(value, value, lanes), builder.add(at, _I64(first))
                _store(builder, part, array, to, builder.sub(count, _I64(first)))
        return value

    _access(builder, array, at, count, value, whole, masked)


store = _instruction(lambda *_: types.void)(_store)


@_instruction(lambda *_: types.void)
def stream(builder: Any, value: Any, array: Any, at: Any) -> None:
    """`store` past the cache, which then need not read the lines first. `at` must start a cache line."""
    written = builder.store(
        value, builder.bitcast(builder.gep(array, [at]), value.type.as_pointer()), align=64
    )
    written.set_metadata("nontemporal", builder.module.add_metadata([_I32(1)]))


@_instruction(lambda *_: types.void)
def turn_block(builder: Any, x: Any, at: Any, stride: Any, out: Any, to: Any, width: Any, adds: Any) -> None:
    """Write the transpose of an 8 × 8 block of x to `out`, or add it. Rows lie `stride` and `width` apart."""
    zero, order = ir.VectorType(_F32, 8)(None), ir.VectorType(_I32, 8)
    rows = [_load(builder, zero, x, builder.add(at, builder.mul(stride, _I64(i)))) for i in range(8)]
    for size in 1, 2, 4:  # Swap ever larger blocks across the diagonal.
        upper = [8 + lane - size if lane & size else lane for lane in range(8)]
        rows = [
            builder.shuffle_vector(rows[i & ~size], rows[i | size], order([j + (i & size) for j in upper]))
            for i in range(8)
        ]
    places = [builder.add(to, builder.mul(width, _I64(i))) for i in range(8)]
    with builder.if_else(builder.icmp_signed("!=", adds, _I64(0))) as branches:
        for branch, adding in zip(branches, (True, False), strict=True):
            with branch:
                for row, place in zip(rows, places, strict=True):
                    value = builder.fadd(row, _load(builder, zero, out, place)) if adding else row
                    _store(builder, value, out, place)


@_instruction(lambda *_: types.void)
def prefetch(builder: Any, like: Any, array: Any, at: Any) -> None:
    """Start fetching what `load_like` would read."""
    for offset in range(0, like.type.count, 16):
        address = builder.bitcast(builder.gep(array, [builder.add(at, _I64(offset))]), cgutils.voidptr_t)
        _llvm(builder, "prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


@_instruction(lambda *_: types.boolean)
def given(builder: Any, array: Any) -> Any:
    """The argument was not None."""
    return cgutils.is_not_null(builder, array)


def scratch_of(count: int, kind: type) -> Callable[[], Any]:
    """What gives a loop `count` floats or integers on its stack."""

    def emit(builder: Any) -> Any:
        space = cgutils.alloca_once(builder, _F32 if kind is float else _I64, size=count)
        space.align = 64
        return space

    return _instruction(lambda: types.CPointer(types.float32 if kind is float else types.int64))(emit)


@_instruction(lambda *_: types.int64)
def nonzeros(builder: Any, value: Any) -> Any:
    """A bit for each of up to 64 lanes that is not zero."""
    bits = builder.bitcast(
        builder.fcmp_unordered("!=", value, value.type(None)), ir.IntType(value.type.count)
    )
    return builder.zext(bits, _I64)


@_instruction(lambda *_: types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    return _llvm(builder, "cttz.i64", _I64, bits, cgutils.true_bit)


@_instruction(lambda *_: types.int64)
def count_bits(builder: Any, bits: Any) -> Any:
    return _llvm(builder, "ctpop.i64", _I64, bits)


@_instruction(lambda *_: types.float32)
def total(builder: Any, value: Any) -> Any:
    name = f"vector.reduce.fadd.v{value.type.count}f32"
    return _llvm(builder, name, _F32, _F32(-0.0), value, fastmath=["reassoc"])


@_instruction(lambda *_: types.float32)
def largest(builder: Any, value: Any) -> Any:
    """It may pass over a NaN. LLVM's own reduction must not, and so takes the lanes one by one."""
    lanes, apart = value.type.count, value.type.count
    while apart := apart // 2:
        other = builder.shuffle_vector(
            value, value, ir.VectorType(_I32, lanes)([i ^ apart for i in range(lanes)])
        )
        value = builder.select(builder.fcmp_ordered("<", other, value), value, other)
    return builder.extract_element(value, _I32(0))


@_instruction(_same)
def if_less(builder: Any, *values: Any) -> Any:
    """if_less(a, b, yes, no) in each lane. A NaN in a or b chooses `no`."""
    a, b, yes, no = _vectors(builder, *values)
    return builder.select(builder.fcmp_ordered("<", a, b), yes, no)


@_instruction(_same)
def sqrt(builder: Any, value: Any) -> Any:
    return _llvm(builder, f"sqrt.v{value.type.count}f32", value.type, value)


@_instruction(_same)
def exp(builder: Any, x: Any) -> Any:
    """eˣ = 2ⁿ eʳ for x ≤ 0, with eʳ from its series. Below -87 it stays at the smallest normal floats."""
    floats, integers = x.type, ir.VectorType(_I32, x.type.count)

    def fma(a: Any, b: Any, c: Any) -> Any:
        return _llvm(builder, f"fmuladd.v{floats.count}f32", floats, a, b, c)

    x = builder.select(builder.fcmp_ordered("<", x, floats(-87.0)), floats(-87.0), x)
    # Adding 1.5 · 2²³ rounds n into the low bits, and the 127 more make them the exponent field of 2ⁿ.
    magic = floats(1.5 * 2**23 + 127)
    shifted = fma(x, floats(1 / math.log(2)), magic)
    n = builder.fsub(shifted, magic)
    r = fma(n, floats(0.693359375 - math.log(2)), fma(n, floats(-0.693359375), x))
    series = floats(1 / math.factorial(6))
    for power in reversed(range(6)):
        series = fma(series, r, floats(1 / math.factorial(power)))
    return builder.fmul(
        series, builder.bitcast(builder.shl(builder.bitcast(shifted, integers), integers(23)), floats)
    )


@_instruction(_same)
def uniform_like(builder: Any, like: Any, key: Any, counter: Any) -> Any:
    """Numbers in [0, 1) that depend on the key and on counter + lane alone, by two multiply-xorshift rounds."""
    floats, lanes = like.type, like.type.count
    integers = ir.VectorType(_I32, lanes)
    high = builder.add(builder.lshr(key, _I64(32)), builder.lshr(counter, _I64(32)))
    start, salt = (_splat(builder, builder.trunc(v, _I32), lanes) for v in (builder.add(key, counter), high))
    bits = builder.mul(builder.add(start, integers(list(range(lanes)))), integers(0x9E3779B1))
    bits = builder.xor(bits, salt)
    for shift, factor in (16, 0x21F0AAAD), (15, 0x735A2D97):
        bits = builder.mul(builder.xor(bits, builder.lshr(bits, integers(shift))), integers(factor))
    return builder.fmul(builder.sitofp(builder.lshr(bits, integers(8)), floats), floats(2.0**-24))
