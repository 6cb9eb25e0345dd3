"""Stray and missing cells are refused by column, line and value."""

import pytest

from gpudisc import InputError
from gpudisc.tables.formats.reader import SAMPLE_ROWS
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.parsing.kinds import Kind
from gpudisc.tables.table import Table
from tests.tables.reading import column, read, written


@pytest.mark.parametrize("good", [5, 3 * SAMPLE_ROWS])
@pytest.mark.parametrize("stray", ["n/a", "about 3", "1,5", "1,234", "12%", "1.2.3", "#DIV/0!"])
def test_one_stray_cell_is_refused_by_column_line_and_value(tmp_path, good, stray):
    path = column(tmp_path, [*(n + 0.5 for n in range(good)), stray, 1.5])
    assert Table(str(path), ReadOptions()).kind("x") is Kind.NUMBER
    with pytest.raises(InputError) as refusal:
        read(path, ["x"], ["y"])
    for part in 'Column "x"', f"line {good + 2:,}", f'"{stray}"':
        assert part in str(refusal.value)


def test_lines_are_counted_as_an_editor_counts_them(tmp_path):
    path = written(tmp_path, 'Title\n\ny,x\n"a\nb",1\n\n,\n \nb,2\nb,inf\n')
    with pytest.raises(InputError, match=r"inf at line 10\. It must be finite"):
        read(path, ["x"], ["y"])


@pytest.mark.parametrize("first", [["unknown"] * 2 * SAMPLE_ROWS, [f"{n} kg" for n in range(50)]])
def test_numbers_never_become_levels(tmp_path, first):
    path = column(tmp_path, [*first, *range(50)])
    with pytest.raises(InputError, match=f'"{first[0]}" at line 2, which is not a number'):
        read(path, [], ["y", "x"])


def test_missing_cells_are_counted_by_column_or_dropped(tmp_path):
    path = written(tmp_path, "y,x\na,1\nb,NA\n,3\na,\nb,-999.0\n")
    with pytest.raises(InputError, match=r'2 missing values, the first at line 3 .*"y" has 1'):
        read(path, ["x"], ["y"])
    assert read(path, ["x"], ["y"], drop_missing=True)["x"] == [1, -999]
    assert read(path, ["x"], ["y"], drop_missing=True, missing=("-999",))["x"] == [1]
