"""A text file as people really save it gives the clean file's rows."""

import csv
import gzip
import io
import zipfile

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudisc import InputError
from gpudisc.tables.formats import delimited
from tests.tables.reading import CLEAN, VALUES, read, written

HEADER, *LINES = CLEAN.splitlines()


BODY = "".join(f"{line}\n" for line in LINES)


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def zipped(**files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def aligned(text):
    return "".join("".join(f"{c:>9}" for c in line.split(",")) + " \r\n" for line in text.split())


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands commas": CLEAN.replace("1234.25", '"1,234.25"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(**{"a.csv": CLEAN, "__MACOSX/._a.csv": ""}),
    "single spaces": CLEAN.replace(",", " "),
    "aligned": aligned(CLEAN),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "write.csv": f'"",{HEADER}\n' + "".join(f'"{n}",{s}\n' for n, s in enumerate(LINES, 1)),
    "write.table": f"{HEADER}\n" + "".join(f"{n},{s}\n" for n, s in enumerate(LINES, 1)),
    "titles": 'Loans, by month\n\n"Source:\nthe bank",,,\n,,,\n' + CLEAN,
    "titles and crlf": ("Loans\n\n\n" + CLEAN).replace("\n", "\r\n"),
    "sep line": "sep=;\n" + EUROPEAN,
    "two header rows": "Who,,Values,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nNo,b", "\n\n,,,\n   \nNo,b") + ",,,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "space before quotes": CLEAN.replace(",a", ', "a"').replace("group", ' "group"'),
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator in rows only": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "last separator in header only": f"{HEADER},\n{BODY}",
    "capital names": f"{HEADER.upper()}\n{BODY}",
    "footer": CLEAN + "Source: the bank\n",
    "footers with a comma": CLEAN + '\n(4 rows)\n"Printed on\n2 May"\nSource: us, 2024',
    "padded footer": CLEAN + "Total,,1228.375,10\n,,,\nSource: the bank,,,\n",
    "totals": CLEAN + "Total,,1228.375,10\n",
    "totals and means": CLEAN + "\nTotal:,,1228.375,10\nAverage,,307,2.5\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_gives_the_same_rows(tmp_path, way):
    assert read(written(tmp_path, SAVED[way])) == VALUES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_few_accents_survive_each_encoding(tmp_path, encoding):
    text = "town,x\n" + "Leeds,1\n" * 500 + "São Paulo,2\nZürich,3\nEspaña €,4\n"
    towns = read(written(tmp_path, text.encode(encoding)), ["x"], ["town"])["town"]
    assert towns[-3:] == ["São Paulo", "Zürich", "España €"]


@pytest.mark.parametrize("save", [aligned, lambda text: zipped(a=text)])
def test_a_filtered_stream_loses_nothing_between_blocks(tmp_path, monkeypatch, save):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 4096)
    text = "y,x\n" + "".join(f"{n % 2},{n}\n" for n in range(6000))
    assert read(written(tmp_path, save(text)), ["x"], ["y"])["x"] == list(range(6000))
    with pytest.raises(InputError, match='"ten" at line 6,002'):
        read(written(tmp_path, save(text + "0,ten")), ["x"], ["y"])


def test_spaces_do_not_split_a_lone_column(tmp_path):
    assert read(written(tmp_path, "net x\n1 200\n3 400\n"), ["net x"], [])["net x"] == [1200, 3400]


def test_a_repeated_header_is_no_class(tmp_path):
    with pytest.raises(InputError, match="repeats its header at line 6"):
        read(written(tmp_path, CLEAN * 2), numbers=())


def test_a_cell_does_not_name_the_encoding(tmp_path):
    path = written(tmp_path, "y,x,note\nsí,1,charset=windows-1252\nno,2,\n")
    assert read(path, ["x"], ["y"])["y"] == ["sí", "no"]


def test_a_named_encoding_is_used(tmp_path):
    path = written(tmp_path, "город,x\nМосква,1\n".encode("cp1251"))
    assert read(path, ["x"], ["город"], encoding="cp1251")["город"] == ["Москва"]
    with pytest.raises(InputError, match="not known"):
        read(path, encoding="klingon")


