"""`gpudisc project` prints the library's loadings, and draws the view beside Fisher's."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gpudisc as gd
from tests.data import dataset
from tests.projection.scenes import miss, scene

IRIS = "project iris.csv --target Species"


def test_it_finds_the_xor_plane(shell):
    X, y = scene("xor", 0, rows=1000)
    pd.DataFrame(X, columns=list("abcde")).assign(y=y).to_parquet("xor.parquet")
    found = shell.json("project xor.parquet --target y")
    assert (found["index"], found["classes"], found["counts"]) == ("overlap", [1, 2], [500, 500])
    assert found["features"] == list("abcde")
    assert miss("xor", np.array(found["components"])) < 12


def test_its_options_are_the_librarys(shell):
    options = "--index repulsion --components 3 --resolution 2 --search frame --prototypes 9"
    found, iris = shell.json(f"{IRIS} {options} --seed 4"), dataset("iris")
    model = gd.ProjectionPursuit("repulsion", 3, 2, search="frame", prototypes=9, rng=4)
    model.fit(iris.drop(columns="Species"), iris["Species"])
    assert_allclose(found["components"], model.components_, atol=1e-6)
    assert_allclose(found["index_values"], model.index_values_)


def test_it_prints_the_loadings_of_numbers_and_text(shell):
    text = shell.text("project Default.csv --target default --index fisher --exclude income")
    (student,) = (line.split() for line in text.splitlines() if line.startswith("student=Yes"))
    assert student[1] == "-0.2491"  # as in R, whose divisor is n − 2
    assert "fisher index" in text


def test_a_single_feature_gives_a_single_component(shell):
    found = shell.json(f"{IRIS} --features Petal.Width --plot view.png")
    assert np.shape(found["components"]) == (1, 1)
    assert Path("view.png").read_bytes().startswith(b"\x89PNG")


def test_the_view_is_drawn_beside_fishers_even_with_a_redundant_column(shell):
    dataset("iris").assign(one=1).to_csv("iris.csv", index=False)
    text = shell.text(f"{IRIS} --plot view.svg")
    assert "The view is in view.svg." in text
    assert 'column "one" (constant)' in text
    for words in "overlap index", "fisher index", "versicolor":
        assert words in Path("view.svg").read_text(encoding="utf-8")


def test_the_view_is_drawn_alone_where_lda_cannot_be_fitted(shell):
    dataset("iris").assign(leak=np.arange(150) // 50).to_csv("iris.csv", index=False)
    assert "Fisher's view is left out" in shell.text(f"{IRIS} --plot view.svg")
    assert "fisher index" not in Path("view.svg").read_text(encoding="utf-8")


def test_missing_cells_are_refused_or_dropped(shell):
    iris = dataset("iris")
    iris.loc[3, "Petal.Width"] = None
    iris.to_csv("iris.csv", index=False)
    assert "Petal.Width" in shell.error(IRIS)
    assert shell.json(f"{IRIS} --index fisher --drop-missing")["counts"] == [49, 50, 50]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--index entropy", 'index is "entropy"'),
        ("--index huber", "compares two classes"),
        ("--index range --search frame", "does not take"),
        ("--components 5", "5 components are asked for"),
        ("--resolution nan", "resolution is nan"),
        ("--plot view.txt", "is no picture"),
        ("--plot nowhere/view.png", "cannot be written"),
        ("--features Petal.Width --features Sepal.Width", "one list of --features"),
    ],
)
def test_bad_options_are_refused(shell, options, words):
    assert words in shell.error(f"{IRIS} {options}")


def test_it_never_imports_scikit_learn(shell):
    line = f"{IRIS} --plot view.png".split()
    script = f"import sys, gpudisc.cli; gpudisc.cli.run({line}); print('sklearn' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.endswith("view.png.\nFalse\n")
