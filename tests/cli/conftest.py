"""Running command lines in this process, in a folder that holds the public data sets."""

import json
import shlex

import pytest

from gpudisc.cli import run
from tests.data import dataset


def _refuse_constant(token):
    raise AssertionError(f"{token} is not JSON")


class Shell:
    def __init__(self, capsys):
        self.capsys = capsys

    def text(self, line):
        """What a command that succeeds prints."""
        status = run(shlex.split(line))
        out, err = self.capsys.readouterr()
        assert (status, err) == (0, "")
        return out

    def json(self, line):
        return json.loads(self.text(f"{line} --json"), parse_constant=_refuse_constant)

    def error(self, line):
        """The message of a command that is refused."""
        status = run(shlex.split(line))
        out, err = self.capsys.readouterr()
        assert status in (1, 2)
        assert out == ""
        assert "unexpectedly" not in err
        return err.splitlines()[-1]


@pytest.fixture(scope="session")
def public_files():
    names = {"Default": "Default", "Smarket": "Smarket", "iris": "iris", "Pima": "Pima.te"}
    return {f"{file}.csv": dataset(name).to_csv(index=False) for file, name in names.items()}


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch, public_files):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPUDISC_TRACEBACK", raising=False)
    for name, text in public_files.items():
        (tmp_path / name).write_text(text)
    return Shell(capsys)
