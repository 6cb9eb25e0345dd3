"""The page of `monitor`: the findings, then pictures over time, then the tables."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from gpudisc import __version__
from gpudisc.errors import quoted
from gpudisc.metrics.estimates import percent
from gpudisc.monitoring.bins import NOTABLE_PSI
from gpudisc.monitoring.flags import holm
from gpudisc.monitoring.periods import period_text
from gpudisc.monitoring.result import FLAGGING, PARTS, Monitoring, MonitoringTable
from gpudisc.report.page.rendering import (
    MOST_ITEMS,
    Picture,
    data_url,
    drawing,
    picture,
    write_page,
)
from gpudisc.report.plots import periods, style
from gpudisc.report.text import TextTable, pvalue
from gpudisc.results import label_text
from gpudisc.tables.formats.output import csv_text

MOST_SEGMENTS = 6  # that are drawn, those with the most flags first
MOST_SCORES = len(style.COLOURS)
MOST_EXPORTED = 600_000  # bytes of one table's CSV
_SIZE, _MARGINS = (5.2, 3.5), (0.78, 0.72, 0.3, 0.1)

# The columns that the page shows, with their headings. The exported files have them all.
_SHOWN = {
    "discrimination": "rows positives auc gini ks change pvalue flagged",
    "comparison": "difference pvalue",
    "calibration": "rows positives expected observed pvalue binomial_pvalue flagged",
    "stability": "rows psi pvalue flagged",
    "baseline": "rows positives auc gini ks",
}
_HEADINGS = {"auc": "AUC", "gini": "Gini", "ks": "KS", "psi": "PSI", "pvalue": "p", "flagged": ""}
_HEADINGS |= {"binomial_pvalue": "binomial p", "change": "change in AUC"}
_TITLES = {
    "discrimination": "Discrimination by period",
    "comparison": "Paired tests by period",
    "calibration": "Calibration by period and grade",
    "stability": "Stability by period",
    "baseline": "The reference",
}


def write_report(result: Monitoring, path: str | os.PathLike[str]) -> None:
    """Write the result as one HTML file."""
    segments = {getattr(result, name): _segments_of(getattr(result, name)) for name in PARTS}
    flagging = [getattr(result, name) for name in FLAGGING]
    flags = Counter(name for part in flagging for name in segments[part][part["flagged"]])
    names = sorted(dict.fromkeys(segments[result.stability]), key=lambda name: -flags[name])
    drawn = [
        _Segment(
            result, name, {part: np.flatnonzero(own == name) for part, own in segments.items()}
        )
        for name in names[:MOST_SEGMENTS]
    ]
    with drawing():
        sections = {
            part: [one for segment in drawn for one in getattr(segment, part)()]
            for part in PARTS[:4]
        }
    parts = {name: getattr(result, name) for name in PARTS if len(getattr(result, name))}
    span = list(dict.fromkeys(map(period_text, result.periods[[0, -1]])))
    content = {
        "verdict": result._verdict,
        "findings": result.findings,
        "flagged": result.flagged,
        "notes": result._notes,
        "span": " to ".join(span),
        "period_count": len(result.periods),
        "used": result._used | {"Version": f"gpudisc {__version__}"},
        "command": result._command,
        "sections": sections,
        "methods": {name: part._method for name, part in parts.items()},
        "contests": list(_contests(result)),
        "segment_counts": (len(drawn), len(names)),
        "score_counts": (MOST_SCORES, len(set(result.stability["score"].tolist()))),
        "tables": {name: _table(name, part) for name, part in parts.items()},
        "lengths": {name: len(part) for name, part in parts.items()},
        "exports": {name: _export(part) for name, part in parts.items()},
    }
    write_page("monitoring.html", content, path)


def _segments_of(part: MonitoringTable) -> np.ndarray:
    """Each row's segment in words; empty where there are no segments."""
    columns = [[f"{key} {label_text(value)}" for value in part[key]] for key in part._keys]
    names = map(", ".join, zip(*columns, strict=True)) if columns else [""] * len(part)
    return np.fromiter(names, object)


