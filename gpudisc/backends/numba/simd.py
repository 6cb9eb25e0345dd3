"""Explicit SIMD vectors and bare pointers for Numba kernels, with a vector `exp` and `log1p`.

LLVM will not find a register tile, a transpose or a vector `exp` by itself, so the kernels name
their vectors. These are LLVM's generic ones, which it lowers to whatever the processor has; only
`LANES` and `STRIP` depend on the host. A scalar beside a vector stands for that value in every
lane. Only `fma` fuses operations, and nothing is reordered.
"""

import math
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import (
    lower_builtin,
    models,
    register_model,
    type_callable,
)

intrinsic: Any = numba.extending.intrinsic  # whose annotations do not describe calls from kernels

_CHOSEN = vars(numba.config)["CPU_FEATURES"]
_FEATURES = get_host_cpu_features() if _CHOSEN is None else _CHOSEN

# The doubles in a vector. AVX-512 holds 32 vectors of eight; AVX2 and NEON hold 16 of four.
LANES = 8 if "+avx512f" in _FEATURES else 4
# A strip has one row in each lane, and is as many vectors as keep the arithmetic units busy.
STRIP = 32 if LANES == 8 else 8

INDEX, INT32 = ir.IntType(64), ir.IntType(32)


def padded(length: int, multiple: int = LANES) -> int:
    return -(-length // multiple) * multiple


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def instruction(returns: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` callable from a kernel; `returns` maps types to its type.

    An argument that is a constant in the kernel reaches `emit` as an `ir.Constant`.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            values = [
                INDEX(kind.literal_value) if isinstance(kind, types.IntegerLiteral) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            result = emit(builder, *values)
            if isinstance(result, list):
                return context.make_tuple(builder, signature.return_type, result)
            return context.get_dummy_value() if result is None else result

        @wraps(emit)
        def typed(_: Any, *kinds: Any) -> Any:
            return returns(*kinds)(*kinds), lower

        return intrinsic(prefer_literal=True)(typed)

    return define


def nothing(*_: Any) -> Any:
    return types.void


def same(*kinds: Any) -> Any:
    """The type of the last vector among the arguments."""
    return [kind for kind in kinds if isinstance(kind, Vector)][-1]


# For writing instructions: these take and give LLVM values.


def call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    kind = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def suffix(kind: Any) -> str:
    return f"v{kind.count}{kind.element.intrinsic_name}"


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(list(lanes)))


def transposed(builder: Any, square: list[Any]) -> list[Any]:
    """The columns of a square whose rows are LANES vectors."""
    for bit in (1 << i for i in range(LANES.bit_length() - 1)):
        low = [LANES + lane - bit if lane & bit else lane for lane in range(LANES)]
        high = [lane + bit for lane in low]
        square = [
            shuffle(builder, square[i & ~bit], square[i | bit], high if i & bit else low)
            for i in range(LANES)
        ]
    return square


def spread(builder: Any, value: Any, kind: Any) -> Any:
    """`value` as a vector of that kind."""
    if isinstance(value, int | float):
        return kind([value] * kind.count)
    if isinstance(value.type, ir.VectorType):
        return value
    if value.type != kind.element:
        convert = builder.sitofp if isinstance(value.type, ir.IntType) else builder.fptrunc
        value = convert(value, kind.element)
    single = builder.insert_element(kind(ir.Undefined), value, INT32(0))
    return shuffle(builder, single, single, [0] * kind.count)


def alike(builder: Any, *values: Any) -> list[Any]:
    kinds = (getattr(value, "type", None) for value in values)
    kind = next(kind for kind in kinds if isinstance(kind, ir.VectorType))
    return [spread(builder, value, kind) for value in values]


def fused(builder: Any, *values: Any) -> Any:
    a, b, c = alike(builder, *values)
    return call(builder, f"llvm.fmuladd.{suffix(a.type)}", a.type, a, b, c)


def place(builder: Any, start: Any, index: Any, lanes: int) -> Any:
    kind = ir.VectorType(start.type.pointee, lanes)
    return builder.bitcast(builder.gep(start, [index]), kind.as_pointer())


def first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    kind = ir.VectorType(INT32, lanes)
    limit = spread(builder, builder.trunc(count, INT32), kind)
    return builder.icmp_signed("<", kind(list(range(lanes))), limit)


def touch(builder: Any, start: Any, index: Any) -> None:
    """Prefetch start[index], which need not exist. An integer `start` is the address of bytes."""
    if isinstance(start.type, ir.IntType):
        start = builder.inttoptr(start, cgutils.voidptr_t)
    byte = builder.bitcast(builder.gep(start, [index]), cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), byte, INT32(0), INT32(3), INT32(1))


# For writing kernels.


@intrinsic
def pointer(_: Any, address: Any, like: Any) -> Any:
    """An address, pointer or array as a pointer to `like`, a scalar type, or to its elements."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if isinstance(address, types.Array):
            data = context.make_array(address)(context, builder, values[0]).data
            return builder.bitcast(data, context.get_value_type(signature.return_type))
        cast = builder.bitcast if isinstance(address, types.CPointer) else builder.inttoptr
        return cast(values[0], context.get_value_type(signature.return_type))

    return types.CPointer(getattr(like, "dtype", like))(address, like), lower


@instruction(nothing)
def keep_rolled(builder: Any) -> None:
    """Stop LLVM from unrolling the loops around this, which makes short ones several times slower.

    It may not add branches around a "convergent" call, and this one compiles to nothing.
    """
    call(builder, "llvm.sideeffect", ir.VoidType()).attributes.add("convergent")


@instruction(nothing)
def prefetch(builder: Any, start: Any, index: Any) -> None:
    touch(builder, start, index)


@instruction(lambda start, _: start)
def at(builder: Any, start: Any, index: Any) -> Any:
    return builder.gep(start, [index])


@intrinsic
def strip_rows(_: Any, start: Any) -> Any:
    """The rows in a strip of the numbers that `start` points to, as a constant."""
    rows = STRIP * 64 // start.dtype.bitwidth
    return types.literal(rows)(start), lambda *_: INDEX(rows)


@instruction(lambda start, _, lanes: Vector(start.dtype, lanes.literal_value))
def load(builder: Any, start: Any, index: Any, lanes: Any) -> Any:
    return builder.load(place(builder, start, index, lanes.constant), align=1)


@instruction(nothing)
def store(builder: Any, start: Any, index: Any, value: Any) -> None:
    """Rounds doubles if `start` points to singles."""
    target = place(builder, start, index, value.type.count)
    if value.type != target.type.pointee:
        value = builder.fptrunc(value, target.type.pointee)
    builder.store(value, target, align=4)


@instruction(lambda start, lanes: Vector(start.dtype, lanes.literal_value))
def zeros(builder: Any, like: Any, lanes: Any) -> Any:
    return spread(builder, 0.0, ir.VectorType(like.type.pointee, lanes.constant))


@instruction(same)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c."""
    return fused(builder, a, b, c)


@instruction(same)
def sqrt(builder: Any, value: Any) -> Any:
    return call(builder, f"llvm.sqrt.{suffix(value.type)}", value.type, value)


@instruction(same)
def if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest, NaN among them."""
    a, b, then, otherwise = alike(builder, a, b, then, otherwise)
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@instruction(lambda *_: types.boolean)
def any_less(builder: Any, a: Any, b: Any) -> Any:
    """Whether a < b in any lane."""
    less = builder.fcmp_ordered("<", *alike(builder, a, b))
    bits = ir.IntType(less.type.count)
    return builder.icmp_unsigned("!=", builder.bitcast(less, bits), bits(0))


@instruction(lambda value: Vector(types.float64, value.lanes))
def as_doubles(builder: Any, value: Any) -> Any:
    """A vector of unsigned integers, converted."""
    return builder.uitofp(value, ir.VectorType(ir.DoubleType(), value.type.count))


@instruction(same)
def head(builder: Any, value: Any, count: Any) -> Any:
    """The first `count` lanes, and zeros after."""
    return builder.select(first_lanes(builder, count, value.type.count), value, value.type(None))


@instruction(lambda value: value.dtype)
def total(builder: Any, value: Any) -> Any:
    """The sum of the lanes."""
    while half := value.type.count // 2:
        halves = (shuffle(builder, value, value, range(i, i + half)) for i in (0, half))
        value = builder.fadd(*halves)
    return builder.extract_element(value, INT32(0))


def _define_operator(function: Callable[..., Any], name: str) -> None:
    @type_callable(function)
    def _(_: Any) -> Any:
        return lambda a, b: same(a, b) if Vector in (type(a), type(b)) else None

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def _(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return getattr(builder, name)(*alike(builder, *values))


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


# `exp` and `log1p`, to about two units in the last place. Numba's own are scalar.

# log 2 in two parts. The first is so short that its products with exponents are exact.
_LOG2_HIGH, _LOG2_LOW = 0.693359375, -2.1219444005469058e-4
_LIFT = 64  # powers of two by which exp scales up and down again, to round subnormals properly


class _Format(NamedTuple):
    bits: int
    fraction: int  # bits after the point
    bias: int  # of the exponent
    underflow: float  # exp of anything less rounds to zero
    exp_terms: int  # of each series, to reach full precision
    log_terms: int


_FORMATS = {"f64": _Format(64, 52, 1023, -746, 14, 11), "f32": _Format(32, 23, 127, -104, 8, 5)}


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value: Any = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        value = fused(builder, value, x, coefficient)
    return value


def _power_of_two(builder: Any, exponent: Any, form: _Format, kind: Any) -> Any:
    """2 to the power held in the low bits of the integers `exponent`."""
    biased = builder.add(exponent, spread(builder, form.bias, exponent.type))
    return builder.bitcast(builder.shl(biased, spread(builder, form.fraction, exponent.type)), kind)


@instruction(same)
def exp(builder: Any, x: Any) -> Any:
    """For x ≤ 0, as 2ⁿ exp(r) with x = n log 2 + r and |r| ≤ (log 2) / 2."""
    kind, form = x.type, _FORMATS[x.type.element.intrinsic_name]
    floor = spread(builder, form.underflow, kind)
    vanishes = builder.fcmp_ordered("<", x, floor)
    x = builder.select(vanishes, floor, x)
    # Adding so large a number rounds to an integer, and leaves n + _LIFT in the low bits.
    rounder = spread(builder, 1.5 * 2.0**form.fraction + _LIFT, kind)
    rounded = fused(builder, x, 1 / math.log(2), rounder)
    n = builder.fsub(rounded, rounder)
    r = fused(builder, n, -_LOG2_LOW, fused(builder, n, -_LOG2_HIGH, x))
    series = _polynomial(builder, r, [1 / math.factorial(i) for i in range(form.exp_terms)])
    exponent = builder.bitcast(rounded, ir.VectorType(ir.IntType(form.bits), kind.count))
    lifted = builder.fmul(series, _power_of_two(builder, exponent, form, kind))
    # A product that underflows is very slow on some processors, and one with zero is not.
    drop = builder.select(vanishes, kind(None), spread(builder, 2.0**-_LIFT, kind))
    return builder.fmul(lifted, drop)


@instruction(same)
def log1p(builder: Any, x: Any) -> Any:
    """For x ≥ 0, as n log 2 + 2 artanh(t) with 1 + x = 2ⁿ (1 + t) / (1 − t) and |t| < 0.172."""
    kind, form = x.type, _FORMATS[x.type.element.intrinsic_name]
    integers, one = ir.VectorType(ir.IntType(form.bits), kind.count), spread(builder, 1, kind)
    bits = builder.bitcast(fused(builder, x, math.sqrt(2), math.sqrt(2)), integers)
    biased = builder.lshr(bits, spread(builder, form.fraction, integers))
    exponent = builder.sub(biased, spread(builder, form.bias, integers))
    power = _power_of_two(builder, exponent, form, kind)
    # 1 + x is never formed, so a tiny x keeps its digits.
    above = builder.fadd(x, builder.fsub(one, power))
    t = builder.fdiv(above, builder.fadd(x, builder.fadd(one, power)))
    series = [2 / (2 * i + 1) for i in range(form.log_terms)]
    rest = builder.fmul(t, _polynomial(builder, builder.fmul(t, t), series))
    n = builder.sitofp(builder.trunc(exponent, ir.VectorType(ir.IntType(32), kind.count)), kind)
    return fused(builder, n, math.log(2), rest)