def test_an_accent_past_the_sample_is_refused_by_line(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 100)
    path = written(tmp_path, ("town,x\n" + "Leeds,1\n" * 50 + "Zürich,3\n").encode("cp1252"))
    with pytest.raises(InputError, match=r"Line 52 .* encoding="):
        read(path, ["x"], ["town"])


def test_a_row_is_empty_only_if_its_unread_cells_are_too(tmp_path):
    path = written(tmp_path, "y,x,note\nNo,1,a\n,,b\nYes,2,c\n")
    with pytest.raises(InputError, match="1 missing value, at line 3"):
        read(path, ["x"], ["y"])


@pytest.mark.parametrize("first", [0, 3000])
def test_line_breaks_inside_quotes_stay_in_their_cells(tmp_path, monkeypatch, first):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 4096)
    notes = ["plain"] * first + ['"a,1,b\na,2,c"'] * (5999 - first) + ["plain"]
    lines = [f"{'ab'[n % 2]},{n},{note}\n" for n, note in enumerate(notes)]
    found = read(written(tmp_path, '"y","x","note"\n' + "".join(lines)), ["x"], ["y"])
    assert found["x"] == list(range(6000))


def test_untidy_rows_in_a_late_batch_lose_and_repeat_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 4096)
    lines = [f"{'ab'[n % 2]},{n}\n" for n in range(6000)]
    lines[3000] += "\n,\n  \n"
    lines[5000] = "a,5 000\n"
    found = read(written(tmp_path, "y,x\n" + "".join(lines)), ["x"], ["y"])
    assert found["x"] == list(range(6000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER + "\n", "no rows"),
        (HEADER, "no rows"),
        (CLEAN + "Ye", 'Line 6 .* starts "Ye", has 1 value for 4 columns'),
        (CLEAN.replace("\nNo,b", "\nThe north\nNo,b"), 'Line 4 .* starts "The north"'),
        ("y,group,x,z\n" + BODY.replace("\n", ",7\n"), "Line 2 .* has 5 values for 4 columns"),
        (CLEAN + "No,a", 'Line 6 .* starts "No", has 2 values for 4 columns'),
        (CLEAN.replace("\nNo,b", "\n\nNo,b,9"), "Line 5 .* has 5 values for 4 columns"),
        (gzip.compress((CLEAN * 50).encode())[:-20], "cut short"),
        (zipped(a=CLEAN, b=CLEAN), 'holds "a" and "b". Unpack it'),
        (zipped(a=CLEAN).replace(b"\x00a", b"\x00a\xff", 1), "damaged"),
        (b"PAR1 and no more", "cut short"),
        (b"PK\x03\x04 and no more", "damaged"),
        (bytes(range(256)) * 4, "not Parquet, a workbook, or text"),
        (CLEAN.replace("group", "gruop"), 'no column "group". Did you mean "gruop"'),
        (CLEAN.replace("z", "x"), 'more than one column named "x"'),
        (BODY, "does not start with a header: .* no_header=True"),
        ('y,group,x,z,note\nNo,a,1,2,b\nNo,a,1,2,"6 inch\nYes,b,3,4,c\n', "line 3 .* its quote"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, content))


@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "b;c", 'd"e', "f,g", "h\ni"]), st.floats(-1e9, 1e9)),
        min_size=1,
    ),
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(tmp_path, rows, separator, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("y", "x"), *rows])
    found = read(written(tmp_path, text.getvalue()), ["x"], ["y"], decimal=".")
    assert list(zip(found["y"], found["x"], strict=True)) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["ÄÖÜ", "é", "€", "Ã"])
def test_a_file_longer_than_the_sample_keeps_its_accents(tmp_path, monkeypatch, word, encoding):
    path = written(tmp_path, (f"{word},x\n" + f"{word},1\n" * 50).encode(encoding))
    for size in range(100, 108):
        monkeypatch.setattr(delimited, "_HEAD_BYTES", size)
        assert read(path, ["x"], [word])[word] == [word] * 50
