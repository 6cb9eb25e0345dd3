"""Many fits by matrix products, wherever the arrays live. On a device these are cuBLAS's."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from gpudisc.backends.numpy.dense import ROUND
from gpudisc.backends.shared.draws import words
from gpudisc.backends.shared.stacks import Stack, Systems
from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import occurrences

SLAB_CELLS, DEVICE_SLAB_CELLS = 2**18, 2**26  # in the largest temporary array


def resident(cells: Array) -> AbstractContextManager[Array]:
    return nullcontext(to_host(cells))


def _slabs(stack: Stack, cells: int) -> Iterator[tuple[Array, Array, Array, Array]]:
    """A run of m entries from each of the g parts that have any left.

    Gives those parts; the entries (g, m), in which a part that ends early repeats its last; which
    of them are real; and their z, (P, g, m, D). The caller needs `cells` numbers for each.
    """
    xp, (problems, _, d) = namespace(stack.cells), stack.cells.shape
    room = DEVICE_SLAB_CELLS if on_device(stack.cells) else SLAB_CELLS
    starts, lengths, done = stack.bounds[:-1], np.diff(stack.bounds), 0
    while len(parts := np.flatnonzero(lengths > done)):
        length = min(room // (problems * len(parts) * cells) + 1, int(lengths.max()) - done)
        length = -(-length // ROUND) * ROUND
        limits = np.stack([parts, starts[parts] + done, stack.bounds[parts + 1]])
        live, first, stop = to_device_of(stack.cells, limits)
        entries = first[:, None] + xp.arange(length)
        real, entries = entries < stop[:, None], xp.minimum(entries, stop[:, None] - 1)
        z = xp.ones((problems, len(parts), length, d + 1))
        z[..., 1:] = stack.cells[:, stack.rows[entries]] - stack.centre[:, None, None]
        yield live, entries, real, z
        done += length


def _weights(weights: Array | None, entries: Array, real: Array) -> Array:
    """A slab's weights, (P or 1, g, B, m)."""
    w = real[None, :, None] * 1.0
    return w if weights is None else w * weights.take(entries, axis=2).swapaxes(1, 2)


def stack_moments(stack: Stack, weights: Array | None, second: bool) -> tuple[Array, Array | None]:
    def factors(_: Array, entries: Array, real: Array, z: Array) -> tuple[Array, Array]:
        return (_weights(weights, entries, real),) * 2

    return _sums(stack, 1 if weights is None else weights.shape[1], second, factors)


def _logistic_terms(
    odds: Array, positive: Array, weights: Array | None, entries: Array, real: Array, second: bool
) -> tuple[Array, Array | None]:
    """The residuals and, if `second`, the curvatures of a slab's log-odds (P, g, B, m)."""
    sign = (1 - 2.0 * positive[entries])[:, None]
    wrong = 1 / (1 + np.exp(-sign * odds))
    w = _weights(weights, entries, real) * wrong
    return w * sign, w * (1 - wrong) if second else None


def stack_logistic(
    stack: Stack,
    positive: Array,
    weights: Array | None,
    coefficients: Array,
    second: bool,
    terms: Callable[..., tuple[Array, Array | None]] = _logistic_terms,
) -> tuple[Array, Array | None]:
    def factors(parts: Array, entries: Array, real: Array, z: Array) -> tuple[Array, Array | None]:
        odds = coefficients[:, parts] @ z.swapaxes(2, 3)
        return terms(odds, positive, weights, entries, real, second)

    return _sums(stack, coefficients.shape[2], second, factors)


