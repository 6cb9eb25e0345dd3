"""`monitor`: the tests of a validation report, for each period against a reference."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.backends.sending import Sender
from gpudisc.errors import InputError, Message, argument, keyword, quietly
from gpudisc.inputs.arrays import check_aligned, on_device
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.groups import as_groups, key_columns, name_of
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.options import as_level, non_negative
from gpudisc.inputs.sample import as_sample
from gpudisc.inputs.score_columns import ScoreColumns
from gpudisc.inputs.scores import as_probabilities, named_columns
from gpudisc.metrics.parameter_types import Columns, Directions
from gpudisc.metrics.roc.ranked import directions
from gpudisc.monitoring import bins, discrimination
from gpudisc.monitoring.discrimination import Curves
from gpudisc.monitoring.findings import findings, in_words
from gpudisc.monitoring.periods import as_periods, ordered_labels, period_text
from gpudisc.monitoring.portfolio import Outcomes, Portfolio
from gpudisc.monitoring.result import Monitoring, MonitoringTable, methods

MOST_SCORES = 20
MOST_GRADES = 1000
# A column of segments that has one of these names is given another.
_OWN_COLUMNS = set(
    """period score grade a b rows positives auc auc_low auc_high gini gini_low gini_high ks ks_low
    ks_high change change_low change_high reference_auc difference low high pvalue binomial_pvalue
    flagged expected observed psi psi_low psi_high decile share reference_share fell drifted flags
    part pearson_pvalue""".split()  # noqa: SIM905
)


@on_data_card
def monitor(
    y: ArrayLike,
    scores: Columns,
    period: ArrayLike,
    *,
    reference: Hashable | ArrayLike | None = None,
    probability: ArrayLike | None = None,
    grade: ArrayLike | None = None,
    by: Columns | None = None,
    margin: float = 0.0,
    every: Literal["month", "quarter", "year"] | None = None,
    level: float = 0.95,
    positive: Hashable = None,
    direction: Directions = "higher",
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    backend: str = "auto",
) -> Monitoring:
    """Follow scores over time: their discrimination, calibration and stability, with findings.

    Each period is held against a reference. Flags allow for the number of tests in each part, so
    a stable portfolio raises one with a chance of at most 1 − `level` for each part.

    Parameters
    ----------
    y : array-like of shape (n,)
        The outcomes, of two classes. A period in which any is missing has not matured, and only
        its stability is assessed.
    scores : array-like of shape (n,) or (n, k), mapping or data frame
        One score, or up to 20 by name, with the champion first.
    period : array-like of shape (n,)
        Each row's period: a number, a date, an ordered category or a label such as "2024-Q1".
    reference : period or list of periods, optional
        The periods that the others are held against, pooled; a year stands for all of its own.
        By default, the first.
    probability : array-like of shape (n,), optional
        The predicted probability of the positive class, whose calibration is then tested.
    grade : array-like of shape (n,), optional
        Each row's rating grade, for calibration. By default, the reference's deciles of
        `probability` serve.
    by : array-like of shape (n,), mapping or data frame, optional
        Each row's segment. Each segment is held against its own rows of the reference.
    margin : float, default=0.0
        A fall in AUC is flagged only if it is surely more than this.
    every : {"month", "quarter", "year"}, optional
        Gathers dates into such periods, named as "2024-01", "2024-Q1" or "2024".
    level : float, default=0.95
        The level of the intervals and of the flags.
    positive : label, optional
        The positive class. It is inferred only for booleans, 0/1, −1/1, yes/no and true/false.
    direction : {"higher", "lower"} or mapping, default="higher"
        Which scores point to the positive class; a mapping gives it by score.
    sample_weight : array-like of shape (n,), optional
        Sampling weights. Their scale changes no rate and no interval.
    counts : array-like of shape (n,), optional
        How many identical rows each row stands for, as whole numbers.
    cluster : array-like of shape (n,), optional
        Rows with the same value are taken as dependent, such as one borrower's loans and months.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    Monitoring

    Examples
    --------
    >>> import numpy as np
    >>> import gpudisc as gd
    >>> rng = np.random.default_rng(1)
    >>> year, default = np.repeat([2022, 2023, 2024], 5000), rng.random(15000) < 0.1
    >>> score = rng.normal(default * np.where(year < 2024, 1.0, 0.6))
    >>> result = gd.monitor(default, score, year)
    >>> result.discrimination["flagged"].tolist()
    [False, False, True]
    """
    weighting = {"sample_weight": sample_weight, "counts": counts, "cluster": cluster}
    others: dict[str, Any] = {"probability": probability, "grade": grade, "by": by}
    check_aligned(y=y, scores=scores, period=period, **others, **weighting)
    outcomes = Outcomes.of(y, positive)
    rows = len(outcomes.positive)
    named = named_columns(scores, "scores", rows) or {name_of(scores, "score"): scores}
    periods, places = as_periods(period, every, reference, rows)
    portfolio = portfolio_of(
        outcomes, named, periods, places, direction, weighting, backend=backend, **others
    )
    return assess(portfolio, margin, level, backend)


def portfolio_of(
    outcomes: Outcomes,
    scores: Mapping[Any, Any],
    periods: Labels,
    reference: list[int],
    direction: Any,
    weighting: Mapping[str, Any],
    *,
    probability: Any,
    grade: Any,
    by: Any,
    backend: str,
    apart: bool = False,
) -> Portfolio:
    """The rows, with every column checked."""
    rows = len(outcomes.positive)
    if len(scores) > MOST_SCORES:
        raise InputError(
            f"There are {len(scores):,} scores, and the limit is {MOST_SCORES}, as each two are "
            "compared. Monitor fewer at a time."
        )
    send = Sender(backend, "rank_segments", width=len(scores))
    checked = ScoreColumns.of_named(scores, rows)
    if not all(map(on_device, checked.columns)) and send.agrees(rows):
        checked = replace(checked, columns=checked.mapped(send).columns)  # for the card's batches
    checked = checked.mapped(lambda batch: batch)
    for batch in checked.batches():
        checked.refuse_missing(*batch)
    columns: dict[str, Any] = {"scores": checked}
    if probability is not None:
        columns["probability"] = send(
            as_probabilities(probability, argument("probability"), rows).values
        )
    if grade is not None:
        if probability is None:
            raise InputError(
                f"{keyword('grade')} is for calibration, which needs each row's predicted "
                f"probability. Give {keyword('probability')} too."
            )
        columns["grades"] = ordered_labels(grade, argument("grade"), rows)
        if (count := len(columns["grades"].classes)) > MOST_GRADES:
            raise InputError(
                f"{argument('grade')} has {count:,} values, and the limit is "
                f"{MOST_GRADES:,}. Give rating grades, or leave it out for deciles."
            )
    keys = {"by_" * (name in _OWN_COLUMNS) + name: c for name, c in key_columns(by).items()}
    sample = as_sample(outcomes.classes, outcomes.positive.view(np.uint8), **weighting, send=send)
    return Portfolio.of(
        sample.to_device_of(checked.columns[-1]),
        columns,
        periods,
        as_groups(keys, rows),
        outcomes.missing,
        reference_periods=reference,
        lower=directions(direction, scores),
        apart=apart,
    )


def assess(
    portfolio: Portfolio,
    margin: float,
    level: float,
    backend: str,
    wording: Callable[[Message], str] = str,
) -> Monitoring:
    """Every part, with the findings in the user's `wording`."""
    margin, level = non_negative(margin, argument("margin")), as_level(level)
    lower, sample = portfolio.lower, portfolio.rows.sample
    with quietly():  # the findings say what is undefined
        now = Curves.of(portfolio.rows, lower, backend, paired=len(lower) > 1)
        then = Curves.of(portfolio.matured_reference, lower, backend, paired=False)
        parts = {
            "discrimination": discrimination.discrimination(portfolio, now, then, margin, level),
            "comparison": discrimination.comparison(portfolio, now, level),
            "baseline": discrimination.baseline(portfolio, then, level),
            "calibration": bins.calibration(portfolio, level),
            "stability": bins.stability(portfolio, level),
        }
    keys, described = tuple(portfolio.keys), methods(level, margin, sample.n_clusters > 0)
    tables: dict[str, Any] = {n: MonitoringTable(t, keys, described[n]) for n, t in parts.items()}
    reference = portfolio.periods[portfolio.reference_periods]
    used = {
        "Scores": ", ".join(f"{name}{' (low is positive)' * low}" for name, low in lower.items()),
        "Reference": in_words([period_text(period) for period in reference]),
    }
    return Monitoring(
        findings=[str(wording(one)) for one in findings(portfolio, parts, level)],
        flagged=any(part["flagged"].any() for part in parts.values() if "flagged" in part),
        periods=portfolio.periods[int(portfolio.apart) :],
        reference=reference,
        unmatured=portfolio.periods[portfolio.pending > 0],
        classes=sample.classes,
        margin=margin,
        level=level,
        _used=used,
        **tables,
    )
