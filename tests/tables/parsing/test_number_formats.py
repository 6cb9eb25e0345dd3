"""Numbers are read as people write them, or refused where they are ambiguous."""

import pytest

from gpudisc import InputError
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.parsing.kinds import Kind
from gpudisc.tables.table import Table
from tests.tables.reading import column, read, written


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1 200", "3.5"], [1200, 3.5]),
        (["1\xa0200,5", "3,5"], [1200.5, 3.5]),
        (["1'200.5", "+3"], [1200.5, 3]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "2,345.5"], [1234, 2345.5]),
        (["1.234", "2.345,5"], [1234, 2345.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["−1.5", "(2.5)", "3.5-", "４"], [-1.5, -2.5, -3.5, 4]),
        (["$1,200.50", "-$3", "7"], [1200.5, -3, 7]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12.5%", "50%"], [0.125, 0.5]),
        (["1,5E+03", "2"], [1500, 2]),
        (["TRUE", "false", "True"], [1, 0, 1]),
    ],
)
def test_numbers_as_people_write_them(tmp_path, cells, numbers):
    assert read(column(tmp_path, cells), ["x"], ["y"])["x"] == numbers


@pytest.mark.parametrize(
    ("cells", "separator", "point", "comma"),
    [
        (["1,234", "2,345"], ",", [1234, 2345], [1.234, 2.345]),
        (["1,234", "12"], ";", [1234, 12], [1.234, 12]),
        (["1.234", "12"], ";", [1.234, 12], [1234, 12]),
    ],
)
def test_an_ambiguous_mark_must_be_named(tmp_path, cells, separator, point, comma):
    path = column(tmp_path, cells, separator)
    with pytest.raises(InputError, match=f'"{cells[0]}" at line 2, .* decimal='):
        read(path, ["x"], ["y"])
    assert read(path, ["x"], ["y"], decimal=".")["x"] == point
    assert read(path, ["x"], ["y"], decimal=",")["x"] == comma


def test_other_columns_settle_an_ambiguous_mark(tmp_path):
    path = written(tmp_path, "x;z\n1.234;0,5\n12;1,5\n")
    assert read(path, ["x", "z"], []) == {"x": [1234, 12], "z": [0.5, 1.5]}


@pytest.mark.parametrize("form", ["EUR {}", "R$ {}", "₹{}", "{} kr", "{} CHF"])
def test_amounts_in_any_usual_currency_are_numbers(tmp_path, form):
    path = column(tmp_path, [form.format(n + 0.25) for n in range(30)])
    assert Table(str(path), ReadOptions(), ["y"]).kind("x") is Kind.NUMBER
    assert read(path, ["x"], [])["x"] == [n + 0.25 for n in range(30)]
