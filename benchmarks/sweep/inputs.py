"""One size of data in every form, each made when first needed. Nothing was tuned to its shape."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

import gpudisc as gd
from benchmarks import curves, data, models, processes

COLUMNS = 7
WORDS = np.array(["current", "late", "written off"])


@dataclass
class Inputs:
    size: int
    folder: Path

    @cached_property
    def xy(self):
        """Float32 features, and three classes in int16."""
        X, y = data.features(self.size, COLUMNS, 3)
        return X.astype(np.float32), y.astype(np.int16)

    @property
    def binary(self):
        return self.xy[0], self.xy[1] == 0

    @cached_property
    def ys(self):
        """One positive in nine, in int8, and float32 scores with some ties."""
        y, score = data.scores(self.size, 0.11)
        return y.astype(np.int8), score.round(5).astype(np.float32)

    @cached_property
    def probability(self):
        return 1 / (1 + np.exp(2.6 - self.ys[1].astype(float)))

    @cached_property
    def posteriors(self):
        return self.model("LDA").predict_proba(self.xy[0])

    @cached_property
    def weights(self):
        return np.random.default_rng(0).uniform(0.5, 2, len(self.ys[0]))

    @cached_property
    def counts(self):
        return np.random.default_rng(0).integers(1, 4, len(self.ys[0]))

    @cached_property
    def clusters(self):
        rows = len(self.ys[0])
        return np.random.default_rng(0).integers(rows // 7, size=rows)

    @cached_property
    def pair(self):
        return {"a": self.ys[1], "b": curves.rival(self.ys[1])}

    @property
    def replicates(self):
        return int(np.clip(5e8 / len(self.ys[0]), 50, 2000))

    def curve(self, **options):
        return gd.roc(*self.ys, **options)

    def model(self, kind):
        return models.ours(kind).fit(*(self.binary if kind == "Logistic" else self.xy))

    def columns(self):
        """Of three types, with text labels as `target`."""
        X, y = self.xy
        columns = {f"x{j}": np.array(x, ("f4", "f8")[j % 2]) for j, x in enumerate(X.T)}
        return columns | {"x0": (100 * X[:, 0]).astype(np.int32), "target": WORDS.astype(object)[y]}

    @cached_property
    def pandas(self):
        import pandas as pd

        frame = pd.DataFrame(self.columns())
        return frame.drop(columns="target"), frame["target"]

    @property
    def polars(self):
        import polars as pl

        return tuple(map(pl.from_pandas, self.pandas))

    @property
    def arrow(self):
        import pyarrow as pa

        return pa.Table.from_pandas(self.pandas[0]), pa.array(self.pandas[1])

    def dask(self, *arrays):
        import dask.array as da

        return [da.from_array(a, (len(a) // 7 + 1, *a.shape[1:]), name=False) for a in arrays]

    def file(self, suffix):
        return processes.write_table(self.folder, suffix, self.table_shape)

    @property
    def table_shape(self):
        return self.size, COLUMNS, 2
