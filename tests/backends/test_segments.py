"""`rank_segments` against a twin that looks at every pair of rows, or at one curve at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gpudisc.backends.choice import load
from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.segments import COUNT, PLANES, Segments, Wanted
from gpudisc.threads import alone

EVERYTHING = Wanted(curve=True, spread=True, placements=True)


def weight_below(scores, weights, of, side):
    order = scores.argsort()
    return np.append(0, weights[order].cumsum())[scores[order].searchsorted(of, side)]


def naive_segment(scores, positive, counts, sampling):
    """One segment's planes and placements."""
    weights = [counts * sampling * ~positive, counts * sampling * positive]
    below, through = (
        np.array([weight_below(scores, w, scores, side) for w in weights])
        for side in ("left", "right")
    )
    placed = np.where(positive, *(below + through) / 2)
    totals = np.sum(weights, axis=1)
    if not totals.all():
        return None, placed
    fp, tp = totals[:, None] - below
    ks = abs(tp / totals[1] - fp / totals[0]).max()
    precision = (weights[1] * tp / np.where(weights[1] > 0, tp + fp, 1)).sum()
    means = np.dot(weights, placed) / totals
    influence = sampling * (placed - means[positive.astype(int)]) / totals.prod()
    terms = sampling > 0, sampling**2, influence**2
    sums = [(counts * term)[rows].sum() for term in terms for rows in (~positive, positive)]
    return [*totals, weights[1] @ placed, ks, precision, *sums], placed


def check(backend, segments):
    found = load(backend).rank_segments(segments, EVERYTHING)
    columns, rows = segments.scores.shape
    assert found.planes.shape == (PLANES, columns, segments.n_segments)
    segment = np.zeros(rows, int) if segments.segment is None else segments.segment
    members = np.split(segment.argsort(), np.bincount(segment).cumsum()[:-1])
    for column in range(columns):
        positive, counts, sampling = (
            np.ones(rows) if values is None else values[column * len(values) // columns]
            for values in (segments.positive, segments.counts, segments.sampling)
        )
        ranks = np.unique(segments.scores[column], return_inverse=True)[1]
        ranks = -ranks if np.broadcast_to(segments.reverse, columns)[column] else ranks
        for number, own in enumerate(members):
            planes, placed = naive_segment(ranks[own], positive[own], counts[own], sampling[own])
            assert_allclose(found.placements[column, own], placed, rtol=1e-11)
            if planes is None:
                assert np.isnan(found.auc[column, number])
            else:
                assert_allclose(found.planes[:, column, number], planes, rtol=1e-9, atol=1e-25)
    for wanted in Wanted(), Wanted(curve=True):
        fewer = load(backend).rank_segments(segments, wanted)
        assert_array_equal(fewer.planes, found.planes[: wanted.planes])
        assert fewer.placements is None
    spread = load(backend).rank_segments(segments, Wanted(spread=True))
    assert_allclose(spread.planes[COUNT:], found.planes[COUNT:], rtol=1e-9, atol=1e-25)


def random_segments(rng, columns, rows, n_segments, dtype, digits, weighted):
    def versions():
        return rng.choice([k for k in range(1, columns + 1) if columns % k == 0]), rows

    scores = (rng.normal(size=(rows, columns)).round(digits) * 100).astype(dtype).T
    segment = (n_segments * rng.random(rows) ** 3).astype(np.uint8 if n_segments < 9 else np.int32)
    return Segments(
        scores if rng.random() < 0.5 else scores.copy(),
        rng.random(versions()) < 0.4,
        segment if n_segments > 1 else None,
        n_segments,
        rng.integers(3, size=versions()).astype(float) if weighted & 1 else None,
        rng.random(versions()).round(1) if weighted & 2 else None,
        rng.random(columns) < 0.5,
    )


@given(
    seed=st.integers(0, 2**32),
    columns=st.sampled_from([1, 2, 6]),
    rows=st.integers(1, 150),
    n_segments=st.sampled_from([1, 2, 5, 20]),
    dtype=st.sampled_from(["float32", "float64", "int32", "int64"]),
    digits=st.sampled_from([0, 1, 9]),
    weighted=st.integers(0, 3),
)
def test_any_small_batch_equals_the_twin(
    backend, seed, columns, rows, n_segments, dtype, digits, weighted
):
    rng = np.random.default_rng(seed)
    check(backend, random_segments(rng, columns, rows, n_segments, dtype, digits, weighted))


@pytest.mark.parametrize(("digits", "weighted"), [(0, 3), (9, 0)])
def test_segments_and_ties_that_span_several_tiles(backend, digits, weighted):
    rng = np.random.default_rng(1)
    check(backend, random_segments(rng, 2, 5000, 4, "float64", digits, weighted))


@pytest.mark.parametrize(
    ("n_segments", "dtype", "digits", "weighted"),
    [(1, "float64", 9, 0), (1, "float32", 0, 3), (8, "int64", 2, 1), (300, "float64", 9, 2)],
)
def test_long_columns_with_large_and_small_segments(
    real_backend, n_segments, dtype, digits, weighted
):
    rng = np.random.default_rng(2)
    segments = random_segments(rng, 2, 230_000, n_segments, dtype, digits, weighted)
    if n_segments > 1:
        segments.segment[rng.random(230_000) < 0.7] = n_segments - 3 * (digits > 2) - 1
    check(real_backend, segments)


@pytest.mark.parametrize("rows", [3000, 140_000])
def test_scores_that_differ_in_their_last_bits_beside_far_ones(real_backend, rows):
    rng = np.random.default_rng(3)
    scores = 1 + rng.integers(rows, size=rows) * 2.0**-52
    scores[:6] = -np.inf, np.inf, 0.0, -0.0, 5e-324, -1e308
    segment = rng.integers(3, size=rows).astype(np.int32)
    check(real_backend, Segments(scores[None], rng.random((1, rows)) < 0.5, segment, 3))


def test_the_extremes_of_each_type_keep_their_order(backend):
    positive = np.array([[0, 1, 0, 1, 1, 0]] * 2, bool)
    for dtype in np.int32, np.int64, np.float32, np.float64:
        if np.dtype(dtype).kind == "i":
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            values = [low, low + 1, -1, 0, high - 1, high]
        else:
            values = [-np.inf, -0.0, 0.0, np.finfo(dtype).smallest_subnormal, np.inf, np.inf]
        scores = np.array([values] * 2, dtype)
        check(backend, Segments(scores, positive, reverse=np.array([False, True])))


def test_a_heavy_segment_does_not_blur_a_light_one(backend):
    rng = np.random.default_rng(4)
    segment = rng.integers(3, size=300).astype(np.int32)
    sampling = rng.random((1, 300)) * np.array([1, 1e-30, 1e-9])[segment]
    positive = rng.random((1, 300)) < 0.5
    check(backend, Segments(rng.random((1, 300)), positive, segment, 3, sampling=sampling))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("nan", [np.nan, -np.nan])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_nan_is_refused(backend, dtype, nan, reverse):
    scores = np.array([[1, 2, 3], [4, nan, 6]], dtype)
    with pytest.raises(NotFinite):
        segments = Segments(scores, np.array([[True, False, True]]), reverse=reverse)
        load(backend).rank_segments(segments, Wanted())


def test_the_number_of_threads_changes_no_bit(real_backend):
    segments = random_segments(np.random.default_rng(5), 1, 300_000, 3, "float64", 3, 3)
    rank = load(real_backend).rank_segments
    assert_array_equal(rank(segments, EVERYTHING).planes, alone(rank, segments, EVERYTHING).planes)
