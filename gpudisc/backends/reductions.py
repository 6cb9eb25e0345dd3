"""The reductions of curves that have been traced in full, as `resampling` defines them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpudisc.backends.resampling import Reductions, Request
from gpudisc.backends.steady import steadily
from gpudisc.inputs.arrays import Array, beside, namespace, to_host


def _along_curves(operation: Callable[..., Array], values: Array) -> Array:
    """One curve is taken flat, since CuPy gives a row of a matrix to a single thread block."""
    return operation(values[0]) if len(values) == 1 else operation(values, axis=1)


@dataclass(frozen=True)
class Traces:
    """FP and TP at every vertex, float64 of shape (curves, vertices), on the host or a device."""

    fp: Array
    tp: Array

    @cached_property
    def area(self) -> Array:
        """The area so far at each vertex."""
        xp = namespace(self.fp)
        area = xp.zeros_like(self.fp)
        strips = xp.add(self.tp[:, 1:], self.tp[:, :-1], out=area[:, 1:])
        strips *= xp.diff(self.fp)
        strips /= 2
        return steadily(lambda strips: _along_curves(xp.cumsum, strips), area).reshape(area.shape)

    def reduce(self, request: Request, out: Reductions, walk: int) -> None:
        """Fill that ordering's place in `out`, which has a replicate for each curve."""
        fp, tp, xp = self.fp, self.tp, namespace(self.fp)
        each = xp.arange(len(fp))[:, None]
        negatives, positives = fp[:, -1:], tp[:, -1:]
        out.totals[:, walk] = to_host(xp.hstack([negatives, positives]))
        out.area[:, walk] = to_host(self.area[:, -1])
        if request.precision:
            flagged = xp.maximum(tp + fp, np.finfo(float).tiny)
            out.precision[:, walk] = to_host(
                _along_curves(xp.sum, xp.diff(tp) * (tp / flagged)[:, 1:])
            )
        for number, (a, b) in enumerate(request.objectives):
            gain, cost = (a * negatives, b * positives) if request.rates else (a, b)
            best = _along_curves(xp.argmax, gain * tp - cost * fp).reshape(-1, 1)
            out.best[:, walk, number] = to_host(xp.hstack([fp[each, best], tp[each, best], best]))
        if len(request.probes):
            before = self.before(request)
            around = xp.stack([before, xp.minimum(before + 1, fp.shape[1] - 1)], -1)
            places = around + each[..., None] * fp.shape[1]
            for part, values in enumerate([fp, tp, self.area]):
                out.probes[:, walk, ..., part] = to_host(values.take(places))

    def before(self, request: Request) -> Array:
        """For each curve and probe, the last vertex that is not past the probe."""
        xp, probes = namespace(self.fp), beside(request.probes, self.fp)
        if request.axis == "vertex":
            return xp.minimum(probes, self.fp.shape[1] - 1).astype(np.int64)[None]
        along = self.fp if request.axis == "fp" else self.tp
        pairs = zip(along, probes * along[:, -1:], strict=True)
        return xp.stack([curve.searchsorted(at, "right") for curve, at in pairs]) - 1
