"""What common slips are told, and what results say of themselves."""

import numpy as np
import pytest

import gpudisc as gd
from tests.metrics.samples import binormal

Y, A, B = binormal(60)
CLUSTER = np.arange(60) % 12


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gd.roc(A, Y), "look like scores: y, the labels, comes first"),
        (lambda: gd.auc(np.arange(60), Y), "If they are scores: y, the labels, comes first"),
        (lambda: gd.roc(Y, np.column_stack([A, B])), r"\[:, 1\]"),
        (lambda: gd.calibration(Y, np.full((60, 2), 0.5)), r"\[:, 1\]"),
        (lambda: gd.compare(Y, [A, B]), "a mapping of names"),
        (lambda: gd.auc(Y, (A, B)), "a mapping of names"),
        (lambda: gd.roc(Y, A, cluster="pid"), r'cluster is the text "pid".*data\["pid"\]'),
        (lambda: gd.roc(Y, A, sample_weight="w"), r'data\["w"\]'),
        (lambda: gd.roc(Y, iter(A)), "score is of type"),
    ],
)
def test_a_slip_is_told_its_remedy(call, message):
    with pytest.raises(gd.InputError, match=message):
        call()


def test_a_comparison_shows_directions_if_any_is_lower():
    lines = str(gd.compare(Y, {"a": A, "b": -B}, direction={"b": "lower"})).splitlines()
    assert [line.split()[-1] for line in lines[:3]] == ["direction", "higher", "lower"]
    assert "direction" not in str(gd.compare(Y, {"a": A, "b": B}))


def test_clustered_results_give_the_number_of_clusters():
    curve = gd.roc(Y, A, cluster=CLUSTER)
    both = gd.compare(Y, {"a": A, "b": B}, cluster=CLUSTER)
    calibration = gd.calibration(Y, 1 / (1 + np.exp(-A)), 2, cluster=CLUSTER)
    for result in [
        *(curve, curve.delong(), curve.at(0.5), curve.at(0.5).interval()),
        curve.bootstrap(20, rng=0).auc(),
        *(both, both.auc("a"), both.pair("a", "b"), both.bootstrap(20, rng=0).pair("a", "b")),
        gd.compare_unpaired(curve, gd.roc(Y, B)),
        *(calibration, calibration.interval("brier")),
        gd.multiclass_auc(Y, np.column_stack([-A, A]), cluster=CLUSTER),
    ]:
        assert ", 12 clusters" in str(result)
    assert "clusters" not in str(gd.roc(Y, A))


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({}, "Clopper–Pearson"),
        ({"counts": CLUSTER + 1}, "Clopper–Pearson"),
        ({"sample_weight": CLUSTER + 1}, "Korn–Graubard"),
        ({"cluster": CLUSTER}, "Korn–Graubard"),
    ],
)
def test_a_rate_names_its_interval(options, method):
    assert gd.confusion(Y, 1 * (A > 0.5), **options).interval().method == method
