"""Users' text in messages and printed results."""

import pytest

import gpudisc as gd

NAME = "a\x1b[2J\u202e" + "n" * 3000


def test_a_message_spells_out_control_characters_and_shortens_a_long_name():
    with pytest.raises(gd.InputError) as caught:
        gd.auc([NAME, "b"], [1, 2])
    assert r'"a\x1b[2J\u202enn' in str(caught.value)
    assert len(str(caught.value)) < 500


def test_a_printed_result_does_the_same():
    lines = str(gd.confusion([NAME, "b", "c"], [NAME, "b", "b"])).splitlines()
    assert all(line.isprintable() and len(line) < 300 for line in lines)
