"""The register tile in which both the sums and the factors spend their time."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpudisc.backends.numba.simd import INDEX, INT32, LANES, Vector, fused, instruction, place
from gpudisc.threads import spans

SIDE = 4  # of a tile
DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


def tile(builder: Any, left: Any, right: Any, gap: Any, length: Any, height: int) -> list[Any]:
    """Σ left[i][k] × right[j][k] over `length` vectors k, for `height` lines i and SIDE lines j."""

    def vector(start: Any, line: int, k: Any) -> Any:
        index = builder.add(builder.mul(gap, INDEX(line)), builder.mul(k, INDEX(LANES)))
        return builder.load(place(builder, start, index, LANES), align=8)

    sums = [cgutils.alloca_once_value(builder, DOUBLES(None)) for _ in range(height * SIDE)]
    for lines in spans(height, LANES // 2):  # as many as the registers hold
        with cgutils.for_range(builder, length) as loop:
            others = [vector(right, j, loop.index) for j in range(SIDE)]
            for i in range(height)[lines]:
                own = vector(left, i, loop.index)
                for other, running in zip(others, sums[i * SIDE :], strict=False):
                    builder.store(fused(builder, own, other, builder.load(running)), running)
    return [builder.load(running) for running in sums]


@instruction(lambda *_: Vector(types.float64, LANES))
def gathered(builder: Any, start: Any, offsets: Any) -> Any:
    """The cells that lie `offsets[lane]` bytes after `start`, as doubles."""
    vector = ir.VectorType(start.type.pointee, LANES)(None)
    for lane in range(LANES):
        offset = builder.load(builder.gep(offsets, [INDEX(lane)]))
        cell = cgutils.pointer_add(builder, start, offset)
        vector = builder.insert_element(vector, builder.load(cell, align=1), INT32(lane))
    return builder.fpext(vector, DOUBLES)
