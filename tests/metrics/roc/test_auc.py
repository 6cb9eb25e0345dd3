"""The AUC and its variance, on the inputs that trip libraries up."""

import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from pytest import approx

import gpudisc as gd
from tests import naive
from tests.metrics import samples
from tests.metrics.samples import SCORE6, Y6, binormal, designs, tied_samples

SAME_ORDER = {
    "whole": SCORE6,
    "tiny": SCORE6 * 1e-300,
    "one ulp apart": 1 + SCORE6 * np.finfo(float).eps,
    "float32 logits": (39 + SCORE6).astype(np.float32),
    "float16": SCORE6.astype(np.float16),
    "int8": (SCORE6 - 128).astype(np.int8),
    "uint32": (SCORE6 + 2**31 - 4).astype(np.uint32),
    "int64 past 2^53": SCORE6 + 2**62,
    "uint64": SCORE6.astype(np.uint64) + np.uint64(2**63 - 4),
    "longdouble": 1 + SCORE6 * np.finfo(np.longdouble).eps,
    "big-endian": SCORE6.astype(">f8"),
    "strided": np.repeat(SCORE6, 3)[::3],
    "decimals": [1 + Decimal(int(s)) / 10**25 for s in SCORE6],
    "fractions": [1 + Fraction(int(s), 10**30) for s in SCORE6],
    "huge integers": [10**30 + int(s) for s in SCORE6],
    "a list of both kinds": [0.5, *(2**60 + int(s) for s in SCORE6[1:])],
    "nullable": pd.array(SCORE6, "Int64"),
}


@pytest.mark.parametrize("kind", SAME_ORDER)
def test_scores_are_ranked_exactly_in_their_own_type(kind, backend):
    score = SAME_ORDER[kind]
    curve = gd.roc(Y6, score, backend=backend)
    estimate = curve.delong()
    assert (estimate.value, estimate.se**2) == approx((8 / 9, 2 / 81))
    assert (estimate.low, estimate.high) == approx((0.58091, 1), abs=1e-5)
    assert [curve.at(t).tp for t in curve.thresholds] == [0, 1, 2, 2, 3, 3, 3]
    assert curve.at(score[3]).matrix.tolist() == [[2, 1], [0, 3]]
    assert curve.best().threshold == score[4]


def test_the_direction_is_never_guessed(backend):
    assert gd.auc(Y6, -SCORE6, backend=backend) == approx(1 / 9)
    assert gd.auc(Y6, -SCORE6, direction="lower", backend=backend) == approx(8 / 9)
    assert gd.auc(Y6, SCORE6, positive=0, backend=backend) == approx(1 / 9)


def test_infinities_rank(backend):
    score = np.array([-np.inf, 1, np.inf, 2, 3, np.inf])
    curve = gd.roc(Y6, score, backend=backend)
    assert (curve.auc, curve.delong().se ** 2) == approx((13 / 18, 13 / 162))
    assert [(score[3:] >= t).mean() for t in curve.thresholds] == approx(curve.tpr)
    assert curve.at(np.inf).matrix.tolist() == [[2, 1], [2, 1]]


def test_negative_zero_ties_with_zero(backend):
    curve = gd.roc([0, 0, 1, 1], [0.0, 0.0, -0.0, -0.0], backend=backend)
    assert (curve.auc, len(curve.thresholds)) == (0.5, 2)


def test_heavy_ties_do_not_overflow(real_backend):
    y, score, counts = [0, 0, 1, 1], [False, True, False, True], [30_000, 20_000, 10_000, 40_000]
    rows = gd.roc(np.repeat(y, counts), np.repeat(score, counts), backend=real_backend)
    for curve in rows, gd.roc(y, score, counts=counts, backend=real_backend):
        assert (curve.auc, curve.delong().se ** 2) == approx((0.7, 1 / 499_990), rel=1e-12)


def test_counts_past_2_to_the_24_and_the_variance_at_ten_million_rows(real_backend):
    half = 2**23 + 1  # classes alternate, so the placements are uniform
    y = np.tile([False, True], half)
    estimate = gd.roc(y, np.arange(2 * half, dtype=np.int32), backend=real_backend).delong()
    assert estimate.value == (half + 1) / (2 * half)
    assert estimate.se**2 == approx((half + 1) / (6 * half**2), rel=1e-9, abs=0)
    y[:] = True
    y[0] = False
    assert gd.confusion(y, y).tp == 2**24 + 1


