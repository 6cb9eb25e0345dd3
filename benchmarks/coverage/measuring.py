"""Running a cell's trials, and summing them up."""

import warnings
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from benchmarks.coverage.cells import Cell
from benchmarks.coverage.trials import Expected, Family
from gpudisc.errors import InputError

SLACK = 1e-9  # for rounding, where the truth is at an end of its range


class Figures(NamedTuple):
    """Of one statistic in one cell."""

    statistic: str
    cell: str
    trials: int  # those in which the default interval was defined
    coverage: float  # in percent
    textbook_coverage: float
    width: float  # the mean, over the textbook's; NaN where that has no meaning


def measure(family: Family, cell: Cell, trials: int) -> list[Figures]:
    """Each family has its own stream of random numbers in each cell."""
    rng, found = (
        np.random.default_rng(list(f"{family.__name__}, {cell}".encode())),
        defaultdict(list),
    )
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for _ in range(trials):
            try:
                for name, *outcome in family(cell, rng):
                    found[name].append(outcome)
            except InputError:  # a fold, or the sample, lacks a class
                continue
        return [_figures(name, cell, *zip(*each, strict=True)) for name, each in found.items()]


def _figures(name: str, cell: Cell, default: tuple, textbook: tuple, truths: tuple) -> Figures:
    truth = np.array(truths, float).reshape(len(truths), -1)
    if isinstance(truths[0], Expected):
        truth[:] = truth.mean()
    ends = np.array([default, textbook], float).reshape(2, len(truth), 2, -1)
    defined = ~np.isnan(ends[0, :, 0] + truth).any(axis=1)
    low, high, truth = ends[:, defined, 0], ends[:, defined, 1], truth[defined]
    covered = 100 * ((low <= truth + SLACK) & (truth - SLACK <= high)).all(axis=2).mean(axis=1)
    widths = high - low
    widths = widths[:, np.isfinite(widths).all(axis=(0, 2))].mean(axis=(1, 2))
    width = widths[0] / widths[1] if widths[1] > 0 else np.nan
    return Figures(name, str(cell), int(defined.sum()), *covered.tolist(), float(width))
