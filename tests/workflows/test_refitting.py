"""`evaluate`'s folds, repeats and optimism stand on `cross_validate` and `optimism`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from gpudisc.workflows.candidates import Candidates
from tests.validation.loops import raw_frame

FRAME, Y = raw_frame()
TREATED = {"missing": "indicator", "rare": 10}
MODELS = {"lda": gd.LDA(**TREATED), "logistic": gd.Logistic(**TREATED)}
COLUMNS = {
    "weights": 1 + np.arange(300) % 7,
    "counts": np.arange(300) % 3,
    "cluster": np.char.add("c", (np.arange(300) % 50).astype(str)),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*gave a warning")


def evaluated(column=None, y=Y, frame=FRAME, **options):
    frame = frame.assign(y=y, **({column: COLUMNS[column]} if column else {}))
    return gd.evaluate(frame, "y", **options, **({column: column} if column else {}))


def given(column):
    return {{"weights": "sample_weight"}.get(column, column): COLUMNS[column]} if column else {}


@pytest.mark.parametrize("column", [None, *COLUMNS])
def test_repeated_folds_give_the_figures_of_cross_validate(column):
    found = evaluated(column, folds=4, repeats=3, seed=2, model=list(MODELS)).to_dict()
    assert found["split"].endswith("repeated 3 times")
    for name, model in MODELS.items():
        result = gd.cross_validate(model, FRAME, Y, folds=4, repeats=3, rng=2, **given(column))
        auc, expected = found["models"][name]["auc"], result.interval()
        assert_allclose([auc["value"], auc["low"]], [result.auc, expected.low], atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("column", [None, "counts"])
def test_batches_give_what_fitting_fold_by_fold_does(column, classes, monkeypatch):
    y = (Y + (np.arange(300) % 3 == 0)) % classes
    # QDA has to be regularised for the first, and the second is constant without its one row.
    frame = FRAME.assign(sign=np.where(y == 0, 1, np.arange(300) % 5), lone=np.arange(300) == 7)
    options = {"y": y, "frame": frame, "repeats": 2, "positive": 0 if classes == 2 else None}
    batched = evaluated(column, **options).to_dict()["models"]
    monkeypatch.setattr(Candidates, "_needs_each_model", lambda *_: True)
    looped = evaluated(column, **options).to_dict()["models"]
    assert batched.keys() == looped.keys() and "regularised" in batched["qda"]
    for name, found in batched.items():
        assert found["auc"] == pytest.approx(looped[name]["auc"], abs=1e-9)
        assert found["confusion"]["matrix"] == looped[name]["confusion"]["matrix"]


def test_with_costs_the_repeats_give_the_same_aucs():
    plain, costed = (evaluated(repeats=2, model=["lda"], cost_fn=cost) for cost in (None, 3))
    assert_allclose(plain.to_frame().auc_low, costed.to_frame().auc_low)


@pytest.mark.parametrize("column", [None, *COLUMNS])
def test_optimism_is_that_of_the_training_rows(column, tmp_path):
    result = evaluated(column, in_sample=True, optimism=20, seed=3, bootstrap=0, model=list(MODELS))
    if column is None:
        result.report(tmp_path / "page.html")
    for name, model in MODELS.items():
        found, expected = (
            result.to_dict()["models"][name],
            gd.optimism(model, FRAME, Y, 20, rng=3, **given(column)),
        )
        assert found["optimism"]["corrected"] == pytest.approx(expected.corrected, abs=1e-9)
        assert found["optimism"]["apparent"] == pytest.approx(found["auc"]["value"], abs=1e-9)
        assert f"{expected.corrected:.4f}" in str(result)
        assert column or f"{expected.corrected:.4f}" in (tmp_path / "page.html").read_text("utf-8")


def test_test_rows_do_not_reach_the_optimism():
    options = {"test": FRAME[200:].assign(y=Y[200:]), "model": ["lda"], "bootstrap": 0}
    found = evaluated(None, Y[:200], FRAME[:200], optimism=10, **options).to_dict()["models"]["lda"]
    expected = gd.optimism(MODELS["lda"], FRAME[:200], Y[:200], 10)
    assert found["optimism"]["corrected"] == pytest.approx(expected.corrected, abs=1e-9)


def test_repeats_need_folds_to_repeat():
    with pytest.raises(gd.InputError, match="in_sample= and repeats= do not go together"):
        evaluated(in_sample=True, repeats=2)
