"""A job runs without the command line, and then speaks in Python's words."""

import subprocess
import sys

import pytest

from gpudisc.errors import InputError
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.table import Table
from gpudisc.workflows.evaluate import evaluate
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import EvaluateOptions


def test_a_job_reports_its_progress_and_prints_nothing(shell, capsys):
    steps = []
    journal = Journal(lambda title, share: steps.append((title, share)))
    options = EvaluateOptions(target="type", model=["lda"], pooling=0.5, bootstrap=20)
    findings = evaluate(Table("Pima.csv", ReadOptions()), options, journal)
    assert steps[0] == ("read", None)
    assert ("bootstrap", 1.0) in steps
    assert findings.notes == ("pooling= applies only to qda.",)
    assert capsys.readouterr() == ("", "")


def test_one_refusal_has_pythons_words_and_the_command_lines(shell):
    with pytest.raises(InputError, match="in_sample= and folds= do not go together"):
        EvaluateOptions(target="type", in_sample=True, folds=3)
    refusal = shell.error("evaluate Pima.csv --target type --in-sample --folds 3")
    assert "--in-sample and --folds do not go together" in refusal


def test_the_jobs_load_no_terminal_library():
    jobs = "evaluate", "fit", "score", "roc", "project", "demo"
    script = f"import sys, {', '.join(f'gpudisc.workflows.{j}' for j in jobs)}; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"typer", "rich", "gpudisc.cli", "dask"} & set(run.stdout.split())
