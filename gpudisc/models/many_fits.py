"""LDA, QDA and logistic regression for a whole batch of training sets at once.

The batch is fitted only where the answer is plain: where every matrix is well conditioned, and
Newton's method converges without help. Any other member is marked as not *usual*, and the caller
gives it to the single fit, which alone decides on rank, leaks and separation.

Members lie along two axes (M, S). The S members of a row have the same training rows under
different labels, so their pooled covariances share one total scatter. Coefficients are those of
z = (1, x − centre), and every array lies where the rows do.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpudisc.backends.protocol import Backend
from gpudisc.backends.shared.draws import words
from gpudisc.backends.shared.stacks import Stack, Systems
from gpudisc.inputs.arrays import Array, namespace, to_device_of
from gpudisc.models.covariance import COLLINEAR, is_constant, oas_amount
from gpudisc.models.logistic.standardization import start_trust
from gpudisc.models.moments import class_shares, pooled_shares
from gpudisc.models.options import Options

MOST_CONDITION = 1e6  # the factor by which rounding errors may grow in a usual member
MOST_CANCELLED = 1e3  # a column's squares about the centre, over those about its class means
VARIANCES = 1e-100, 1e100  # between which their squares neither underflow nor overflow
# With a ridge of d × COLLINEAR, any leak that the single fit refuses gives a squared distance of
# at least this between the class means.
LEAKING = 50

MOST_PASSES = 30
TOLERANCE = 1e-11  # of each term's share in the log-odds of a typical row
NEAR = 1e-3  # after so short a step, the last Hessian serves as well as a new one
LONGEST_STEP = 4.0  # in log-odds, for a typical row


@dataclass(frozen=True)
class ManyMoments:
    """The sums of z and z z′ in each class, for M = A × F rows of members.

    Each of A groups has the products of J parts, from which `trains` picks F training sets.
    """

    centre: Array  # (M, 1, d)
    sizes: Array  # (M, S, K): see `class_sizes`
    totals: Array  # (M, S, K, D)
    products: Array  # (A, J, K, D, D). If S > 1, only their sum over the classes has a meaning
    trains: Array  # (F, J), zeros and ones

    @cached_property
    def weight(self) -> Array:
        return self.totals[..., 0]

    @cached_property
    def means(self) -> Array:
        """(M, S, K, d), less the centre, and rounded as a single fit's are."""
        centre = self.centre[:, :, None]
        return self.totals[..., 1:] / self.weight[..., None] + centre - centre

    def covariances(self, shares: Array) -> "Covariances":
        """L sums of the classes' scatters with these `shares` (M, S, L, K), as M × L rows."""
        xp, (groups, parts, k, terms, _) = namespace(shares), self.products.shape
        # Adding the other parts, unlike subtracting from the whole, survives a huge value.
        mix = shares[:, 0].reshape(groups, len(self.trains), -1, 1, k)
        mix = (mix * self.trains[:, None, :, None]).reshape(groups, -1, parts * k)
        raw = (mix @ self.products.reshape(groups, parts * k, -1)).reshape(-1, terms, terms)
        roots = xp.sqrt(shares) / xp.sqrt(self.weight[:, :, None])  # whose ratio might underflow
        taken = roots[..., None] * self.totals[:, :, None, :, 1:]
        taken = taken.reshape(len(raw), -1, k, terms - 1)
        squares = raw.diagonal(axis1=1, axis2=2)[:, None, 1:]
        absent = (squares == 0) & (raw[:, None, 0, 1:] == 0)
        variance = squares + absent - xp.einsum("mskd,mskd->msd", taken, taken)
        cancelled = (squares / variance).max(axis=2)
        centre = self.centre.repeat(shares.shape[2], axis=0) * ~absent
        usual = _is_spread(variance, centre) & (cancelled < MOST_CANCELLED) & ~absent.all(axis=2)
        systems = Systems(raw[:, 1:, 1:], taken, xp.ones(usual.shape), variance)
        return Covariances(systems, absent, cancelled, usual)


def _is_spread(variance: Array, centre: Array) -> Array:
    """Whether every column is far from constant, and from the limits of floating point."""
    clear = ~is_constant(variance**0.5 / MOST_CANCELLED, centre)
    return (clear & (variance > VARIANCES[0]) & (variance < VARIANCES[1])).all(axis=-1)


