"""The rows of a projection: X and y as checked input, and as one copy sorted by class.

The indices for normal classes read the moments. All the others read the sorted copy, or a sample
of it in which rare classes are kept. On a GPU the copy stays there, and only samples of a bounded
size come to the host.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NoReturn, TypeAlias

import numpy as np

from gpudisc.backends.protocol import Backend, NotFinite
from gpudisc.errors import InputError, argument
from gpudisc.inputs.arrays import Array, check_aligned, namespace, on_device, to_device_of, to_host
from gpudisc.inputs.blocks import BLOCK_CELLS, Design
from gpudisc.inputs.features import Features, as_features
from gpudisc.inputs.labels.classes import Labels, encode
from gpudisc.inputs.schema import Schema
from gpudisc.inputs.sources import Batch
from gpudisc.models.moments import (
    LARGEST,
    ClassSums,
    batch_moments,
    check_identifiers,
    check_size,
)
from gpudisc.threads import parallel_map, spans

Evaluate: TypeAlias = Callable[[np.ndarray], np.ndarray]
"""An index of fixed data: from (m, d) directions to their m values."""
CENTRE_ROWS = 101


@dataclass(frozen=True)
class ClassRows:
    """Class k is `rows[bounds[k]:bounds[k + 1]]`."""

    rows: Array  # (n, d) C-ordered float64, near the origin
    bounds: np.ndarray  # (K + 1,)
    shares: np.ndarray | None = None  # (n,) each row's share of its class, if they differ

    @classmethod
    def of(cls, classes: list[np.ndarray], shares: np.ndarray | None = None) -> "ClassRows":
        return cls(np.concatenate(classes), np.cumsum([0, *map(len, classes)]), shares)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def slices(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.bounds.tolist())]

    @property
    def classes(self) -> list[Array]:
        return [self.rows[part] for part in self.slices]

    @cached_property
    def codes(self) -> Array:
        """Each row's class, where the rows live."""
        return runs(self.rows, self.bounds)

    def take(self, places: np.ndarray) -> Array:
        return self.rows[to_device_of(self.rows, places)]

    def sample(self, size: int, rng: np.random.Generator, floor: float = 0.25) -> "ClassRows":
        """The rows that `stratified` draws."""
        places, bounds = stratified(self.bounds, size, rng, floor)
        return self if len(places) == len(self.rows) else ClassRows(self.take(places), bounds)

    def placed(self, backend: Backend | None = None) -> "ClassRows":
        """These rows on the backend's GPU if it has one, and otherwise on the host."""
        return replace(self, rows=getattr(backend, "send", to_host)(self.rows))


def runs(like: Array, bounds: np.ndarray) -> Array:
    """k for each place from `bounds[k]` up to `bounds[k + 1]`, where `like` lives."""
    if not on_device(like):
        return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    places = namespace(like).arange(int(bounds[-1]))
    return to_device_of(like, bounds[1:]).searchsorted(places, "right")


def stratified(
    bounds: np.ndarray, size: int, rng: np.random.Generator, floor: float = 0.25
) -> tuple[np.ndarray, np.ndarray]:
    """The places and bounds of about `size` rows, or of all if there are hardly more.

    A rare class keeps at least `floor` of an equal share, so that it is still seen.
    """
    if bounds[-1] <= 1.5 * size:
        return np.arange(bounds[-1]), bounds
    sizes = np.diff(bounds)
    quotas = np.ceil(np.maximum(sizes / bounds[-1], floor / len(sizes)) * size).astype(int)
    places = [bounds[k] + draw(sizes[k], quota, rng) for k, quota in enumerate(quotas)]
    return np.concatenate(places), np.cumsum([0, *map(len, places)])


