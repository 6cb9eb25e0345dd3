"""A QDA that cannot be fitted plainly takes the grid's point of least cross-validated log loss."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import gpudisc as gd
from gpudisc.inputs.labels.classes import encode
from gpudisc.workflows import regularisation
from gpudisc.workflows.dataset import Dataset
from gpudisc.workflows.splits import assign_folds


def singular(seed, rows=240):
    """Classes with different covariances, and a fee that one class never pays."""
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.3).astype(int)
    X = rng.normal(size=(rows, 4))
    X[y == 1] = X[y == 1] @ (np.eye(4) + seed / 3 * rng.normal(size=(4, 4)))
    fee = np.where(y, 0, rng.random(rows) < 0.1)
    return pd.DataFrame(X, columns=list("abcd")).assign(fee=fee, y=y, w=rng.random(rows) + 0.5)


@pytest.mark.parametrize("seed", range(4))
def test_the_choice_is_that_of_a_plain_loop(seed):
    frame = singular(seed)
    X, y, w = frame.drop(columns=["y", "w"]), frame.y.to_numpy(), frame.w.to_numpy()
    folds = assign_folds(Dataset({}, encode(y)), regularisation.FOLDS, 0)[1]
    losses = dict.fromkeys(product(regularisation.POOLINGS, regularisation.SHRINKAGES), 0.0)
    for (pooling, shrinkage), fold in product(losses, range(regularisation.FOLDS)):
        held, model = folds == fold, gd.QDA(pooling=pooling, shrinkage=shrinkage)
        logs = model.fit(X[~held], y[~held], w[~held]).predict_log_proba(X[held])
        losses[pooling, shrinkage] -= w[held] @ logs[np.arange(held.sum()), y[held]]
    result = gd.evaluate(frame, "y", weights="w", model="qda", in_sample=True, bootstrap=0)
    pooling, shrinkage = min(losses, key=losses.get)
    assert result.to_dict()["models"]["qda"]["regularised"] == {
        "pooling": pooling,
        "shrinkage": shrinkage,
    }
    expected = gd.QDA(pooling=pooling, shrinkage=shrinkage).fit(X, y, w).predict_proba(X)
    assert result.models["qda"].predict_proba(X) == pytest.approx(expected)
    assert "qda (regularised)" in str(result)


def test_an_amount_that_is_given_stays_and_a_plain_fit_is_not_regularised():
    frame, how = singular(1), {"model": ["lda", "qda"], "bootstrap": 0, "exclude": "w"}
    assert gd.evaluate(frame, "y", shrinkage=0.3, **how).models["qda"].shrinkage == 0.3
    assert list(gd.evaluate(frame, "y", pooling=0, shrinkage=0, **how).models) == ["lda"]
    assert "regularised" not in str(gd.evaluate(frame.drop(columns="fee"), "y", **how))


def test_columns_that_vary_in_one_row_each_leave_every_fold_usable():
    frame = singular(1).assign(**{f"flag{n}": np.arange(240) == n for n in range(30)})
    assert list(gd.evaluate(frame, "y", folds=3).models) == ["lda", "qda", "logistic"]


def test_a_leak_is_not_regularised_away():
    with pytest.raises(gd.InputError, match="leaks the label"):
        gd.evaluate(singular(0).assign(paid=lambda d: 1 - d.y), "y", model="qda")


@pytest.mark.parametrize("folds", [None, 3])
def test_a_rule_among_the_levels_of_many_columns_gives_a_result_and_a_note(folds):
    rng = np.random.default_rng(0)
    sign = rng.choice(["none", "odour", "spores", "stalk"], 600)
    frame = pd.DataFrame(
        {name: np.where(sign == name, "odd", "usual") for name in sorted(set(sign))[1:]}
    )
    frame = frame.assign(cap=rng.choice(["flat", "bell"], 600), poisonous=sign != "none")
    result = gd.evaluate(frame.assign(top=frame.cap), "poisonous", folds=folds, bootstrap=0)
    assert result.to_frame().auc.tolist() == pytest.approx([1, 1, 1])
    assert sum('"odour", "spores" and "stalk" together tell' in note for note in result.notes) == 1
