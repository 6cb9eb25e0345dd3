"""One label is never split in two by the way that it is written."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudisc.tables.parsing.cells import spelling_key
from gpudisc.tables.parsing.labels import (
    as_natural_type,
    encode_labels,
    normalize_label,
    respellings,
)
from tests.tables.reading import column, read


def test_labels_that_differ_by_spaces_or_accents_spelling_are_one(tmp_path):
    path = column(tmp_path, ["é", " é ", "e\u0301", "1", "1.0"])
    assert read(path, [], ["x"])["x"] == ["é", "é", "é", "1", "1"]


@pytest.mark.parametrize("odd", ["YES", "Yes.", "Ｙｅｓ"])
def test_labels_that_differ_by_case_take_the_commoner_spelling(tmp_path, odd):
    path = column(tmp_path, [odd, "No", "Yes", "Yes"])
    assert read(path, [], ["x"])["x"] == ["Yes", "No", "Yes", "Yes"]


def test_labels_take_their_natural_type():
    assert as_natural_type(["10", "9", "-1"]).tolist() == [10, 9, -1]
    assert as_natural_type(["false", "true"]).tolist() == [False, True]
    assert as_natural_type(["0.5", "1"]).tolist() == [0.5, 1.0]
    for texts in ["01", "1"], ["1.1", "1.10"], ["1", "a"]:
        assert as_natural_type(texts).tolist() == texts


def test_unseen_characters_make_no_new_label(tmp_path):
    assert read(column(tmp_path, ["a", "a\u200b", "\ufeffa", "a\0"]), [], ["x"])["x"] == ["a"] * 4


@given(st.lists(st.none() | st.text('10.,-" \t\0NAe\u0301é\xa0\U0001f600\uffee', max_size=4)))
def test_labels_are_coded_as_if_each_were_tidied_alone(cells):
    missing = {"", "NA", "10"}
    labels, codes = encode_labels(pa.chunked_array([cells], pa.string()), missing)
    tidied = [normalize_label(cell or "") for cell in cells]
    assert labels == sorted(set(tidied) - missing)
    assert codes.tolist() == [-1 if text in missing else labels.index(text) for text in tidied]


@given(st.lists(st.text("aA1-. \né", max_size=3), unique=True))
def test_labels_are_respelled_only_as_one_with_the_same_key(labels):
    usual = respellings(labels, np.arange(len(labels)), {})
    first = {spelling_key(label): label for label in reversed(labels)}
    assert [usual.get(x, x) for x in labels] == [first[spelling_key(x)] for x in labels]
