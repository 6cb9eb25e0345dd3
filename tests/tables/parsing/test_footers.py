"""Rows of totals are left out, and real rows that look like them are kept."""

import pytest

from tests.tables.reading import read, written


def test_totals_with_no_name_are_left_out(tmp_path):
    rows = "".join(f"{n % 2},{n + 0.5}\n" for n in range(20))
    found = read(written(tmp_path, f"y,x\n{rows}10,200\n"), ["x"], ["y"])
    assert found == {"y": ["0", "1"] * 10, "x": [n + 0.5 for n in range(20)]}


def test_a_level_called_total_is_kept(tmp_path):
    path = written(tmp_path, "knee,x\nTotal,1\nPartial,2\nTotal,3\n")
    assert read(path, ["x"], ["knee"])["knee"] == ["Total", "Partial", "Total"]


@pytest.mark.parametrize(
    ("rows", "values"),
    [
        ("average,7.5\n", [7.5]),
        ("good,1.5\npoor,2.5\naverage,7.5\n", [1.5, 2.5, 7.5]),
        ("Shell,1.5\nBP,2.5\nTotal,7.5\n", [1.5, 2.5, 7.5]),
        ("Shell,1.5\nBP,2.5\nTotal,4\n", [1.5, 2.5]),
        ("Shell,1.5\nBP,2.6\nEni,1\nAverage,1.7\nTotal,5.1\n", [1.5, 2.6, 1]),
        ("Shell,1.5\nBP,2.5\nTotal,7.5\nSum,11.5\n", [1.5, 2.5, 7.5]),
        ("Shell,1.5\nBP,2.5\nTotal,\n", [1.5, 2.5]),
    ],
)
def test_a_word_alone_does_not_make_a_row_of_totals(tmp_path, rows, values):
    assert read(written(tmp_path, f"name,x\n{rows}"), ["x"], ["name"])["x"] == values