def draw(total: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """`size` distinct places under `total`, rising: one from each of that many equal stretches."""
    if size >= total:
        return np.arange(total)
    edges = np.linspace(0, total, size + 1).astype(np.int64)
    return rng.integers(edges[:-1], edges[1:])


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom as an index takes it: 0/0 is 0, and positive/0 is infinite."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.where(top == 0, 0.0, top / np.where(top == 0, 1, bottom))


@dataclass(frozen=True)
class LabelledRows:
    design: Design  # with an indicator for every level, as the moments want it
    labels: Labels
    unchecked: Features | None = None  # where to look for NaN, unless every cell is known finite

    def __post_init__(self) -> None:
        check_size(self.design.schema, self.labels.classes, 0)
        check_identifiers(self.design.schema, self.design.rows)

    @classmethod
    def read(cls, X: Any, y: Any) -> "LabelledRows":
        check_aligned(X=X, y=y)
        features = as_features(X)
        if y is None:
            raise InputError("A projection requires y to be passed, but the target y is None.")
        if features.rows == 0:
            raise InputError(f"{argument('X')} is empty. Give at least one row of each class.")
        labels = encode(y, "y", features.rows)
        labels = Labels(labels.classes, to_device_of(features.matrix, labels.codes))
        return cls(features.read(slice(0, features.rows)), labels, features)

    def _refuse_not_finite(self) -> NoReturn:
        if self.unchecked is not None:
            self.unchecked.refuse_not_finite()
        raise InputError(
            f"{argument('X')} has values so large that the arithmetic overflows. Rescale them."
        )

    @cached_property
    def schema(self) -> Schema:
        """The features that directions weigh: text is coded against its first level."""
        return replace(self.design.schema, baseline=self.design.schema.has_text)

    @cached_property
    def _order(self) -> Array:
        """The rows class by class, where X lives."""
        codes = to_device_of(self.design.matrix, self.labels.codes)
        return namespace(codes).argsort(codes, kind="stable")

    @cached_property
    def bounds(self) -> np.ndarray:
        codes = to_device_of(self._order, self.labels.codes)[self._order]
        classes = namespace(codes).arange(len(self.labels.classes), dtype=codes.dtype)
        return np.append(to_host(codes.searchsorted(classes)), len(codes))

    def moments(self, pooled: bool, backend: str) -> ClassSums:
        try:
            moments = batch_moments(Batch(self.design, self.labels, None, None), pooled, backend)
        except NotFinite:
            self._refuse_not_finite()
        assert moments is not None  # which only weights of zero bring about
        moments.check_magnitudes()
        return moments

    def sample(self, size: int) -> ClassRows:
        """About `size` rows on the host, the same ones every time, and not centred."""
        places, bounds = stratified(self.bounds, size, np.random.default_rng(0))
        rows = self._order[to_device_of(self._order, places)]
        return ClassRows(to_host(self.design.under(self.schema).block(rows)), bounds)

    def groups(self) -> ClassRows:
        """One float64 copy of all rows, where X lives."""
        design, xp = self.design.under(self.schema), namespace(self.design.matrix)
        n, d = design.rows, self.schema.width
        # A middle value of each column, not its mean: outliers cannot move it, and whole numbers
        # stay whole, so that a gap of exactly the resolution still counts as one.
        some = design.block(np.linspace(0, n - 1, CENTRE_ROWS).astype(int))
        centre = xp.sort(some, axis=0)[CENTRE_ROWS // 2].astype(float)
        places = xp.empty(n, np.intp)
        places[self._order] = xp.arange(n)
        rows: Array = xp.empty_like(centre, shape=(n, d))

        @np.errstate(invalid="ignore", over="ignore")
        def copy(part: slice) -> bool:
            rows[places[part]] = block = design.block(part) - centre
            return bool(block.min() >= -LARGEST and block.max() <= LARGEST)

        step = n if on_device(centre) else max(64, BLOCK_CELLS // 4 // d)
        if not all(parallel_map(copy, spans(n, step))):
            self._refuse_not_finite()
        return ClassRows(rows, self.bounds)
