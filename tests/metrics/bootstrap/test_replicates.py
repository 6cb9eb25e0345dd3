"""Replicates against refits, the draws that a seed gives, and executors."""

import io
import multiprocessing
import pickle
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import average_precision_score

import gpudisc as gd
from gpudisc.backends import choice
from gpudisc.backends.numpy.bootstrap import unit_counts
from gpudisc.metrics.bootstrap.replicates import make_plan, seed_of_draws
from tests import naive
from tests.metrics.samples import (
    DESIGNS,
    SCORE6,
    Y6,
    binormal,
    designs,
    partial_area,
    rates,
)


def everything(bootstrap):
    """The replicates of each statistic, as columns."""
    estimates = (
        bootstrap.auc(),
        bootstrap.ks(),
        bootstrap.average_precision(),
        bootstrap.partial_auc(sensitivity=(0.6, 0.9)),
        bootstrap.sensitivity([0.9, 0.5]),
        bootstrap.specificity(0.8),
        bootstrap.specificity(threshold=[1, 0.2]),
        bootstrap.best_threshold(cost_fn=2.7183),
    )
    return np.column_stack([estimate.replicates for estimate in estimates])


def refitted(y, score, w):
    y, score, w = y[w > 0], score[w > 0], w[w > 0]
    fpr, tpr = rates(y, score, w)
    fp, tp = naive.curve(y, score, w)
    return [
        naive.auc(y, score, w),
        abs(tpr - fpr).max(),
        average_precision_score(y, score, sample_weight=w),
        partial_area(tpr, 1 - fpr, 0.6, 0.9),
        *(tpr[fpr <= most + 1e-9].max() for most in (0.1, 0.5)),
        1 - fpr[tpr >= 0.8 - 1e-9].min(),
        *(np.average(score[~y] < t, weights=w[~y]) for t in (1, 0.2)),
        [np.inf, *np.unique(score)[::-1]][(2.7183 * tp - fp).argmax()],
    ]


def row_weights(curve, y, score, options, seed, replicates):
    """Each row's weight in each unstratified replicate, from the counts of the plan's units."""
    plan = make_plan([curve._ranked], False)
    sampling, seed = plan.sampling, seed_of_draws(seed, curve._ranked, plan)
    drawn = unit_counts(sampling, sampling.draw(seed, range(replicates)))
    w, c = options.get("sample_weight", 1.0), options.get("counts", np.ones(len(y), int))
    if "cluster" in options:
        return drawn[:, np.unique(options["cluster"], return_inverse=True)[1]] * c * w
    order = np.lexsort((np.arange(len(y)) if "sample_weight" in options else -score, y))
    if sampling.groups is None:
        drawn = np.add.reduceat(drawn, c[order].cumsum() - c[order], axis=1)
    return drawn[:, order.argsort()] * w


@pytest.mark.parametrize("design", DESIGNS)
def test_each_replicate_is_the_statistic_of_its_resample(design, backend):
    y, score, _ = binormal(60, digits=None if design == "large counts" else 1)
    options = designs(60)[design]
    curve = gd.roc(y, score, backend=backend, **options)
    bootstrap = curve.bootstrap(8, rng=3, stratified=False)
    weights = row_weights(curve, y, score, options, bootstrap.seed, 8)
    assert everything(bootstrap) == approx(np.array([refitted(y, score, w) for w in weights]))


@pytest.mark.parametrize("design", ["plain", "weights", "clusters"])
def test_one_seed_gives_the_same_replicates_everywhere(design, real_backend, monkeypatch):
    y, a, b = binormal(9001, digits=2)

    def replicates(backend):
        both = gd.compare(y, {"a": a, "b": b}, backend=backend, **designs(9001)[design])
        paired = both.bootstrap(20, rng=5).pair("a", "b").replicates
        return np.column_stack([everything(both.curves["a"].bootstrap(20, rng=5)), paired])

    found = replicates(real_backend)
    monkeypatch.setenv("GPUDISC_THREADS", "1")
    assert found == approx(replicates("numpy"), rel=1e-10)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_curves_of_a_comparison_draw_the_same_rows(design, backend):
    y, a, b = binormal(60, digits=1)
    both = gd.compare(y, {"a": a, "b": b, "c": a * b}, backend=backend, **designs(60)[design])
    a, b = (both.curves[name].bootstrap(8, rng=0).auc().replicates for name in "ab")
    assert a - b == approx(both.bootstrap(8, rng=0).pair("a", "b").replicates)