@dataclass(frozen=True)
class _Segment:
    """The pictures of one segment, with a method for each part."""

    result: Monitoring
    name: str
    members: dict[MonitoringTable, np.ndarray]  # its rows in each part

    @cached_property
    def periods(self) -> dict[str, int]:
        return {period_text(period): place for place, period in enumerate(self.result.periods)}

    def rows(self, part: MonitoringTable, **values: Any) -> np.ndarray:
        """The places of this segment's rows that have those values."""
        rows = self.members[part]
        for column, value in values.items():
            rows = rows[np.array([own == value for own in part[column][rows].tolist()], bool)]
        return rows

    def by_period(self, part: MonitoringTable, rows: np.ndarray, *columns: str) -> np.ndarray:
        """Those columns of some rows, with a place for every period."""
        found = np.full((len(columns), len(self.periods)), np.nan)
        places = [self.periods[period_text(period)] for period in part["period"][rows]]
        found[:, places] = [part[column][rows] for column in columns]
        return found

    @property
    def scores(self) -> list[Any]:
        return list(dict.fromkeys(self.result.stability["score"].tolist()))[:MOST_SCORES]

    def picture(self, title: str, caption: str, axis: str, draw: Callable[[Axes], Any]) -> Picture:
        def over_periods(ax: Axes) -> None:
            draw(style.axes(ax, "", axis, grid=False))
            periods.name_places(ax, list(self.periods))
            if not ax.images:
                ax.grid(axis="y", color=style.GREY, alpha=0.18, linewidth=0.6)
                style.legend(ax, "top")

        title += f": {self.name}" * bool(self.name)
        return picture(title, caption, over_periods, _SIZE, _MARGINS)

    def each_score(self, ax: Axes, part: MonitoringTable, statistic: str) -> None:
        baseline, columns = self.result.baseline, [statistic + s for s in ("", "_low", "_high")]
        for place, score in enumerate(self.scores):
            *figures, flags = self.by_period(
                part, self.rows(part, score=score), *columns, "flagged"
            )
            reference = []
            if statistic != "psi":
                reference = [baseline[c][self.rows(baseline, score=score)[0]] for c in columns]
            flagged = None if statistic == "ks" else flags == 1
            periods.over_time(ax, place, str(score), figures, flagged, reference)

    def discrimination(self) -> Iterator[Picture]:
        part, level = self.result.discrimination, percent(self.result.level)
        if np.isnan(part["auc"][self.rows(part)]).all():
            return
        caption = f"With {level} intervals. The dashed line and its band are the reference's."
        rings = f"{caption} A ring marks a flagged fall."
        yield self.picture("Gini", rings, "Gini", lambda ax: self.each_score(ax, part, "gini"))
        yield self.picture("KS", caption, "KS", lambda ax: self.each_score(ax, part, "ks"))

    def comparison(self) -> Iterator[Picture]:
        part, (champion, *challengers) = self.result.comparison, self.scores

        def draw(ax: Axes) -> None:
            ax.axhline(0, color=style.GREY, lw=0.9)
            for place, name in enumerate(challengers, 1):
                rows = self.rows(part, a=champion, b=name)
                figures = -self.by_period(part, rows, "difference", "high", "low")
                periods.over_time(ax, place, str(name), list(figures))

        if not np.isnan(part["difference"][self.rows(part)]).all():
            caption = f"Above the line, a challenger ranks better than {quoted(champion)}."
            yield self.picture("Lead over the champion", caption, "difference in AUC", draw)

    def calibration(self) -> Iterator[Picture]:
        part = self.result.calibration
        if not len(rows := self.rows(part)):
            return
        members: dict[str, list[int]] = {}
        for row in rows.tolist():
            members.setdefault(label_text(part["grade"][row]), []).append(row)
        grades = sorted(members, key=lambda grade: part["expected"][members[grade]].mean())
        columns = "expected", "observed", "low", "high", "flagged"
        figures = np.stack(
            [self.by_period(part, np.array(members[g]), *columns) for g in grades], 1
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            ratios = figures[1] / figures[0]
        yield self.picture(
            "Observed over expected",
            "Orange has more positives than predicted, and blue fewer. A cross marks a flag. "
            "Grades with few positives vary much by chance.",
            "grade",
            lambda ax: periods.grid(ax, ratios, figures[4] == 1, grades),
        )
        last = np.flatnonzero(~np.isnan(figures[0]).all(axis=0))[-1]
        expected, *observed, flags = figures[..., last]

        def draw(ax: Axes) -> None:
            style.axes(ax, "grade", "share of positives")
            periods.over_time(ax, 0, "observed", observed, flags == 1)
            ax.plot(expected, "_", ms=14, mew=2, color="black", label="expected")
            ax.set_yscale(
                "function",
                functions=(lambda v: np.sign(v) * np.abs(v) ** 0.5, lambda v: v * np.abs(v)),
            )
            ax.set_ylim(0)
            ax.yaxis.set_major_formatter(PercentFormatter(1))
            periods.name_places(ax, grades, periods.MOST_GRADE_TICKS)
            style.legend(ax, "upper left")

        title = f"Grades in {list(self.periods)[last]}" + f": {self.name}" * bool(self.name)
        caption = (
            f"The latest matured period, with {percent(self.result.level)} intervals, on a "
            "square-root scale."
        )
        yield picture(title, caption, draw, _SIZE, _MARGINS)

    def stability(self) -> Iterator[Picture]:
        def draw(ax: Axes) -> None:
            self.each_score(ax, self.result.stability, "psi")
            ax.axhline(NOTABLE_PSI, color=style.GREY, lw=0.9, ls=style.dashes(1))
            ax.set_ylim(0)

        caption = f"The dashed line is at {NOTABLE_PSI:g}. A ring marks a flagged drift."
        yield self.picture("Population stability index", caption, "PSI", draw)


def _contests(result: Monitoring) -> Iterator[str]:
    """For each challenger, how often it differs from the champion by more than chance."""
    part = result.comparison
    clear, unit = (
        holm(part["pvalue"], result.level),
        "segments and periods" if part._keys else "periods",
    )
    champion, *challengers = dict.fromkeys(result.stability["score"].tolist())
    for name in challengers:
        pairs = zip(part["a"].tolist(), part["b"].tolist(), strict=True)
        rows = np.array([pair == (champion, name) for pair in pairs], bool) & ~np.isnan(
            part["pvalue"]
        )
        if rows.any():
            lead = -part["difference"][rows]
            better, worse = (int((clear[rows] & side).sum()) for side in (lead > 0, lead < 0))
            yield (
                f"Of {len(lead):,} {unit}, {quoted(name)} ranks better than {quoted(champion)} in "
                f"{better:,} and worse in {worse:,}, beyond chance by Holm's method. Its AUC is "
                f"{abs(lead.mean()):.4f} {'higher' if lead.mean() > 0 else 'lower'} on average."
            )


def _table(name: str, part: MonitoringTable) -> TextTable:
    """The rows that a page can hold, with each interval below its value."""
    columns = {key: values[:MOST_ITEMS] for key, values in part._table.items()}
    shown: dict[str, Any] = {
        key: list(map(period_text if key == "period" else label_text, columns[key]))
        for key in columns
        if key in part._label_columns()
    }
    for key in _SHOWN[name].split():
        cells = [_cell(key, value) for value in columns[key].tolist()]
        prefix = "" if key in ("difference", "observed") else f"{key}_"
        if f"{prefix}low" in columns:
            ends = zip(
                columns[f"{prefix}low"].tolist(), columns[f"{prefix}high"].tolist(), strict=True
            )
            spans = [
                f"{_cell(key, low)} to {_cell(key, high)}" * (low == low) for low, high in ends
            ]
            cells = list(zip(cells, spans, strict=True))
        shown[key] = cells
    headings = _HEADINGS | {"pvalue": "Jeffreys p"} if name == "calibration" else _HEADINGS
    rows = [list(row) for row in zip(*shown.values(), strict=True)]
    return TextTable(_TITLES[name], [headings.get(key, key) for key in shown], rows)


def _cell(column: str, value: Any) -> Any:
    if column == "flagged":
        return "flagged" * value
    if column in ("rows", "positives"):
        return value
    if value != value:
        return ""
    if column in ("expected", "observed"):
        return f"{100 * value:.3g}%"
    return pvalue(value) if column.endswith("pvalue") else f"{value:.4f}"


def _export(part: MonitoringTable) -> str | None:
    """The whole table as a CSV file in a link, unless that would make the page too large."""
    if len(part) > MOST_EXPORTED // 60:
        return None
    columns = {
        key: list(map(period_text if key == "period" else label_text, values))
        if key in part._label_columns()
        else values.tolist()
        for key, values in part._table.items()
    }
    content = csv_text(columns).encode("utf-8-sig", "backslashreplace")  # as spreadsheets expect
    return data_url("text/csv", content) if len(content) <= MOST_EXPORTED else None
