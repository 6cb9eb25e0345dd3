"""The console examples in the docs print what they show, where "..." stands for any lines."""

import re
import shlex
from pathlib import Path

import pytest

from gpudisc.cli import run

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["command-line.md", "files.md", "tutorial.md", "../README.md"])
def test_console_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```console\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)
    examples = re.split(r"^\$ ", "".join(blocks).replace("\\\n", ""), flags=re.M)[1:]
    assert examples
    for example in examples:
        line, *shown = example.splitlines()
        program, *arguments = shlex.split(line)
        if program == "python":
            exec(arguments[1], {})
            continue
        status = run(arguments)
        printed = "".join(capsys.readouterr())
        pattern = "".join(r"(.*\n)*?" if s == "..." else re.escape(s) + "\n" for s in shown)
        assert re.fullmatch(pattern, printed), f"{line}\n{printed}"
        assert bool(status) == printed.startswith("Error")
