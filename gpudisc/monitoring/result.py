"""What `monitor` gives back."""

import os
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.inputs.options import one_of
from gpudisc.metrics.estimates import ReadOnly, percent, read_only
from gpudisc.results import Columns, TableResult, label_text, plain_data
from gpudisc.text import cell, printable, table

FLAGGING = "discrimination", "calibration", "stability"
PARTS = "discrimination", "comparison", "calibration", "stability", "baseline"
_WIDTH = 100


@dataclass(frozen=True, repr=False, eq=False)
class MonitoringTable(TableResult):
    """One part of a `Monitoring`, in the order of time.

    `part["pvalue"]` gives a column as an array, and `len(part)` the number of rows.

    Examples
    --------
    >>> import gpudisc as gd
    >>> result = gd.monitor([0, 0, 1, 1] * 2, [1, 2, 3, 4, 1, 3, 2, 4], [2023] * 4 + [2024] * 4)
    >>> result.discrimination["change"].tolist()
    [0.0, -0.25]
    """

    _table: dict[str, np.ndarray]
    _keys: tuple[str, ...]  # the columns that name the segments
    _method: str

    def __post_init__(self) -> None:
        for column in self._table.values():
            read_only(column)

    def _columns(self) -> Columns:
        return self._table

    def _label_columns(self) -> list[str]:
        return [*self._keys, "period", "score", "grade", "a", "b"]

    def _caption(self) -> str:
        return textwrap.fill(self._method, _WIDTH)

    def __len__(self) -> int:
        return len(next(iter(self._table.values())))

    def __getitem__(self, column: str) -> np.ndarray:
        return self._table[one_of(column, "column", self._table)]

    def to_dict(self) -> dict[str, Any]:
        """The table as plain Python data, with a list for each column."""
        return plain_data(self._table)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Monitoring(ReadOnly, TableResult):
    """Scores followed over time, made by `monitor`. Its own `to_frame()` sums up each period.

    Attributes
    ----------
    findings : list of str
        Plain sentences: what is flagged, worst first, and then what could not be tested.
    flagged : bool
        Whether any test raised a flag.
    discrimination : MonitoringTable
        By `period` and `score`: `auc`, `gini` and `ks` with their intervals, the `change` in AUC
        from the reference, the `pvalue` of a fall of more than `margin`, and `flagged`.
    comparison : MonitoringTable
        By `period` and pair of scores `a` and `b`: the `difference` in AUC, its interval `low` to
        `high`, and the paired test's `pvalue`.
    calibration : MonitoringTable
        By `period` and `grade`: `rows`, `positives`, the `expected` and `observed` shares,
        Jeffreys' `pvalue`, and `flagged`, which goes by `binomial_pvalue`. It is empty if no
        probability was given.
    stability : MonitoringTable
        By `period` and `score`: `psi` with its interval, its `pvalue`, `flagged`, which needs
        `pearson_pvalue` to agree, and the `decile` whose `share` of the rows moved most.
    baseline : MonitoringTable
        By `score`: the statistics of the reference as a whole.
    periods, reference, unmatured : ndarray
        All periods in the order of time, those of the reference, and those that lack outcomes.
    classes : ndarray of shape (2,)
        The negative label and the positive one.
    margin, level : float
        As they were given.

    Examples
    --------
    >>> import gpudisc as gd
    >>> result = gd.monitor([0, 0, 1, 1] * 2, [1, 2, 3, 4, 1, 3, 2, 4], [2023] * 4 + [2024] * 4)
    >>> result.reference.tolist(), result.flagged, result.findings
    ([2023], False, [])
    """

    findings: list[str]
    flagged: bool
    periods: np.ndarray
    reference: np.ndarray
    unmatured: np.ndarray
    classes: np.ndarray
    margin: float
    level: float
    discrimination: MonitoringTable
    comparison: MonitoringTable
    calibration: MonitoringTable
    stability: MonitoringTable
    baseline: MonitoringTable
    _used: dict[str, str]  # what the page lists of the data and the run
    _notes: tuple[str, ...] = ()
    _command: str = ""

    @property
    def _flags(self) -> list[dict[str, Any]]:
        """Each flagged row, with the name of its part."""
        return [
            {"part": name} | {key: values[place] for key, values in part._table.items()}
            for name in FLAGGING
            for part in [getattr(self, name)]
            for place in np.flatnonzero(part["flagged"])
        ]

    @property
    def _verdict(self) -> str:
        counts = {name: int(getattr(self, name)["flagged"].sum()) for name in FLAGGING}
        if flags := [f"{count:,} in {name}" for name, count in counts.items() if count]:
            total = sum(counts.values())
            return f"{total:,} {'flag' if total == 1 else 'flags'}: {', '.join(flags)}."
        if self.findings:
            return "No test raised a flag, but not everything could be tested."
        excess = ", no grade had more positives than predicted" * bool(len(self.calibration))
        return f"No findings: beyond chance, no AUC fell{excess} and no score drifted."

    def _columns(self) -> Columns:
        stable, ranked = self.stability, self.discrimination
        matured = ~np.isin(stable["period"], self.unmatured)
        columns = {name: stable[name] for name in (*stable._keys, "period", "score", "rows")}
        for name in "auc", "gini", "ks", "change":
            columns[name] = np.full(len(stable), np.nan)
            columns[name][matured] = ranked[name]
        columns["fell"] = np.zeros(len(stable), bool)
        columns["fell"][matured] = ranked["flagged"]
        return columns | {"psi": stable["psi"], "drifted": stable["flagged"]}

    def _label_columns(self) -> list[str]:
        return self.stability._label_columns()

    def _caption(self) -> str:
        return "\n".join([self._verdict, *self.findings])

    def __str__(self) -> str:
        def wrapped(text: str, first: str) -> str:
            indents: Any = {"initial_indent": first, "subsequent_indent": " " * len(first)}
            return textwrap.fill(printable(text), _WIDTH, break_on_hyphens=False, **indents)

        columns = dict(self._columns())
        for name in self._label_columns() & columns.keys():
            columns[name] = list(map(label_text, columns[name]))
        marks = zip(columns.pop("fell"), columns.pop("drifted"), strict=True)
        columns["flags"] = [" ".join(["fall"] * int(a) + ["drift"] * int(b)) for a, b in marks]
        rows = [
            [None if value != value else value for value in row]
            for row in zip(*columns.values(), strict=True)
        ]
        parts = [
            "\n".join([self._verdict, *(wrapped(one, "- ") for one in self.findings)]),
            table(rows, list(columns)),
            "\n".join(wrapped(text, f"{name:<12}") for name, text in self._used.items()),
            "\n".join(f"Note: {cell(note)}" for note in self._notes),
        ]
        return "\n\n".join(filter(None, parts))

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain Python data, with each flagged row again under `flags`."""
        return super().to_dict() | plain_data({"flags": self._flags, "notes": self._notes})

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write the findings, pictures and tables as one HTML file.

        Parameters
        ----------
        path : str or path
            The file to write.

        Examples
        --------
        >>> import tempfile
        >>> import gpudisc as gd
        >>> result = gd.monitor([0, 0, 1, 1] * 2, [1, 2, 3, 4, 1, 3, 2, 4], [2023] * 4 + [2024] * 4)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.report(f"{folder}/review.html")
        """
        from gpudisc.report.page.monitoring import write_report

        write_report(self, path)


