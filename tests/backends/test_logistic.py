import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from gpudisc.backends.choice import load
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.dense import Linear
from tests.backends import blocks
from tests.backends.blocks import LAYOUTS, WIDTHS, assert_close

sandwich_or_not = pytest.mark.parametrize("sandwich", [False, True])


def model_of(d, offset=0.0):
    rng = np.random.default_rng(d)
    return Linear(rng.normal(size=d) + offset, rng.normal(size=(1, d)) / d**0.5, np.array([0.3]))


def check(backend, x, y, model, weights=None, sandwich=False):
    result = load(backend).logistic(x, y, weights, model, sandwich)
    w = np.ones(len(x)) if weights is None else weights
    z = np.column_stack([np.ones(len(x)), x.astype(float) - model.centre])
    odds = z @ np.append(model.offsets, model.weights)
    residual = w * np.where(y == 1, -expit(-odds), expit(odds))
    curvature = residual**2 if sandwich else w * expit(odds) * expit(-odds)
    assert_close(result.loss, w @ np.logaddexp(0, np.where(y == 1, -odds, odds)))
    assert_close(result.gradient, residual @ z)
    assert_close(result.hessian, z.T * curvature @ z)
    np.testing.assert_array_equal(result.hessian, result.hessian.T)


@sandwich_or_not
@pytest.mark.parametrize("d", WIDTHS)
def test_every_width(backend, d, sandwich):
    check(backend, blocks.rows(301, d), blocks.codes(301, 2), model_of(d), None, sandwich)


@pytest.mark.parametrize("n", [1, 2, 7, 63, 257, 1031, 4099])
def test_every_length(backend, n):
    check(backend, blocks.rows(n, 5), blocks.codes(n, 2), model_of(5))


@sandwich_or_not
@pytest.mark.parametrize("d", [1, 8, 33])
def test_weights(backend, d, sandwich):
    x, y = blocks.rows(523, d), blocks.codes(523, 2)
    check(backend, x, y, model_of(d), blocks.weights(523), sandwich)


def test_wide_read_only_codes(backend):
    y, weights = blocks.codes(99, 2).astype(np.int32), blocks.weights(99)
    y.flags.writeable = weights.flags.writeable = False
    check(backend, blocks.rows(99, 3), y, model_of(3), weights)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("d", [3, 19])
def test_every_layout(backend, d, layout, dtype):
    x = blocks.rows(277, d).astype(dtype)
    block = LAYOUTS[layout](x.copy())
    check(backend, block, blocks.codes(277, 2), model_of(d))
    np.testing.assert_array_equal(block, x)


def test_rows_far_from_the_origin(backend):
    check(backend, blocks.rows(301, 4) + 1e9, blocks.codes(301, 2), model_of(4, 1e9))


@sandwich_or_not
def test_huge_log_odds(backend, sandwich):
    check(backend, blocks.rows(301, 4) * 1e3, blocks.codes(301, 2), model_of(4), None, sandwich)


@sandwich_or_not
def test_separated_classes_keep_the_digits_of_a_tiny_loss(backend, sandwich):
    y = blocks.codes(301, 2)
    x = (2.0 * y - 1)[:, None] * (50 + blocks.rows(301, 1))
    check(backend, x, y, Linear(np.zeros(1), np.ones((1, 1)), np.zeros(1)), None, sandwich)


@pytest.mark.parametrize("weight", [0.0, 1.0])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", [(0, 0), (150, 4), (298, 10)])
def test_values_that_are_not_finite_are_refused(backend, place, value, weight):
    x, weights = blocks.rows(299, 11), np.ones(299)
    x[place], weights[place[0]] = value, weight
    with pytest.raises(NotFinite):
        load(backend).logistic(x, blocks.codes(299, 2), weights, model_of(11), False)


@given(st.integers(1, 300), st.integers(1, 40), st.booleans(), st.booleans())
def test_any_shape(backend, n, d, weighted, sandwich):
    weights = blocks.weights(n) if weighted else None
    check(backend, blocks.rows(n, d), blocks.codes(n, 2), model_of(d), weights, sandwich)


@pytest.mark.parametrize(("n", "d"), [(200_003, 3), (20_011, 19), (3001, 270)])
def test_large_blocks(real_backend, n, d):
    check(real_backend, blocks.rows(n, d), blocks.codes(n, 2), model_of(d), blocks.weights(n))
