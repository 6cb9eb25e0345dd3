"""`resample` on every backend, against its naive twin and against the plain backend."""

from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gpudisc.backends.choice import load
from gpudisc.backends.shared.draws import TILE
from gpudisc.backends.shared.resampling import CurveQuery, Reductions
from tests import naive
from tests.backends import naive_resampling as twin

SHARES = np.array([-0.0, 0, 1e-9, 0.1, 0.25, 0.5, 0.5, 0.9, 1 - 1e-9, 1, 1, 1.5])
OBJECTIVES = (1, 1), (-1, -1), (0.1, 0.3), (1, -2), (-1, 2), (0, 1), (1, 0), (0, 0), (0, -1)
EVERYTHING = CurveQuery(True, ((1.0, 1.0), (-1.0, -1.0), (0.3, 0.1)), True, SHARES, "fp")
REQUESTS = {
    "area": CurveQuery(),
    "precision": CurveQuery(precision=True),
    "costs": CurveQuery(objectives=OBJECTIVES),
    "rates": CurveQuery(objectives=OBJECTIVES, rates=True),
    "fp": CurveQuery(probes=SHARES),
    "tp": CurveQuery(probes=SHARES, axis="tp"),
    "vertex": CurveQuery(probes=np.array([0.0, 0, 1, 2, 7, 7, 64, 299, 300, 1e12]), axis="vertex"),
    "band": CurveQuery(probes=np.linspace(0, 1, 100)),
    "everything": EVERYTHING,
}
KINDS = [
    "plain",
    "paired",
    "weighted",
    "weighted ranges",
    "paired weighted",
    "clustered",
    "clustered paired weighted",
    "grouped ranges",
    "grouped paired weighted",
]


