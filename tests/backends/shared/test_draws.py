"""The random numbers that every backend shares."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudisc.backends.numpy.bootstrap import unit_counts
from gpudisc.backends.shared.draws import BLOCK_TILES, TILE, Sampling, words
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
    np.testing.assert_array_equal(part.totals, whole.totals[251:530])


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
