"""Labels of every type and container are coded as `np.unique` codes them."""

import subprocess
import sys
import tracemalloc
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute  # once it is loaded, middling columns are hashed with it
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

from gpudisc.errors import InputError
from gpudisc.inputs.labels.classes import binary, encode
from gpudisc.inputs.labels.numbers import SHORT, code_whole
from gpudisc.inputs.stretches import STRETCH

LONG = 2 * STRETCH + 77
TEXT = np.dtypes.StringDType


def check(value, expected, dtype=None):
    """`value` holds the labels `expected`; `np.unique` is the twin."""
    classes, codes = np.unique(expected, return_inverse=True)
    labels = encode(value, rows=len(expected))
    assert labels.classes.dtype == (dtype or classes.dtype)
    assert labels.classes.tolist() == classes.tolist()
    assert labels.codes.dtype == (np.uint8 if len(classes) <= 256 else np.int32)
    assert labels.codes.flags.c_contiguous
    assert_array_equal(labels.codes, codes)


def drawn(levels, n):
    """Rows of all levels but the last, which stands once, where no sample looks."""
    values = levels[np.random.default_rng(0).integers(0, max(len(levels) - 1, 1), n)]
    values[-2] = levels[-1]
    return values


def polars():
    import polars

    return polars


NUMBERS = {
    "booleans": np.array([True, False]),
    "one boolean": np.array([True]),
    "one integer": np.array([7]),
    "0 and 1": np.array([0, 1]),
    "a rare 0": np.array([1, 0], np.uint8),
    "signs": np.array([-1, 1, -1], np.int8),
    "a rare value between": np.array([-1, 1, 0]),
    "a rare negative": np.array([0, 1, -1], np.int8),
    "a rare 256": np.array([0, 1, 256], np.int16),
    "a rare outlier": np.array([0, 1, 2, 2**40]),
    "gaps": np.array([10, 30, 200, 20], np.int32),
    "many gaps": np.arange(100, 300, 5),
    "all of int8": np.arange(-128, 128).astype(np.int8),
    "257 classes": np.arange(257),
    "all of int16": np.arange(-(2**15), 2**15).astype(np.int16),
    "few, spread out": np.array([0, 1000, 500]),
    "ends of int64": np.array([-(2**63), 2**63 - 1, 0]),
    "bottom of int64": -(2**63) + np.arange(300),
    "top of uint64": np.uint64(2**64 - 1) - np.arange(5, dtype=np.uint64),
    "sparse ids": np.random.default_rng(0).integers(-(2**62), 2**62, 50_000),
    "sparse 32-bit ids": np.random.default_rng(0).integers(0, 2**32, 200, np.uint32),
    "whole floats": np.array([0.0, 1.0, 3.0, -2.0], np.float32),
    "large whole floats": 2.0**60 + 256 * np.arange(4),
    "fractions": np.array([0.0, 1.0, 0.5]),
    "half precision": np.array([0.1, 60_000, -60_000], np.float16),
    "both zeros": np.array([0.0, -0.0, 1.0, np.inf, -np.inf]),
    "many floats": np.r_[-0.0, np.arange(1000) / 7],
    "long doubles": np.array([1, 2, 3], np.longdouble) / 3,
    "other byte order": np.array([1, 256, 2], ">i4"),
    "dates": np.array(["2020-03-01", "1960-01-01", "2020-03-02"], "M8[D]"),
    "durations": np.array([5, -1, 10**12], "m8[ns]"),
}


@pytest.mark.parametrize(("n", "arrow"), [(500, True), (LONG, True), (LONG, False)])
@pytest.mark.parametrize("kind", NUMBERS)
def test_numbers(kind, n, arrow, monkeypatch):
    if not arrow:
        monkeypatch.delitem(sys.modules, "pyarrow.compute")
    values = drawn(NUMBERS[kind], n)
    values.flags.writeable = False
    dtype = values.dtype.newbyteorder("=")
    check(values, values, dtype)
    check(values[::-2, None], values[::-2], dtype)
    assert not np.shares_memory(encode(values).codes, values)


