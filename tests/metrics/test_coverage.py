"""A few seeded cells of benchmarks/coverage, in which the textbook methods fail."""

import pytest

from benchmarks.coverage import trials
from benchmarks.coverage.cells import Cell
from benchmarks.coverage.measuring import measure

FIVE_SITES = Cell(180, 420, 0.95, clusters=5)
CASES = [
    (trials.auc, Cell(30, 300, 0.99, "exponential"), 500),
    (trials.auc, Cell(10, 500, 0.8), 500),
    (trials.auc, Cell(180, 420, 0.99, weighted=True), 500),
    (trials.auc, FIVE_SITES, 500),
    (trials.auc, Cell(180, 420, 0.8, clusters=20, zipf=True, effect="class shifts"), 500),
    (trials.tests, Cell(10, 500, 0.95, "wide"), 200),
    (trials.maxima, Cell(50, 500, 0.55), 200),
    (trials.means, FIVE_SITES, 200),
    (trials.means, Cell(180, 420, 0.55, "wide", weighted=True), 2000),
    (trials.evaluated, Cell(100, 100, 0.5, folds=5), 200),
    (trials.resampled, Cell(30, 300, 0.99, "exponential"), 100),
    (trials.resampled_tests, Cell(30, 500, 0.99), 100),
    (trials.resampled_tests, Cell(100, 100, 0.95, "graded"), 400),
    (trials.resampled_tests, Cell(100, 100, 0.95, "narrow"), 400),
    (trials.band, Cell(100, 1000, 0.99, "graded"), 200),
]


@pytest.mark.parametrize(
    ("family", "cell", "count"), CASES, ids=[f"{f.__name__}: {cell}" for f, cell, _ in CASES]
)
def test_the_defaults_cover_where_the_textbook_does_not(family, cell, count):
    found = measure(family, cell, count)
    assert min(figures.trials for figures in found) >= 0.9 * count
    assert [figures for figures in found if figures.coverage < 92] == []
    assert min(figures.textbook_coverage for figures in found) < 92


@pytest.mark.parametrize("shape", ["narrow", "binormal", "exponential", "graded"])
@pytest.mark.parametrize(("auc", "most"), [(0.55, 1.03), (0.9, 1.03), (0.95, 1.05), (0.99, 1.25)])
def test_coverage_is_not_bought_with_width(shape, auc, most):
    (found,) = measure(trials.auc, Cell(1000, 1000, auc, shape), 50)
    assert found.width <= most