@pytest.mark.parametrize(
    "options", [{}, {"sample_weight": [1, 1, 1, 5]}, {"cluster": [0, 1, 2, 2]}]
)
def test_the_variance_with_one_positive_is_undefined(options, backend):
    curve = gd.roc([0, 0, 0, 1], [1, 2, 4, 3], backend=backend, **options)
    assert curve.auc == approx(2 / 3)
    for interval in curve.delong, curve.bootstrap(20, rng=0).auc:
        with pytest.warns(RuntimeWarning, match="undefined") as caught:
            estimate = interval()
        assert np.isnan([estimate.low, estimate.high, estimate.se]).all()
        assert caught[0].filename == __file__


def test_full_separation_warns():
    curve = gd.roc(Y6, range(6))
    with pytest.warns(RuntimeWarning, match="no width"):
        assert curve.delong().low == 1
    with pytest.warns(RuntimeWarning, match="no logit"):
        assert np.isnan(curve.delong("logit").low)


def test_the_logit_interval_by_hand():
    reach = 1.6448536269514722 * np.sqrt(2 / 81) / (8 / 81)
    estimate = gd.roc(Y6, SCORE6).delong("logit", level=0.9)
    assert [estimate.low, estimate.high] == approx(1 / (1 + np.exp([reach, -reach]) / 8))


@pytest.mark.filterwarnings("ignore:The interval has no width")
@given(sample=tied_samples())
def test_counts_equal_repeated_rows_and_the_naive_twin(sample, backend):
    y, score, counts = sample
    rows = np.repeat(y, counts), np.repeat(score, counts)
    expected = naive.auc(*rows), naive.delong_variance(*rows)
    for curve in gd.roc(*rows, backend=backend), gd.roc(y, score, counts=counts, backend=backend):
        assert (curve.auc, curve.delong().se ** 2) == approx(expected)


@pytest.mark.parametrize("design", ["weights", "counts and weights"])
@pytest.mark.parametrize("scale", [1, 1e-300, 3e300])
def test_the_weighted_variance_is_the_linearized_one_at_any_scale(design, scale, backend):
    y, score, _ = binormal(40, digits=1)
    options = designs(40)[design]
    variance = samples.linearized_variance(lambda w: naive.auc(y, score, w), y, **options)
    options["sample_weight"] *= scale
    assert gd.roc(y, score, backend=backend, **options).delong().se ** 2 == approx(variance)


def test_clusters_give_obuchowskis_variance(backend):
    y, score, _ = binormal(80, digits=1)
    cluster = designs(80)["clusters"]["cluster"]
    names = [f"patient {k}" for k in cluster]
    found = gd.roc(y, score, cluster=names, backend=backend).delong().se ** 2
    assert found == approx(samples.obuchowski_variance(y, score, cluster))
    alone = gd.roc(y, score, cluster=np.arange(80), backend=backend).delong().se ** 2
    assert alone == approx(naive.delong_variance(y, score))


def test_rows_of_no_weight_are_as_if_absent(backend):
    y, score, _ = binormal(60)
    options = designs(60)["all"]
    options["sample_weight"][10:30] = 0
    kept = options["sample_weight"] > 0
    full = gd.roc(y, score, backend=backend, **options)
    part = gd.roc(y[kept], score[kept], backend=backend, **{k: v[kept] for k, v in options.items()})
    assert full.delong().to_dict() == part.delong().to_dict()
    assert full.thresholds.tolist() == part.thresholds.tolist()


@pytest.mark.parametrize("library", ["pandas.DataFrame", "polars.DataFrame", "pyarrow.table"])
def test_many_columns_in_one_call(backend, library):
    y, a, b = binormal(50)
    expected = [naive.auc(y, a), naive.auc(y, b)]
    frame = resolve_name(library)({"a": a, "b": b})
    for columns in np.column_stack([a, b]), frame:
        assert gd.auc(y, columns, backend=backend).tolist() == approx(expected)
    assert gd.auc(y, frame, direction={"b": "lower"})[1] == approx(1 - expected[1])
    assert gd.auc(y, frame["a"]) == approx(expected[0])


def test_a_small_interval_loads_no_heavy_library():
    script = (
        "import sys, gpudisc as gd; gd.roc([0, 1, 0, 1], [1, 2, 3, 4]).delong();"
        "print(*{'scipy', 'numba', 'sklearn', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
