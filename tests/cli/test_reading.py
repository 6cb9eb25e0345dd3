"""Every command reads the same data alike, whichever files it comes in."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROWS = 120
RNG = np.random.default_rng(0)
Y = np.arange(ROWS) % 2
AMOUNT = RNG.integers(1001, 5000, ROWS) + 1500 * Y
QUICK = "--target y --bootstrap 0"


def write(name, cells, separator="\t", rows=slice(None)):
    frame = pd.DataFrame({"y": Y, "x": list(cells)})[rows]
    frame.to_csv(name, sep=separator, index=False)


def european(decimals):
    return [f"{value:,.{decimals}f}".translate(str.maketrans(",.", ".,")) for value in AMOUNT]


def log_odds(shell, arguments):
    shell.text(f"score m.json {arguments} --output out.csv")
    return pd.read_csv("out.csv").log_odds.tolist()


def results(shell, line):
    found = shell.json(line)
    return found.get("models") or found["scores"]


@pytest.mark.parametrize("decimals", [(2, 0), (0, 2)])
@pytest.mark.parametrize("separator", ["\t", ";"])
def test_one_file_settles_the_decimal_mark_of_the_others(shell, decimals, separator):
    for name, places, rows in zip("ab", decimals, [slice(60), slice(60, None)], strict=True):
        write(f"{name}.txt", european(places), separator, rows)
        write(f"{name}.plain", AMOUNT, rows=rows)
    for line in "roc '*.{0}' --score x", "evaluate a.{0} --test b.{0} --model lda":
        found, plain = (results(shell, f"{line.format(e)} {QUICK}") for e in ("txt", "plain"))
        assert found == plain


@pytest.mark.parametrize(("decimals", "option"), [(2, ""), (0, "--decimal ,")])
def test_a_saved_model_keeps_the_decimal_mark(shell, decimals, option):
    write("train.tsv", european(decimals))
    write("new.tsv", european(0))
    write("new.csv", european(0), ",")
    write("plain.csv", AMOUNT + 0.0, ",")
    shell.text(f"fit train.tsv --target y {option} --output m.json")
    assert log_odds(shell, "new.tsv") == log_odds(shell, "plain.csv")
    # Commas between the cells suggest a decimal point, and the model suggests otherwise.
    assert "--decimal" in shell.error("score m.json new.csv --output out.csv")
    assert log_odds(shell, "new.csv --decimal ,") == log_odds(shell, "plain.csv")


def test_a_file_that_contradicts_what_the_fit_assumed_is_refused(shell):
    write("train.tsv", european(0))
    write("new.tsv", european(2))
    shell.text("fit train.tsv --target y --output m.json")
    assert "fit again" in shell.error("score m.json new.tsv --output out.csv")


def test_whole_numbers_among_groups_of_three_digits_are_ambiguous(shell):
    write("a.tsv", ["850", "990", *european(0)[2:]])
    pd.read_csv("a.tsv", sep="\t", dtype=str).assign(z=0.5).to_csv("b.csv", index=False)
    for file in "a.tsv", "b.csv":
        assert "--decimal" in shell.error(f"roc {file} --score x {QUICK}")


@pytest.mark.parametrize(("first", "second"), [("{}%", "{}"), ("{}", "{}%"), ("${}", "€{}")])
def test_units_that_differ_between_files_are_refused(shell, first, second):
    write("a.tsv", map(first.format, AMOUNT / 100))
    write("b.tsv", map(second.format, AMOUNT / 100))
    shell.text("fit a.tsv --target y --output m.json")
    for line in (
        f"evaluate a.tsv --test b.tsv {QUICK}",
        f"roc '*.tsv' --score x {QUICK}",
        "fit '*.tsv' --target y --output other.json",
        "score m.json b.tsv --output out.csv",
    ):
        assert 'Column "x" of b.tsv has its numbers' in shell.error(line)


def test_percentages_are_not_matched_with_a_parquet_files_numbers(shell):
    write("a.tsv", map("{}%".format, AMOUNT / 100))
    pd.DataFrame({"x": AMOUNT / 100}).to_parquet("b.parquet")
    assert 'as hundredths in "x"' in shell.text("fit a.tsv --target y --output m.json")
    assert json.loads(Path("m.json").read_text())["extras"]["numbers"]["x"]["unit"] == "%"
    assert "different scales" in shell.error("score m.json b.parquet --output out.csv")


@pytest.fixture
def headerless(shell):
    """Small whole numbers, so that many a data row holds the name of a column."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"a": rng.integers(0, 9, ROWS) + Y, "b": AMOUNT, "y": Y})
    frame.to_csv("named.csv", index=False)
    frame.to_csv("bare.csv", index=False, header=False)
    frame.to_excel("bare.xlsx", index=False, header=False, engine="xlsxwriter")
    return frame