@given(hnp.arrays(hnp.integer_dtypes() | hnp.unsigned_integer_dtypes(), st.integers(1, 40)))
def test_any_integers_short_or_long(values):
    for rows in values, np.tile(values, SHORT // len(values) + 1):
        check(rows, rows, values.dtype.newbyteorder("="))


@given(st.lists(st.text(max_size=3), min_size=1, max_size=30))
def test_any_text_sorts_by_code_point(labels):
    expected = np.array(labels, object)
    for value in labels, expected, pa.array(labels):
        coded = encode(value)
        assert coded.classes.tolist() == sorted(set(labels))
        assert coded.classes[coded.codes].tolist() == labels


@pytest.mark.parametrize("kind", ["booleans", "signs", "gaps", "all of int16", "whole floats"])
def test_the_route_for_devices_counts_without_sorting(kind, monkeypatch):
    values = drawn(NUMBERS[kind], LONG)
    expected = np.unique(values, return_inverse=True)
    monkeypatch.delattr(np, "unique")
    classes, codes = code_whole(values, "y")
    monkeypatch.undo()
    assert_array_equal(classes, expected[0], strict=True)
    assert_array_equal(codes, expected[1])


def test_booleans_are_true_whatever_their_byte():
    for n in 10, LONG:
        values = np.resize(np.array([0, 1, 255], np.uint8), n).view(bool)
        assert binary(values)[0].view(np.uint8)[:3].tolist() == [0, 1, 1]


def chunked(array):
    return pa.chunked_array([array[:7], array[7:7], array[7:]])


def own_dictionaries(labels):
    return pa.chunked_array([pa.array(p).dictionary_encode() for p in (labels[:7], labels[7:])])


def categories(labels):
    return ["unused", *sorted(set(labels) - {None}, reverse=True)]


FRAME_TEXT = {
    "objects": lambda labels: np.array(labels, object),
    "pandas objects": lambda labels: pd.Series(labels, dtype=object),
    "pandas": pd.Series,
    "pandas, Python storage": lambda labels: pd.Series(labels, dtype="string[python]"),
    "pandas, Arrow storage": lambda labels: pd.Series(labels, dtype=pd.ArrowDtype(pa.string())),
    "pandas index": pd.Index,
    "pandas categories": lambda labels: pd.Series(pd.Categorical(labels, categories(labels))),
    "pandas Categorical": lambda labels: pd.Categorical(labels, categories(labels), ordered=True),
    "pandas frame": lambda labels: pd.DataFrame({"y": labels}),
    "polars": lambda labels: polars().Series(labels),
    "polars categories": lambda labels: polars().Series(labels, dtype=polars().Categorical),
    "polars enum": lambda labels: polars().Series(labels, dtype=polars().Enum(categories(labels))),
    "polars frame": lambda labels: polars().DataFrame({"y": labels}),
    "arrow": pa.array,
    "arrow slice": lambda labels: pa.array(["before", *labels], pa.large_string())[1:],
    "arrow views": lambda labels: pa.array(labels, pa.string_view()),
    "arrow chunks": lambda labels: chunked(pa.array(labels)),
    "arrow dictionaries": own_dictionaries,
    "arrow dictionary with nulls": lambda labels: pa.array(labels).dictionary_encode("encode"),
    "arrow table": lambda labels: pa.table({"y": labels}),
    "narwhals": lambda labels: nw.from_native(pd.Series(labels), series_only=True),
}


def words(k):
    return np.array(["yes", "no", "", "Āb", "ÿ", *(f"a rather long id {i}" for i in range(k))])[:k]


@pytest.mark.parametrize(("n", "k"), [(50, 1), (50, 5), (70_001, 2), (70_001, 4), (70_001, 700)])
def test_text_in_every_container(n, k, monkeypatch):
    expected = drawn(words(k), n)
    labels = drawn(words(k).astype(object), n).tolist()
    classes, codes = np.unique(expected, return_inverse=True)
    for kind, make in FRAME_TEXT.items():
        coded = encode(make(labels))
        assert coded.classes.dtype == object, kind
        assert coded.classes.tolist() == classes.tolist(), kind
        assert coded.codes.dtype == (np.uint8 if k <= 256 else np.int32), kind
        assert_array_equal(coded.codes, codes, kind)
    encoded = np.char.encode(expected)
    for values in expected, expected[::2], expected.astype(TEXT())[::-1], encoded:
        check(values, values)
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "pyarrow.compute")
        for values in expected, expected.astype(TEXT()), encoded:
            check(values, values)
    check(expected.astype(object), expected, object)  # no two rows share an object
    check(labels, np.array(labels))
    check(pa.array(encoded.tolist()), encoded, object)


def test_text_that_arrow_reads_in_several_chunks():
    values = drawn(np.array(["b" * 500, "a" * 500, "c"], TEXT()), 40_000)
    check(values, values)


