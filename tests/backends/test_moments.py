import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudisc.backends.choice import load
from gpudisc.backends.protocol import NotFinite
from tests import naive
from tests.backends import blocks
from tests.backends.blocks import LAYOUTS, WIDTHS, assert_close

pooled_or_not = pytest.mark.parametrize("pooled", [False, True])


def check(backend, x, codes, n_classes, weights=None, pooled=False):
    result = load(backend).moments(x, codes, n_classes, weights, pooled)
    count, weight, mean, scatter = naive.moments(x, codes, n_classes, weights)
    assert result.count.dtype == np.int64
    np.testing.assert_array_equal(result.count, count)
    assert_close(result.weight, weight)
    assert_close(result.mean, mean)
    assert_close(result.scatter, scatter.sum(axis=0, keepdims=True) if pooled else scatter)
    np.testing.assert_array_equal(result.scatter, result.scatter.transpose(0, 2, 1))
    return result


@pooled_or_not
@pytest.mark.parametrize("d", WIDTHS)
def test_every_width(backend, d, pooled):
    check(backend, blocks.rows(301, d), blocks.codes(301, 3), 3, None, pooled)


@pytest.mark.parametrize("n", [1, 2, 7, 63, 257, 1031, 4099])
def test_every_length(backend, n):
    check(backend, blocks.rows(n, 5), blocks.codes(n, 2), 2)


@pooled_or_not
@pytest.mark.parametrize("n_classes", [1, 2, 7, 100])
def test_any_number_of_classes(backend, n_classes, pooled):
    check(backend, blocks.rows(701, 4), blocks.codes(701, n_classes), n_classes, None, pooled)


@pooled_or_not
def test_codes_beyond_a_byte(backend, pooled):
    codes = blocks.codes(401, 5).astype(np.int32) * 70
    check(backend, blocks.rows(401, 3), codes, 300, None, pooled)


@pooled_or_not
def test_classes_absent_or_without_weight_are_zero(backend, pooled):
    codes = blocks.codes(211, 3) * 2 + 1
    result = check(backend, blocks.rows(211, 3) + 50, codes, 7, 1.0 * (codes != 3), pooled)
    empty = [0, 2, 3, 4, 6]
    assert not result.mean[empty].any()
    assert pooled or not result.scatter[empty].any()


def test_no_weight_at_all(backend):
    check(backend, blocks.rows(50, 3), blocks.codes(50, 2), 2, np.zeros(50))


@pooled_or_not
@pytest.mark.parametrize("d", [1, 8, 19, 61])
def test_weights(backend, d, pooled):
    check(backend, blocks.rows(523, d), blocks.codes(523, 4), 4, blocks.weights(523), pooled)


def test_rows_of_no_weight_cost_no_precision(backend):
    x, weights = blocks.rows(523, 3), blocks.weights(523)
    x[weights == 0] = 1e12
    check(backend, x, blocks.codes(523, 2), 2, weights)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("d", [3, 19])
def test_every_layout(backend, d, layout, dtype):
    x = blocks.rows(277, d).astype(dtype)
    block = LAYOUTS[layout](x.copy())
    check(backend, block, blocks.codes(277, 3), 3)
    np.testing.assert_array_equal(block, x)


def test_read_only_codes_and_weights(backend):
    codes, weights = blocks.codes(99, 2), blocks.weights(99)
    codes.flags.writeable = weights.flags.writeable = False
    check(backend, blocks.rows(99, 3), codes, 2, weights)


@pooled_or_not
def test_classes_far_from_the_origin_and_from_each_other(backend, pooled):
    codes = blocks.codes(1501, 3)
    offsets = np.array([1e9, -1e9, 0])[codes, None]
    x = blocks.rows(1501, 5) + offsets
    far, near = (load(backend).moments(a, codes, 3, None, pooled) for a in (x, x - offsets))
    # A mean near 1e9 is rounded to 1e-7, which merging passes on to the scatter.
    assert_close(far.scatter, near.scatter, 1e-8)
    assert_close(far.mean, naive.moments(x, codes, 3)[2], 1e-15)


@pooled_or_not
@pytest.mark.parametrize("weighted", [False, True])
def test_a_column_constant_within_classes_is_exact(backend, weighted, pooled):
    x, codes, levels = blocks.rows(1203, 9), blocks.codes(1203, 3), np.array([0.1, 1e9 / 3, -7.7])
    x[:, 4] = levels[codes]
    result = load(backend).moments(x, codes, 3, blocks.weights(1203) if weighted else None, pooled)
    np.testing.assert_array_equal(result.mean[:, 4], levels)
    assert not result.scatter[:, 4].any()


@pooled_or_not
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e200])
@pytest.mark.parametrize("place", [(0, 0), (150, 4), (298, 10)])
def test_values_that_are_not_finite_or_overflow_are_refused(backend, place, value, pooled):
    x = blocks.rows(299, 11)
    x[place] = value
    with pytest.raises(NotFinite):
        load(backend).moments(x, blocks.codes(299, 2), 2, None, pooled)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("others", [0.0, 1.0])
def test_a_row_of_no_weight_must_be_finite_too(backend, others, value):
    x, weights = blocks.rows(99, 3), np.full(99, others)
    x[40, 1], weights[40] = value, 0
    with pytest.raises(NotFinite):
        load(backend).moments(x, blocks.codes(99, 2), 2, weights, False)


@given(st.integers(1, 300), st.integers(1, 40), st.integers(1, 9), st.booleans(), st.booleans())
def test_any_shape(backend, n, d, n_classes, weighted, pooled):
    weights = blocks.weights(n) if weighted else None
    check(backend, blocks.rows(n, d), blocks.codes(n, n_classes), n_classes, weights, pooled)


@pooled_or_not
@pytest.mark.parametrize(
    ("n", "d", "n_classes"), [(200_003, 3, 2), (20_011, 19, 40), (900, 270, 2)]
)
def test_large_blocks(real_backend, n, d, n_classes, pooled):
    x, codes = blocks.rows(n, d), blocks.codes(n, n_classes)
    check(real_backend, x, codes, n_classes, blocks.weights(n) if pooled else None, pooled)


def test_rows_sorted_by_class(real_backend):
    check(real_backend, blocks.rows(150_001, 4), np.sort(blocks.codes(150_001, 5)), 5)


@pooled_or_not
def test_merging_the_parts_of_a_large_block_loses_nothing(real_backend, pooled):
    x, codes = blocks.rows(150_001, 3), np.sort(blocks.codes(150_001, 3))
    x[:, 0], x[:, 1] = x[:, 0] + 1e9, 1e9 / 3
    weights = blocks.weights(150_001)
    weights[:30_000] = 0
    result = load(real_backend).moments(x, codes, 3, weights, pooled)
    scatter = naive.moments(x - [1e9, 1e9 / 3, 0], codes, 3, weights)[3]
    assert_close(result.scatter, scatter.sum(axis=0, keepdims=True) if pooled else scatter, 1e-8)
    assert (result.mean[:, 1] == 1e9 / 3).all()
    assert not result.scatter[:, 1].any()
    x[20_000, 2] = np.inf
    with pytest.raises(NotFinite):
        load(real_backend).moments(x, codes, 3, weights, pooled)
