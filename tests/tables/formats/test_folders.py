"""Folders and patterns are read as their writers meant, and only while they stand still."""

import os

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from gpudisc import InputError
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.rows import ColumnRequest, NumberRule
from gpudisc.tables.table import Table
from tests.tables.reading import CLEAN, VALUES, read, written

X = ColumnRequest({"x": NumberRule.FINITE})


def save(path, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"x": list(values)}), path)


@pytest.mark.parametrize("pattern", ["", "**/*.parquet", "**/**/*.parquet"])
def test_a_writers_bookkeeping_is_skipped_and_numbers_in_names_sort_as_numbers(tmp_path, pattern):
    folder = tmp_path / "_exports"
    for number in range(12):
        save(folder / f"part.{number}.parquet", number)
    for name in "_temporary/0/part.0.parquet", ".staging/a.parquet", "_old.parquet":
        save(folder / name, -1)
    (folder / "_SUCCESS").touch()
    assert read(folder / pattern, ["x"], []) == {"x": list(range(12))}


def test_a_pattern_says_what_it_skipped_and_may_ask_for_it(tmp_path):
    save(tmp_path / "a.parquet", 1)
    save(tmp_path / "_b.parquet", 2)
    assert "_b.parquet" in Table(str(tmp_path / "*.parquet"), ReadOptions()).notes[0]
    assert read(tmp_path / "_*.parquet", ["x"], []) == {"x": [2]}


def test_a_folders_parquet_files_need_no_ending(tmp_path):
    for number, name in enumerate(["000000_0", "a.parquet", "b.parq"]):
        save(tmp_path / name, number)
    (tmp_path / "README.txt").write_text("Loans")
    assert read(tmp_path, ["x"], []) == {"x": [0, 1, 2]}


def test_a_table_with_a_transaction_log_is_refused(tmp_path):
    save(tmp_path / "a.parquet", 1)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta Lake"):
        read(tmp_path, ["x"], [])


@pytest.mark.parametrize(("form", "pattern"), [("parquet", ""), ("csv", "*/*/*.csv")])
def test_keys_in_folder_names_are_columns(tmp_path, form, pattern):
    rows = {"x": [1, 2, 3, 4], "month": [2, 2, 10, 10], "place": ["a/b", "c d", "a/b", None]}
    how = {"partitioning": ["month", "place"], "partitioning_flavor": "hive"}
    ds.write_dataset(pa.table(rows), tmp_path, format=form, **how)
    found = read(tmp_path / pattern, ["x", "month"], ["place"], drop_missing=True)
    assert found == {name: values[:3] for name, values in rows.items()}
    with pytest.raises(InputError, match=r'"place" .* 1 missing value, at the folder name'):
        read(tmp_path / pattern, ["x"], ["place"])


def test_a_file_that_is_cut_short_while_it_is_read_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("gpudisc.tables.formats.delimited._BLOCK_BYTES", 1 << 10)
    path = tmp_path / "a.csv"
    path.write_text("x\n" + "1.5\n" * 100_000)
    batches = Table(str(path), ReadOptions()).batches(X)
    next(batches)
    os.truncate(path, 2 + 4 * 50_000)
    with pytest.raises(InputError, match="changed while it was being read"):
        list(batches)


@pytest.mark.parametrize("change", ["replace", "delete", "damage"])
def test_a_file_that_changes_between_passes_is_refused(tmp_path, change):
    save(tmp_path / "a.parquet", 1)
    save(last := tmp_path / "b.parquet", 2)
    table = Table(str(tmp_path), ReadOptions())
    table.read(X)
    if change == "replace":
        save(tmp_path / "new", 3)
        os.replace(tmp_path / "new", last)
    elif change == "delete":
        last.unlink()
    else:
        os.truncate(last, 20)
    with pytest.raises(InputError, match=r"b\.parquet changed"):
        table.read(X)


def test_a_pattern_reads_its_files_in_order_whatever_their_columns_order(tmp_path):
    whole = pa.table(VALUES)
    pq.write_table(whole[:1], tmp_path / "a.parquet")
    pq.write_table(whole[:0], tmp_path / "b.parquet")
    pq.write_table(whole[1:].select(["z", "x", "group", "y"]), tmp_path / "c.parquet")
    assert read(tmp_path / "*.parquet") == read(tmp_path) == VALUES
    pq.write_table(whole.drop_columns("x"), tmp_path / "d.parquet")
    with pytest.raises(InputError, match=r'd\.parquet has no column "x"'):
        read(tmp_path)
    with pytest.raises(InputError, match="no file"):
        read(tmp_path / "*.csv")


def test_parquet_keeps_na_as_a_label_and_refuses_nulls_by_row(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table({"y": ["NA", "EU", "NA"], "x": [1, 2, None]}), path)
    assert read(path, ["x"], ["y"], drop_missing=True) == {"y": ["NA", "EU"], "x": [1, 2]}
    with pytest.raises(InputError, match="1 missing value, at row 3"):
        read(path, ["x"], ["y"])


def test_an_empty_first_file_does_not_say_what_columns_hold(tmp_path):
    written(tmp_path, "y,group,x,z\n", "a.csv")
    written(tmp_path, CLEAN, "b.csv")
    assert Table(str(tmp_path / "*.csv"), ReadOptions()).sample("group") == VALUES["group"]
    assert read(tmp_path / "*.csv") == VALUES
