"""`exp` and `log1p` on vectors, to about two units in the last place. Numba's own are scalar."""

import math
from typing import Any, NamedTuple

from llvmlite import ir

from gpudisc.backends.numba.vectors import fused, instruction, same, spread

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