@pytest.mark.parametrize("compared", [False, True])
@pytest.mark.parametrize("design", DESIGNS)
def test_curves_of_different_data_draw_independently(design, compared):
    y, found = np.arange(400) < 100, []
    for month in range(2):
        noise = np.random.default_rng(month).normal(size=400)
        score = y + np.concatenate([np.sort(noise[y]), np.sort(noise[~y])])
        curve = gd.roc(y, score, **designs(400)[design])
        if compared:
            curve = gd.compare(y, {"a": score, "b": -score}, **designs(400)[design]).curves["a"]
        found.append(curve.bootstrap(400, rng=0).auc().replicates)
    assert abs(np.corrcoef(found)[0, 1]) < 0.2  # four standard errors


@pytest.mark.parametrize("compared", [False, True])
def test_tables_of_the_same_grades_draw_independently(compared):
    y, grade, found = [0, 0, 0, 1, 1, 1], np.array([1, 2, 3] * 2), []
    for counts in [900, 250, 40, 20, 45, 60], [895, 250, 45, 25, 40, 60]:
        curve = gd.roc(y, grade, counts=counts)
        if compared:
            curve = gd.compare(y, {"a": grade, "b": -grade}, counts=counts).curves["a"]
        found.append(curve.bootstrap(400, rng=0).auc().replicates)
    assert abs(np.corrcoef(found)[0, 1]) < 0.2


def test_the_draws_depend_on_the_ranks_alone():
    y, a, b = binormal(100)
    curves = gd.roc(y, a), gd.roc(y, np.exp(a)), gd.roc(y, -a, direction="lower")
    assert len({tuple(curve.bootstrap(20, rng=0).auc().replicates) for curve in curves}) == 1
    pairs = (gd.compare(y, {"a": s, "b": b}).bootstrap(20, rng=0) for s in (a, np.exp(a)))
    assert len({tuple(each.pair("a", "b").replicates) for each in pairs}) == 1


def test_the_distribution_on_a_tiny_sample_is_the_exact_one(real_backend):
    draws = product(product(SCORE6[:3], repeat=3), product(SCORE6[3:], repeat=3))
    exact = Counter(int(naive.wins(high, low).sum()) for low, high in draws)
    replicates = gd.roc(Y6, SCORE6, backend=real_backend).bootstrap(20_000, rng=0).auc().replicates
    found = Counter(np.rint(9 * replicates).astype(int).tolist())
    assert set(found) == set(exact)
    expected = [20_000 * exact[wins] / 3**6 for wins in found]
    assert stats.chisquare(list(found.values()), expected).pvalue > 0.001


@pytest.mark.parametrize(("design", "digits"), [*((d, 1) for d in DESIGNS), ("plain", 0)])
def test_the_spread_matches_delongs(design, digits):
    y, a, b = binormal(10_007, digits=digits)
    both = gd.compare(y, {"a": a, "b": b}, **designs(10_007)[design])
    curve = both.curves["a"]
    # A deviation from 1000 replicates is good to 2.2%.
    assert curve.bootstrap(1000, rng=0).auc().se == approx(curve.delong().se, rel=0.08)
    assert both.bootstrap(1000, rng=0).pair("a", "b").se == approx(both.pair("a", "b").se, rel=0.08)


def test_counts_give_the_replicates_of_repeated_rows(backend):
    y, score, _ = binormal(40, digits=1)
    counts = designs(40)["counts"]["counts"]
    rows = gd.roc(np.repeat(y, counts), np.repeat(score, counts), backend=backend)
    found = everything(gd.roc(y, score, counts=counts, backend=backend).bootstrap(10, rng=0))
    assert found == approx(everything(rows.bootstrap(10, rng=0)))


def test_counts_of_billions(backend):
    curve = gd.roc(Y6, SCORE6, counts=[10**10] * 6, backend=backend)
    assert curve.bootstrap(400, rng=0).auc(method="bca").se == approx(curve.delong().se, rel=0.15)


