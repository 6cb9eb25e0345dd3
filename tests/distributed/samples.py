"""Rows, and awkward ways to cut them into chunks."""

from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import gpudisc as gd

CUTS = (0, 1, 99, 0, 350, 150, 0)  # uneven and empty; in `gaussian`, the second two hold one class
ROWS = sum(CUTS)


def gaussian(classes=2, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=ROWS)
    y[:100] = 1
    return rng.normal(size=(ROWS, 3)) * [1, 10, 0.1] + [1e4, 0, 0] + 0.1 * y[:, None], y


def weighting(kind):
    """Weights that are zero throughout one chunk, and of a different scale in another."""
    rng = np.random.default_rng(1)
    weights, counts = rng.exponential(size=ROWS), rng.integers(4, size=ROWS)
    weights[1:100], weights[450:] = 0, weights[450:] * 9
    both = {"sample_weight": weights, "counts": counts}
    return both if kind == "both" else {name: both[name] for name in both if name == kind}


WEIGHTINGS = ["none", "sample_weight", "counts", "both"]


def chunked(array, cuts=CUTS):
    return da.from_array(array, chunks=(cuts, *array.shape[1:]))


def each_chunked(arrays):
    return {name: chunked(array) for name, array in arrays.items()}


def of_unknown_sizes(array):
    return array[da.ones(array.shape[0], dtype=bool, chunks=array.chunks[:1])]


def partitioned(frame, cuts=CUTS):
    ends = np.cumsum([0, *cuts])
    parts = [dask.delayed(frame.iloc[a:b]) for a, b in pairwise(ends)]
    return dd.from_delayed(parts, meta=frame.iloc[:0])


def loans():
    """The region that sorts first, and so is the baseline, is only in the last rows."""
    X, y = gaussian()
    region = np.random.default_rng(2).choice(["north", "south"], ROWS).astype(object)
    region[-60:] = "east"
    columns = {"a": X[:, 0], "b": X[:, 1], "region": region}
    return pd.DataFrame(columns | {"status": np.where(y, "bad", "good")})


def message(call, *arguments, **options):
    with pytest.raises(gd.InputError) as caught:
        call(*arguments, **options)
    return str(caught.value)
