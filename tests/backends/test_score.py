from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from gpudisc.backends.choice import load
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.dense import Linear, Output, Quadratic
from tests.backends import blocks
from tests.backends.blocks import LAYOUTS, WIDTHS, assert_close

DOUBLE, SINGLE = np.dtype(np.float64), np.dtype(np.float32)
KINDS = ["linear", "quadratic", "shared"]
every_kind = pytest.mark.parametrize("kind", KINDS)
either_precision = pytest.mark.parametrize("dtype", [DOUBLE, SINGLE], ids=str)


def scorer_of(kind, d, values, offset=0.0):
    rng = np.random.default_rng([d, values])
    offsets = rng.normal(size=values)
    if kind == "linear":
        return Linear(rng.normal(size=d) + offset, rng.normal(size=(values, d)) / d**0.5, offsets)
    noise = rng.normal(size=(1 if kind == "shared" else values, d, d))
    factors = (np.tril(noise) + np.eye(d)) / d
    return Quadratic(rng.normal(size=(values, d)) + offset, factors, offsets)


def raw_and_scores(x, scorer):
    x = x.astype(float)
    if isinstance(scorer, Linear):
        raw = (x - scorer.centre) @ scorer.weights.T + scorer.offsets
        return raw, np.column_stack([0 * raw, raw]) if raw.shape[1] == 1 else raw
    factors = np.broadcast_to(scorer.factors, (len(scorer.centres), *scorer.factors.shape[1:]))
    pairs = zip(scorer.centres, factors, strict=True)
    raw = np.column_stack([(((x - centre) @ factor.T) ** 2).sum(1) for centre, factor in pairs])
    return raw, scorer.offsets - raw / 2


def check(backend, x, scorer, outputs=("raw", "proba"), dtype=DOUBLE):
    raw, scores = raw_and_scores(x, scorer)
    error = (1e-13 if dtype == DOUBLE else 1e-5) * max(np.abs(raw).max(), 1)
    for output in outputs:
        result = load(backend).score(x, scorer, output, dtype)
        assert result.flags.c_contiguous
        assert result.dtype == (np.int32 if output == "label" else dtype)
        if output == "label":
            assert result.shape == (len(x),)
            result, expected = scores[np.arange(len(x)), result], scores.max(axis=1)
        else:
            expected = {
                "raw": raw,
                "log_odds": scores[:, -1] - scores[:, 0],
                "proba": softmax(scores, axis=1),
                "log_proba": log_softmax(scores, axis=1),
            }[output]
        assert result.shape == expected.shape
        np.testing.assert_allclose(result, expected, 0, error, err_msg=output)


@every_kind
@pytest.mark.parametrize("d", WIDTHS)
def test_every_width(backend, d, kind):
    check(backend, blocks.rows(141, d), scorer_of(kind, d, 3))


@every_kind
@pytest.mark.parametrize("n", [1, 2, 7, 63, 257, 2053])
def test_every_length(backend, n, kind):
    check(backend, blocks.rows(n, 5), scorer_of(kind, 5, 2), ["proba", "label"])


@either_precision
@pytest.mark.parametrize("output", get_args(Output))
@pytest.mark.parametrize(("kind", "values"), [("linear", 1), *((kind, 2) for kind in KINDS)])
def test_every_output_for_two_classes(backend, kind, values, output, dtype):
    check(backend, blocks.rows(203, 8), scorer_of(kind, 8, values), [output], dtype)


@either_precision
@every_kind
@pytest.mark.parametrize("values", [3, 4, 7, 8, 13, 17, 100])
def test_any_number_of_classes(backend, values, kind, dtype):
    outputs = ["raw", "proba", "log_proba", "label"]
    check(backend, blocks.rows(75, 6), scorer_of(kind, 6, values), outputs, dtype)


@pytest.mark.parametrize("d", [1, 19])
def test_distance_to_one_centre(backend, d):
    check(backend, blocks.rows(75, d), scorer_of("quadratic", d, 1), ["raw"])


