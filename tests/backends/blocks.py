"""Blocks of rows in the shapes and layouts that the dense primitives must take."""

import numpy as np

WIDTHS = [1, 2, 3, 8, 19, 32, 33, 61, 130]


def _every_other(x):
    spread = np.full((2 * len(x), 3 * x.shape[1]), np.nan, x.dtype)
    spread[::2, 1::3] = x
    return spread[::2, 1::3]


def _padded(x, order):
    padded = np.full((len(x) + 3, x.shape[1] + 2), np.nan, x.dtype, order)
    padded[1:-2, 1:-1] = x
    return padded[1:-2, 1:-1]


def _read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


# The same values, laid out differently. NaN fills the gaps, so a stray read shows.
LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "part of C": lambda x: _padded(x, "C"),
    "part of Fortran": lambda x: _padded(x, "F"),
    "strided": _every_other,
    "reversed rows": lambda x: x[::-1].copy()[::-1],
    "reversed columns": lambda x: x[:, ::-1].copy()[:, ::-1],
    "read-only": _read_only,
}


def rows(n, d, seed=0):
    """Correlated columns of unequal scale and mean."""
    rng = np.random.default_rng([n, d, seed])
    x = rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) / 2
    return x * rng.uniform(0.5, 2, d) + rng.normal(size=d)


def codes(n, n_classes, seed=0):
    return np.random.default_rng([n, seed]).integers(n_classes, size=n).astype(np.uint8)


def weights(n, seed=0):
    """A fifth of them are zero, and so is the first unless it is the only one."""
    rng = np.random.default_rng([n, seed, 1])
    w = rng.uniform(0.1, 3, n) * (rng.random(n) > 0.2)
    w[0] = n == 1
    return w


def assert_close(actual, expected, tolerance=1e-12):
    """Within `tolerance` of the largest expected value, as suits sums whose terms may cancel."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, 0, tolerance * float(np.abs(expected).max()))
