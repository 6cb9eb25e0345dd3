"""A Numba type that holds one float64 for each of 16 replicates, and the operations on it.

Every replicate walks the same rows in the same order, so with replicates side by side a prefix
sum is one vector addition for each row, and one cache miss serves them all. The vectors are
LLVM's own, which it splits into whatever registers the machine has. No operation is fused or
reordered, so a replicate's result is the same in any lane and on any machine.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

LANES = 16  # more would push a segment's sums out of L1; fewer would leave the walk as the cost
WEAVE = 64  # units that `weave` takes at a time: a cache line from each lane

operation: Any = intrinsic  # whose declared type wrongly wants the typing context from callers

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.DoubleType(), LANES)


class Lanes(types.Type):
    """A float64 or a truth value for each lane."""

    def __init__(self, truth: bool) -> None:
        self.truth = truth
        super().__init__("ReplicateTruths" if truth else "ReplicateFloats")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        truths = ir.VectorType(ir.IntType(1), LANES)
        super().__init__(manager, lanes, truths if lanes.truth else _FLOATS)


floats, truths = Lanes(False), Lanes(True)


def _define(symbol: Any, operands: Lanes, result: Lanes, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: result if a == b == operands else None)
    lower_builtin(symbol, operands, operands)(lambda _, builder, __, args: emit(builder, *args))


_define(operator.add, floats, floats, ir.IRBuilder.fadd)
_define(operator.sub, floats, floats, ir.IRBuilder.fsub)
_define(operator.mul, floats, floats, ir.IRBuilder.fmul)
_define(operator.truediv, floats, floats, ir.IRBuilder.fdiv)
_define(operator.gt, floats, truths, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define(operator.ge, floats, truths, lambda builder, a, b: builder.fcmp_ordered(">=", a, b))
_define(operator.and_, truths, truths, ir.IRBuilder.and_)


def _shuffle(builder: Any, a: Any, b: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT, len(order)), order))


def _address(context: Any, builder: Any, types_: Any, values: Any, vector: Any) -> Any:
    """The address of a vector in a C-ordered array, given the array and its leading indices."""
    (array_type, *index_types), (array, *index) = types_, values
    index = [
        context.cast(builder, *pair, types.intp) for pair in zip(index, index_types, strict=True)
    ]
    index += [context.get_constant(types.intp, 0)] * (array_type.ndim - len(index))
    array = context.make_array(array_type)(context, builder, array)
    shape = cgutils.unpack_tuple(builder, array.shape)
    if len(values) == 2:  # a row of lanes, and knowing its length saves a multiplication
        shape[-1] = context.get_constant(types.intp, LANES)
    item = cgutils.get_item_pointer2(context, builder, array.data, shape, None, "C", index)
    return builder.bitcast(item, vector.as_pointer())


@operation
def load(_: Any, array: Any, row: Any) -> Any:
    """`array[row]` of a C-ordered (rows, LANES) array of float64 or uint8."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_data_type(array.dtype), LANES)
        value = builder.load(_address(context, builder, signature.args, args, vector), align=1)
        return value if vector == _FLOATS else builder.uitofp(value, _FLOATS)

    return floats(array, row), emit


@operation
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """`array[row] = value` in a C-ordered (rows, LANES) array of float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature.args[:2], args[:2], _FLOATS)
        builder.store(args[2], address, align=8)

    return types.void(array, row, floats), emit


@operation
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start to bring `array[row]` into cache. The row may be past the end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature.args, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, _INT(0), _INT(3), _INT(1)])  # read, keep, data

    return types.void(array, row), emit


@operation
def spread(_: Any, number: Any) -> Any:
    """The number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_FLOATS(None), args[0], _INT(0))
        return _shuffle(builder, first, first, [0] * LANES)

    return floats(types.float64), emit


@operation
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    return floats(truths, floats, floats), lambda _, builder, __, args: builder.select(*args)


@operation
def any_lane(_: Any, condition: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(args[0], bits), bits(0))

    return types.boolean(truths), emit


@operation
def weave(_: Any, counts: Any, unit: Any, planes: Any, column: Any) -> Any:
    """`counts[unit:][:WEAVE] = planes[:, column:][:, :WEAVE].T`, in bytes, by perfect shuffles."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        line = ir.VectorType(ir.IntType(8), WEAVE)
        zipped = [i // 2 + i % 2 * WEAVE for i in range(2 * WEAVE)]
        lines = []
        for lane in range(LANES):
            place = args[2], context.get_constant(types.intp, lane), args[3]
            address = _address(context, builder, (planes, types.intp, column), place, line)
            lines.append(builder.load(address, align=1))
        for _ in range(LANES.bit_length() - 1):
            pairs = zip(lines[: LANES // 2], lines[LANES // 2 :], strict=True)
            halves = zipped[:WEAVE], zipped[WEAVE:]
            lines = [_shuffle(builder, a, b, half) for a, b in pairs for half in halves]
        first = _address(context, builder, (counts, unit), args[:2], line)
        for number, value in enumerate(lines):
            builder.store(value, builder.gep(first, [_INT(number)]), align=1)

    return types.void(counts, unit, planes, column), emit
