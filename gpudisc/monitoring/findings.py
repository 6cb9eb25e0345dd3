"""What the parts flag, and what could not be tested, as plain sentences with the worst first."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpudisc.errors import Message, keyword, quoted
from gpudisc.metrics.estimates import percent
from gpudisc.monitoring.periods import period_text
from gpudisc.monitoring.portfolio import Portfolio, Table
from gpudisc.results import label_text
from gpudisc.text import printable, shortened

# For the order of the findings, these count as equally bad.
SERIOUS_FALL, SERIOUS_PSI, SERIOUS_RATIO = 0.025, 0.25, 1.5
MOST_SINGLE = 3  # flags of one score or grade that have a sentence each
MOST_NAMED = 24  # periods in a sentence


class Row(NamedTuple):
    """One row of a part's table, with the words for where it is."""

    values: dict[str, Any]
    segment: str  # empty, or such as ' for region "North"'
    period: str


def _rows(table: Table, chosen: np.ndarray, keys: Sequence[str]) -> Iterator[Row]:
    for place in np.flatnonzero(chosen).tolist():
        values = {name: column[place] for name, column in table.items()}
        names = [f"{_plain(key)} {_plain(label_text(values[key]))}" for key in keys]
        period = _plain(period_text(values.get("period", "")))
        yield Row(values, f" for {' and '.join(names)}" * bool(names), period)


def _plain(text: str) -> str:
    return printable(shortened(text, 80))


def in_words(names: Sequence[str]) -> str:
    """Periods in a sentence, as "2023, 2024 and 2025"."""
    shown = [
        *names[:MOST_NAMED],
        *[f"{len(names) - MOST_NAMED:,} more"] * (len(names) > MOST_NAMED),
    ]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _fall(row: Row, level: str) -> tuple[float, str]:
    v = row.values
    digits = 3 if v["change"] < -0.01 else 4
    fall, least, most = (f"{-v[k]:.{digits}f}" for k in ("change", "change_high", "change_low"))
    return -v["change"] / SERIOUS_FALL, (
        f"The AUC of {quoted(v['score'])} fell by {fall} ({level} interval {least} to {most}) in "
        f"{row.period}{row.segment}: from {v['reference_auc']:.{digits}f} in the reference to "
        f"{v['auc']:.{digits}f}, or in Gini from {2 * v['reference_auc'] - 1:.3f} to "
        f"{v['gini']:.3f}."
    )


def _drift(row: Row, level: str) -> tuple[float, str]:
    v = row.values
    return v["psi"] / SERIOUS_PSI, (
        f"The distribution of {quoted(v['score'])} drifted in {row.period}{row.segment}: its "
        f"stability index (PSI) is {v['psi']:.3f} ({level} interval {v['psi_low']:.3f} to "
        f"{v['psi_high']:.3f}). Decile {v['decile']} of the reference, counted from the lowest "
        f"scores, went from {v['reference_share']:.1%} of the rows to {v['share']:.1%}."
    )


def _excess(row: Row, level: str, noun: str) -> tuple[float, str]:
    """Its severity goes by the interval's lower end, so that a few rows cannot come first."""
    v = row.values
    observed, low, high, expected = (
        f"{100 * v[name]:.3g}%" for name in ("observed", "low", "high", "expected")
    )
    times = f", {v['observed'] / v['expected']:,.2f} times as many" if v["expected"] else ""
    severity = math.log(v["low"] / v["expected"], SERIOUS_RATIO) if v["expected"] else math.inf
    return severity, (
        f"{noun} {_plain(label_text(v['grade']))} had more positives than predicted in "
        f"{row.period}{row.segment}: {observed} of {v['rows']:,.0f} rows ({level} interval {low} "
        f"to {high}) where {expected} were expected{times}."
    )


