import pytest
import xlsxwriter

from gpudisc.errors import InputError
from tests.tables.reading import read


def sheet_of(book, name, *values):
    sheet = book.add_worksheet(name)
    for place, column in enumerate("xz"):
        sheet.write_column(0, place, [column, *values])
    return sheet


@pytest.mark.parametrize("hiding", ["hide", "very_hidden"])
def test_a_hidden_sheet_is_read_only_if_it_is_named(tmp_path, hiding):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        old = sheet_of(book, "Old", 1, 2, 3)
        sheet_of(book, "New", 4, 5).activate()
        getattr(old, hiding)()
    assert read(path, ["x"], []) == {"x": [4, 5]}
    assert read(path, ["x"], [], sheet="Old") == {"x": [1, 2, 3]}


def test_a_stray_cell_in_the_far_corner_is_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet_of(book, "Loans", 1, 2).write("XFD1048576", "oops")
    with pytest.raises(InputError, match="reaches to cell XFD1048576"):
        read(path, ["x"], [])


def test_a_far_cell_with_only_a_format_does_no_harm(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet_of(book, "Loans", 1, 2).write_blank("XFD1048576", None, book.add_format({"bold": 1}))
    assert read(path, ["x"], []) == {"x": [1, 2]}
