"""What every result promises, and what it says of itself."""

import dataclasses
import json
import pickle

import numpy as np
import pytest
from scipy.special import expit

import gpudisc as gd
from tests.metrics.samples import SCORE6, Y6, binormal, designs

Y, A, B = binormal(60)
CLUSTER = np.arange(60) % 12


def results(curve, both):
    bootstrap = curve.bootstrap(50, rng=0)
    return [
        *(curve, curve.delong(), curve.gains(), curve.at(0), curve.best()),
        *(bootstrap, bootstrap.auc(), bootstrap.sensitivity([0.5, 0.9])),
        *(both, both.pair("a", "b"), both.bootstrap(50, rng=0).pair("a", "b")),
        gd.compare_unpaired(curve, both.curves["b"]),
    ]


@pytest.mark.parametrize("design", ["plain", "all"])
def test_results_are_frozen_printable_plain_and_their_own(design, backend):
    def made(spoil):
        y, a, b = binormal(80)
        options = designs(80)[design] | {"backend": backend}
        if design == "all":
            options["counts"] = options["counts"].astype(float)
        curve, both = gd.roc(y, a, **options), gd.compare(y, {"a": a, "b": b}, **options)
        others = gd.calibration(y, expit(a), 2, **options), gd.confusion(y, a > 0, **options)
        for array in y, a, b, *options.values():
            if spoil and isinstance(array, np.ndarray):
                array[:] = array[::-1]
        return [*results(curve, both), *others]

    for result, spoiled in zip(made(False), made(True), strict=True):
        assert json.dumps(result.to_dict()) == json.dumps(spoiled.to_dict())
        assert repr(result) == str(pickle.loads(pickle.dumps(result)))
        with pytest.raises(dataclasses.FrozenInstanceError):
            result.auc = 1


def test_labels_cannot_drive_a_terminal():
    name = "\x1b[2Jbad"
    y = [name if label else "good" for label in Y6]
    curve, both = gd.roc(y, SCORE6, positive=name), gd.compare(Y6, {name: SCORE6, "b": -SCORE6})
    for result in curve, curve.at(3), both, both.pair(name, "b"):
        assert "\x1b" not in str(result) and "bad" in str(result)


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
    assert gd.confusion(Y, 1 * (A > 0.5), **options).interval().method.startswith(method)


def test_results_by_date_can_be_written_as_json():
    y, p = [0, 0, 1, 1] * 40, [0.1, 0.2, 0.8, 0.9] * 20 + [0.9, 0.6, 0.7, 0.1] * 20
    days = np.array(["2024-01-31", "2024-02-29"], "M8[D]").repeat(80)
    for result in gd.calibration(y, p, by=days), gd.monitor(y, p, days):
        assert '"2024-02-29"' in json.dumps(result.to_dict())
