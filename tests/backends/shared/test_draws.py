"""The random numbers that every backend shares."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gpudisc.backends.numpy.bootstrap import unit_counts
from gpudisc.backends.shared.draws import BLOCK_TILES, TILE, Sampling, log_ratio, proposal, words
from tests.backends import naive_resampling as twin


def test_words_are_splitmix64():
    first_outputs_from_zero = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert words(np.uint64(0), np.arange(1, 4)).tolist() == first_outputs_from_zero
    assert [twin.word(0, index) for index in (1, 2, 3)] == first_outputs_from_zero


@given(st.integers(1, 2**31 - 1))
def test_blocks_are_powers_of_two_and_a_rest(units):
    sizes = Sampling((units,), True).sizes.tolist()
    assert sum(sizes) == units
    whole = sizes[:-1] if units % TILE else sizes
    assert all(TILE <= size <= TILE * BLOCK_TILES and size.bit_count() == 1 for size in whole)


def test_no_block_spans_two_runs():
    sampling = Sampling((3 * TILE + 5, TILE), False)
    assert sampling.sizes.tolist() == [2 * TILE, TILE, 5, TILE]
    assert sampling.starts.tolist() == [0, 2 * TILE, 3 * TILE, 3 * TILE + 5]


@pytest.mark.parametrize("groups", [None, np.arange(1, 301)])
def test_a_replicate_does_not_depend_on_the_range_it_is_in(groups):
    sampling = Sampling((100, 200), False, groups)
    whole, part = sampling.draw(3, range(700)), sampling.draw(3, range(251, 530))
    np.testing.assert_array_equal(part.keys, whole.keys[251:530])
    counts = unit_counts(sampling, whole)
    np.testing.assert_array_equal(unit_counts(sampling, part), counts[251:530])


def test_neighbouring_seeds_share_no_keys():
    sampling = Sampling((5, 5), True)
    keys = np.concatenate([sampling.draw(seed, range(500)).keys for seed in range(20)])
    assert len(np.unique(keys)) == len(keys)


def test_only_stratified_draws_keep_each_run_size():
    fixed, free = (Sampling((30, 70), kept).draw(0, range(50)).totals for kept in (True, False))
    assert (fixed == [30, 70]).all()
    assert (free.sum(axis=1) == 100).all() and (free[:, 0] != 30).any()


def test_counts_follow_the_documented_steps():
    sampling = Sampling((7 * TILE + 11, 40), False)
    draws = sampling.draw(1, range(2))
    pairs = zip(draws.keys.tolist(), draws.totals.tolist(), strict=True)
    expected = [twin.unit_counts(sampling, key, totals) for key, totals in pairs]
    assert unit_counts(sampling, draws).tolist() == expected


def drawn_groups(groups, replicates, runs=None):
    sampling = Sampling(runs or (len(groups),), True, np.array(groups))
    return unit_counts(sampling, sampling.draw(0, range(replicates))).astype(np.int64)


def test_a_few_small_groups_are_exactly_multinomial():
    groups = np.array([1, 2, 1, 1, 1])
    seen = Counter(map(tuple, drawn_groups(groups, 200_000).tolist()))
    expected = 200_000 * stats.multinomial.pmf(list(seen), 6, groups / 6)
    assert len(seen) == math.comb(10, 4)
    assert stats.chisquare(list(seen.values()), expected).pvalue > 0.001


@pytest.mark.parametrize(
    "groups",
    [
        [10, 10],
        [9, 11, 10],
        [30, 3, 500, 12, 70],
        [10**6, 10, 4000, 10**5],
        [1, 10**12, 9, 11, 3 * 10**12, 200],
        [2**52, 2**51, 10, 2**51 - 15, 5],
    ],
    ids=str,
)
def test_each_groups_count_is_binomial(groups):
    n, replicates = sum(groups), 100_000
    counts = drawn_groups(groups, replicates)
    assert (counts.sum(axis=1) == n).all()
    for rows, column in zip(groups, counts.T, strict=True):
        spread = math.sqrt(rows * (1 - rows / n))
        edges = np.unique(np.floor(rows + spread * np.linspace(-3.4, 3.4, 60)).clip(0, n - 1))
        # With a trillion rows on each side, the normal's distribution function is within 1e-7.
        law = stats.norm(rows - 0.5, spread) if spread > 1e5 else stats.binom(n, rows / n)
        expected = replicates * np.diff([0, *law.cdf(edges), 1])
        seen = np.bincount(edges.searchsorted(column), minlength=len(expected))
        assert stats.chisquare(seen, expected).pvalue > 1e-4
        if spread > 100:  # no rounding favours even counts
            assert stats.chisquare(np.bincount(column % 8)).pvalue > 1e-4


def test_groups_have_the_multinomials_covariances_within_strata_and_none_between():
    groups, runs = np.random.default_rng(0).choice([1, 6, 40, 900, 10**6], 30), (19, 11)
    counts, stratum = drawn_groups(groups, 20_000, runs), np.repeat([0, 1], runs)
    totals = np.bincount(stratum, groups)
    assert (np.add.reduceat(counts, [0, 19], axis=1) == totals).all()
    expected = np.diag(groups) - np.outer(groups, groups / totals[stratum]) * (
        stratum == stratum[:, None]
    )
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    # A variance has a relative standard error of up to √(3 / 20,000), or 0.012.
    np.testing.assert_allclose(np.cov(counts.T) / scale, expected / scale, atol=0.04)


@given(st.lists(st.integers(1, 2**47), min_size=2, max_size=64), st.data())
def test_the_groups_of_a_stratum_share_exactly_its_rows(groups, data):
    cut = data.draw(st.integers(1, len(groups) - 1))
    counts = drawn_groups(groups, 3, (cut, len(groups) - cut))
    assert counts.min() >= 0
    assert (np.add.reduceat(counts, [0, cut], axis=1) == np.add.reduceat(groups, [0, cut])).all()


BINOMIALS = [(20, 0.5), (21, 0.49), (35, 0.3), (999, 0.0101), (600, 0.45), (10**7, 0.2)]


@pytest.mark.parametrize(("n", "p"), [*BINOMIALS, (2**53, 2e-15), (2**53, 0.37)])
def test_the_log_ratio_is_that_of_the_product_of_successive_odds(n, p):
    mode = math.floor((n + 1) * p)
    for k in {min(max(mode + step, 0), n) for step in (-3000, -9, -1, 0, 1, 7, 300, 3000)}:
        between = range(min(k, mode), max(k, mode))
        exact = math.fsum(math.log((n - i) / (i + 1) * p / (1 - p)) for i in between)
        found = log_ratio(float(n), p, float(k), float(mode))
        tolerance = 2e-15 * (1 + len(between))
        assert found == pytest.approx(exact if k > mode else -exact, rel=1e-14, abs=tolerance)


@pytest.mark.parametrize(("n", "p"), BINOMIALS)
def test_the_hat_covers_the_binomial_and_sure_proposals_lie_under_it(n, p):
    """These two are what make rejection exact."""
    u, v = np.linspace(1e-6, 1 - 1e-6, 2001)[:, None], np.linspace(0.001, 1, 200)
    k, sure, height, mode = proposal(n, p, u, v)
    mass = stats.binom.pmf(k, n, p) / stats.binom.pmf(mode, n, p)
    assert (height[:, -1:] >= mass).all()
    assert sure.any() and (height <= mass)[sure].all()