@np.errstate(all="ignore")
def _sums(
    stack: Stack, members: int, second: bool, factors: Callable[..., tuple[Array, Array | None]]
) -> tuple[Array, Array | None]:
    """Σ r z and, if `second`, Σ w z z′, where `factors` gives r and w for each of `_slabs`."""
    xp, terms = namespace(stack.cells), stack.cells.shape[2] + 1
    shape = len(stack.cells), len(stack.bounds) - 1, members, terms
    totals, products = xp.zeros(shape), xp.zeros((*shape, terms)) if second else None
    cells = max(members, terms * min(members, terms) if second else terms)
    for parts, entries, real, z in _slabs(stack, cells):
        residual, w = factors(parts, entries, real, z)
        totals[:, parts] += residual @ z
        if products is not None:
            products[:, parts] += _products(z, w)
    return totals, products


def _products(z: Array, w: Array) -> Array:
    """Σ w z z′ for each member. Many members share the rows' outer products."""
    terms = z.shape[-1]
    if w.shape[2] < terms:
        return (z.swapaxes(2, 3)[:, :, None] * w[..., None, :]) @ z[:, :, None]
    left, right = np.triu_indices(terms)
    places = np.empty((terms, terms), np.int64)
    places[left, right] = places[right, left] = np.arange(len(left))
    pairs = z.take(to_device_of(z, left), axis=3) * z.take(to_device_of(z, right), axis=3)
    return (w @ pairs).take(to_device_of(z, places), axis=3)


@np.errstate(all="ignore")
def stack_scores(stack: Stack, coefficients: Array, squared: bool) -> Array:
    problems, _, members, lines, terms = coefficients.shape
    result = namespace(stack.cells).empty((problems, members, len(stack.rows)))
    for parts, entries, _, z in _slabs(stack, max(terms, members * lines)):
        values = coefficients[:, parts].reshape(*z.shape[:2], -1, terms) @ z.swapaxes(2, 3)
        if squared:
            values = (values * values).reshape(*z.shape[:2], members, lines, -1).sum(axis=3)
        result[:, :, entries] = values.swapaxes(1, 2)
    return result


@np.errstate(all="ignore")
def solve_systems(systems: Systems, right: Array, whiten: bool) -> tuple[Array, Array]:
    xp, scale = namespace(right), systems.diagonal**-0.5
    identity = xp.eye(right.shape[-1], dtype=bool)
    matrices = systems.matrices[:, None] * (systems.kept[..., None] * scale)[..., None]
    matrices *= scale[..., None, :]
    if systems.taken.shape[2]:
        taken = systems.taken * (xp.sqrt(systems.kept)[..., None] * scale)[..., None, :]
        matrices -= taken.swapaxes(2, 3) @ taken
    matrices = xp.where(identity, 1.0, matrices)
    lower = _cholesky(matrices.reshape(-1, *identity.shape)).reshape(matrices.shape)
    # cuSOLVER stops at a pivot that is not positive and leaves the rest of the factor unfinished.
    pivots = lower.diagonal(axis1=2, axis2=3).min(axis=2)
    sound = (pivots > 1e-7) & (xp.abs((lower * lower).sum(axis=3) - 1) < 1e-9).all(axis=2)
    solvable = xp.where(sound[..., None, None], lower if whiten else matrices, identity)
    solution = xp.linalg.solve(solvable, (right * scale[..., None, :]).swapaxes(2, 3))
    solution = solution.swapaxes(2, 3) * (1.0 if whiten else scale[..., None, :])
    return solution, xp.where(sound, pivots * pivots, 0.0)


def _cholesky(matrices: Array) -> Array:
    """Each matrix's factor, or zeros. NumPy refuses a whole batch for one that has none."""
    xp, half = namespace(matrices), len(matrices) // 2
    try:
        return xp.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if not half:
            return xp.zeros_like(matrices)
    return xp.concatenate([_cholesky(matrices[:half]), _cholesky(matrices[half:])])


def draw_counts(keys: Array, units: int) -> Array:
    xp = namespace(keys)
    picks = (words(keys[:, None], xp.arange(units)) >> np.uint64(12)) * (units / 2**52)
    cells = picks.astype(np.int64) + units * xp.arange(len(keys))[:, None]
    return occurrences(cells.ravel(), cells.size).reshape(cells.shape).astype(np.float64)