def sample(kind, rows, *, share=0.3, levels=None, stratified=False, seed=0):
    """A plan of that kind; scores take about `levels` values, if given, or have no ties."""
    rng = np.random.default_rng([seed, rows])
    y = rng.permutation(rows) < np.clip(round(share * rows), 1, rows - 1)
    scores = rng.normal(size=(3 if "paired" in kind else 1, rows)) + y
    options = {"stratified": stratified, "ranges": kind == "plain" or "ranges" in kind}
    if "weighted" in kind:
        options["weights"] = rng.lognormal(size=rows) * (rng.random(rows) > 0.1)
    if "clustered" in kind:
        options["clusters"] = rng.permutation(rows) % (rows // 3 + 1)
    if "grouped" in kind:
        options["groups"] = rng.choice([1, 2, 5, 700], rows)
    return twin.plan(y, scores if levels is None else np.floor(scores * levels / 6), **options)


def run(backend, plan, request, replicates, seed=7):
    return Reductions.joined(load(backend).resample(plan, request, seed, replicates))


def assert_same(found, expected):
    """FP, TP and vertices are exact; areas and precision may be summed in any order."""
    np.testing.assert_array_equal(found.totals, expected.totals, strict=True)
    np.testing.assert_array_equal(found.best, expected.best, strict=True)
    np.testing.assert_array_equal(found.probes[..., :2], expected.probes[..., :2], strict=True)
    np.testing.assert_allclose(found.area, expected.area, rtol=1e-12, strict=True)
    np.testing.assert_allclose(found.precision, expected.precision, rtol=1e-12, strict=True)
    np.testing.assert_allclose(found.probes[..., 2], expected.probes[..., 2], rtol=1e-12)


def assert_like_twin(backend, plan, request, replicates, seed=7):
    found = run(backend, plan, request, replicates, seed)
    assert_same(found, twin.resample(plan, request, seed, replicates))
    return found


def assert_like_numpy(backend, plan, request, replicates):
    assert_same(run(backend, plan, request, replicates), run("numpy", plan, request, replicates))


@pytest.mark.parametrize("name", REQUESTS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_request_on_every_plan(backend, kind, name):
    assert_like_twin(backend, sample(kind, 300), REQUESTS[name], range(3))
    assert_like_twin(backend, sample(kind, 301, levels=40), REQUESTS[name], range(3))


@pytest.mark.parametrize("kind", KINDS)
def test_stratified_draws(backend, kind):
    assert_like_twin(backend, sample(kind, 200, stratified=True), EVERYTHING, range(5))


@pytest.mark.parametrize("kind", ["plain", "paired"])
def test_stratified_draws_keep_each_class_size(backend, kind):
    found = run(backend, sample(kind, 1000, stratified=True), CurveQuery(), range(9))
    assert (found.totals == [700, 300]).all()


@pytest.mark.parametrize("axis", ["fp", "tp"])
@pytest.mark.parametrize("share", [0.01, 0.99])
@pytest.mark.parametrize("kind", ["plain", "paired weighted", "clustered"])
def test_a_class_may_be_absent_from_a_replicate(backend, kind, share, axis):
    plan = sample(kind, 20, share=share)
    found = assert_like_twin(backend, plan, replace(EVERYTHING, axis=axis), range(20))
    absent = (found.totals == 0).any(axis=-1)
    assert absent.any() and not absent.all()


@pytest.mark.parametrize("rates", [False, True])
@pytest.mark.parametrize("kind", ["ranges", "gathered", "weighted"])
def test_the_first_of_tied_vertices_is_best(backend, kind, rates):
    """Alternating classes make a random walk, which returns to its extremes again and again."""
    rows = np.arange(3000)
    weights = np.full(len(rows), 0.1) if kind == "weighted" else None
    plan = twin.plan(rows % 2, [rows], weights=weights, stratified=True, ranges=kind == "ranges")
    request = CurveQuery(objectives=((1, 1), (-1, -1), (0.1, 0.1), (1 / 3, 1 / 3)), rates=rates)
    assert_like_twin(backend, plan, request, range(6))


@pytest.mark.parametrize("rows", [2, 3, 63, 65, 2 * TILE - 2, 2 * TILE, 2 * TILE + 2, 6 * TILE + 9])
def test_sizes_around_a_tile(backend, rows):
    assert_like_twin(backend, sample("plain", rows, share=0.5), EVERYTHING, range(2))


@pytest.mark.parametrize("kind", ["paired weighted", "clustered"])
def test_gathered_units_over_several_tiles(backend, kind):
    assert_like_twin(backend, sample(kind, 26_000, levels=5000), EVERYTHING, range(1, 2))


@pytest.mark.parametrize("kind", ["plain", "paired weighted", "clustered"])
def test_many_replicates_of_several_tiles(backend, kind):
    assert_like_numpy(backend, sample(kind, 30_000), EVERYTHING, range(40))


@pytest.mark.parametrize("levels", [1e-9, 3, 30, 10_000])
@pytest.mark.parametrize("kind", ["plain", "weighted", "clustered"])
def test_ties_longer_than_a_tile(backend, kind, levels):
    plan = sample(kind, 30_000, levels=levels)
    assert_like_numpy(backend, plan, replace(EVERYTHING, axis="tp"), range(3))


@pytest.mark.parametrize("kind", ["ranges", "gathered"])
@pytest.mark.parametrize("shape", ["constant", "separated", "reversed", "spike"])
def test_extreme_curves(backend, kind, shape):
    rng = np.random.default_rng(0)
    y, noise = rng.random(12_000) < 0.4, rng.random(12_000)
    spike = np.where(abs(noise - 0.5) < 0.4, 0.5, noise)
    score = {"constant": 0 * noise, "separated": noise + y, "reversed": noise - y, "spike": spike}
    plan = twin.plan(y, [score[shape]], ranges=kind == "ranges")
    assert_like_numpy(backend, plan, replace(EVERYTHING, objectives=OBJECTIVES), range(3))


@pytest.mark.parametrize("share", [0.001, 0.999])
@pytest.mark.parametrize("name", ["fp", "tp", "vertex", "everything"])
def test_a_rare_class(backend, share, name):
    assert_like_numpy(backend, sample("plain", 20_000, share=share), REQUESTS[name], range(3))


def test_two_huge_clusters(backend):
    rng = np.random.default_rng(0)
    y, clusters = rng.random(9000) < 0.5, rng.integers(2, size=9000)
    plan = twin.plan(y, [np.round(rng.random(9000), 3)], clusters=clusters)
    assert_like_numpy(backend, plan, EVERYTHING, range(8))


def test_groups_of_billions(backend):
    y, groups = [0, 1, 0, 1, 0, 1], np.array([5, 9, 7, 3, 8, 1]) * 10**9
    plan = twin.plan(y, [[3, 3, 2, 2, 1, 1]], groups=groups, ranges=True)
    assert_like_twin(backend, plan, EVERYTHING, range(5))


@pytest.mark.parametrize("stratified", [False, True])
@pytest.mark.parametrize("most", [30, 10**4, 2**47])
def test_groups_of_every_size_have_the_same_counts_everywhere(backend, most, stratified):
    rng = np.random.default_rng(most)
    groups, y = (most ** rng.random(60)).astype(np.int64), np.arange(60) % 3 == 0
    plan = twin.plan(y, [np.arange(60)], groups=groups, stratified=stratified, ranges=True)
    found, expected = (counts_between(b, plan, range(61), range(70)) for b in (backend, "numpy"))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 1]])
