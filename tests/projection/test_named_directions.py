"""Directions that bear the names of the features."""

import pandas as pd
import pyarrow as pa
import pytest

import gpudisc as gd


def test_named_directions_are_matched_to_the_features():
    X, y = pd.DataFrame({"u": [0, 1, 2, 2, 4, 6], "v": 0}), [1, 1, 1, 2, 2, 2]
    for directions in pd.Series({"v": 0, "u": 1}), pa.table({"v": [0], "u": [1]}):
        assert gd.projection_index(X, y, directions, "collision", 2) == pytest.approx([4 / 9])