def _flagged(
    rows: Iterator[Row], subject: str, word: Callable[[Row], tuple[float, str]]
) -> Iterator[tuple[float, str]]:
    """A sentence for each flag, or for the worst of many flags of one score or grade."""
    alike: dict[tuple[Any, str], list[Row]] = {}
    for row in rows:
        alike.setdefault((row.values[subject], row.segment), []).append(row)
    for each in alike.values():
        worded = list(map(word, each))
        if len(each) <= MOST_SINGLE:
            yield from worded
            continue
        severity, sentence = worst = max(worded)
        others = [row.period for row, own in zip(each, worded, strict=True) if own is not worst]
        yield severity, f"{sentence} It is also flagged in {in_words(others)}."


def _untested(portfolio: Portfolio, parts: dict[str, Table]) -> Iterator[str]:
    """What the reader might otherwise take to have passed."""
    keys, baseline, ranked = list(portfolio.keys), parts["baseline"], parts["discrimination"]
    for row in _rows(baseline, baseline["auc_high"] < 0.5, keys):
        name = row.values["score"]
        yield (
            f"{quoted(name)} ranks worse than chance in the reference{row.segment}, with an AUC of "
            f"{row.values['auc']:.3f}, so a loss of its power would not be flagged. Check its "
            f"direction: {keyword('direction', 'lower')} is for scores whose low values are risky."
        )
    first = portfolio.score_names[0]
    lacking = np.isnan(baseline["auc_low"]) & _is(baseline, first)
    absent = np.repeat([not len(own) for own in portfolio.reference.members], len(portfolio.lower))
    for chosen, lack, tests in (
        (lacking & absent, "no rows", "change"),
        (lacking & ~absent, "too few known outcomes of each class", "fall in AUC"),
    ):
        for row in _rows(baseline, chosen, keys):
            yield (
                f"The reference{row.segment} has {lack}, so no {tests} could be tested. Name "
                f"another with {keyword('reference')}."
            )
    small: dict[str, list[str]] = {}
    for row in _rows(ranked, np.isnan(ranked["auc_low"]) & _is(ranked, first), keys):
        small.setdefault(row.segment, []).append(row.period)
    for segment, periods in small.items():
        yield (
            f"Discrimination was not tested in {in_words(periods)}{segment}, which "
            f"{'has' if len(periods) == 1 else 'have'} no rows of one class, or too few."
        )
    if len(waiting := np.flatnonzero(portfolio.pending)):
        periods = [_plain(period_text(period)) for period in portfolio.periods[waiting]]
        rows = portfolio.sizes[np.isin(portfolio.period_of, waiting)].sum()
        yield (
            f"{in_words(periods)} {'has' if len(periods) == 1 else 'have'} not matured: "
            f"{portfolio.pending.sum():,} of {rows:,} outcomes are missing, so only stability is "
            "assessed there."
        )
    if portfolio.in_reference.all():
        yield "Every period is in the reference, so no change over time could be tested."


def _is(table: Table, score: Any) -> np.ndarray:
    return np.array([name == score for name in table["score"]], bool)


def findings(portfolio: Portfolio, parts: dict[str, Table], level: float) -> list[Message]:
    """The flags by their severity, and then what could not be tested."""
    shown, noun = percent(level), "Decile" if portfolio.rows.grades is None else "Grade"
    wordings: dict[str, tuple[str, Callable[[Row], tuple[float, str]]]] = {
        "discrimination": ("score", lambda row: _fall(row, shown)),
        "calibration": ("grade", lambda row: _excess(row, shown, noun)),
        "stability": ("score", lambda row: _drift(row, shown)),
    }
    found: list[tuple[float, str]] = []
    for name, (subject, word) in wordings.items():
        rows = _rows(parts[name], parts[name]["flagged"], list(portfolio.keys))
        found += _flagged(rows, subject, word)
    worst_first = [sentence for _, sentence in sorted(found, key=lambda one: -one[0])]
    return [Message(sentence) for sentence in (*worst_first, *_untested(portfolio, parts))]
