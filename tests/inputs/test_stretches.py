"""Work that is cut into stretches gives what it gives whole, on any number of threads."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpudisc as gd
from gpudisc.inputs import stretches
from gpudisc.inputs.deterministic_sums import totals_by
from gpudisc.metrics.quantiles import quantiles

ROWS = 3000


@pytest.fixture
def short_stretches(monkeypatch):
    monkeypatch.setattr(stretches, "STRETCH", 200)
    monkeypatch.setattr(stretches, "MANY", 20)
    monkeypatch.setattr("gpudisc.inputs.sample.FEW_CODES", 50)


@given(st.integers(0, 2**32), st.integers(1, 5000))
def test_dealt_rows_give_the_totals_of_bincount_exactly(short_stretches, seed, size):
    rng = np.random.default_rng(seed)
    codes, values = (rng.random(ROWS) ** 3 * size).astype(np.int32), rng.normal(size=ROWS)
    dealt = stretches.DealtRows(codes, size)
    assert dealt.totals(values).tolist() == np.bincount(codes, values, size).tolist()
    assert dealt.totals(None).tolist() == np.bincount(codes, minlength=size).tolist()


@pytest.mark.parametrize("size", [3, 40, 9000])
def test_an_undefined_value_spoils_only_its_own_total(short_stretches, size):
    codes, values = np.arange(9000) % size, np.append(np.ones(8998), [np.inf, np.nan])
    np.testing.assert_array_equal(totals_by(codes, values, size), np.bincount(codes, values))


SHAPES = {
    "even": lambda u: u,
    "tiny": lambda u: u**200,
    "crowded near one": lambda u: 1 - u * 1e-13,
    "tied, with both zeros": lambda u: (u - 0.04).round(1),
    "all zero": lambda u: u * 0,
    "float32, strided": lambda u: u.astype(np.float32).repeat(2)[::2],
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_quantiles_by_histogram_are_numpys(short_stretches, shape, weighted):
    rng = np.random.default_rng(0)
    values, weights = SHAPES[shape](rng.random(ROWS)), rng.exponential(size=ROWS)
    weights, shares = weights if weighted else None, np.arange(1, 1000) / 1000 - 1e-12
    expected = np.quantile(values, shares, method="inverted_cdf", weights=weights)
    assert quantiles(values, weights, shares).tolist() == expected.tolist()


def statistics(design):
    rng = np.random.default_rng(1)
    y, scores = rng.integers(0, 3, ROWS), rng.uniform(0.01, 0.99, (ROWS, 3)).round(3)
    every = {"sample_weight": rng.random(ROWS), "counts": rng.integers(0, 3, ROWS)}
    every["cluster"] = rng.integers(0, 900, ROWS)
    how = {name: every[name] for name in design} | {"backend": "numpy"}
    curve, paired = gd.roc(y == 1, scores[:, 0], **how), gd.compare(y == 1, scores, **how)
    calibration, draws = gd.calibration(y == 1, scores[:, 0], **how), curve.bootstrap(40, rng=0)
    estimates = [curve.interval(), paired.pair(0, 1), draws.auc(method="bca")]
    estimates += [gd.multiclass_auc(y, scores, method, **how) for method in ("ovo", "ovr")]
    estimates += [draws.partial_auc(specificity=(0.6, 0.9), method="bca")]
    found = [[each.low, each.high] for each in (*estimates, calibration)]
    return np.hstack([*map(np.hstack, found), calibration.edges, calibration.slope])


@pytest.mark.parametrize(
    "design",
    [(), ("sample_weight",), ("counts",), ("cluster",), ("sample_weight", "counts", "cluster")],
    ids=str,
)
def test_statistics_depend_on_neither_stretches_nor_threads(request, monkeypatch, design):
    whole, found = statistics(design), []
    request.getfixturevalue("short_stretches")
    for threads in "13":
        monkeypatch.setenv("GPUDISC_THREADS", threads)
        found.append(statistics(design).tolist())
    assert found[0] == found[1]
    np.testing.assert_allclose(found[0], whole, 1e-10)