def test_a_replicate_without_a_class_is_drawn_again(backend):
    curve = gd.roc([0, 0, 1, 1], [1, 3, 2, 4], backend=backend)
    estimate = curve.bootstrap(700, rng=0, stratified=False).auc()
    assert len(estimate.replicates) == 700
    assert estimate.redrawn == approx(100, abs=40)  # one draw in eight lacks a class
    assert estimate.replicates.mean() == approx(0.75, abs=0.05)
    assert curve.bootstrap(100, rng=0).auc().redrawn == 0


def test_what_is_stratified_by_default():
    y, score, _ = binormal(100)
    bootstrap = gd.roc(y, score).bootstrap(20, rng=0)
    assert (
        "stratified" in bootstrap.auc().method and "stratified" in bootstrap.best_threshold().method
    )
    clustered = gd.roc(y, score, cluster=np.arange(100) // 2).bootstrap(20, rng=0)
    for estimate in bootstrap.average_precision(), bootstrap.best_threshold(2), clustered.auc():
        assert "stratified" not in estimate.method


def test_clusters_of_one_class_may_be_stratified(backend):
    y, score, _ = binormal(50)
    clustered = gd.roc(y, score, cluster=np.arange(50), backend=backend)
    weighted = gd.roc(y, score, sample_weight=np.ones(50), backend=backend)
    found, expected = (c.bootstrap(20, rng=0, stratified=True).auc() for c in (clustered, weighted))
    assert found.replicates == approx(expected.replicates)


def test_the_seed_is_fixed_when_the_bootstrap_is_made():
    y, score, _ = binormal(100)
    curve = gd.roc(y, score)
    bootstrap = curve.bootstrap(30)
    assert bootstrap.auc().replicates.tolist() == bootstrap.auc().replicates.tolist()
    assert bootstrap.seed != curve.bootstrap(30).seed
    assert curve.bootstrap(rng=np.random.default_rng(4)).seed == curve.bootstrap(rng=4).seed
    assert len(pickle.dumps(curve.bootstrap(10**7))) < len(pickle.dumps(curve)) + 500


def dask_client():
    from distributed import Client

    return Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ThreadPoolExecutor(3),
        lambda: ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
        dask_client,
    ],
    ids=["threads", "processes", "dask"],
)
def test_an_executor_changes_no_replicate(make):
    y, score, _ = binormal(300)
    curve = gd.roc(y, score, backend="numpy", **designs(300)["all"])
    with make() as executor:
        spread = curve.bootstrap(101, rng=0, executor=executor)
        found = everything(spread)
        assert pickle.loads(pickle.dumps(spread)).auc().replicates.tolist() == found[:, 0].tolist()
    assert found.tolist() == everything(curve.bootstrap(101, rng=0)).tolist()


def test_progress_is_reported_and_an_interrupt_stops_the_run(real_backend):
    y, score, _ = binormal(50_000)
    curve, calls = gd.roc(y, score, backend=real_backend), []
    curve.bootstrap(40, progress=lambda *call: calls.append(call)).auc()
    assert calls == sorted(calls) and calls[-1] == (40, 40)

    def interrupt(done, total):
        assert done < total / 100
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        curve.bootstrap(10**8, progress=interrupt).auc()


@pytest.mark.parametrize("terminal", [False, True])
def test_the_bar_shows_only_on_a_terminal(terminal, monkeypatch):
    stream = io.StringIO()
    monkeypatch.setattr(stream, "isatty", lambda: terminal)
    monkeypatch.setattr(sys, "stderr", stream)
    gd.roc(Y6, SCORE6).bootstrap(50, progress=True).auc()
    assert ("50/50" in stream.getvalue()) == terminal


def test_auto_counts_a_group_as_far_more_work_than_a_row(monkeypatch):
    """A million rows × replicates would be left to NumPy."""
    monkeypatch.setattr(choice, "_compiled", set())
    rows = np.arange(600)
    curve = gd.roc(rows % 2, rows // 2, counts=np.full(600, 1000))
    with choice.recording() as used:
        curve.bootstrap(2000, rng=0).auc(method="percentile")
    assert used - {"numpy"}