@pytest.mark.parametrize("target", ["1", "3", "y"])
@pytest.mark.parametrize("file", ["bare.csv", "bare.xlsx"])
def test_a_data_row_is_never_the_header(shell, headerless, file, target):
    assert "--no-header" in shell.error(f"evaluate {file} --target {target}")


def test_a_class_is_not_taken_for_the_name_of_its_column(shell):
    Path("bare.csv").write_text("".join(Path("Default.csv").read_text().splitlines(True)[1:]))
    assert "--no-header" in shell.error("evaluate bare.csv --target Yes")
    assert 'no column "Yes"' in shell.error("evaluate Default.csv --target Yes")


@pytest.mark.parametrize("file", ["bare.csv", "bare.xlsx"])
def test_no_header_numbers_the_columns_and_keeps_every_row(shell, headerless, file):
    shell.text("fit named.csv --target y --output m.json")
    expected = log_odds(shell, "named.csv")
    fitted = shell.json(f"fit {file} --no-header --target 3 --output m.json")
    assert fitted["features"] == ["1", "2"]
    assert log_odds(shell, f"{file} --no-header") == expected
    assert "--no-header" in shell.error(f"score m.json {file} --output out.csv")
    assert "leave out --no-header" in shell.error(
        "score m.json named.csv --no-header --output o.csv"
    )
    for command in "evaluate --bootstrap 0", "roc --score 2 --bootstrap 0", "project":
        shell.text(f"{command} {file} --no-header --target 3")


def test_columns_without_names_may_not_move(shell, headerless):
    shell.text("fit bare.csv --no-header --target 3 --output m.json")
    headerless[["a", "b"]].to_csv("unlabelled.csv", index=False, header=False)
    assert log_odds(shell, "unlabelled.csv --no-header") == log_odds(shell, "bare.csv --no-header")
    headerless.to_csv("indexed.csv", header=False)
    for line in (
        "score m.json indexed.csv --output o.csv",
        "evaluate bare.csv --target 3 --test indexed.csv",
    ):
        assert "4 columns where 3 are expected" in shell.error(f"{line} --no-header")


@pytest.mark.parametrize("names", [["0", "1", "2"], ["400", "402", "class"], ["a", "2019", "2020"]])
def test_a_header_may_hold_numbers(shell, headerless, names):
    headerless.to_csv("a.csv", index=False, header=names)
    fitted = shell.json(f"fit a.csv --target {names[2]} --output m.json")
    assert fitted["features"] == names[:2]


def test_rows_above_the_header_and_remarks_below_are_told(shell, headerless):
    text = Path("named.csv").read_text()
    Path("a.csv").write_text(f"Loans\nby month\n\n{text}END\n")
    line = f"roc --score b {QUICK}"
    assert results(shell, f"{line} a.csv") == results(shell, f"{line} named.csv")
    assert shell.json(f"{line} a.csv")["notes"] == [
        "2 rows above the header of a.csv were passed over.",
        'The closing row "END" was left out.',
    ]


@pytest.mark.parametrize("command", ["evaluate", "fit --output m.json", "roc --score x", "project"])
def test_a_file_with_only_a_header_is_told_so(shell, command):
    Path("a.csv").write_text("y,x\n")
    assert "a.csv has no rows below its header" in shell.error(f"{command} a.csv --target y")
