from pathlib import Path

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


def test_a_seed_keeps_the_folds_that_it_gave_in_the_first_release():
    labels, clusters = encode(np.arange(16) % 3 == 0), np.arange(16, dtype=np.int32) // 2
    for given, expected in (None, "3002311320201110"), (clusters, "1122220000331133"):
        folds = splits.assign_folds(Dataset({}, labels, clusters=given), 4, 7)[1]
        assert "".join(map(str, folds)) == expected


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


def test_months_after_a_point_are_not_ordered_as_decimals(shell):
    line = "evaluate a.csv --target y --model lda --bootstrap 0 --test-from month="

    def write(form):
        rows = [f"{i // 12 % 2},{i % 7},{form.format(i % 12 + 1)}" for i in range(120)]
        Path("a.csv").write_text("\n".join(["y,x,month", *rows]))

    write("2024.{}")
    assert "as 2024-02" in shell.error(f"{line}2024.7")
    for form in "2024-{:02}", "2024.{:02}":
        write(form)
        assert shell.json(line + form.format(7))["training_rows"] == 60
