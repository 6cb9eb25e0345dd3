"""Many fits on a device give the host's answers, from rows that cross the link once."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from gpudisc.inputs import deterministic_sums
from gpudisc.inputs.arrays import to_host
from tests.cuda.pretend import counting
from tests.cuda.test_device_data import cupy, pretend  # noqa: F401
from tests.validation.loops import MODELS, raw_frame, sample, weighting


@pytest.mark.parametrize(("kind", "place"), [("both", "device"), ("clusters", "host")])
@pytest.mark.parametrize(("model", "classes"), MODELS, ids=str)
def test_a_device_gives_the_hosts_answers(model, classes, kind, place, cupy):  # noqa: F811
    X, y = sample(classes=classes)
    given = {"cluster": np.arange(150) % 17} if kind == "clusters" else weighting(kind, 150)
    given |= {"X": X, "y": y}
    moved = {name: cupy.asarray(values) for name, values in given.items()}
    moved = moved if place == "device" else given | {"backend": "cupy"}
    given = given | {"backend": "numpy"}
    found, expected = (gd.optimism(model, n_resamples=9, **own) for own in (moved, given))
    assert_allclose(found.to_frame().corrected, expected.to_frame().corrected, atol=1e-9)

    for own in moved, given:
        own["X"] = own["X"][:, :, None] * (own["X"][:3, 0] + 1)
    found, expected = (gd.cross_validate(model, permutations=3, **own) for own in (moved, given))
    assert isinstance(found.scores, cupy.ndarray) == (place == "device")
    assert isinstance(found.folds, cupy.ndarray) == (place == "device")
    assert (to_host(found.folds) == expected.folds).all()
    scores = found.scores.get() if place == "device" else found.scores
    assert_allclose(scores, expected.scores, atol=1e-9)
    for name in "fold_aucs", "accuracy", "null":
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-9)
    assert_allclose(found.interval().low, expected.interval().low, atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*gave a warning")
@pytest.mark.parametrize("model", [gd.LDA(), gd.Logistic()], ids=str)
def test_unusual_members_on_a_device_go_to_the_single_fit(model, cupy):  # noqa: F811
    X, y = sample()
    X[:, 2] = X[:, 1]
    found, expected = (gd.cross_validate(model, own, y) for own in (cupy.asarray(X), X))
    assert_allclose(found.scores.get(), expected.scores, atol=1e-8)
    found, expected = (gd.optimism(model, own, y, 3) for own in (cupy.asarray(X), X))
    assert found.corrected == pytest.approx(expected.corrected)


@pytest.mark.filterwarnings("ignore:.*gave a warning")
@pytest.mark.parametrize("scale", [1, 100], ids=["few copies", "many copies"])
@pytest.mark.parametrize("shrinkage", [0, 0.3], ids=["in a batch", "by single fits"])
def test_a_frame_that_was_sent_gives_the_hosts_answers(shrinkage, scale, cupy):  # noqa: F811
    (frame, y), how = raw_frame(), weighting("both", 300)
    frame, y = frame.assign(d=frame.d > 0, e=frame.e.astype("f4")), np.where(y, "yes", "no")
    model = gd.LDA(shrinkage=shrinkage, missing="indicator", rare=6 * scale)
    how |= {"model": model, "X": frame, "y": y, "counts": how["counts"] * scale}
    found, expected = (
        gd.cross_validate(folds=2, repeats=2, permutations=1, backend=name, **how)
        for name in ("cupy", "numpy")
    )
    for name in "folds", "rows", "counts", "scores", "null":
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-9)
    found, expected = (gd.optimism(n_resamples=2, backend=b, **how) for b in ("cupy", "numpy"))
    assert found.corrected == pytest.approx(expected.corrected, abs=1e-9)


@pytest.mark.filterwarnings("ignore:.*gave a warning")
def test_workers_that_are_sent_a_pickled_job_give_the_same_answers(cupy):  # noqa: F811
    class Pickling(ThreadPoolExecutor):
        def submit(self, *task):
            return super().submit(*pickle.loads(pickle.dumps(task)))

    given = gd.LDA(missing="indicator", rare=6), *raw_frame()
    with Pickling(1) as pool:
        found = gd.cross_validate(*given, folds=2, backend="cupy", executor=pool)
    assert_allclose(found.scores, gd.cross_validate(*given, folds=2).scores, atol=1e-9)


def test_a_device_and_the_host_may_each_hold_some_of_the_arrays(cupy):  # noqa: F811
    (X, y), folds = sample(), np.arange(150) % 3
    expected = gd.cross_validate(gd.LDA(), X, y, folds=folds, backend="numpy").scores
    for backend in "numpy", "cupy":
        for moved in range(3):
            a, b, c = (cupy.asarray(v) if j == moved else v for j, v in enumerate([X, y, folds]))
            found = gd.cross_validate(gd.LDA(), a, b, folds=c, backend=backend).scores
            assert_allclose(to_host(found), expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["plain", "both"])
@pytest.mark.parametrize("model", [gd.LDA(shrinkage="auto"), gd.QDA(), gd.Logistic()], ids=str)
def test_further_fits_add_no_launches_and_no_rows_on_the_link(model, kind, pretend):  # noqa: F811
    (X, y), how = sample(1000, 3), weighting(kind, 1000) | {"backend": "cupy"}
    calls = [
        lambda size: gd.optimism(model, X, y, size, **how),
        lambda size: gd.cross_validate(model, X, y, permutations=size, **how),
        lambda size: gd.cross_validate(model, np.stack([X] * size, axis=2), y, **how),
    ]
    for call in calls:
        with counting() as few:
            call(4)
        with counting() as many:
            call(40)
        assert many.launches < 1.3 * few.launches  # the slowest member may take one more step
        if call is not calls[-1]:
            assert many.sent + many.fetched - few.sent - few.fetched < 36 * len(X)


def test_a_card_keeps_one_table_to_count_many_codes(cupy, monkeypatch):  # noqa: F811
    """Without weights, CuPy's `bincount` keeps hundreds, which fails at millions of codes."""
    (X, y), tables, bincount = sample(), [], cupy.bincount

    def watched(codes, weights=None, minlength=0):
        totals = bincount(codes, weights, minlength)
        tables.append(len(totals) if weights is None else 0)
        return totals

    def answers(backend):
        how = {"counts": 1 + np.arange(150) % 2, "backend": backend}
        folded = gd.cross_validate(gd.LDA(), X, y, permutations=20, **how)
        corrected = gd.optimism(gd.LDA(), X, y, 3, **how).corrected
        return [*folded.counts, *folded.null, corrected]

    monkeypatch.setattr(cupy, "bincount", watched)
    monkeypatch.setattr(deterministic_sums, "FEW_CODES", 100)
    assert_allclose(answers("cupy"), answers("numpy"), atol=1e-9)
    assert 0 < max(tables) <= 100