@either_precision
@pytest.mark.parametrize("stored", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout(backend, layout, stored, dtype):
    for kind, d in ("linear", 19), ("quadratic", 3):
        x = blocks.rows(139, d).astype(stored)
        block = LAYOUTS[layout](x.copy())
        check(backend, block, scorer_of(kind, d, 3), ["raw"], dtype)
        np.testing.assert_array_equal(block, x)


@either_precision
@every_kind
def test_rows_are_centred_in_double_precision(backend, kind, dtype):
    check(backend, blocks.rows(99, 9) + 1e9, scorer_of(kind, 9, 3, 1e9), dtype=dtype)


@either_precision
@pytest.mark.parametrize("kind", ["quadratic", "shared"])
def test_distances_are_accurate_near_centres_that_are_far_apart(backend, kind, dtype):
    scorer, codes = scorer_of(kind, 5, 3), blocks.codes(99, 3)
    scorer.centres[:] += np.array([[1e9], [-1e9], [0]])
    x = blocks.rows(99, 5) + scorer.centres[codes]
    x[0] = scorer.centres[codes[0]]
    own = np.arange(99), codes
    result = load(backend).score(x, scorer, "raw", dtype)[own]
    assert_close(result, raw_and_scores(x, scorer)[0][own], 1e-13 if dtype == DOUBLE else 1e-5)
    assert result[0] == 0


@either_precision
@pytest.mark.parametrize("values", [1, 2])
def test_tiny_probabilities_and_their_complements_keep_their_digits(backend, values, dtype):
    odds = np.array([0, 1e-9, 0.25, 1, 5, 17, 37, 40, 80, 87, 100, 700, 740, 800, 1e6, 1e30])
    odds = np.concatenate([odds, -odds, np.linspace(-60, 60, 481)]).astype(dtype).astype(float)
    scorer = Linear(np.zeros(1), np.array([[0.0], [1.0]])[-values:], np.zeros(values))
    expected = -np.logaddexp(0, np.column_stack([odds, -odds]).astype(np.longdouble))
    limits = np.finfo(dtype)
    for output, exact in ("log_proba", expected), ("proba", np.exp(expected)):
        result = load(backend).score(odds[:, None], scorer, output, dtype)
        tolerance = 8 if np.finfo(np.longdouble).eps < 1e-18 else 1000
        np.testing.assert_allclose(result, exact, tolerance * limits.eps, limits.tiny)


@every_kind
def test_far_away_rows_have_finite_log_probabilities(backend, kind):
    x, scorer = blocks.rows(67, 4) * 1e6, scorer_of(kind, 4, 3)
    check(backend, x, scorer, ["log_proba", "label"])
    assert_close(load(backend).score(x, scorer, "proba", DOUBLE).sum(axis=1), np.ones(67), 1e-15)


def test_a_class_with_no_prior_has_no_probability(backend):
    scorer = scorer_of("quadratic", 3, 3)
    scorer.offsets[0] = -np.inf
    check(backend, blocks.rows(67, 3), scorer, ["proba", "log_proba", "label"])


def test_ties_go_to_the_first_class(backend):
    x = blocks.rows(40, 2)
    three = Linear(np.zeros(2), np.zeros((3, 2)), np.array([0.0, 1, 1]))
    even = Linear(np.zeros(2), np.zeros((1, 2)), np.zeros(1))
    assert (load(backend).score(x, three, "label", DOUBLE) == 1).all()
    assert (load(backend).score(x, even, "label", DOUBLE) == 0).all()
    check(backend, x, three, ["proba", "log_proba"])


@every_kind
@pytest.mark.parametrize("output", get_args(Output))
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite_are_refused(backend, value, output, kind):
    for place in (0, 0), (66, 10):
        x = blocks.rows(67, 11)
        x[place] = value
        with pytest.raises(NotFinite):
            load(backend).score(x, scorer_of(kind, 11, 2), output, DOUBLE)


def test_a_column_of_no_weight_must_be_finite_too(backend):
    x, scorer = blocks.rows(67, 3), scorer_of("linear", 3, 1)
    x[5, 1], scorer.weights[0, 1] = np.inf, 0
    with pytest.raises(NotFinite):
        load(backend).score(x, scorer, "proba", DOUBLE)


@pytest.mark.parametrize(("dtype", "value"), [(DOUBLE, 1e200), (SINGLE, 1e30)], ids=str)
def test_overflow_is_refused(backend, dtype, value):
    x = blocks.rows(67, 3)
    x[30, 1] = value
    with pytest.raises(NotFinite):
        load(backend).score(x, scorer_of("quadratic", 3, 2), "proba", dtype)


@every_kind
def test_no_row_is_imagined_at_the_origin(backend, kind):
    """Its distance would overflow, so a tile padded with zeros would be refused."""
    check(backend, np.full((3, 2), 1e200), scorer_of(kind, 2, 2, 1e200), ["raw"], SINGLE)


@given(st.integers(1, 150), st.integers(1, 40), st.integers(2, 20), st.sampled_from(KINDS))
def test_any_shape(backend, n, d, values, kind):
    check(backend, blocks.rows(n, d), scorer_of(kind, d, values), ["log_proba"])


@either_precision
@every_kind
@pytest.mark.parametrize(("n", "d", "values"), [(200_003, 3, 2), (9001, 33, 21), (700, 530, 3)])
def test_large_blocks(real_backend, n, d, values, kind, dtype):
    check(real_backend, blocks.rows(n, d), scorer_of(kind, d, values), dtype=dtype)


@every_kind
@pytest.mark.parametrize("values", [1, 3])
@pytest.mark.parametrize("d", [2, 9, 17])
def test_equal_rows_get_equal_scores_wherever_they_stand(backend, kind, values, d):
    """Or rounding would break the ties of a scorecard, and change its AUC."""
    distinct, which = np.random.default_rng(d).normal(size=(7, d)), np.arange(47) % 7
    found = load(backend).score(distinct[which], scorer_of(kind, d, values), "raw", DOUBLE)
    assert (found == found[which]).all()
