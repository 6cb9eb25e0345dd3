"""Projections of rows on a device are the host's, for every index."""

from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from gpudisc.projection.options import GAUSSIAN, INDICES, ROBUST
from tests.cuda.test_device_data import cupy, pretend  # noqa: F401

TWO_CLASSES = {*GAUSSIAN, *ROBUST} - {"fisher"}
OF_ROWS = [index for index in INDICES if index not in GAUSSIAN]
SMALL = {
    "indices.pairwise": {"MOST_PAIRS": 1000, "MOST_CANDIDATES": 4000},
    "indices.ranges_and_medians": {"MOST_TUPLES": 1000},
    "search.joint": {"MOST_TRIALS": 1},
    "search.preparation": {"SAMPLE_ROWS": 64, "ROWS_PER_COLUMN": 1, "CLUSTERED_ROWS": 256},
    "search.pursuit": {"VIEW_ROWS": 64},
    "search.sphere": {"RANDOM_STARTS": 2, "ROUNDS": 1, "PERTURBATIONS": 1, "POLISH_STEPS": (0, 1)},
    "search.stepwise": {"SEARCH_ROWS": 32, "ROWS_PER_COLUMN": 1, "SEARCH_TUPLES": 32},
}


@contextmanager
def short_search():
    """Samples of a fixed size are made small, and the rounds few."""
    with pytest.MonkeyPatch.context() as patch:
        for module, sizes in SMALL.items():
            for name, size in sizes.items():
                patch.setattr(f"gpudisc.projection.{module}.{name}", size)
        yield


def rows(index, k=5):
    rng = np.random.default_rng(0)
    y = ((2 if index in TWO_CLASSES else k) * rng.random(701) ** 2).astype(int)
    return rng.normal(size=(701, 3)) + y[:, None] / 4, y


@pytest.mark.parametrize("resolution", [1e-3, 2])
@pytest.mark.parametrize("index", OF_ROWS)
def test_an_index_of_device_rows_is_the_hosts(cupy, index, resolution):  # noqa: F811
    X, y = rows(index)
    X[3, 0] = 1e9
    given = np.eye(3) + np.eye(3, k=1), index, resolution
    found = gd.projection_index(cupy.asarray(X), cupy.asarray(y), *given)
    assert_allclose(found, gd.projection_index(X, y, *given, backend="numpy"), rtol=1e-9)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        *({"index": index} for index in OF_ROWS),
        {"search": "frame", "n_components": 3, "penalty": np.tri(5) * [1, 0, 2, 1, 1]},
        {"index": "repulsion", "search": "frame", "prototypes": 701},
    ],
    ids=lambda options: " ".join(value for value in options.values() if isinstance(value, str)),
)
def test_a_search_of_device_rows_is_the_hosts(cupy, monkeypatch, options, batched):  # noqa: F811
    X, y = rows(options.get("index"))
    for module in ("directions", "pairwise", "ranges_and_medians") if batched else ():
        monkeypatch.setattr(f"gpudisc.projection.indices.{module}.GROUP_CELLS", 1500)
    with short_search():
        found = gd.ProjectionPursuit(**options).fit(cupy.asarray(X), cupy.asarray(y))
        expected = gd.ProjectionPursuit(**options, backend="numpy").fit(X, y)
    assert_allclose(found.components_, expected.components_, atol=1e-9)
    assert_allclose(found.index_values_, expected.index_values_, rtol=1e-9)
