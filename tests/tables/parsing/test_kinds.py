"""What a column holds is told from its first rows."""

import pytest

from gpudisc.tables.options import ReadOptions
from gpudisc.tables.parsing.kinds import Kind
from gpudisc.tables.table import Table
from tests.tables.reading import column, written


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([n / 4 for n in range(30)], Kind.NUMBER),
        (["unknown"] * 270 + list(range(30)), Kind.NUMBER),
        (["unknown"] * 27 + [1, 2, 3], Kind.MIXED),
        ([0, 1, 2] * 10 + ["3+"], Kind.MIXED),
        ([0, 1, 2] * 10 + ["tbc"], Kind.NUMBER),
        ([*range(0, 300, 10), "300+"], Kind.NUMBER),
        ([f"{n}xx" for n in range(800, 830)] * 3, Kind.IDENTIFIER),
        ([*range(1000, 1090, 3), *(f"PC {n}" for n in range(6))] * 2, Kind.IDENTIFIER),
        ([f"Dec-{n}" for n in range(1980, 2010)] * 3, Kind.DATE),
        (["36 months", "60 months"] * 15, Kind.TEXT),
        (["025", "031", "100"] * 10, Kind.NUMBER),
        ([f"{n:05}" for n in range(30)], Kind.SERIAL),
        ([*(f"{n:05}" for n in range(30)), "Total"], Kind.SERIAL),
        ([f"C{n}" for n in range(30)], Kind.IDENTIFIER),
        ([f"2020-01-{n + 1:02}" for n in range(30)], Kind.DATE),
        ([f"{n + 1:02}.01.2020" for n in range(30)], Kind.DATE),
        ([""] * 30, Kind.NOTHING),
    ],
)
def test_the_kind_of_a_column(tmp_path, cells, kind):
    assert Table(str(column(tmp_path, cells)), ReadOptions(), ["y"]).kind("x") is kind


def test_times_of_day_are_no_levels(tmp_path):
    path = column(tmp_path, [f"{n % 24}:15" for n in range(100)])
    assert Table(str(path), ReadOptions(), ["y"]).kind("x") is Kind.DATE


@pytest.mark.parametrize(("values", "kind"), [(40, Kind.NUMBER), (100, Kind.SERIAL)])
def test_an_index_that_repeats_is_a_measurement(tmp_path, values, kind):
    path = written(tmp_path, "y,index\n" + "".join(f"0,{n * 7 % values}\n" for n in range(100)))
    assert Table(str(path), ReadOptions(), ["y"]).kind("index") is kind


@pytest.mark.parametrize(
    ("name", "first", "kind"),
    [
        ("Start Date", 45292, Kind.DAY_NUMBER),
        ("issue_dt", 20240101, Kind.DAY_NUMBER),
        ("income", 45292, Kind.NUMBER),
        ("paid_to_date", 19990, Kind.NUMBER),
    ],
)
def test_dates_written_as_numbers_are_no_measurements(tmp_path, name, first, kind):
    path = written(tmp_path, f"y,{name}\n" + "".join(f"0,{first + n}\n" for n in range(25)))
    assert Table(str(path), ReadOptions(), ["y"]).kind(name) is kind
