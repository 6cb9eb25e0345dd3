"""Every figure of pROC and caret in `reference.json`."""

from functools import cache

import numpy as np
import pytest
from pytest import approx

import gpudisc as gd
from tests.data import REFERENCE, dataset
from tests.metrics.samples import pima

R = REFERENCE["pima"]
CARET = {
    "Accuracy": "accuracy",
    "Kappa": "kappa",
    "AccuracyNull": "no_information_rate",
    "AccuracyPValue": "accuracy_pvalue",
    "McnemarPValue": "mcnemar_pvalue",
    "Sensitivity": "sensitivity",
    "Specificity": "specificity",
    "Pos Pred Value": "ppv",
    "Neg Pred Value": "npv",
    "Precision": "precision",
    "Recall": "recall",
    "F1": "f1",
    "Prevalence": "prevalence",
    "Detection Rate": "detection_rate",
    "Detection Prevalence": "detection_prevalence",
    "Balanced Accuracy": "balanced_accuracy",
    **{name: name for name in ("tn", "fp", "fn", "tp")},
}
SCORED = [
    (data, model)
    for data in ("default", "smarket")
    for model, figures in REFERENCE[data].items()
    if isinstance(figures, dict) and "delong" in figures
]


def close(value):
    return approx(value, rel=1e-8, abs=0)


def check_delong(curve, expected):
    estimate = curve.delong()
    found = {"auc": estimate.value, "low": estimate.low, "high": estimate.high}
    assert found | {"variance": estimate.se**2} == close(expected)


def check_caret(result, expected):
    interval = result.interval("accuracy")
    found = {"AccuracyLower": interval.low, "AccuracyUpper": interval.high}
    for name, value in (expected | expected.get("by_class", {})).items():
        if value is None:
            with pytest.warns(RuntimeWarning, match="NaN"):
                assert np.isnan(getattr(result, CARET[name]))
        elif name != "by_class":
            assert (found[name] if name in found else getattr(result, CARET[name])) == close(value)


@cache
def posteriors(data, model):
    """The labels, the positive one and the posteriors behind a section of the reference."""
    if data == "default":
        train = test = dataset("Default")
        target, positive = "default", "Yes"
        columns = ["student", "balance", *["income"] * ("income" in model)]
    else:
        train = test = dataset("Smarket")
        if "all_years" not in model:
            train, test = train[train["Year"] < 2005], test[test["Year"] == 2005]
        target, positive = "Direction", "Up"
        columns = ["Lag1", "Lag2", *["Lag3", "Lag4", "Lag5", "Volume"] * ("volume" in model)]
    kind = {"lda": gd.LDA, "qda": gd.QDA, "log": gd.Logistic}[model[:3]]
    estimator = kind(priors=[0.5, 0.5]) if "equal_priors" in model else kind()
    if "leave_one_out" in model:
        return test[target], positive, estimator.leave_one_out(train[columns], train[target])[:, 1]
    estimator.fit(train[columns], train[target])
    return test[target], positive, estimator.predict_proba(test[columns])[:, 1]


@pytest.mark.parametrize(("data", "model"), SCORED)
def test_the_textbook_models_match_proc_and_caret(data, model, real_backend):
    y, positive, posterior = posteriors(data, model)
    curve = gd.roc(y, posterior, positive=positive, backend=real_backend)
    check_delong(curve, REFERENCE[data][model]["delong"])
    for threshold in 0.5, 0.2:
        expected = REFERENCE[data][model][f"at_{threshold}"]
        check_caret(curve.at(threshold=threshold), expected)
        predicted = curve.classes[(posterior >= threshold).astype(int)]
        check_caret(gd.confusion(y, predicted, positive=positive), expected)


def check_test(result, expected):
    assert (result.statistic, result.pvalue) == close((expected["statistic"], expected["pvalue"]))
    if expected["interval"]:
        assert [result.low, result.high] == close(expected["interval"])


def test_lda_against_qda_on_default(real_backend):
    scores = {model: posteriors("default", model)[2] for model in ("lda", "qda")}
    both = gd.compare(dataset("Default")["default"], scores, backend=real_backend)
    check_test(both.pair("lda", "qda", method="delong"), REFERENCE["default"]["lda_vs_qda"])


def test_iris_matches_caret_and_hand_and_till(backend):
    frame, expected = dataset("iris"), REFERENCE["iris"]
    y = frame.pop("Species")
    check_caret(gd.confusion(y, gd.LDA().fit(frame, y).predict(frame)), expected["lda_confusion"])
    sepals = frame.iloc[:, :2]
    estimate = gd.multiclass_auc(y, gd.LDA().fit(sepals, y).predict_proba(sepals), backend=backend)
    assert estimate.value == close(expected["hand_till_auc_of_lda_on_sepals"])


@pytest.fixture
def glu(backend):
    y, frame = pima()
    return gd.roc(y, frame["glu"], backend=backend)


def test_pima_paired(backend):
    y, frame = pima()
    both = gd.compare(y, frame[["glu", "bmi"]], backend=backend)
    for name, curve in both.curves.items():
        check_delong(curve, R[name])
    assert both.covariance[0, 1] == close(R["covariance"])
    assert both.covariance[1, 1] == close(R["bmi"]["variance"])
    assert both.delong_pvalue == close(R["glu_vs_bmi"]["pvalue"])
    check_test(both.pair("glu", "bmi", method="delong"), R["glu_vs_bmi"])


def test_pima_unpaired(glu):
    y, frame = pima("Pima.tr")
    result = gd.compare_unpaired(glu, gd.roc(y, frame["glu"]), method="delong")
    check_test(result, R["glu_vs_glu_of_Pima.tr_unpaired"])


def test_pima_partial_areas(glu):
    for name, expected in R["glu_partial_auc_0.8_to_1"].items():
        axis, _, standardized = name.partition("_")
        assert glu.partial_auc(**{axis: (1, 0.8)}, standardize=bool(standardized)) == close(
            expected
        )


def test_pima_operating_points(glu):
    line = R["glu_interpolated_at_specificity"]
    for specificity, sensitivity in zip(line["specificity"], line["sensitivity"], strict=True):
        point = glu.at(specificity=specificity, interpolate=True)
        assert (point.specificity, point.sensitivity) == close((specificity, sensitivity))
        assert point.threshold is None
    for point, name in (glu.at(threshold=140), "glu_at_threshold_140"), (glu.best(), "glu_youden"):
        assert point.threshold == np.ceil(R[name]["threshold"])  # pROC gives the midpoint
        assert point.specificity == close(R[name]["specificity"])
        assert point.sensitivity == close(R[name]["sensitivity"])


def test_pima_bootstrap_within_sampling_error(real_backend):
    y, frame = pima()
    bootstrap = gd.roc(y, frame["glu"], backend=real_backend).bootstrap(20_000, rng=0)
    expected = R["glu_bootstrap_20000_stratified_percentile"]
    for estimate, name in (
        (bootstrap.auc(method="percentile"), "auc"),
        (
            bootstrap.sensitivity(0.9, interpolate=True, method="percentile"),
            "interpolated_sensitivity_at_specificity_0.9",
        ),
    ):
        # The difference of two such quantiles has a standard error of 0.027 of the replicates'.
        assert [estimate.low, estimate.high] == approx(expected[name], abs=0.1 * estimate.se)
