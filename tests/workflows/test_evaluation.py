"""`gpudisc.evaluate` is the command, for a path or a frame."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import gpudisc as gd
from tests.data import REFERENCE, dataset
from tests.workflows.test_raw_rows import loans, saved, with_gaps

KINDS = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.table}


def test_a_path_gives_what_the_command_prints(shell):
    saved(with_gaps(loans()))
    line = "evaluate a.csv --target y --cost-fn 3 --bootstrap 50 --seed 4"
    result = gd.evaluate(Path("a.csv"), "y", cost_fn=3, bootstrap=50, seed=4)
    assert f"{result}\n" == shell.text(line)
    varying = dict.fromkeys(["seconds", "command"])
    assert result.to_dict() | varying == shell.json(line) | varying
    assert (
        result.to_dict()["command"]
        == "gpudisc.evaluate('a.csv', 'y', cost_fn=3, bootstrap=50, seed=4)"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_gives_what_its_file_does(shell, kind):
    frame = saved(
        with_gaps(loans()).assign(loan_id=np.arange(400) * 3, day=pd.Timestamp(2024, 1, 2))
    )
    found = gd.evaluate(KINDS[kind](frame), "y", bootstrap=0).to_dict()
    expected = shell.json("evaluate a.csv --target y --bootstrap 0")
    assert (found["models"], found["notes"]) == (expected["models"], expected["notes"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_test_frame_gives_the_textbooks_figures(kind):
    market = dataset("Smarket")
    old, new = (KINDS[kind](market[rows]) for rows in (market.Year < 2005, market.Year == 2005))
    result = gd.evaluate(old, "Direction", positive="Up", features=["Lag1", "Lag2"], test=new)
    aucs = result.to_frame().set_index("model").auc
    assert aucs["qda"] == pytest.approx(REFERENCE["smarket"]["qda"]["delong"]["auc"])


def test_the_models_score_the_frame_as_the_evaluation_did(tmp_path):
    frame = with_gaps(loans()).assign(
        grade=pd.Categorical(np.arange(400) % 3 + 9),
        band=lambda d: pd.cut(d.index % 7, 2),
        branch=np.arange(400) % 5,
    )
    train, test = frame[:300], frame[300:].fillna({"job": "pilot"})
    result = gd.evaluate(train, "y", test=test, categorical="branch", threshold=0.3, bootstrap=20)
    result = pickle.loads(pickle.dumps(result))
    for name, kind in {"lda": gd.LDA, "qda": gd.QDA, "logistic": gd.Logistic}.items():
        model, found = result.models[name], result.to_dict()["models"][name]
        assert type(model) is kind
        assert gd.auc(test.y, model.decision_function(test)) == pytest.approx(found["auc"]["value"])
        assert gd.confusion(test.y, model.predict(test)).tp == found["confusion"]["tp"]
    result.report(tmp_path / "a.html")
    assert "nan" not in (tmp_path / "a.html").read_text().split()


def test_a_frame_that_arrow_would_refuse_is_read():
    frame = loans().set_axis([0, 1, 2], axis=1).rename_axis("loan")
    frame[3] = [0, 1, 2, "3+", None] * 80
    frame[4] = [" ", *(f"{n / 4}" for n in range(399))]
    found = gd.evaluate(frame, 0, bootstrap=0).to_dict()
    assert found["feature_sets"] == [["1", "2", "3", "4"]]
    assert {"3=3+", "3=(missing)", "4"} <= set(found["models"]["lda"]["summary"]["features"])


@pytest.mark.parametrize("features", [[["debt"], ["debt", "job"]], ["debt", "debt,job"]])
def test_sets_of_features_are_compared(features):
    found = gd.evaluate(loans(), "y", features=features, model="lda", priors={0: 0.5, 1: 0.5})
    assert [model.features_[-1] for model in found.models.values()] == ["debt", "job=sales"]


def test_a_report_never_replaces_the_data(shell):
    saved(loans(), "loans")
    with pytest.raises(gd.InputError, match="would overwrite an input"):
        gd.evaluate("loans", "y", bootstrap=0).report("loans")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "from 2 to 100"),
        ({"threshold": 2}, "from 0 to 1"),
        ({"cost_fn": float("nan")}, "above 0"),
        ({"shrinkage": "lots"}, "from 0 to 1"),
        ({"priors": [0.5, 0.6]}, "sum to 1"),
        ({"weights": np.ones(400)}, "Give a column's name"),
        ({"missing": "indicator"}, "drop_missing=True"),
        ({"positive": "bad"}, 'positive= names "bad"'),
        ({"features": ["dept"]}, 'the frame has no column "dept". Did you mean "debt"'),
        ({"test": np.eye(2)}, "Give a path, or a pandas"),
        ({"test": loans()[:0]}, "no rows"),
        ({"test": loans(), "folds": 3}, "do not go together"),
    ],
)
def test_a_mistake_is_named_in_pythons_words(options, message):
    with pytest.raises(gd.InputError, match=message):
        gd.evaluate(loans(), "y", **options)


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match='Did you mean "folds"'):
        gd.evaluate(loans(), "y", fold=3)


@pytest.mark.parametrize("kind", [pd.DataFrame, pa.table])
@pytest.mark.parametrize("levels", [[1, 2, 3], [0.5, 1.5, 2.5]])
def test_categories_of_numbers_in_a_frame_are_levels(kind, levels):
    y, grades = pd.Categorical([0, 1, 0] * 39 + [1, 0, 1]), pd.Categorical(levels * 40)
    frame = pd.DataFrame({"y": y, "grade": grades, "x": np.arange(120.0) % 7})
    found = gd.evaluate(kind(frame), target="y", model="lda", test=kind(frame[:60]), bootstrap=0)
    assert found.to_dict()["models"]["lda"]["auc"]["value"] == 1


def test_the_curves_are_those_of_the_test_rows():
    y = np.arange(400) % 4 == 0
    frame = pd.DataFrame({"y": y, "x": np.random.default_rng(0).normal(y)})
    train, test = frame[:200], frame[200:]
    curve = gd.evaluate(train, "y", test=test, bootstrap=0).curves["lda"]
    assert curve.at(top=20).tp == test.nlargest(20, "x").y.sum()


def test_a_narrow_interval_of_a_rate_is_printed_with_enough_digits():
    y = np.arange(20_000) % 1000 == 0
    frame = pd.DataFrame({"y": y, "x": np.random.default_rng(0).normal(y)})
    result = gd.evaluate(frame, "y", model="logistic", in_sample=True, bootstrap=0)
    assert f"1.0000 ({0.025 ** (1 / 19_980):.5f}-1.00000)" in str(result)
