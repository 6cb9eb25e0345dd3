"""Written files are whole or absent, and hold no formulas."""

import csv
import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpudisc import InputError
from gpudisc.tables.formats.output import writing


def test_text_cannot_become_a_formula_in_csv(tmp_path):
    cells = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "\tx", "-1.5", "00123", "a=b"]
    with writing(tmp_path / "a.csv.gz") as write:
        write(pa.table({"=name": cells}))
    with gzip.open(tmp_path / "a.csv.gz", "rt", newline="") as file:
        found = [row[0] for row in csv.reader(file)]
    assert found == ["'=name", *(f"'{cell}" for cell in cells[:6]), *cells[6:]]


def test_parquet_keeps_text_and_order(tmp_path):
    with writing(tmp_path / "a.parquet") as write:
        for n in range(5):
            write(pa.table({"a": [f"={n}"]}))
    assert pq.read_table(tmp_path / "a.parquet")["a"].to_pylist() == [f"={n}" for n in range(5)]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_an_interruption_leaves_the_old_file_alone(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(KeyboardInterrupt), writing(tmp_path / name) as write:
        write(pa.table({"a": [1]}))
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.parquet"), writing(tmp_path / "a.xlsx"):
        pass