@pytest.mark.parametrize("stratified", [False, True])
def test_a_class_may_be_one_group(backend, y, stratified):
    groups = np.array([400, 7, 90][: len(y)])
    plan = twin.plan(y, [np.arange(len(y))], groups=groups, stratified=stratified, ranges=True)
    assert_like_twin(backend, plan, EVERYTHING, range(5))


@pytest.mark.parametrize("kind", ["plain", "weighted", "grouped ranges"])
def test_more_than_one_full_block(real_backend, kind):
    plan = sample(kind, 2**20 + 70_001, share=0.03)
    assert_like_numpy(real_backend, plan, EVERYTHING, range(2))


@pytest.mark.parametrize(
    "replicates", [range(1), range(5, 22), range(250, 283), range(10**9, 10**9 + 3)]
)
@pytest.mark.parametrize("kind", ["plain", "paired weighted", "grouped ranges"])
def test_replicates_may_start_anywhere(backend, kind, replicates):
    assert_like_twin(backend, sample(kind, 100), EVERYTHING, replicates, seed=2**64 - 1)


def test_no_replicates_give_no_batches(backend):
    assert not list(load(backend).resample(sample("plain", 10), CurveQuery(), 0, range(4, 4)))


@pytest.mark.parametrize("kind", ["plain", "paired weighted", "grouped ranges"])
def test_threads_and_ranges_change_no_bit(real_backend, kind, monkeypatch):
    plan, results = sample(kind, 9000), []
    for threads, cut in ("1", 1), ("2", 37), ("5", 90):
        monkeypatch.setenv("GPUDISC_THREADS", threads)
        parts = [run(real_backend, plan, EVERYTHING, r) for r in (range(cut), range(cut, 101))]
        results.append(vars(Reductions.joined(parts)))
    np.testing.assert_equal(results[0], results[1])
    np.testing.assert_equal(results[0], results[2])


@pytest.mark.parametrize("kind", ["plain", "clustered paired weighted", "grouped ranges"])
def test_threads_that_share_their_counts_change_no_bit(kind, monkeypatch):
    """Numba's way with many millions of rows, brought down to a few thousand."""
    plan = sample(kind, 30_000)
    expected = run("numba", plan, EVERYTHING, range(3, 80))
    monkeypatch.setenv("GPUDISC_THREADS", "5")
    monkeypatch.setattr("gpudisc.backends.numba.bootstrap.packs.HELD_CELLS", 2**21)
    monkeypatch.setattr("gpudisc.backends.numba.bootstrap.packs.CALL_CELLS", 2**15)
    monkeypatch.setattr("gpudisc.backends.numba.bootstrap.packs.TASK_CELLS", 2**20)
    np.testing.assert_equal(vars(run("numba", plan, EVERYTHING, range(3, 80))), vars(expected))


@pytest.mark.parametrize("axis", ["fp", "tp"])
@pytest.mark.parametrize("kind", ["ranges", "gathered"])
def test_ties_of_about_a_power_of_two(backend, kind, axis):
    lengths = [size + step for size in (2, 64, 128, 256, 512) for step in (-1, 0, 1)] * 2
    score = np.repeat(np.arange(len(lengths)), lengths)
    plan = twin.plan(score % 2, [score], ranges=kind == "ranges")
    request = replace(EVERYTHING, probes=np.linspace(0, 1, 100), axis=axis)
    assert_like_twin(backend, plan, request, range(2))


