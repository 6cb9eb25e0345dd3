"""What every result that is a table has: frames, and a short display as text and in a notebook."""

import sys
from dataclasses import dataclass

import numpy as np
import pytest

import gpudisc as gd
from gpudisc.results import TableResult


@dataclass(frozen=True, repr=False, eq=False)
class Given(TableResult):
    columns: dict
    caption: str = ""

    def _columns(self):
        return self.columns

    def _label_columns(self):
        return ["year"]

    def _caption(self):
        return self.caption


COLUMNS = {
    "year": np.array([2023, 2024]),
    "name": np.array(["a", "b"], object),
    "rows": [1500, 20],
    "share": np.array([0.25, 0.5]),
}


@pytest.mark.parametrize("kind", ["pandas", "polars", "pyarrow"])
def test_a_frame_of_each_kind_has_the_columns(kind):
    frame = Given(COLUMNS).to_frame(kind)
    assert type(frame).__module__.startswith(kind)
    for name, values in COLUMNS.items():
        assert np.asarray(frame[name]).tolist() == list(values)
    assert not np.shares_memory(np.asarray(frame["share"]), COLUMNS["share"])


@pytest.mark.parametrize("kind", ["polars", "pyarrow"])
def test_labels_of_mixed_types_become_text_where_a_column_has_one_type(kind):
    assert np.asarray(Given({"name": ["a", 1]}).to_frame(kind)["name"]).tolist() == ["a", "1"]


def test_an_unknown_or_missing_library_is_named(monkeypatch):
    with pytest.raises(gd.InputError, match="The choices are"):
        Given(COLUMNS).to_frame("spark")
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(gd.InputError, match="polars is not installed"):
        Given(COLUMNS).to_frame("polars")


def test_counts_have_commas_and_labels_have_none():
    assert str(Given(COLUMNS, "A note.")).splitlines()[1::2] == [
        "2023     a  1,500  0.2500",
        "A note.",
    ]


def test_a_notebook_shows_users_text_as_text():
    shown = Given({"<b>": ["<script>alert(1)</script>"]}, "a & b")._repr_html_()
    assert "<script>" not in shown and "<b>" not in shown
    assert "<td>&lt;script&gt;alert(1)&lt;/script&gt;</td>" in shown and "a &amp; b" in shown


def test_a_long_table_shows_its_two_ends():
    table = Given({"year": np.arange(10**6)})
    assert str(table).split()[9:14] == ["8", "9", "...", "999990", "999991"]
    assert table._repr_html_().count("<tr>") == 22
    assert "20 of 1,000,000 rows" in table._repr_html_()
