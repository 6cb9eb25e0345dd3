import numpy as np
import pandas as pd

from gpudisc.inputs.labels.classes import encode
from gpudisc.workflows import splits
from gpudisc.workflows.dataset import Dataset

DEFAULT = "evaluate Default.csv --target default --bootstrap 0"


def test_the_default_split_is_a_seeded_stratified_quarter(shell):
    first, again, other = (shell.json(f"{DEFAULT} --seed {seed}") for seed in (1, 1, 2))
    assert (first["rows"], first["positives"]) == (9667 // 4 + 333 // 4, 333 // 4)
    assert first["models"] == again["models"] != other["models"]


def test_no_cluster_is_split():
    rng = np.random.default_rng(0)
    clusters = rng.integers(0, 80, 1000).astype(np.int32)
    data = Dataset({}, encode(rng.random(1000) < 0.05), clusters=clusters)
    for parts in (
        splits.held_out_quarter(data, 0)[1].held,
        splits.cross_validation(data, 5, 0)[1].folds,
    ):
        assert (pd.Series(parts).groupby(clusters).nunique() == 1).all()
        assert pd.Series(data.labels.codes).groupby(parts).sum().min() > 0
