"""Numbers are read rightly or refused by column, line and value; labels are never split."""

import pytest

from gpudisc import InputError
from gpudisc.tables.formats.base import SAMPLE_ROWS, Reading
from gpudisc.tables.parsing.columns import Kind
from gpudisc.tables.parsing.labels import natural
from gpudisc.tables.table import Table
from tests.tables.reading import read, written


def column(folder, cells, separator=","):
    """A file whose column x has those cells, from line 2."""
    lines = [f'{"ab"[n % 2]}{separator}"{cell}"\n' for n, cell in enumerate(cells)]
    return written(folder, f"y{separator}x\n" + "".join(lines))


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
    with pytest.raises(InputError, match=f'"{cells[0]}" at line 2, .* --decimal'):
        read(path, ["x"], ["y"])
    assert read(path, ["x"], ["y"], decimal=".")["x"] == point
    assert read(path, ["x"], ["y"], decimal=",")["x"] == comma


def test_other_columns_settle_an_ambiguous_mark(tmp_path):
    path = written(tmp_path, "x;z\n1.234;0,5\n12;1,5\n")
    assert read(path, ["x", "z"], []) == {"x": [1234, 12], "z": [0.5, 1.5]}


@pytest.mark.parametrize("good", [5, 3 * SAMPLE_ROWS])
@pytest.mark.parametrize("stray", ["n/a", "about 3", "1,5", "1,234", "12%", "1.2.3", "#DIV/0!"])
def test_one_stray_cell_is_refused_by_column_line_and_value(tmp_path, good, stray):
    path = column(tmp_path, [*(n + 0.5 for n in range(good)), stray, 1.5])
    assert Table(str(path), Reading()).kind("x") is Kind.NUMBER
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


def test_labels_that_differ_by_spaces_or_accents_spelling_are_one(tmp_path):
    path = column(tmp_path, ["é", " é ", "e\u0301", "1", "1.0"])
    assert read(path, [], ["x"])["x"] == ["é", "é", "é", "1", "1"]


@pytest.mark.parametrize("odd", ["YES", "Yes.", "Ｙｅｓ"])
def test_labels_that_differ_by_case_are_refused_at_the_rarer(tmp_path, odd):
    path = column(tmp_path, ["Yes", "No", odd, "Yes"])
    with pytest.raises(InputError, match=f'"{odd}" at line 4, and "Yes" elsewhere'):
        read(path, [], ["x"])


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([n / 4 for n in range(30)], Kind.NUMBER),
        (["unknown"] * 27 + [1, 2, 3], Kind.NUMBER),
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
    assert Table(str(column(tmp_path, cells)), Reading(), ["y"]).kind("x") is kind


def test_labels_take_their_natural_type():
    assert natural(["10", "9", "-1"]).tolist() == [10, 9, -1]
    assert natural(["false", "true"]).tolist() == [False, True]
    assert natural(["0.5", "1"]).tolist() == [0.5, 1.0]
    for texts in ["01", "1"], ["1.1", "1.10"], ["1", "a"]:
        assert natural(texts).tolist() == texts


@pytest.mark.parametrize("form", ["EUR {}", "R$ {}", "₹{}", "{} kr", "{} CHF"])
def test_amounts_in_any_usual_currency_are_numbers(tmp_path, form):
    path = column(tmp_path, [form.format(n + 0.25) for n in range(30)])
    assert Table(str(path), Reading(), ["y"]).kind("x") is Kind.NUMBER
    assert read(path, ["x"], [])["x"] == [n + 0.25 for n in range(30)]


def test_times_of_day_are_no_levels(tmp_path):
    path = column(tmp_path, [f"{n % 24}:15" for n in range(100)])
    assert Table(str(path), Reading(), ["y"]).kind("x") is Kind.DATE


@pytest.mark.parametrize(("values", "kind"), [(40, Kind.NUMBER), (100, Kind.SERIAL)])
def test_an_index_that_repeats_is_a_measurement(tmp_path, values, kind):
    path = written(tmp_path, "y,index\n" + "".join(f"0,{n * 7 % values}\n" for n in range(100)))
    assert Table(str(path), Reading(), ["y"]).kind("index") is kind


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
    assert Table(str(path), Reading(), ["y"]).kind(name) is kind


def test_unseen_characters_make_no_new_label(tmp_path):
    assert read(column(tmp_path, ["a", "a\u200b", "\ufeffa", "a\0"]), [], ["x"])["x"] == ["a"] * 4