def test_read_only_plans_are_accepted(backend):
    plan = sample("paired weighted", 50)
    for side in (side for walk in plan.walks for side in walk):
        side.units.flags.writeable = side.weights.flags.writeable = False
        side.ends.flags.writeable = False
    assert_like_twin(backend, plan, EVERYTHING, range(2))


@given(
    kind=st.sampled_from(KINDS),
    rows=st.integers(2, 700),
    share=st.floats(0, 1),
    levels=st.none() | st.integers(1, 300),
    stratified=st.booleans(),
    seed=st.integers(0, 2**64 - 1),
    objectives=st.lists(st.tuples(*[st.integers(-30, 30).map(lambda n: n / 10)] * 2), max_size=3),
    rates=st.booleans(),
    probes=st.lists(st.floats(0, 1.1), max_size=4),
    axis=st.sampled_from(["fp", "tp"]),
)
def test_random_plans(backend, objectives, rates, probes, axis, kind, rows, seed, **shape):
    request = CurveQuery(True, tuple(objectives), rates, np.sort(probes), axis)
    assert_like_twin(backend, sample(kind, rows, seed=seed, **shape), request, range(2), seed)


def counts_between(backend, plan, vertices, replicates):
    """(replicates, gaps, 2): the negatives and positives drawn between those vertices."""
    request = CurveQuery(probes=np.array(vertices, float), axis="vertex")
    return np.diff(run(backend, plan, request, replicates).probes[:, 0, :, 0, :2], axis=1)


@pytest.mark.parametrize("stratified", [False, True])
def test_a_tiny_sample_is_exactly_multinomial(real_backend, stratified):
    plan = twin.plan([0, 0, 0, 1, 1], [[5, 4, 3, 2, 1]], stratified=stratified, ranges=True)
    counts = counts_between(real_backend, plan, range(6), range(40_000)).sum(axis=-1)
    seen = Counter(map(tuple, counts.astype(int).tolist()))
    choices = [range(3)] * 3 + [range(3, 5)] * 2 if stratified else [range(5)] * 5
    ways = Counter(tuple(map(picks.count, range(5))) for picks in product(*choices))
    assert set(seen) == set(ways)
    expected = np.array(list(ways.values())) * len(counts) / ways.total()
    assert stats.chisquare([seen[outcome] for outcome in ways], expected).pvalue > 0.001


def test_draws_are_uniform_and_binomial_across_tiles(real_backend):
    rows, replicates = 7 * TILE + 1000, 300
    plan = twin.plan(np.arange(rows) >= 6 * TILE + 300, [-np.arange(rows)], ranges=True)
    vertices = [*range(0, rows, TILE // 2), rows]
    counts = counts_between(real_backend, plan, vertices, range(replicates)).sum(axis=-1)
    sizes = np.diff(vertices)
    assert stats.chisquare(counts.sum(axis=0), sizes * replicates).pvalue > 0.001
    spread = stats.chisquare(counts, sizes, axis=1).statistic
    assert stats.kstest(spread, stats.chi2(len(sizes) - 1).cdf).pvalue > 0.001


@pytest.mark.parametrize("rows", [4999, 10_007])
@pytest.mark.parametrize("kind", ["ranges", "gathered"])
def test_the_spread_of_the_auc_is_delongs(real_backend, kind, rows):
    rng = np.random.default_rng(rows)
    y = rng.random(rows) < 0.1
    score = np.round(rng.normal(size=rows) + y, 1)
    plan = twin.plan(y, [score], stratified=True, ranges=kind == "ranges")
    found = run(real_backend, plan, CurveQuery(), range(2000))
    aucs = found.area[:, 0] / found.totals[:, 0].prod(axis=-1)
    se = naive.delong_variance(y, score) ** 0.5
    assert aucs.std() == pytest.approx(se, rel=0.05)  # three standard errors of 2,000 replicates
    assert aucs.mean() == pytest.approx(naive.auc(y, score), abs=3 * se / 2000**0.5)
