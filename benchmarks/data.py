"""The data of the cases. The latest set is kept, so cases that share one stand together."""

from functools import lru_cache
from importlib import import_module

from benchmarks.measuring import scaled
from gpudisc.bench.workloads import binormal_scores, fewest_rows, gaussian_classes


@lru_cache(1)
def _latest(make, library, *shape):
    return make(*shape, xp=import_module(library))


def features(rows, columns, classes, library="numpy"):
    """X and y."""
    rows = scaled(rows, max(1000, fewest_rows(columns, classes)))
    return _latest(gaussian_classes, library, rows, columns, classes)


def scores(rows, prevalence=0.3, library="numpy"):
    """y and a score."""
    return _latest(binormal_scores, library, scaled(rows, int(300 / prevalence)), prevalence)


def short(number):
    """A number of rows in a name: 2M, 200k or 100."""
    for unit, letter in (10**6, "M"), (10**3, "k"):
        if number >= unit:
            return f"{number / unit:g}{letter}"
    return str(number)


def named(rows, columns, classes):
    return f"{short(rows)} × {columns:,}, {classes} classes"
