import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpudisc as gd
from gpudisc.models.saved import save_model
from tests.data import REFERENCE, dataset
from tests.models.samples import MODELS, accounts, blobs

KEPT = Path(__file__).with_name("saved")


@pytest.mark.parametrize("name", ["lda", "qda", "logistic"])
def test_the_kept_files_of_format_1_open_and_give_rs_posteriors(backend, name):
    """These files were fitted to Default's student and balance. Never write them again."""
    model = gd.load(KEPT / f"{name}-1.json").set_params(backend=backend)
    posteriors = model.predict_proba(dataset("Default")[:5])[:, 1]
    assert_allclose(posteriors, REFERENCE["default"][name]["first_posteriors"], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lda", [0.8200348896048, 0.8259572803155, 0.1894433875320]),
        ("qda", [0.99900200931470, 0.99100590949189, 0.03378138422494]),
        ("logistic", [0.8325899711550, 0.8331666565985, 0.1972029178816]),
    ],
)
def test_the_kept_files_of_format_2_open_and_give_rs_posteriors(name, expected):
    """These files were fitted to the loans of `test_gaps`. Never write them again."""
    rows = {"income": [np.nan, 60, 45], "job": ["pilot", None, "nurse"], "age": [40, 30, 50]}
    rows = pd.DataFrame(rows | {"debt": [1, np.nan, -1]})
    assert_allclose(gd.load(KEPT / f"{name}-2.json").predict_proba(rows)[:, 1], expected, rtol=1e-9)


def test_a_model_of_format_1_can_fill_a_gap_with_its_training_mean():
    data, model = dataset("Default"), gd.load(KEPT / "lda-1.json").set_params(fill_missing=True)
    expected = model.predict_proba(data[:5].assign(balance=data["balance"].mean()))
    assert_allclose(model.predict_proba(data[:5].assign(balance=np.nan)), expected, rtol=1e-12)


def test_the_kept_threshold_gives_the_textbook_confusion():
    data, model = dataset("Default"), gd.load(KEPT / "qda-1.json")
    assert (model.positive_, model.threshold_) == ("Yes", 0.2)
    assert pd.crosstab(data.default, model.predict(data)).values.tolist() == [
        [9342, 325],
        [119, 214],
    ]


@pytest.mark.parametrize(
    "model",
    [
        gd.LDA(priors=[0.3, 0.7], shrinkage="auto", n_components=1),
        gd.QDA(pooling=0.2, covariance="mle", dtype="float32"),
        gd.Logistic(l2=0.5),
    ],
)
def test_a_round_trip_is_exact(tmp_path, model):
    X, y = accounts()
    X["band"] = pd.cut(X.balance % 7, 3)
    model.fit(X, y).save(tmp_path / "a.json")
    loaded = gd.load(tmp_path / "a.json")
    assert type(loaded) is type(model) and loaded.get_params() == model.get_params()
    assert loaded.summary().to_dict() == model.summary().to_dict()
    for method in "predict", "predict_log_proba", "decision_function", "mahalanobis", "transform":
        if hasattr(model, method):
            assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X), strict=True)
    loaded.save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()


@pytest.mark.parametrize(
    "labels", [[False, True], np.int8([3, 5]), np.float32([0.1, 2]), ["é", '"']]
)
def test_labels_keep_their_type(tmp_path, labels):
    X, y = blobs()
    model = gd.LDA().fit(X, np.array(labels)[y])
    model.save(tmp_path / "model.json")
    assert_array_equal(gd.load(tmp_path / "model.json").predict(X), model.predict(X), strict=True)


@pytest.mark.parametrize("kind", [gd.LDA, gd.Logistic])
def test_dropped_columns_survive_as_strict_json(tmp_path, kind):
    X, y = blobs()
    with pytest.warns(UserWarning, match="dropped"):
        model = kind().fit(np.c_[X, X[:, 0], np.ones(120)], y)
    model.save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)
    assert gd.load(tmp_path / "model.json").summary().to_dict() == model.summary().to_dict()


def test_a_loaded_model_takes_more_batches(tmp_path):
    X, y = accounts()
    gd.QDA().fit(X[:150], y[:150]).save(tmp_path / "model.json")
    model = gd.load(tmp_path / "model.json").partial_fit(X[150:], y[150:])
    assert_allclose(model.predict_proba(X), gd.QDA().fit(X, y).predict_proba(X))


@pytest.mark.parametrize(("classes", "positive"), [(2, 0), (2, 1), (3, 1)])
def test_a_threshold_and_extras_are_kept(tmp_path, backend, classes, positive):
    X, y = blobs(classes=classes)
    fitted = gd.LDA(backend=backend).fit(X, y)
    p = fitted.predict_proba(X)
    threshold, extras = p[0, positive], {"decimal": ",", "codes": {"2": 1, "10": None}}
    save_model(replace(fitted.model_.deciding(positive, threshold), extras=extras), tmp_path / "a")
    gd.load(tmp_path / "a").save(tmp_path / "b")
    model = gd.load(tmp_path / "b").set_params(backend=backend)
    flagged, p[:, positive] = p[:, positive] >= threshold, -1
    assert model.predict(X).tolist() == np.where(flagged, positive, p.argmax(axis=1)).tolist()
    assert model.model_.extras == extras
    assert model.partial_fit(X, y).threshold_ == threshold


def signed(document):
    del document["checksum"]
    text = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return json.dumps(document | {"checksum": hashlib.sha256(text.encode()).hexdigest()})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: "[1, 2]", "not a gpudisc model"),
        (lambda text: text.replace("0.9667", "0.9668"), "edited.*checksum"),
        (lambda text: text.replace('"balance"', '"income"'), "edited.*checksum"),
        (lambda text: text.replace("0.9667", "NaN"), "edited"),
        (lambda text: text.replace('"format": 1', '"format": 3'), "format 3, which is newer"),
        (
            lambda text: signed(json.loads(text) | {"means": [[1.0], [2.0]]}),
            '"means" has the wrong',
        ),
        (lambda text: signed(json.loads(text) | {"levels": [None]}), "does not match"),
        (lambda text: signed(json.loads(text) | {"model": "SVM"}), "'SVM' is missing or unknown"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, change, message):
    (tmp_path / "model.json").write_text(change((KEPT / "lda-1.json").read_text()))
    with pytest.raises(gd.InputError, match=f"model.json.*{message}"):
        gd.load(tmp_path / "model.json")


def test_spacing_and_line_endings_are_no_edit(tmp_path):
    document = json.loads((KEPT / "lda-1.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(document, indent=4), newline="\r\n")
    assert gd.load(tmp_path / "model.json").priors_.tolist() == [0.9667, 0.0333]


@pytest.mark.parametrize("kind", MODELS)
def test_a_failed_save_leaves_the_old_file(tmp_path, kind):
    X, y = blobs()
    (tmp_path / "model.json").write_text("old")
    for model in kind(), kind().fit(X, np.array([b"a", b"b"])[y]):
        with pytest.raises(gd.InputError):
            model.save(tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
