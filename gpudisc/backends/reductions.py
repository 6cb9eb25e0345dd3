"""The reductions of curves that have been traced in full, as `resampling` defines them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from gpudisc.backends.resampling import Reductions, Request
from gpudisc.backends.steady import steadily
from gpudisc.inputs.arrays import Array, beside, namespace, to_host
from gpudisc.threads import parallel_map, spans

STRETCH = 2**16  # steps of a curve at a time, whose temporaries stay in cache


def stretches(like: Array, steps: int) -> list[slice]:
    """Spans of a curve's steps to work on side by side. A device takes them all at once."""
    return spans(steps, STRETCH if namespace(like) is np else steps)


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
        out.totals[:, walk] = to_host(xp.hstack([fp[:, -1:], tp[:, -1:]]))
        parts = parallel_map(partial(self._walk, request), stretches(fp, fp.shape[1] - 1))
        areas, precisions, peaks = zip(*parts, strict=True)
        out.area[:, walk], out.precision[:, walk] = to_host(sum(areas)), to_host(sum(precisions))
        for number, found in enumerate(zip(*peaks, strict=True)):
            heights, vertices = (xp.hstack(column) for column in zip(*found, strict=True))
            best = vertices[each, heights.argmax(axis=1)[:, None]]
            out.best[:, walk, number] = to_host(xp.hstack([fp[each, best], tp[each, best], best]))
        if len(request.probes):
            before = self.before(request)
            around = xp.stack([before, xp.minimum(before + 1, fp.shape[1] - 1)], -1)
            places = around + each[..., None] * fp.shape[1]
            for part, values in enumerate([fp, tp, self.area]):
                out.probes[:, walk, ..., part] = to_host(values.take(places))

    def _walk(self, request: Request, steps: slice) -> tuple[Array, Array, list[tuple[Array, ...]]]:
        """Along those steps: the area, the precision, and each objective's peak and its vertex."""
        xp, vertices = namespace(self.fp), slice(steps.start, steps.stop + 1)
        fp, tp = self.fp[:, vertices], self.tp[:, vertices]
        strips = tp[:, 1:] + tp[:, :-1]
        strips *= xp.diff(fp)
        area, precision, peaks = _along_curves(xp.sum, strips) / 2, 0.0, []
        if request.precision:
            flagged = xp.add(tp[:, 1:], fp[:, 1:], out=strips)
            xp.maximum(flagged, np.finfo(float).tiny, out=flagged)
            shares = xp.divide(tp[:, 1:], flagged, out=strips)
            shares *= xp.diff(tp)
            precision = _along_curves(xp.sum, shares)
        for a, b in request.objectives:
            gain, cost = (a * self.fp[:, -1:], b * self.tp[:, -1:]) if request.rates else (a, b)
            heights = gain * tp
            heights -= cost * fp
            best = _along_curves(xp.argmax, heights).reshape(-1, 1)
            peaks.append((heights[xp.arange(len(fp))[:, None], best], best + steps.start))
        return area, precision, peaks

    def before(self, request: Request) -> Array:
        """For each curve and probe, the last vertex that is not past the probe."""
        xp, probes = namespace(self.fp), beside(request.probes, self.fp)
        if request.axis == "vertex":
            return xp.minimum(probes, self.fp.shape[1] - 1).astype(np.int64)[None]
        along = self.fp if request.axis == "fp" else self.tp
        pairs = zip(along, probes * along[:, -1:], strict=True)
        return xp.stack([curve.searchsorted(at, "right") for curve, at in pairs]) - 1
