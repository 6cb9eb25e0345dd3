"""Replacing a file whole or not at all."""

import pytest

from gpudisc.files import replacing


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    target = tmp_path / "out.txt"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(target) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.txt", "old")]


def test_a_replaced_file_keeps_its_privacy_and_its_links(tmp_path):
    target, link = tmp_path / "out.txt", tmp_path / "link.txt"
    target.touch(0o600)
    link.symlink_to(target)
    with replacing(link) as draft:
        draft.write_text("new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
    assert link.is_symlink()


def test_an_error_names_the_target_and_not_the_draft(tmp_path):
    with pytest.raises(OSError, match="absent/out"), replacing(tmp_path / "absent" / "out"):
        pass
