"""Components that need only the class moments: Fisher's, Sammon's and the conditional ones.

The work is done in coordinates whose pooled covariance is the identity. A frame is a matrix whose
rows are directions in those coordinates.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import chdtri

from gpudisc.errors import InputError, quoted
from gpudisc.models.covariance import COLLINEAR, collinear, correlation, is_constant, whiten
from gpudisc.models.discriminant.lda import fit_lda
from gpudisc.models.moments import ClassSums
from gpudisc.models.options import Options
from gpudisc.projection.indices.normal import NormalClasses, distance, variances
from gpudisc.projection.search.preparation import extremes
from gpudisc.projection.search.sphere import complement, optimise, unit

EQUAL_CENTRES = 0.999  # the level of the test that means differ


def normal_axes(
    moments: ClassSums, index: str, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`count` components in the columns' units, and the value reached by each."""
    normals = NormalClasses.of(moments.coded.sums)
    _require_regular(normals.within, moments, index, "the classes")
    if index in ("fisher", "t"):
        return fisher_axes(moments, index, count)
    if index in ("kullback", "bhattacharyya"):
        for label, covariance in zip(moments.classes.tolist(), normals.covariances, strict=True):
            _require_regular(covariance, moments, index, f"class {quoted(label)}")
    basis = fit_lda(moments, Options(covariance="mle")).whitener
    whitened = normals.seen_in(basis)
    if index == "sammon":
        frame = sammon_frame(whitened, basis, count)
        return _orthonormal(frame @ basis), whitened.index(index, frame)
    frame, values = conditional_frame(whitened, index, count, rng)
    return frame @ basis, values


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Gram–Schmidt, for what rounding leaves when the columns' units are far apart.

    A QR factorisation would lose the tiny loadings of the large columns.
    """
    for j in range(len(rows)):
        for _ in range(2):
            rows[j] = unit(rows[j] - rows[:j] @ rows[j] @ rows[:j])
    return rows


def fisher_axes(moments: ClassSums, index: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """LDA's axes and then, up to `count` or the rank, others on which the means are all equal."""
    model = fit_lda(moments, Options(covariance="mle"))
    axes = model.scalings.T[:count]
    rest = complement(axes @ model.covariance @ model.whitener.T)[: count - len(axes)]
    values = NormalClasses.of(moments.coded.sums).index(index, axes)
    return np.vstack([axes, rest @ model.whitener]), np.append(values, np.zeros(len(rest)))


def _require_regular(covariance: np.ndarray, moments: ClassSums, index: str, where: str) -> None:
    sd = np.sqrt(abs(covariance.diagonal()))
    columns, fault = np.flatnonzero(is_constant(sd, abs(moments.means).max(axis=0))), "constant"
    if not len(columns):
        columns, fault = collinear(whiten(correlation(covariance, sd))), "collinear"
    if len(columns):
        named = moments.coded.schema.describe(columns)
        raise InputError(
            f'The index "{index}" cannot invert a singular covariance: {named} '
            f"{'are' if len(columns) > 1 else 'is'} {fault} within {where}. "
            'Drop what is redundant, or choose "overlap".'
        )


def conditional_frame(
    normals: NormalClasses, name: str, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Fisher's direction, and then those of greatest mean distance given the earlier ones."""
    if name != "mahalanobis" and _equal_centres(normals):
        ratios, vectors = _eigen(*normals.covariances)
        frame = unit(vectors[np.argsort(-abs(np.log(ratios)), kind="stable")[:count]])
        return frame, normals.index(name, frame)
    frame = along(normals.gap)[None]
    values = [normals.index(name, frame)[0]]
    while len(frame) < count:
        free, laws = complement(frame), _Conditional.given(normals, frame)
        best = laws.best(name, free, rng) @ free
        values.append(laws.index(name, best[None])[0])
        frame = np.vstack([frame, best])
    return frame, np.array(values)


def sammon_frame(normals: NormalClasses, basis: np.ndarray, count: int) -> np.ndarray:
    """Directions of greatest Fisher index, each orthogonal to the others in the columns' units."""
    frame = np.empty((0, len(basis)))
    while len(frame) < count:
        free = complement(frame @ basis @ basis.T)
        frame = np.vstack([frame, along(free @ normals.gap) @ free])
    return frame


def along(vector: np.ndarray) -> np.ndarray:
    """The unit vector along `vector`, or any if that is zero."""
    return unit(vector) if vector.any() else np.eye(len(vector))[0]


def _equal_centres(normals: NormalClasses) -> bool:
    error = np.tensordot(1 / normals.counts, normals.covariances, 1)
    statistic = normals.gap @ np.linalg.solve(error, normals.gap)
    return bool(statistic <= chdtri(len(error), 1 - EQUAL_CENTRES))


def _regular(covariances: np.ndarray) -> np.ndarray:
    """The covariances, if they can be inverted."""
    if np.linalg.eigvalsh(covariances).min() <= COLLINEAR:
        raise InputError(
            "The next component needs the inverse of a singular covariance: a class does not vary "
            'along, or apart from, the earlier ones. Ask for fewer, or choose "overlap".'
        )
    return covariances


def _eigen(top: np.ndarray, bottom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rising λ, and as rows the v, of top v = λ bottom v."""
    root = np.linalg.inv(np.linalg.cholesky(bottom))
    values, vectors = np.linalg.eigh(root @ top @ root.T)
    return values, vectors.T @ root


@dataclass(frozen=True)
class _Conditional:
    """The two laws of x given its earlier projections, averaged over the mixture of those."""

    shares: np.ndarray
    gaps: np.ndarray  # M: v′Mv is the mean squared gap between the conditional means of v′x
    covariances: np.ndarray  # (2, d, d)

    @classmethod
    def given(cls, normals: NormalClasses, frame: np.ndarray) -> "_Conditional":
        across = frame @ normals.covariances
        earlier = _regular(across @ frame.T)
        slopes = np.linalg.solve(earlier, across).mT
        change = slopes[0] - slopes[1]
        offsets = normals.gap - slopes[::-1] @ frame @ normals.gap
        gaps = offsets.T * normals.shares @ offsets
        gaps += change @ np.tensordot(normals.shares, earlier, 1) @ change.T
        return cls(normals.shares, gaps, normals.covariances - slopes @ across)

    def index(self, name: str, directions: np.ndarray) -> np.ndarray:
        gap, first, second = (variances(m, directions) for m in (self.gaps, *self.covariances))
        return distance(name, gap, first, second, self.shares)

    def best(self, name: str, free: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The best unit vector of coordinates in the rows of `free`."""
        gaps, covariances = free @ self.gaps @ free.T, free @ self.covariances @ free.T
        steepest = unit(_eigen(gaps, _regular(np.tensordot(self.shares, covariances, 1)))[1][-1])
        if name == "mahalanobis":
            return steepest
        guesses = np.vstack([steepest, extremes(_eigen(*covariances)[1])])
        return optimise([partial(self.index, name)], free, guesses, rng, maximise=True)
