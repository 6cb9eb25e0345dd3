"""Products of any width and any number of classes, by `kernels/panels.cu`."""

import numpy as np

from gpudisc.backends.cupy.device import Device
from gpudisc.backends.cupy.kernels import c_type
from gpudisc.backends.cupy.transfer import fetched, upload
from gpudisc.backends.shared.dense import Linear, Scorer
from gpudisc.inputs.arrays import Array
from gpudisc.threads import spans

PANEL = 32
WARPS = 4
THREADS = 32 * WARPS
WAVES = 4  # of warps over the card, so that few stand idle while the last ones finish
SHORTEST, LONGEST = 256, 2**30  # rows in a segment; fewer would be smaller than their panels
BATCH_CELLS = 2**25  # of panels held at once


def _strides(x: Array) -> list[int]:
    return [stride // x.itemsize for stride in x.strides]


class Product:
    """A scorer on the device, which is applied to rows there."""

    def __init__(self, gpu: Device, scorer: Scorer, dtype: np.dtype) -> None:
        self.gpu, self.scorer, self.dtype = gpu, scorer, dtype
        if isinstance(scorer, Linear):
            centres, matrices = scorer.centre, scorer.weights[None]
        else:
            centres, matrices = scorer.centres, scorer.factors
        count, height, d = matrices.shape
        padded = gpu.xp.zeros((count, height + -height % PANEL, d + -d % 4))
        padded[:, :height, :d] = upload(gpu, matrices)
        packed = padded.reshape(count, -1, PANEL, -(-d // 4), 4).swapaxes(2, 3)
        self._model = upload(gpu, centres), gpu.xp.ascontiguousarray(packed), count

    def _launch(self, name: str, x: Array, jobs: int, *results: Array) -> None:
        """With that many warps for each 32 rows."""
        kernel = f"{name}_panels<{c_type(x.dtype)},{c_type(self.dtype)}>"
        given = x, *x.shape, *_strides(x), *self._model, len(self.scorer.offsets), *results
        self.gpu.launch(kernel, -(-jobs * -(-len(x) // PANEL) // WARPS), THREADS, *given)

    def values(self, x: Array) -> Array:
        """The raw values, without a `Linear`'s offsets."""
        m = len(self.scorer.offsets)
        name, jobs = (
            ("linear", -(-m // PANEL)) if isinstance(self.scorer, Linear) else ("quadratic", m)
        )
        self._launch(name, x, jobs, values := self.gpu.xp.empty((len(x), m), self.dtype))
        return values

    def label(self, x: Array, offsets: Array, labels: Array, not_finite: Array) -> None:
        """Fill `labels` with the best of a `Linear`'s values."""
        self._launch("label", x, 1, offsets, labels, not_finite)


def gram(
    gpu: Device,
    x: Array,
    centres: Array,
    edges: np.ndarray,
    *,
    order: Array | None = None,
    weights: Array | None = None,
    residuals: Array | None = None,
    pooled: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """Sums over each class k, whose rows are `order[edges[k]:edges[k + 1]]`, of z = x − centres[k].

    Gives Σ w z z′ as (K, d, d), or (1, d, d) if `pooled`, and Σ (w, r) (z, 1)′ as (K, 2, d + 1).
    """
    xp, d, kernel = gpu.xp, x.shape[1], f"gram_panels<{c_type(x.dtype)}>"
    side = -(-(d + 2) // PANEL)
    panels = side * (side + 1) // 2
    warps = WAVES * WARPS * gpu.resident_blocks(kernel, THREADS)
    length = min(LONGEST, max(SHORTEST, len(x) * panels // warps))
    bounds = np.append(0, (-(-np.diff(edges) // length)).cumsum())
    classes = np.repeat(np.arange(len(centres)), np.diff(bounds))
    starts = edges[classes] + length * (np.arange(len(classes)) - bounds[classes])
    stops = np.minimum(starts + length, edges[classes + 1])
    segments = upload(gpu, np.column_stack([starts, stops, classes]))

    products = xp.zeros((1 if pooled else len(centres), d, d))
    margins = xp.zeros((len(centres), 2, d + 1))
    by_class = upload(gpu, bounds)
    layers = upload(gpu, bounds[[0, -1]]) if pooled else by_class
    for batch in spans(len(classes), max(1, BATCH_CELLS // (panels * PANEL**2))):
        count = batch.stop - batch.start
        parts = xp.empty((count, panels, PANEL, PANEL))
        given = x, d, *_strides(x), order, weights, residuals, centres, segments[batch]
        gpu.launch(kernel, -(-count * panels // WARPS), THREADS, *given, count, panels, parts)
        for sums, firsts, first_row in (products, layers, 0), (margins, by_class, d):
            given = parts, batch.start, count, panels, firsts, len(sums), first_row, *sums.shape[1:]
            gpu.launch("add_panels", -(-sums.size // THREADS), THREADS, *given, sums)
    return fetched(gpu, products), gpu.fetch(margins)