@dataclass(frozen=True)
class Covariances:
    systems: Systems
    absent: Array  # (M, 1, d): the columns that never leave the centre, and so get no slope
    cancelled: Array  # (M, S): the factor by which the variances have lost digits
    usual: Array  # (M, S)

    def shrunk(self, options: Options, rows: Array) -> Systems:
        amount = options.shrinkage
        if options.is_auto:
            columns = (~self.absent).sum(axis=2)
            amount = oas_amount(self._squared_correlations(), columns, rows)
        return replace(self.systems, kept=self.systems.kept - amount)

    def _squared_correlations(self) -> Array:
        """Σ (T − U′U)ᵢⱼ² vᵢ vⱼ with v = 1 / variance, expanded so as to share T."""
        xp, systems = namespace(self.usual), self.systems
        raw, taken, v = systems.matrices, systems.taken, 1 / systems.diagonal
        scaled = taken * v[:, :, None]
        crossed = (scaled.reshape(len(raw), -1, v.shape[2]) @ raw).reshape(taken.shape)
        inner = xp.einsum("mskd,msld->mskl", scaled, taken)
        return (
            xp.einsum("msd,msd->ms", v @ (raw * raw), v)
            - 2 * xp.einsum("mskd,mskd->ms", crossed, scaled)
            + (inner * inner).sum(axis=(2, 3))
        )

    def solved(self, engine: Backend, systems: Systems, right: Array) -> tuple[Array, Array]:
        """The solutions, and which members are well conditioned."""
        solution, condition = _solved(engine, systems, right)
        return solution, self.usual & (condition * self.cancelled < MOST_CONDITION)

    def discriminants(self, engine: Backend, means: Array, rows: Array) -> tuple[Array, ...]:
        """LDA's slopes without shrinkage; where those are sound; and where no label can leak."""
        gaps, ridge = means[:, :, 1:] - means[:, :, :1], means.shape[3] * COLLINEAR
        slopes, sound = self.solved(
            engine, replace(self.systems, kept=self.systems.kept - ridge), gaps
        )
        near = (slopes * gaps).sum(axis=(2, 3)) * self.cancelled < LEAKING
        few_rows = rows - means.shape[2] < (~self.absent).sum(axis=2)
        return slopes, sound, self.usual & (sound | near | few_rows)


def _solved(engine: Backend, systems: Systems, right: Array) -> tuple[Array, Array]:
    """The solutions, and an estimate of the size of each correlation matrix's inverse.

    The least pivot alone can miss a direction that is spread over many columns, so an irregular
    vector is solved for as well. NaN marks a system that has no solution.
    """
    xp = namespace(right)
    irregular = words(np.uint64(1), np.arange(right.shape[3])) / 2**63 - 1
    probe = xp.sqrt(systems.diagonal[:, :, None]) * to_device_of(right, irregular)
    solution, pivots = engine.solve_systems(systems, xp.concatenate([right, probe], axis=2), False)
    solution[pivots == 0] = np.nan
    size = xp.einsum("msd,msd->ms", solution[:, :, -1], probe[:, :, 0])
    return solution[:, :, :-1], xp.maximum(size, 1 / pivots)


def _pooled(moments: ManyMoments, lost: int) -> Covariances:
    return moments.covariances(pooled_shares(moments.sizes, moments.weight, lost)[:, :, None])


def _log_priors(moments: ManyMoments, options: Options, classes: np.ndarray) -> Array:
    priors = to_device_of(moments.weight, options.class_priors(classes, moments.weight))
    return namespace(priors).log(priors)


def fit_many_lda(
    engine: Backend, moments: ManyMoments, options: Options, classes: np.ndarray, leaks: bool
) -> tuple[Array, Array]:
    """Each class's log-odds against the first, (M, S, K − 1, 1, D); and the usual members.

    Shrinkage hides a leak of the label, so with `leaks` a further solve looks for one.
    """
    xp, means, rows = namespace(moments.sizes), moments.means, moments.sizes.sum(axis=2)
    pooled = _pooled(moments, options.lost)
    gaps = means[:, :, 1:] - means[:, :, :1]
    slopes, usual = pooled.solved(engine, pooled.shrunk(options, rows), gaps)
    if options.shrinkage and leaks:
        usual &= pooled.discriminants(engine, means, rows)[2]
    if options.n_components:
        usual &= options.n_components <= (~pooled.absent).sum(axis=2).clip(0, len(classes) - 1)
    priors = _log_priors(moments, options, classes)
    middle = xp.einsum("mskd,mskd->msk", slopes, means[:, :, 1:] + means[:, :, :1]) / 2
    intercepts = priors[..., 1:] - priors[..., :1] - middle
    return xp.concatenate([intercepts[..., None], slopes], axis=3)[:, :, :, None], usual


def fit_many_qda(
    engine: Backend, moments: ManyMoments, options: Options, classes: np.ndarray, leaks: bool
) -> tuple[Array, Array]:
    """Lines (M, 1, K, D, D) whose squares sum to −2 × each class's score; and the usual members."""
    xp, means, sizes = namespace(moments.sizes), moments.means, moments.sizes
    members, _, k, d = means.shape
    own = class_shares(sizes, moments.weight, options.lost)[..., None] * xp.eye(k)
    common = pooled_shares(sizes, moments.weight, options.lost)[:, :, None]
    each = moments.covariances((1 - options.pooling) * own + options.pooling * common)
    identity = xp.broadcast_to(xp.eye(d), (members * k, 1, d, d))
    columns, pivots = engine.solve_systems(
        each.shrunk(options, sizes.reshape(-1, 1)), identity, True
    )
    size = xp.einsum("msji,msji,msj->ms", columns, columns, each.systems.diagonal)
    usual = each.usual & (pivots > 0) & (size * each.cancelled < MOST_CONDITION)
    usual = (usual & ~each.absent.any(axis=2)).reshape(members, 1, k).all(axis=2)
    if options.shrinkage and leaks:
        usual &= _pooled(moments, options.lost).discriminants(engine, means, sizes.sum(axis=2))[2]
    factors = columns.reshape(members, 1, k, d, d).swapaxes(3, 4)
    offsets = xp.log(factors.diagonal(axis1=3, axis2=4)).sum(axis=3)
    offsets += _log_priors(moments, options, classes)
    lines = xp.zeros((members, 1, k, d + 1, d + 1))
    lines[..., 0, 0] = xp.sqrt(2 * (offsets.max(axis=2, keepdims=True) - offsets))
    lines[..., 1:, :1], lines[..., 1:, 1:] = -(factors @ means[..., None]), factors
    return lines, usual