def methods(level: float, margin: float, clustered: bool) -> dict[str, str]:
    """What each part's tests are, and what they assume."""
    units = "between clusters" if clustered else "of each other"
    flags = f"Flags are by Holm's method at {percent(1 - level)}."
    intervals = f"Intervals are at {percent(level)}."
    ranks = f"It assumes that rows are independent {units}, given the number of positives."
    fall = "a fall in AUC" + f" of more than {margin:g}" * (margin > 0)
    return {
        "discrimination": (
            f"The test is one-sided, for {fall}, and allows for the reference's own error. "
            f"{ranks} {flags} {intervals}"
        ),
        "comparison": f"The test of two AUCs is paired and two-sided. {ranks} {intervals}",
        "calibration": (
            "Jeffreys' p-value and the exact binomial one are small where there are more positives "
            f"than predicted. Both tests assume that defaults are independent {units}, so a shock "
            f"to all borrowers at once raises flags. Flags are by Holm's method at "
            f"{percent(1 - level)}, on the binomial test. {intervals}"
        ),
        "stability": (
            "The population stability index (PSI) is over the reference's deciles, and needs no "
            "outcomes. It is flagged from 0.1 up, if Holm's method finds that more than chance at "
            f"{percent(1 - level)}. {intervals}"
        ),
        "baseline": f"The reference's periods are pooled. {intervals}",
    }
