"""`rank`, `placement_sums`, `placements` and `table`, on every backend."""

import tracemalloc
from dataclasses import astuple
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

from gpudisc.backends.choice import load
from gpudisc.backends.protocol import NotFinite
from gpudisc.inputs.arrays import to_host
from tests import naive

FLOATS = [np.float32, np.float64]
DTYPES = [*FLOATS, np.int32, np.int64]


def tally(scores, positive, reverse, weights=None):
    """The distinct scores from the lowest rank up, each row's level, and each class's weight."""
    distinct, level = np.unique(scores, return_inverse=True)
    if reverse:
        distinct, level = distinct[::-1], len(distinct) - 1 - level
    weights = np.ones(len(scores)) if weights is None else weights
    totals = [np.bincount(level, weights * side, len(distinct)) for side in (~positive, positive)]
    return distinct, level, totals


def placed(level, totals, positive):
    negatives, positives = (total.cumsum() - total / 2 for total in totals)
    return np.where(positive, negatives[level], positives[level])


def check_sums(sums, placements, positive):
    assert sums.wins == placements[positive].sum()
    for spread, u in (sums.negative, placements[~positive]), (sums.positive, placements[positive]):
        mean = u.mean() if len(u) else 0
        assert spread.count == spread.weight == spread.square == len(u)
        assert spread.mean == pytest.approx(mean, rel=1e-13)
        assert spread.scatter == pytest.approx(np.square(u - mean).sum(), rel=1e-11, abs=1e-9)


def check_table(table, distinct, totals):
    assert table.scores.dtype == distinct.dtype
    assert table.negatives.dtype == table.positives.dtype == np.int64
    assert_array_equal(to_host(table.scores), distinct[::-1])
    assert_array_equal(to_host(table.negatives), totals[0][::-1].cumsum())
    assert_array_equal(to_host(table.positives), totals[1][::-1].cumsum())


def check_rows(ordering, level, positive):
    for rows, side in zip(map(to_host, ordering.rows), (~positive, positive), strict=True):
        assert rows.dtype in (np.int32, np.int64)
        assert_array_equal(np.sort(rows), side.nonzero()[0])
        assert (np.diff(level[rows]) >= 0).all()


def check(backend, scores, positive, reverse=False):
    """Every primitive against the tally, with and without row numbers."""
    engine = load(backend)
    distinct, level, totals = tally(scores, positive, reverse)
    expected = placed(level, totals, positive)
    for rows in False, True:
        ordering = engine.rank(scores, positive, reverse, rows)
        assert (ordering.dtype, ordering.reverse) == (scores.dtype, reverse)
        assert (ordering.rows is not None) == rows
        check_sums(engine.placement_sums(ordering), expected, positive)
        check_table(engine.table(ordering), distinct, totals)
    check_rows(ordering, level, positive)
    assert_array_equal(to_host(engine.placements(ordering, None)), expected, strict=True)
    rng = np.random.default_rng(1)
    weights = rng.exponential(size=len(scores)) * (rng.random(len(scores)) < 0.8)
    weights.flags.writeable = False
    expected = placed(level, tally(scores, positive, reverse, weights)[2], positive)
    assert_allclose(to_host(engine.placements(ordering, weights)), expected, rtol=1e-11)


def sample(n, dtype=np.float64, prevalence=0.4):
    rng = np.random.default_rng(n)
    positive = rng.random(n) < prevalence
    return ((rng.normal(size=n) + positive) * 1e6).astype(dtype), positive


def awkward(dtype):
    """Values that a cast, a tolerance, a flush to zero or a careless bit trick would confuse."""
    if dtype in FLOATS:
        info, one = np.finfo(dtype), dtype(1)
        tiny = info.smallest_subnormal
        around_one = [np.nextafter(one, -one), one, np.nextafter(one, one + one)]
        sizes = [0, tiny, 2 * tiny, 3 * tiny, info.smallest_normal, *around_one, info.max, np.inf]
        return np.concatenate([np.array(sizes, dtype), -np.array(sizes, dtype)])
    info = np.iinfo(dtype)
    inexact = 2**53 if dtype is np.int64 else 2**24
    centres = [info.min + 1, -inexact, 0, inexact, info.max - 1]
    return np.array([centre + step for centre in centres for step in (-1, 0, 1)], dtype)


