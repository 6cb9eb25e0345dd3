"""The primitives for many fits, against their definitions written out a member at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from gpudisc.backends.choice import load
from gpudisc.backends.shared.stacks import Stack, Systems

# Problems, rows, columns, members, the cells' type and the order of their axes in memory.
SHAPES = [
    (1, 9, 1, 1, "f8", "C"),
    (3, 300, 5, 2, "f4", "F"),
    (2, 150, 19, 3, "f8", "C"),
    (1, 20_000, 8, 10, "f8", "C"),
]


def stack_of(problems, rows, columns, members, dtype, order):
    """A stack with an empty part and uneven ones, and each part's z, (P, entries, D)."""
    rng = np.random.default_rng(rows)
    cells = np.asarray(rng.normal(50, size=(problems, rows, columns)), dtype, order)
    entries, bounds = rng.integers(rows, size=2 * rows), np.array([0, 3, 3, rows // 2, 2 * rows])
    stack = Stack(cells, rng.normal(50, size=(problems, columns)), entries, bounds)
    z = np.insert(cells[:, entries] - stack.centre[:, None], 0, 1, axis=2)
    return stack, z, [slice(*bounds[g : g + 2]) for g in range(4)], rng


@pytest.mark.parametrize("kind", ["ones", "weighted", "logistic"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sums_follow_their_definition(shape, kind, backend):
    (stack, z, parts, rng), engine = stack_of(*shape), load(backend)
    problems, entries, terms = z.shape
    members = 1 if kind == "ones" else shape[3]
    weights = (
        np.ones((problems, 1, entries))
        if kind == "ones"
        else rng.random((problems, members, entries))
    )
    positive = rng.integers(2, size=entries, dtype=np.uint8)
    coefficients = rng.normal(size=(problems, 4, members, terms))

    def sums(second):
        if kind == "logistic":
            return engine.stack_logistic(stack, positive, weights, coefficients, second)
        return engine.stack_moments(stack, None if kind == "ones" else weights, second)

    totals, products = sums(True)
    assert sums(False)[1] is None
    assert_allclose(sums(False)[0], totals, atol=1e-9)
    for p, g, b in np.ndindex(problems, 4, members):
        rows, first = z[p, parts[g]], weights[p, b, parts[g]]
        second = first
        if kind == "logistic":
            fitted = expit(rows @ coefficients[p, g, b])
            first, second = first * (fitted - positive[parts[g]]), first * fitted * (1 - fitted)
        assert_allclose(totals[p, g, b], first @ rows, rtol=1e-12, atol=1e-10)
        assert_allclose(products[p, g, b], rows.T * second @ rows, rtol=1e-12, atol=1e-10)


@pytest.mark.parametrize("lines", [1, 3])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_each_part_is_scored_by_its_own_coefficients(shape, lines, backend):
    stack, z, parts, rng = stack_of(*shape)
    coefficients = rng.normal(size=(len(z), 4, shape[3], lines, z.shape[2]))
    scores = load(backend).stack_scores(stack, coefficients, lines > 1)
    for g, part in enumerate(parts):
        values = np.einsum("pbld,pnd->pbln", coefficients[:, g], z[:, part])
        expected = (values**2).sum(axis=2) if lines > 1 else values[:, :, 0]
        assert_allclose(scores[:, :, part], expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize(("d", "taken", "sides"), [(1, 0, 1), (4, 2, 4), (7, 1, 5), (33, 3, 2)])
def test_systems_are_solved_and_one_without_a_factor_spoils_no_other(
    d, taken, sides, whiten, backend
):
    rng = np.random.default_rng(d)
    rows = rng.normal(size=(3, 99, d))
    matrices = rows.mT @ rows
    diagonal = matrices.diagonal(0, 1, 2)[:, None] * (1 + rng.random((3, 5, d)))
    systems = Systems(matrices, rng.normal(size=(3, 5, taken, d)), rng.random((3, 5)), diagonal)
    if d > 1:
        diagonal[1, 2] *= 1e-6
    right = rng.normal(size=(3, 5, sides, d))
    solutions, pivots = load(backend).solve_systems(systems, right, whiten)
    for m, s in np.ndindex(3, 5):
        if d > 1 and (m, s) == (1, 2):
            assert pivots[m, s] == 0
            continue
        matrix = systems.kept[m, s] * (matrices[m] - systems.taken[m, s].T @ systems.taken[m, s])
        np.fill_diagonal(matrix, diagonal[m, s])
        lower = np.linalg.cholesky(matrix)
        expected = np.linalg.solve(lower if whiten else matrix, right[m, s].T).T
        assert_allclose(solutions[m, s], expected, atol=1e-13)
        assert pivots[m, s] == pytest.approx((lower.diagonal() ** 2 / diagonal[m, s]).min())


@pytest.mark.parametrize("units", [1, 7, 5000])
def test_every_backend_draws_the_same_counts(units, backend):
    keys = np.array([0, 5, 2**64 - 1], np.uint64)
    counts = load(backend).draw_counts(keys, units)
    assert (counts.sum(axis=1) == units).all()
    assert_array_equal(counts, load("numpy").draw_counts(keys, units))