@pytest.mark.parametrize("n", [20, 20_000])
@pytest.mark.parametrize("kind", FRAME_TEXT)
def test_missing_text_is_refused_with_its_place(kind, n):
    labels = ["a", "b"] * (n // 2)
    labels[11] = labels[14] = None
    with pytest.raises(InputError, match=r"group has 2 missing .* the first at row 11\."):
        encode(FRAME_TEXT[kind](labels), "group")


def holed(values, hole):
    values = values.copy()
    values[11] = values[14] = hole
    return values


MISSING = {
    "NaN": lambda y: holed(y / 1, np.nan),
    "NaN among many": lambda y: holed(np.arange(len(y)) / 3, np.nan),
    "NaT": lambda y: holed(y.astype("M8[s]"), np.datetime64("NaT")),
    "masked": lambda y: holed(np.ma.array(y), np.ma.masked),
    "None in a list": lambda y: holed(y.tolist(), None),
    "NaN in a list": lambda y: holed(y.tolist(), np.nan),
    "NaN in a list of text": lambda y: holed(y.astype(str).tolist(), np.nan),
    "NA among objects": lambda y: holed(y.astype(object), pd.NA),
    "NaT among objects": lambda y: holed(y.astype(object), pd.NaT),
    "StringDType": lambda y: holed(y.astype(TEXT(na_object=None)), None),
    "pandas Int64": lambda y: holed(pd.Series(y, dtype="Int64"), pd.NA),
    "pandas boolean": lambda y: holed(pd.Series(y > 0, dtype="boolean"), pd.NA),
    "pandas zoned": lambda y: holed(pd.Series(pd.to_datetime(y, utc=True)), pd.NaT),
    "polars integers": lambda y: polars().Series(holed(y.tolist(), None)),
    "polars NaN": lambda y: polars().Series(holed(y / 1, np.nan)),
    "arrow booleans": lambda y: chunked(pa.array(holed((y > 0).tolist(), None))),
}


@pytest.mark.parametrize("n", [20, 20_000])
@pytest.mark.parametrize("kind", MISSING)
def test_missing_numbers_are_refused_with_their_place(kind, n):
    with pytest.raises(InputError, match=r"y has 2 missing .* the first at row 11\."):
        binary(MISSING[kind](np.arange(n) % 2))


@pytest.mark.parametrize("dtype", ["bool", "int16", "uint64", "float32", "datetime64[us]"])
def test_columns_of_numbers_keep_their_type(dtype):
    values = np.array([1, 0, 0, 1, 1, 0, 1, 1, 0]).astype(dtype)
    series = pd.Series(values)
    for column in (
        series,
        series.astype("category"),
        pd.Series(pd.array(values)),
        pd.Series(values, dtype=pd.ArrowDtype(pa.from_numpy_dtype(values.dtype))),
        polars().Series(values),
        chunked(pa.array(values)),
        pa.array(values).dictionary_encode(),
    ):
        check(column, values)


def test_lists_keep_every_label_apart():
    assert encode([True, False]).classes.dtype == bool
    assert encode((2, 1.5)).classes.tolist() == [1.5, 2]
    assert encode([("b",), ("a",)]).classes.tolist() == ["a", "b"]
    assert encode([[2], [1]]).codes.tolist() == [1, 0]
    assert encode([2**63 + 1, 2**63, -1]).classes.tolist() == [-1, 2**63, 2**63 + 1]
    assert encode([Decimal(2), Decimal(1)]).codes.tolist() == [1, 0]


@pytest.mark.parametrize(
    "labels", [[1, "a"], ["a", 1], [[1], ["a"]], [b"a", "a"], np.array([1, "1"] * 9000, object)]
)
def test_mixed_types_are_refused(labels):
    with pytest.raises(InputError, match=r"y holds labels that cannot be sorted together: .*str"):
        encode(labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([], "is empty"),
        (pd.Series([], dtype=str), "is empty"),
        (np.zeros((3, 2)), r"shape \(3, 2\)"),
        (pd.DataFrame({"a": [1], "b": [2]}), r"shape \(1, 2\)"),
        ("yes", r"y is the text"),
        ([[1, 2], [3]], "different lengths"),
        (pd.Series([[1, 2], [3]]), "cannot be sorted together: list"),
        (pa.array([[1, 2], [3]]), "cannot be sorted together: ndarray"),
        ([1, 1], "only one class, 1"),
        (np.ones(3, bool), "only one class, True"),
        (["a", "b", "c"], r'3 classes \("a", "b" and "c"\)'),
        ([1, 2], "are 1 and 2, and which is positive cannot be told"),
        (np.array([0, 1], "m8[ns]"), "cannot be told"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        binary(labels)


def test_a_wrong_length_is_refused():
    for labels in [0, 1], np.arange(2), pd.Series(["a", "b"]):
        with pytest.raises(InputError, match="y has 2 values for 3 rows"):
            encode(labels, rows=3)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float64])
def test_a_mask_takes_a_byte_a_row(dtype, monkeypatch):
    monkeypatch.setenv("GPUDISC_THREADS", "2")
    labels = (np.arange(4_000_000) % 2).astype(dtype)
    tracemalloc.start()
    binary(labels, positive=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(labels) + 8 * STRETCH


def test_small_or_numeric_labels_load_nothing_heavy():
    script = """
import sys, numpy as np
from gpudisc.inputs.labels.classes import encode
for labels in list("abcdef"), np.array(list("abcdef")), np.arange(10**5) * 10**9, np.arange(10**6):
    encode(labels)
assert not {"pyarrow", "pandas", "numba", "narwhals"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_arrow_columns_do_not_load_pandas():
    script = """
import io, sys, pyarrow.csv
from gpudisc.inputs.labels.classes import encode
for column in pyarrow.csv.read_csv(io.BytesIO(b"a,b\\n1,x\\n2,y")).columns:
    encode(column)
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view(), pa.int64()])
@pytest.mark.parametrize("unused", [[], [None]])
def test_chunks_whose_dictionaries_together_outgrow_their_indices(kind, unused):
    expected = np.arange(1000, 1300).astype(int if kind == pa.int64() else str)
    chunks = [
        pa.DictionaryArray.from_arrays(np.arange(100, dtype=np.int8), pa.array(part + unused, kind))
        for part in expected.reshape(3, 100).tolist()
    ]
    coded = encode(pa.chunked_array(chunks))
    assert coded.classes[coded.codes].tolist() == expected.tolist()
