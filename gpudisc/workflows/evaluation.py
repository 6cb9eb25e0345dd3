"""`gpudisc.evaluate`: the job of the command, for a path or a frame, with its result."""

from __future__ import annotations

import difflib
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.choice import load
from gpudisc.errors import InputError, argument, keyword, listed, quoted
from gpudisc.files import report_path
from gpudisc.inputs.arrays import described
from gpudisc.inputs.frames import is_frame
from gpudisc.inputs.options import flag, is_number, one_of, whole
from gpudisc.models.options import Options
from gpudisc.report import text
from gpudisc.report.findings import Findings
from gpudisc.results import Columns, TableResult, strict
from gpudisc.tables.formats.folders import find_files
from gpudisc.tables.options import ReadOptions
from gpudisc.tables.table import FrameTable, Table
from gpudisc.workflows import evaluate as job
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import RANGES, WHOLE_RANGES, EvaluateOptions, split_commas

if TYPE_CHECKING:
    from gpudisc.metrics.roc.curve import Roc
    from gpudisc.models.estimators import LDA, QDA, Logistic

_READING = "drop_missing", "missing", "encoding", "decimal", "sheet", "no_header"


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(TableResult):
    """What `evaluate` found. It prints as the command does, and `to_dict()` is its `--json`.

    `to_frame()` has a row for each model, with its AUC and that interval. The result holds the
    rows that were used, since the report draws them.

    Examples
    --------
    >>> import gpudisc as gd
    >>> import pandas as pd
    >>> loans = pd.DataFrame({"bad": [0, 0, 0, 0, 1, 1, 1, 1], "debt": [1, 2, 3, 5, 4, 6, 7, 9]})
    >>> result = gd.evaluate(loans, "bad", in_sample=True)
    >>> result.to_dict()["models"]["lda"]["auc"]["value"]
    0.9375
    """

    _findings: Findings
    _inputs: tuple[Path, ...]

    @property
    def models(self) -> dict[str, LDA | QDA | Logistic]:
        """The fitted estimators, by name; with folds, those fitted to all rows.

        They score and decide as the evaluation did, so they have `fill_missing=True`.
        """
        from gpudisc.models.estimators import as_estimator

        findings, estimators = self._findings, {}
        for one in findings.overall.assessments:
            assert one.model is not None
            model, positive = one.model, findings.setting.positive
            if positive is not None:
                model = model.deciding(positive, one.threshold)
            estimator = as_estimator(model)
            estimators[one.name] = estimator.set_params(fill_missing=True, backend=findings.backend)
        return estimators

    @property
    def curves(self) -> dict[str, Roc]:
        """Each model's ROC curve on the test rows, by name, if there is a positive class.

        Its thresholds are that class's log-odds. With folds, it pools those of the first repeat.
        """
        assessments = self._findings.overall.assessments
        return {one.name: one.curve for one in assessments if one.curve is not None}

    @property
    def notes(self) -> list[str]:
        """What was left out or assumed, and why any model was not fitted."""
        return text.remarks(self._findings)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the report: one HTML page that needs nothing else.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced only once the new one is whole.

        Examples
        --------
        >>> import gpudisc as gd
        >>> import pandas as pd
        >>> loans = pd.DataFrame({"bad": [0, 0, 0, 1, 1, 1], "debt": [1, 2, 5, 4, 6, 9]})
        >>> gd.evaluate(loans, "bad", in_sample=True).report("report.html")
        """
        from gpudisc.report.page.html import write_report

        report_path(os.fspath(path), self._inputs)
        write_report(self._findings, path)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return dict(strict(text.as_data(self._findings)))

    def _columns(self) -> Columns:
        aucs = {one.name: one.auc for one in self._findings.overall.assessments}
        parts = {"auc": "value", "auc_low": "low", "auc_high": "high", "auc_se": "se"}
        columns = {name: [getattr(a, part) for a in aucs.values()] for name, part in parts.items()}
        return {"model": list(aucs), **columns}

    def _caption(self) -> str:
        return " ".join([text.headline(self._findings), *self.notes])

    def __str__(self) -> str:
        return text.as_text(self._findings)


def evaluate(data: str | os.PathLike[str] | ArrayLike, target: str, **options: Any) -> Evaluation:
    """Fit LDA, QDA and logistic regression to raw rows, and compare them on held-out ones.

    This is `gpudisc evaluate`. It keeps rows with gaps, merges rare levels, leaves out identifiers
    and free text, and regularises QDA where it must. Its notes say which of those it did.

    Parameters
    ----------
    data : str, path-like or table
        A file, folder or pattern; or a pandas, polars or Arrow table.
    target : str
        The column of classes.
    **options
        The command's options, with underscores: `test_from="Year=2005"`, `cost_fn=5` or
        `drop_missing=True`. Lists are Python's, and `features` is a list of names or a list of such
        lists. `test` is a path or a table, and `priors` may be a mapping.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import gpudisc as gd
    >>> import pandas as pd
    >>> debt = [1, None, 5, 4, None, 9] * 20
    >>> loans = pd.DataFrame({"bad": [0, 0, 0, 1, 1, 1] * 20, "debt": debt})
    >>> result = gd.evaluate(loans, "bad", folds=5)
    >>> result.models["logistic"].features_
    ['debt', 'debt=(missing)']
    """
    call = ", ".join(f"{name}={_shown(value)}" for name, value in options.items())
    command = f"gpudisc.evaluate({_shown(data)}, {target!r}{', ' * bool(call)}{call})"
    given = {name: value for name, value in options.items() if value is not None}
    _check_names(given)
    report, test = given.pop("report", None), given.pop("test", None)
    reading = _read_options({name: given.pop(name) for name in _READING if name in given})
    if isinstance(data, str | os.PathLike):
        table = Table(os.fspath(data), reading, [str(target)])
    else:
        table = FrameTable(data, "the frame", reading)
    inputs, tested = table.paths if _is_path(data) else [], None
    if _is_path(test):
        given["test"] = os.fspath(test)
        inputs += [file.path for file in find_files(given["test"])[0]]
    elif test is not None:
        tested = FrameTable(test, "the test frame", reading)
        given["test"] = tested.pattern
    chosen = _job_options(table, target, given)
    if report is not None:
        report_path(os.fspath(report), inputs)
    findings = job.evaluate(table, chosen, Journal(), command, tested)
    result = Evaluation(findings, tuple(path.absolute() for path in inputs))
    if report is not None:
        result.report(report)
    return result


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _shown(value: Any) -> str:
    if _is_path(value):
        return repr(os.fspath(value))
    return "frame" if is_frame(value) else repr(value)


def _check_names(given: Mapping[str, Any]) -> None:
    known = sorted({*(f.name for f in fields(EvaluateOptions)), *_READING, "report"} - {"target"})
    for name in given.keys() - known:
        near = difflib.get_close_matches(name, known, 1)
        hint = f"Did you mean {quoted(near[0])}?" if near else f"It has {listed(known, 50)}."
        raise TypeError(f"evaluate has no option {quoted(name)}. {hint}")


def _texts(value: Any) -> list[str]:
    """One name, or several, as a list of text."""
    is_one = isinstance(value, str) or not isinstance(value, Iterable)
    return [str(item) for item in ([value] if is_one else value)]


def _read_options(given: dict[str, Any]) -> ReadOptions:
    if "missing" in given:
        marks = _texts(given["missing"])
        if marks in (["indicator"], ["refuse"]):
            raise InputError(
                f"{argument('missing')} lists the cells that are missing, such as -999. Gaps are "
                f"marked by indicators unless you give {keyword('drop_missing', True)}."
            )
        given["missing"] = tuple(split_commas(marks)) + ("",) * ("" in marks)
    if "decimal" in given:
        one_of(given["decimal"], "decimal", [".", ","])
    for name in given.keys() & {"drop_missing", "no_header"}:
        flag(given[name], name)
    return ReadOptions(**given)


def _job_options(table: Table, target: Any, given: dict[str, Any]) -> EvaluateOptions:
    """The job's options, checked as the command line checks its own."""
    if not isinstance(target, str | Integral):
        raise InputError(f"{argument('target')} is {described(target)}. Give a column's name.")
    for name in given.keys() & {"weights", "counts", "cluster", "positive", "test_from"}:
        if not np.isscalar(given[name]):
            what = {"positive": "a label", "test_from": '"COL=VALUE"'}.get(name, "a column's name")
            raise InputError(f"{argument(name)} is {described(given[name])}. Give {what}.")
        given[name] = str(given[name])
    for name in given.keys() & {"exclude", "categorical", "model"}:
        given[name] = _texts(given[name])
    if "features" in given:
        given["features"] = _feature_sets(table, given["features"])
    for name in given.keys() & WHOLE_RANGES:
        given[name] = whole(given[name], name, *WHOLE_RANGES[name])
    for name in given.keys() & RANGES:
        holds, demand = RANGES[name]
        if not (is_number(given[name], -math.inf, math.inf) and holds(given[name])):
            raise InputError(f"{argument(name)} is {quoted(given[name])}. It must be {demand}.")
        given[name] = float(given[name])
    given["in_sample"] = flag(given.get("in_sample", False), "in_sample")
    priors = given.get("priors")
    is_equal = isinstance(priors, str) and priors == "equal"
    Options(None if is_equal else priors, given.get("shrinkage", 0.0))  # which checks both
    if hasattr(priors, "items"):
        given["priors"] = {str(label): float(p) for label, p in given["priors"].items()}
    elif priors is not None and not is_equal:
        given["priors"] = list(map(float, priors))
    if given.get("backend", "auto") != "auto":
        load(given["backend"])
    return EvaluateOptions(target=str(target), **given)


def _feature_sets(table: Table, features: Any) -> list[Any]:
    """A list of names is one set. So is each list within a list, and each "a,b" of the command."""
    items = [features] if isinstance(features, str | Integral) else list(features)
    if any(not np.isscalar(i) or ("," in str(i) and i not in table.names) for i in items):
        return list(map(_texts, items))
    return [_texts(items)]
