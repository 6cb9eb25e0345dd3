"""Every result that is a table gives a frame, and shows as a table in a notebook."""

import numpy as np
import pytest

import gpudisc as gd

rng = np.random.default_rng(0)
Y = np.arange(120) % 2
X = rng.normal(size=(120, 2)) + Y[:, None]
NAMES = np.array(["<b>a</b>", "$b$", "c"])[np.arange(120) % 3]
SCORE, PROBABILITY = X[:, 0], 1 / (1 + np.exp(-X[:, 0]))
ESTIMATE = "value low high se"

# For each result: how it is made, its columns, and one column with the attribute that it holds.
RESULTS = {
    "curve": (lambda: gd.roc(Y, SCORE), "threshold fpr tpr precision", "tpr", "tpr"),
    "estimate": (lambda: gd.roc(Y, SCORE).delong(), f"name {ESTIMATE}", "low", "low"),
    "gains": (
        lambda: gd.roc(Y, SCORE).gains(),
        "threshold rows positives rate lift depth gain cumulative_lift",
        "lift",
        "lift",
    ),
    "band": (
        lambda: gd.roc(Y, SCORE).bootstrap(200, rng=0).sensitivity([0.5, 0.8]),
        f"name specificity {ESTIMATE}",
        "specificity",
        "grid",
    ),
    "calibration": (
        lambda: gd.calibration(Y, PROBABILITY),
        "from to rows expected observed low high",
        "observed",
        "observed",
    ),
    "confusion": (
        lambda: gd.confusion(Y, SCORE > 0.5),
        "truth predicted_0 predicted_1",
        "truth",
        "classes",
    ),
    "by class": (
        lambda: gd.confusion(NAMES, np.sort(NAMES)).interval("sensitivity"),
        f"name class {ESTIMATE}",
        "class",
        "classes",
    ),
    "comparison": (
        lambda: gd.compare(Y, X),
        "score auc auc_low auc_high auc_se direction",
        "auc",
        "aucs",
    ),
    "difference": (
        lambda: gd.compare(Y, X).pair(0, 1),
        "a b difference low high se statistic pvalue",
        "pvalue",
        "pvalue",
    ),
    "lda": (lambda: gd.LDA().fit(X, Y).summary(), "feature mean_0 mean_1 LD1", "LD1", "scalings"),
    "qda": (lambda: gd.QDA().fit(X, Y).summary(), "feature mean_0 mean_1", "feature", "features"),
    "logistic": (
        lambda: gd.Logistic().fit(X, Y).summary(),
        "term estimate se z pvalue odds_ratio odds_ratio_low odds_ratio_high",
        "se",
        "standard_errors",
    ),
    "moments": (
        lambda: gd.class_moments(X, NAMES),
        "class count mean_x0 mean_x1",
        "count",
        "counts",
    ),
    "projection": (
        lambda: gd.ProjectionPursuit(n_components=1).fit(X, Y).summary(),
        "feature component_1 standardized_1",
        "component_1",
        "components",
    ),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_table_gives_frames_and_shows_in_a_notebook(name):
    make, columns, column, attribute = RESULTS[name]
    result = make()
    for kind in "pandas", "polars", "pyarrow":
        frame = result.to_frame(kind)
        assert type(frame).__module__.startswith(kind)
        assert list(getattr(frame, "column_names", frame.columns)) == columns.split()
        assert np.asarray(frame[column]).tolist() == np.ravel(getattr(result, attribute)).tolist()
    shown = result._repr_html_()
    assert "<table>" in shown
    assert "<b>" not in shown


def test_a_confusion_frame_has_the_truth_in_rows():
    frame = gd.confusion(["no", "no", "no", "yes"], ["no", "yes", "yes", "yes"]).to_frame()
    assert frame.values.tolist() == [["no", 1, 2], ["yes", 0, 1]]


def test_a_notebook_loses_nothing_that_printing_shows():
    curve = gd.roc(Y, SCORE)
    assert f"<td>AUC</td><td>{curve.auc:.4f}</td>" in curve._repr_html_()
    assert "<td>kappa</td>" in curve.at(0.5)._repr_html_()
    assert "<td>slope</td>" in gd.calibration(Y, PROBABILITY)._repr_html_()
    assert "All AUCs equal" in gd.compare(Y, X)._repr_html_()
