"""`evaluate` on rows that were sent to a GPU gives the host's answers, on the host."""

import numpy as np
import pytest

import gpudisc as gd
from gpudisc.backends import choice
from gpudisc.workflows.dataset import Dataset
from tests.cuda.test_device_data import cupy, pretend  # noqa: F401
from tests.validation.loops import raw_frame

FRAME, Y = raw_frame()
ROW = np.arange(len(Y))
NUMBERS = FRAME[["d", "e"]].assign(y=Y)
TABLES = {
    "numbers": NUMBERS,
    "gaps and text": FRAME.assign(y=Y),
    "text alone": FRAME[["g"]].assign(
        h=np.where((ROW % 3 == 0) & (Y == 1) | (ROW % 5 == 0), "u", "v"), y=Y
    ),
    "twins": NUMBERS.assign(c=FRAME.d + 1e-7 * np.sin(ROW), g=FRAME.g),
    "a useless column": NUMBERS.assign(c=1.0, lone=ROW == 7),
    "separation": NUMBERS.assign(c=1.0 * (Y & (ROW % 3 == 0))),
    "classes": FRAME.assign(y=(Y + (ROW % 3 == 0)) % 3),
}
COLUMNS = {"weights": 1 + ROW % 7, "counts": ROW % 3, "cluster": ROW % 50}
OPTIONS = [
    {},
    {"weights": "weights", "cost_fn": 5, "positive": 0},
    {"folds": 2, "repeats": 2, "counts": "counts"},
    {"folds": 2, "cluster": "cluster", "cost_fn": 2, "positive": 1},
    {"in_sample": True, "optimism": 2},
]


def assert_close(found, expected, tolerance):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = list(found.values()), list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, tolerance)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, abs=tolerance)
    else:
        assert found == expected


def figures(result):
    models = result.to_dict()["models"]
    names = "auc", "confusion", "optimism"
    return {model: {name: own.get(name) for name in names} for model, own in models.items()}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("options", OPTIONS, ids=" ".join)
@pytest.mark.parametrize("table", TABLES)
def test_the_figures_and_notes_are_the_hosts(table, options, cupy):  # noqa: F811
    frame = TABLES[table].assign(**{name: COLUMNS[name] for name in COLUMNS if name in options})
    found, expected = (
        gd.evaluate(frame, "y", backend=backend, bootstrap=0, **options)
        for backend in ("cupy", "numpy")
    )
    # Twins are 1e-7 apart, which magnifies the rounding errors of the log-odds as much.
    assert_close(figures(found), figures(expected), 1e-7 if table == "twins" else 1e-9)
    assert found.notes == expected.notes
    for name, curve in found.curves.items():
        assert type(curve.tpr) is np.ndarray
        assert curve.auc == pytest.approx(expected.curves[name].auc, rel=1e-9)


def test_the_report_is_written_from_rows_that_were_sent(cupy, tmp_path):  # noqa: F811
    result = gd.evaluate(TABLES["gaps and text"], "y", backend="cupy", bootstrap=20, model="lda")
    result.report(tmp_path / "page.html")
    assert f"{result.curves['lda'].auc:.4f}" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "sends"), [({"model": "lda"}, 0), ({"repeats": 4}, 1)], ids=str
)
def test_auto_sends_the_rows_if_the_whole_job_repays_it(options, sends, pretend, monkeypatch):  # noqa: F811
    sent, send = [], Dataset.sent
    monkeypatch.setattr(Dataset, "sent", lambda *given: sent.append(1) or send(*given))
    monkeypatch.setattr(choice, "is_small", lambda work, *_: work not in ("fits", "logistic"))
    monkeypatch.setattr(choice, "_gpu_is_faster", lambda *job: len(job) > 4 and job[4] > 10)
    gd.evaluate(NUMBERS, "y", bootstrap=0, **options)
    assert len(sent) == sends
