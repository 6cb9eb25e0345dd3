"""The models' options and other methods also keep device data there, and send host data once."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from gpudisc.inputs import blocks
from gpudisc.inputs.arrays import to_host
from gpudisc.models import scoring
from tests.cuda import test_counts
from tests.cuda.pretend import counting
from tests.cuda.test_counts import SLACK, Rows, count, per_row  # noqa: F401
from tests.cuda.test_device_data import pretend  # noqa: F401
from tests.cuda.test_projection import short_search

pytestmark = pytest.mark.filterwarnings("ignore")


class Troubled(Rows):
    """With other kinds of X, each made from the plain one."""

    def __init__(self, put, *args, **shape):
        super().__init__(put, *args, **shape)
        X, y = self.host.X, self.host.y
        row, first = np.arange(len(X))[:, None], np.arange(X.shape[1]) == 0
        kinds = {
            "gaps": np.where(first & (row % 7 == 0), np.nan, X),
            "one_gap": np.where(first & (row == 5), np.nan, X),
            "sparse": np.where(first & (row % 2 == 0), np.nan, X),  # the sampled rows are all gaps
            "whole": (9 * X).astype(np.int16),
            "separated": np.where(first, (y & self.host.predicted)[:, None], X),
            "twins": np.where(first, X[:, 1:2] + 1e-7 * X, X),
        }
        self.arrays |= {name: put(array) for name, array in kinds.items()}


def labels(r, name):
    return r.y if name == "Logistic" else r.classes


def fit(name, method="fit", X="X", **options):
    def call(r):
        model = getattr(gd, name)(backend=r.backend, **options)
        with short_search():
            return getattr(model, method)(getattr(r, X), labels(r, name))

    return call


def scores(name, method, X="X", **options):
    return lambda r: getattr(r.fitted(name, **options), method)(getattr(r, X))


def at_a_threshold(name):
    def call(r):
        model = r.fitted(name)
        model._model = model.model_.deciding(1, 0.3)
        return model.predict(r.X)

    return call


def of_each(name):
    return {
        f"{name} gaps": fit(name, X="gaps", missing="indicator", rare=3),
        f"{name} many gaps": fit(name, X="sparse", missing="indicator"),
        f"{name} whole numbers": fit(name, X="whole"),
        f"{name} predict_log_proba": scores(name, "predict_log_proba"),
        f"{name} fill_missing": scores(name, "predict_proba", "gaps", fill_missing=True),
        f"{name} scores of whole numbers": scores(name, "predict_proba", "whole"),
        f"{name} threshold": at_a_threshold(name),
        f"{name} score": lambda r: r.fitted(name).score(r.X, labels(r, name), r.sample_weight),
    }


CALLS = {
    **{key: c for name in ("LDA", "QDA", "Logistic") for key, c in of_each(name).items()},
    "LDA one gap": fit("LDA", X="one_gap", missing="indicator"),
    "LDA shrinkage": fit("LDA", shrinkage="auto", priors=[0.2, 0.3, 0.5]),
    "QDA shrinkage": fit("QDA", shrinkage="auto", pooling=0.5),
    "LDA partial_fit": fit("LDA", "partial_fit", "gaps", missing="indicator"),
    "QDA partial_fit": fit("QDA", "partial_fit"),
    "LDA leave_one_out": fit("LDA", "leave_one_out", "one_gap", missing="indicator"),
    "QDA leave_one_out": fit("QDA", "leave_one_out", "gaps", missing="indicator"),
    "LDA fit_transform": fit("LDA", "fit_transform"),
    "ProjectionPursuit fit_transform": fit("ProjectionPursuit", "fit_transform", index="range"),
    "Logistic penalty": fit("Logistic", l2=1.0),
    "Logistic separation": fit("Logistic", X="separated"),
    "Logistic twins": fit("Logistic", X="twins"),
}


@pytest.fixture(autouse=True)
def _these_calls(monkeypatch):
    monkeypatch.setattr(test_counts, "CALLS", test_counts.CALLS | CALLS)
    monkeypatch.setattr(test_counts, "Rows", Troubled)
    monkeypatch.setattr(blocks, "PROBE_ROWS", 64)
    monkeypatch.setattr(scoring, "FEW_ROWS", 64)


@pytest.mark.parametrize("host", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_rows_cross_at_most_once(count, name, host):  # noqa: F811
    growth = per_row(count, name, 512, 1024, host=host)
    assert growth.sent < host * growth.given + SLACK, growth
    assert growth.fetched < host * growth.returned + SLACK, growth


@pytest.mark.parametrize("host", [False, True])
@pytest.mark.parametrize("name", [name for name in CALLS if "separation" not in name])
def test_the_answers_are_the_hosts(count, name, host):  # noqa: F811
    found, expected = (
        count(name, 512, host=host).result,
        CALLS[name](Troubled(np.asarray, "numpy", 512)),
    )
    if hasattr(expected, "model_"):
        found, expected = (model.model_.scorer.offsets for model in (found, expected))
    assert not host or isinstance(found, type(expected))
    assert_allclose(to_host(found), expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("name", ["LDA mahalanobis", "LDA leave_one_out"])
def test_host_rows_cross_once_for_the_distances_to_many_means(count, name):  # noqa: F811
    growth = per_row(count, name, 512, 1024, host=True, d=16, k=4)
    assert growth.sent < growth.given + SLACK and growth.fetched < growth.returned + SLACK, growth


def test_host_rows_are_predicted_in_one_piece(count, monkeypatch):  # noqa: F811
    monkeypatch.setattr(blocks, "BLOCK_CELLS", 2**12)
    few, many = (count("LDA predict", 600, host=True, k=k) for k in (20, 40))
    assert many.launches <= few.launches


def frame_of(r):
    return pd.DataFrame(r.gaps[:, :2]).rename(columns=str).assign(z=r.predicted.astype(str))


@pytest.mark.parametrize("call", ["labels on the host", "leave_one_out", "fill_missing"])
def test_mixed_inputs_cross_once(pretend, call):  # noqa: F811
    def sent(rows):
        r = Troubled(np.asarray, "cupy", rows)
        X, frame = pretend.asarray(r.X), frame_of(r)
        model = gd.LDA(fill_missing=True, backend="numpy").fit(frame.fillna(0), r.y)
        with counting() as counts:
            if call == "labels on the host":
                gd.Logistic().fit(X, np.where(r.y, "yes", "no"), r.sample_weight)
            elif call == "leave_one_out":
                gd.LDA(backend="cupy").leave_one_out(frame.fillna(0), r.y)
            else:
                model.set_params(backend="cupy").predict_proba(frame)
        return counts.sent

    expected = {"labels on the host": 1 + 8, "leave_one_out": 3 * 8 + 1, "fill_missing": 3 * 8}
    assert (sent(1024) - sent(512)) / 512 == pytest.approx(expected[call], abs=SLACK)
