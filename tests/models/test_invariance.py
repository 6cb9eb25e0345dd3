"""What must change nothing."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone

import gpudisc as gd
from tests.models.samples import accounts, blobs

GAUSSIAN = [gd.LDA(), gd.QDA(), gd.LDA(shrinkage="auto"), gd.QDA(shrinkage="auto", pooling=0.3)]
models = st.sampled_from([*GAUSSIAN, gd.Logistic(), gd.Logistic(l2=3.0)])
seeds = st.integers(0, 2**32 - 1)
quick = settings(max_examples=15)


def sample(model, backend, seed):
    X, y = blobs(90, 4, 2 if isinstance(model, gd.Logistic) else 3, seed)
    expected = clone(model).set_params(backend="numpy").fit(X, y).predict_proba(X)
    return clone(model).set_params(backend=backend), X, y, expected


@quick
@given(models, seeds, st.lists(st.floats(-30, 30), min_size=4, max_size=4), st.floats(-1e4, 1e4))
def test_units(backend, model, seed, powers, shift):
    model, X, y, expected = sample(model, backend, seed)
    changed = (X + shift) * 10.0 ** np.array(powers) * [1, -1, 1, -1]
    assert_allclose(model.fit(changed, y).predict_proba(changed), expected, atol=1e-9)


@quick
@given(models, seeds, st.permutations(range(4)))
def test_row_and_column_order(backend, model, seed, columns):
    model, X, y, expected = sample(model, backend, seed)
    rows = np.random.default_rng(seed).permutation(90)
    model.fit(X[rows][:, columns], y[rows])
    assert_allclose(model.predict_proba(X[:, columns]), expected, atol=1e-11)


@quick
@given(
    models,
    seeds,
    st.one_of(
        st.lists(labels, min_size=3, max_size=3, unique=True)
        for labels in (st.text("aB é1"), st.integers(-(2**62), 2**62), st.floats(-9, 9))
    ),
)
def test_label_names(backend, model, seed, names):
    model, X, y, expected = sample(model, backend, seed)
    model.fit(X, [names[k] for k in y])
    order = [names.index(label) for label in model.classes_.tolist()]
    assert_allclose(model.predict_proba(X), expected[:, order], atol=1e-11)
    assert model.predict(X).tolist() == [names[k] for k in expected.argmax(axis=1)]


@quick
@given(models, seeds, st.sampled_from(["sample_weight", "counts"]))
def test_whole_weights_equal_repeated_rows(backend, model, seed, argument):
    model, X, y, _ = sample(model, backend, seed)
    times = np.random.default_rng(seed).integers(0, 4, 90)
    repeated = clone(model).fit(X.repeat(times, axis=0), y.repeat(times))
    model.fit(X, y, **{argument: times})
    assert_allclose(model.predict_proba(X), repeated.predict_proba(X), atol=1e-11)
    if isinstance(model, gd.Logistic) and argument == "counts":
        assert_allclose(model.standard_errors_, repeated.standard_errors_, rtol=1e-8)
        assert model.aic_ == pytest.approx(repeated.aic_, rel=1e-10)


@quick
@given(
    st.sampled_from(GAUSSIAN),
    seeds,
    st.lists(st.integers(0, 240), max_size=4),
    st.sampled_from([["y", "region"], ["region"], ["age"]]),
    st.booleans(),
)
def test_batching(backend, model, seed, cuts, keys, weighted):
    X, y = accounts(seed=seed)
    X = X.assign(y=y).sort_values(keys, ascending=False)  # so the baseline level comes last
    y, weights = X.pop("y"), np.random.default_rng(seed).uniform(0.1, 2, 240)
    whole = clone(model).fit(X, y, weights if weighted else None)
    model = clone(model).set_params(backend=backend)
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), 240], strict=True):
        part = weights[start:stop] if weighted else None
        model.partial_fit(X.iloc[start:stop], y.iloc[start:stop], sample_weight=part)
    assert model.features_ == whole.features_
    assert_allclose(model.predict_proba(X), whole.predict_proba(X), atol=1e-11)


@pytest.mark.parametrize("kind", [gd.LDA, gd.QDA, gd.Logistic])
def test_a_class_or_level_of_no_weight_is_as_good_as_absent(backend, kind):
    X, y = accounts()
    expected = kind().fit(X[10:], y[10:]).predict_proba(X[10:])
    X.loc[:4, "region"], y[5:10] = "abroad", "closed"
    model = kind(backend=backend).fit(X, y, counts=np.arange(240) >= 10)
    assert model.classes_.tolist() == ["good", "late"]
    assert_allclose(model.predict_proba(X[10:]), expected, atol=1e-11)


@pytest.mark.parametrize("kind", [gd.LDA, gd.QDA, gd.Logistic])
def test_both_kinds_of_weight_together(backend, kind):
    X, y = blobs()
    rng = np.random.default_rng(0)
    weights, times = rng.uniform(0.1, 0.5, 120), rng.integers(0, 4, 120)
    repeated = kind().fit(X.repeat(times, axis=0), y.repeat(times), weights.repeat(times))
    model = kind(backend=backend).fit(X, y, weights, times)
    assert_allclose(model.predict_proba(X), repeated.predict_proba(X), atol=1e-11)
    if kind is gd.Logistic:
        assert_allclose(model.standard_errors_, repeated.standard_errors_, rtol=1e-8)


@pytest.mark.parametrize("dtype", ["i1", "u8", "f2", "f4", ">f8", "g", "O"])
def test_the_type_and_layout_of_an_array(backend, dtype):
    X, y = blobs()
    X = np.round(5 * X + 50)
    expected = gd.QDA().fit(X, y).predict_proba(X)
    typed = np.asfortranarray(X.astype(dtype))[::-1]
    typed.flags.writeable = False
    assert_allclose(
        gd.QDA(backend=backend).fit(typed, y[::-1]).predict_proba(typed), expected[::-1]
    )
