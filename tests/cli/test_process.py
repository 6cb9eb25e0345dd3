"""The program as a process: what it imports, and how it ends when things go wrong."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gpudisc
from gpudisc.cli import COMMANDS

ROOT = Path(gpudisc.__file__).parent.parent
EVALUATE = "evaluate Pima.csv --target type --bootstrap 0"


def program(line, before="", stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    """Run a command line in a new process, after the Python code `before`."""
    code = f"import sys\n{before}\nfrom gpudisc.cli import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", code, *line.split()],
        stdout=stdout,
        stderr=stderr,
        text=True,
        env=os.environ | {"PYTHONPATH": str(ROOT), "TERM": "xterm"},
    )


def without(*packages):
    return f"sys.modules.update(dict.fromkeys({packages}))"


@pytest.mark.parametrize(
    ("line", "absent"),
    [
        ("evaluate --help", ["pyarrow", "scipy", "numba", "sklearn"]),
        ("info", ["duckdb", "fastexcel", "polars", "pyarrow", "sklearn"]),
        (EVALUATE, ["sklearn", "numba", "fastexcel", "matplotlib"]),
    ],
)
def test_a_command_needs_only_its_own_packages(shell, line, absent):
    done = program(line, without(*absent))
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples(shell, name):
    assert re.search(rf"Examples:\n +gpudisc {name}", shell.text(f"{name} --help"))


def test_info_says_why_there_is_no_gpu_or_names_it(shell):
    found = shell.json("info")
    assert found["versions"]["gpudisc"] == gpudisc.__version__
    assert (
        bool(found["gpu"]["device"])
        == ("cupy" in found["backends"])
        != bool(found["gpu"]["obstacle"])
    )


def test_a_closed_pipe_ends_quietly(shell):
    reader, writer = os.pipe()
    os.close(reader)
    done = program(EVALUATE, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, "")


@pytest.mark.parametrize("output", ["a.csv", "a.parquet"])
def test_a_full_disk_is_one_sentence_and_leaves_nothing(shell, tmp_path, output):
    shell.text("fit Default.csv --target default --output m.json")
    before = set(tmp_path.iterdir())
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))"
    done = program(f"score m.json Default.csv --output {output}", limit)
    assert (done.returncode, done.stderr) == (1, f"Error: {output}: File too large.\n")
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(("stop", "said"), [(signal.SIGINT, "Interrupted."), (signal.SIGTERM, "")])
def test_a_signal_leaves_no_partial_output(shell, tmp_path, stop, said):
    shell.text("fit Default.csv --target default --output m.json")
    before = set(tmp_path.iterdir())
    interrupt = f"""
import signal
from gpudisc.workflows.score import Scoring
from gpudisc.tables.formats import delimited
signal.signal(signal.SIGINT, signal.default_int_handler)
delimited._BLOCK_BYTES, output = 1 << 14, Scoring.output
def late(self, rows):
    if rows.records[0] > 5000:
        signal.raise_signal({int(stop)})
    return output(self, rows)
Scoring.output = late
"""
    done = program("score m.json Default.csv --output a.parquet", interrupt)
    assert (done.returncode, done.stderr.strip()) == (128 + stop, said)
    assert set(tmp_path.iterdir()) == before


def test_a_terminal_gets_a_progress_bar_and_standard_output_does_not(shell):
    ours, theirs = os.openpty()
    slow = """
import time
from gpudisc.tables.table import Table
read = Table.read
Table.read = lambda *given: time.sleep(1.2) or read(*given)
"""
    done = program(f"{EVALUATE} --json", slow, stderr=theirs)
    os.set_blocking(ours, False)
    assert b"read" in os.read(ours, 1 << 16)
    assert done.stdout.startswith("{")
    assert "\x1b" not in done.stdout
    os.close(ours)
    os.close(theirs)