def shaped(shape, n):
    """Scores and labels of a shape that strains a partition, a tile or a merge."""
    scores, positive = sample(n)
    rng = np.random.default_rng(2)
    order = scores.argsort()
    ulps = 1 + rng.integers(0, n // 2, n) * np.finfo(float).eps
    return {
        "constant": lambda: (np.full(n, 0.25), positive),
        "two values": lambda: (np.sign(scores), positive),
        "long ties": lambda: (np.round(scores / 1e6), positive),
        "short ties": lambda: (np.round(scores * n / 3e7), positive),
        "one long tie": lambda: (np.where(abs(scores) < 1e6, 0, scores), positive),
        "sorted": lambda: (scores[order], positive[order]),
        "descending": lambda: (scores[order[::-1]], positive[order[::-1]]),
        "descending with ties": lambda: (np.round(scores[order[::-1]] / 1e6), positive),
        "sorted but for one row": lambda: (
            np.where(np.arange(n) == 2**15 % n, -1e9, scores[order]),
            positive,
        ),
        "saturating": lambda: (1 / (1 + np.exp(-scores / 1e5)), positive),
        "separated": lambda: (scores + 1e9 * positive, positive),
        "rare positives": lambda: sample(n, prevalence=0.001),
        "rare negatives": lambda: sample(n, prevalence=0.999),
        "crowded near 0": lambda: (np.exp(scores / 2e4 - 400), positive),
        "ulps apart": lambda: (ulps, positive),
        "ulps apart, with outliers": lambda: (np.where(abs(scores) < 3e6, ulps, scores), positive),
        "clumps of ulps": lambda: (ulps * np.round(scores / 1e4), positive),
    }[shape]()


SHAPES = [
    "constant",
    "two values",
    "long ties",
    "short ties",
    "one long tie",
    "sorted",
    "descending",
    "descending with ties",
    "sorted but for one row",
    "saturating",
    "separated",
    "rare positives",
    "rare negatives",
    "crowded near 0",
    "ulps apart",
    "ulps apart, with outliers",
    "clumps of ulps",
]


def test_the_tally_agrees_with_comparing_every_pair():
    scores, positive = shaped("long ties", 200)
    weights = np.random.default_rng(0).random(200)
    _, level, totals = tally(scores, positive, False, weights)
    placements = placed(level, totals, positive)
    wins = naive.wins(scores[positive], scores[~positive])
    assert_allclose(placements[positive], wins @ weights[~positive])
    assert_allclose(placements[~positive], weights[positive] @ (1 - wins))


def test_a_case_worked_by_hand(backend):
    engine = load(backend)
    scores = np.array([3, -np.inf, np.inf, 1, 2, np.inf])
    positive = np.array([1, 0, 0, 0, 1, 1], bool)
    ordering = engine.rank(scores, positive, False, True)
    assert to_host(engine.placements(ordering, None)).tolist() == [2, 0, 2.5, 0, 2, 2.5]
    sums = engine.placement_sums(ordering)
    assert sums.wins == 6.5
    assert (sums.negative.scatter, sums.positive.scatter) == pytest.approx((25 / 6, 1 / 6))
    table = engine.table(ordering)
    assert to_host(table.scores).tolist() == [np.inf, 3, 2, 1, -np.inf]
    assert to_host(table.negatives).tolist() == [1, 1, 1, 2, 3]
    assert to_host(table.positives).tolist() == [1, 2, 3, 3, 3]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_in_both_directions(backend, dtype, reverse):
    check(backend, *sample(777, dtype), reverse)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_scores_are_compared_exactly_in_their_own_type(backend, dtype, reverse):
    rng = np.random.default_rng(0)
    check(backend, rng.choice(awkward(dtype), 300), rng.random(300) < 0.5, reverse)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_two_zeros_tie(backend, dtype):
    engine = load(backend)
    scores, positive = np.array([0.0, 0.0, -0.0, -0.0], dtype), np.arange(4) >= 2
    for reverse in False, True:
        ordering = engine.rank(scores, positive, reverse, False)
        assert engine.placement_sums(ordering).wins == 2
        assert len(engine.table(ordering).scores) == 1


@pytest.mark.parametrize("n", [1, 2, 3, 31, 33, 255, 257, 1023, 1025, 4097, 20_011])
def test_sizes_that_are_no_multiple_of_a_tile(backend, n):
    check(backend, *sample(n))


@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_shapes(backend, shape):
    check(backend, *shaped(shape, 5003), reverse=SHAPES.index(shape) % 2 == 1)


@pytest.mark.parametrize("only", [False, True])
def test_a_class_may_be_empty(backend, only):
    check(backend, shaped("short ties", 300)[0], np.full(300, only))


@pytest.mark.parametrize("step", [3, -1, -2])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_strided_read_only_input(backend, dtype, step):
    scores, positive = sample(1500, dtype)
    scores, positive = scores[::step], positive[::step].copy()
    scores.flags.writeable = positive.flags.writeable = False
    check(backend, scores, positive)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("rows", [False, True])
def test_the_ordering_neither_changes_nor_shares_its_input(backend, rows, reverse):
    engine = load(backend)
    scores, positive = sample(500)
    ordering = engine.rank(scores, positive, reverse, rows)
    for given_array, original in zip((scores, positive), sample(500), strict=True):
        assert_array_equal(given_array, original)
    distinct, _, totals = tally(scores, positive, reverse)
    scores[:], positive[:] = 0, False
    check_table(engine.table(ordering), distinct, totals)


@pytest.mark.parametrize("rows", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("dtype", FLOATS)
def test_nan_of_either_sign_is_refused(backend, dtype, sign, rows):
    for row, label, reverse in (0, True, False), (150, False, True), (299, True, True):
        scores, positive = sample(300, dtype)
        scores[row], positive[row] = np.copysign(np.nan, sign), label
        scores[7:9] = np.inf, -np.inf
        with pytest.raises(NotFinite):
            load(backend).rank(scores, positive, reverse, rows)


def test_sums_of_separate_ranges_merge(backend):
    engine = load(backend)
    scores, positive = shaped("short ties", 900)
    low, middle, high = (
        engine.placement_sums(engine.rank(scores[part], positive[part], False, False))
        for part in (scores < -9, (scores >= -9) & (scores < 50), scores >= 50)
    )
    _, level, totals = tally(scores, positive, False)
    for merged in low.below(middle).below(high), low.below(middle.below(high)):
        check_sums(merged, placed(level, totals, positive), positive)


@given(data=st.data(), dtype=st.sampled_from(DTYPES), reverse=st.booleans())
def test_any_scores_and_labels(backend, data, dtype, reverse):
    elements = {"allow_nan": False} if dtype in FLOATS else None
    scores = data.draw(hnp.arrays(dtype, st.integers(1, 60), elements=elements))
    check(backend, scores, data.draw(hnp.arrays(bool, len(scores))), reverse)


@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_shapes_shared_between_threads(real_backend, shape, monkeypatch):
    monkeypatch.setenv("GPUDISC_THREADS", "5")
    check(real_backend, *shaped(shape, 150_001), reverse=SHAPES.index(shape) % 2 == 0)


@pytest.mark.parametrize("dtype", DTYPES)
def test_awkward_values_shared_between_threads(real_backend, dtype, monkeypatch):
    monkeypatch.setenv("GPUDISC_THREADS", "3")
    scores, positive = sample(150_001, dtype)
    scores[::2] = np.random.default_rng(0).choice(awkward(dtype), 75_001)
    check(real_backend, scores, positive)
    if dtype in FLOATS:
        for sign, rows in (1, False), (-1, False), (1, True), (-1, True):
            scores[123_457] = np.copysign(np.nan, sign)
            with pytest.raises(NotFinite):
                load(real_backend).rank(scores, positive, False, rows)


def test_the_thread_count_changes_no_bit(real_backend, monkeypatch):
    engine = load(real_backend)
    scores, positive = shaped("short ties", 400_003)
    weights = np.random.default_rng(0).random(len(scores))
    results = []
    for threads in "1", "2", "16":
        monkeypatch.setenv("GPUDISC_THREADS", threads)
        ordering = engine.rank(scores, positive, False, True)
        placements = to_host(engine.placements(ordering, weights))
        rows = np.concatenate([to_host(part) for part in ordering.rows])
        results.append((astuple(engine.placement_sums(ordering)), placements, rows))
    for result in results[1:]:
        np.testing.assert_equal(result, results[0])


@pytest.mark.parametrize("shape", ["sorted", "descending", "short ties"])
def test_long_strided_input(real_backend, shape):
    scores, positive = shaped(shape, 200_002)
    check(real_backend, scores.astype(np.float32)[::2], positive[::2].copy(), reverse=True)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_sums_take_under_twice_the_bytes_of_the_scores(real_backend, dtype):
    engine = load(real_backend)
    scores, positive = sample(2_000_000, dtype)
    engine.placement_sums(engine.rank(scores, positive, False, False))
    tracemalloc.start()
    engine.placement_sums(engine.rank(scores, positive, False, False))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak + positive.nbytes < 2 * scores.nbytes


def test_many_ties_do_not_overflow_32_bits(real_backend):
    engine = load(real_backend)
    scores = np.repeat([0.0, 1.0, 0.0, 1.0], [30_000, 20_000, 10_000, 40_000])
    sums = engine.placement_sums(engine.rank(scores, np.arange(100_000) >= 50_000, False, False))
    assert sums.wins == 1_750_000_000
    variance = (sums.negative.scatter + sums.positive.scatter) / (50_000**3 * 49_999)
    assert variance == pytest.approx(1 / 499_990, rel=1e-13)


@pytest.mark.parametrize("overlap", [5_000_000, 10])
def test_the_variance_is_right_at_ten_million_rows(real_backend, overlap):
    """Negatives score 0, 1, ..., m − 1, and positives the same raised until `overlap` + ½."""
    engine, m = load(real_backend), 5_000_000
    shuffled = np.arange(m) * 2_654_435_761 % m
    scores = np.column_stack([shuffled, shuffled + (m - overlap + 0.5)]).ravel()
    sums = engine.placement_sums(engine.rank(scores, np.tile([False, True], m), False, False))
    # In each class the placements' distances from the extreme are 0, ..., overlap − 1, then 0s.
    total = overlap * (overlap - 1) // 2
    squares = (overlap - 1) * overlap * (2 * overlap - 1) // 6
    scatter = float(squares - Fraction(total**2, m))
    assert sums.wins == m * m - total
    assert (sums.negative.scatter, sums.positive.scatter) == pytest.approx((scatter,) * 2, 1e-11)


@pytest.mark.parametrize("length", [3, 500, 5000])
def test_ties_of_any_length_at_the_cuts_between_tasks(real_backend, length):
    """Short ties stay with the keys above them, and long ones are a task of their own."""
    rng = np.random.default_rng(length)
    check(real_backend, rng.integers(200_000 // length, size=200_000), rng.random(200_000) < 0.4)