def logistic_start(engine: Backend, moments: ManyMoments, l2: float) -> tuple[Array, Array]:
    """LDA's coefficients to start from, NaN for an unusual member; and the penalty of each term."""
    xp, means, weight = namespace(moments.sizes), moments.means, moments.weight
    share, gap = weight / weight.sum(axis=2, keepdims=True), means[:, :, 1] - means[:, :, 0]
    pooled = moments.covariances((share / weight)[:, :, None])
    slopes, sound, safe = pooled.discriminants(engine, means, moments.sizes.sum(axis=2))
    slopes = xp.where(sound[..., None], slopes[:, :, 0], 0.0)
    slopes *= start_trust(xp.sqrt((slopes * gap).sum(axis=2)), l2, weight.min(axis=2))[..., None]
    intercept = xp.log(share[..., 1] / share[..., 0]) - (slopes * means.mean(axis=2)).sum(axis=2)
    intercept = xp.where(safe if l2 else sound, intercept, np.nan)[..., None]
    variance = pooled.systems.diagonal + share.prod(axis=2)[..., None] * gap**2
    penalty = xp.concatenate([xp.zeros_like(intercept), l2 * variance], axis=2)
    return xp.concatenate([intercept, slopes], axis=2), penalty


def fit_many_logistic(
    engine: Backend,
    stack: Stack,
    positive: Array,
    weights: Array | None,
    start: Array,
    penalty: Array | float = 0.0,
    tolerance: float = TOLERANCE,
) -> Array:
    """The coefficients (P, G, B, D) of least loss plus ½ Σ penalty × coefficient².

    An infinite penalty leaves a term out. A member that starts with NaN, or does not converge to a
    well-determined point, gives NaN.
    """
    xp, terms = namespace(start), start.shape[3]
    penalty = (xp.zeros_like(start) + penalty).reshape(-1, terms)
    kept = ~xp.isinf(penalty)
    point, penalty = start.reshape(-1, terms) * kept, xp.where(kept, penalty, 0.0)
    result, before = xp.full(point.shape, np.nan), xp.zeros(len(point))
    nothing, ones, fresh = xp.zeros((len(point), 1, 0, terms)), xp.ones((len(point), 1)), True
    for passes in range(MOST_PASSES):
        gradient, products = engine.stack_logistic(
            stack, positive, weights, point.reshape(start.shape), fresh
        )
        if products is not None:
            hessian = products.reshape(-1, terms, terms) * (kept[:, None] & kept[:, :, None])
            curvature = hessian.diagonal(axis1=1, axis2=2)
        if passes == 0:
            absent = (curvature == 0) & (hessian[:, 0] == 0)
            variance = curvature / curvature[:, :1] + absent
            centre = stack.centre.repeat(len(point) // len(stack.centre), axis=0) * ~absent[:, 1:]
            usual = _is_spread(variance[:, 1:], centre) & ~absent[:, 1:].all(axis=1)
            scale, point = xp.sqrt(variance), xp.where(absent, 0.0, point)
        gradient = gradient.reshape(point.shape) * kept + penalty * point
        systems = Systems(hessian, nothing, ones, (curvature + penalty + absent)[:, None])
        step, condition = _solved(engine, systems, gradient[:, None, None])
        step = step[:, 0, 0]
        reach = xp.sqrt(xp.abs((step * gradient).sum(axis=1)) / curvature[:, 0])
        point -= step * (LONGEST_STEP / reach.clip(LONGEST_STEP))[:, None]
        # Under separation the steps never shrink, though the gains do.
        size = xp.abs(step * scale).max(axis=1)
        rate = xp.minimum(size / (before + TOLERANCE**2), 1.0)
        sound = usual & (condition[:, 0] < MOST_CONDITION) & xp.isfinite(size)
        # A new Hessian squares the error, and an old one goes on cutting it at the same rate.
        left = size * (xp.maximum(rate * rate, size) if fresh else rate)
        done = sound & (left < tolerance)
        result = xp.where(done[:, None], point, result)
        going, before = sound & ~done, size
        point = xp.where(going[:, None], point, np.nan)
        # 0 if all are done; 2 if any needs a new Hessian, being far off or slow to close in.
        urgency = int((going * (1 + ((size > NEAR) | ((rate > 0.1) & (passes > 0))))).max())
        if not urgency:
            break
        fresh = urgency > 1
    return result.reshape(start.shape)
