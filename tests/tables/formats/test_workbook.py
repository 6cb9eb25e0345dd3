import pytest
import xlsxwriter

from gpudisc import InputError
from tests.tables.reading import VALUES, read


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


def test_a_workbook_is_read_exactly_from_the_sheet_that_has_the_column(tmp_path):
    import xlsxwriter

    values = VALUES | {"x": [1e-12, 0.123456789012345, 3e20, -7.5]}
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Loans")
        sheet.write(1, 1, "Loans by month")
        for place, (name, cells) in enumerate(values.items(), 1):
            sheet.write_column(3, place, [name, *cells])
        sheet.write_row(9, 1, ["Total", None, 5, 10])
        sheet.write_column(3, 5, ["w", 1, 2, "three", 4])
    assert read(tmp_path / "a.xlsx") == values
    with pytest.raises(InputError, match='"three" at row 7'):
        read(tmp_path / "a.xlsx", ["w"])
    with pytest.raises(InputError, match='sheets are "Notes" and "Loans"'):
        read(tmp_path / "a.xlsx", sheet="Deposits")


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_workbooks_true_numbers_stay_beside_text_with_decimal_commas(tmp_path, decimal):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([["x", "z"], [1.125, "2,5"], [2.375, "1.234,5"], [3, 0.25]]):
            sheet.write_row(place, 0, row)
    found = read(tmp_path / "a.xlsx", labels=(), decimal=decimal)
    assert found == {"x": [1.125, 2.375, 3], "z": [2.5, 1234.5, 0.25]}
