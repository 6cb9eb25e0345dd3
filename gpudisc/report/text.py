"""Findings as sentences and tables, shared by the terminal and the page, and as JSON data."""

import dataclasses
import math
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gpudisc.errors import listed
from gpudisc.metrics.estimates import MIN_DIFFERENCE, percent
from gpudisc.report.findings import Assessment, Findings, Group
from gpudisc.report.segments import END_SEGMENTS, MOST_DETAILED, MOST_PRINTED
from gpudisc.results import plain
from gpudisc.text import cell, printable, shortened, table

_WIDTH = 100
_LONGEST_NOTE = 1500  # characters
_WIDEST_MATRIX = 12  # classes
_MOST_UNASSESSED = 5  # segments that the notes name
_RATES = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "precision (PPV)",
    "npv": "NPV",
    "accuracy": "accuracy",
}
_COUNTS = {
    "tn": "true negatives",
    "fp": "false positives",
    "fn": "false negatives",
    "tp": "true positives",
}
_OPTIMISM = "apparent", "optimism", "corrected"
_STATISTICS = {"auc": "AUC", "brier": "Brier score", "slope": "calibration slope"}
_OTHERS = {
    "no_information_rate": "no-information rate",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "kappa": "kappa",
}


class TextTable(NamedTuple):
    """A titled table. Cells are text or numbers, and a row's first cell names it."""

    title: str
    header: list[Any]
    rows: list[list[Any]]


def headline(findings: Findings) -> str:
    """The finding, in a sentence."""
    group, setting = findings.overall, findings.setting
    best, *others = sorted(group.assessments, key=lambda one: -one.auc.value)
    rows = "rows"
    if findings.has_models:
        rows = "training rows" if setting.in_sample else "held-out rows"
    sentence = (
        f"{best.label} has {'the highest AUC,' if others else 'an AUC of'} {best.auc.value:.4f} "
        f"({percent(setting.level)} interval {_span(best.auc)}){',' * bool(others)} "
        f"on {group.rows:,} {rows}"
    )
    if group.clusters is not None:
        sentence += f" in {group.clusters:,} cluster{'s' * (group.clusters > 1)}"
    if others and best.auc.value - others[0].auc.value <= MIN_DIFFERENCE:
        sentence += f"; that of {others[0].name} is the same"
    elif others:
        sentence += f"; {_lead(best.name, others[0].name, group, setting.level)}"
    if unsettled := [one.name for one in group.assessments if not one.converged]:
        sentence += f"; but the fit of {' and of '.join(unsettled)} did not converge"
    return f"{sentence}."


def _lead(best: str, second: str, group: Group, level: float) -> str:
    """What the paired test says of the best AUC's lead over the next."""
    test = group.pairs.get((best, second)) or group.pairs.get((second, best))
    if test is None or math.isnan(test.pvalue):
        return f"its lead over {second} was not tested"
    evidence, count = f"p {pvalue(test.pvalue, '= ')}", len(group.pairs)
    # The best was picked after the fact, so the lead must survive all the comparisons.
    if test.pvalue * count < 1 - level:
        return f"its lead over {second} is more than chance would give ({evidence})"
    evidence += f", but one of {count} comparisons" * (test.pvalue < 1 - level)
    return f"its lead over {second} could be chance ({evidence})"


def used(findings: Findings) -> list[tuple[str, str]]:
    """What the run used, as pairs of a name and a text."""
    setting, group, labels = findings.setting, findings.overall, findings.labels
    classes = listed(labels.classes.tolist())
    if setting.positive is not None:
        classes = f"{listed([setting.positive])} is positive, of {classes}"
    size = f"{len(labels.codes):,} rows"
    if findings.counts is not None:
        size = f"{findings.counts.sum():,.0f} rows by its counts"
    lines = [
        ("Data", f"{setting.file}, {size}"),
        ("Target", f"{setting.target}: {classes}"),
    ]
    for number, features in enumerate(setting.feature_sets, 1):
        name = f"Set {number}" if len(setting.feature_sets) > 1 else "Features"
        lines.append((name, ", ".join(features)))
    if not findings.has_models:
        names = (one.name + " (low is positive)" * one.lower for one in group.assessments)
        lines.append(("Scores", ", ".join(names)))
    if setting.split:
        sizes = f" ({group.rows:,} rows; fitted on {setting.training_rows:,})"
        lines.append(("Tested on", setting.split + sizes * (findings.evaluated is not None)))
    parts = {"Weights": setting.weights, "Counts": setting.counts, "Clusters": setting.cluster}
    lines += [(name, column) for name, column in parts.items() if column]
    if setting.costs:
        costs = "{:g} for a false positive and {:g} for a false negative".format(*setting.costs)
        lines.append(("Costs", f"{costs}; the threshold costs least on the training rows"))
    return [*lines, ("Backend", setting.backend), ("Seed", str(setting.seed))]


def tables(findings: Findings, most_segments: int = MOST_DETAILED) -> dict[str, list[TextTable]]:
    """Every table of results, by subject, in the order to show them."""
    if findings.setting.positive is None:
        decisions = [table for one in findings.overall.assessments for table in _by_class(one)]
    else:
        decisions = [_decisions(findings)]
    found = {
        "aucs": [_aucs(findings)],
        "tests": [_tests(findings)],
        "optimism": [_optimism(findings)],
        "decisions": decisions,
        "segments": _segments(findings, most_segments),
    }
    return {subject: [one for one in each if one.rows] for subject, each in found.items()}


def remarks(findings: Findings) -> list[str]:
    """Sentences on what failed, and on what was left out or assumed."""
    lines = [f"{name} was not fitted: {why}" for name, why in findings.overall.failures.items()]
    if segments := findings.segments:
        for place in segments.unassessed[:_MOST_UNASSESSED]:
            why = next(iter(segments.group(place).failures.values()))
            lines.append(f"{findings.setting.by} {segments.name(place)} was not assessed: {why}")
        if (count := len(segments.unassessed)) > _MOST_UNASSESSED:
            lines.append(f"In all, {count:,} of {len(segments):,} segments were not assessed.")
    return [*lines, *findings.notes]


def timings(findings: Findings) -> TextTable:
    """Each step's time."""
    steps = [*findings.seconds.items(), ("in all", sum(findings.seconds.values()))]
    return TextTable("Time", ["step", "seconds"], [[name, f"{time:.2f}"] for name, time in steps])


def _span(estimate: Any) -> str:
    if math.isnan(estimate.low) or math.isnan(estimate.high):
        return "undefined"
    return f"{estimate.low:.4f} to {estimate.high:.4f}"


def _figure(value: float) -> str:
    return "undefined" if math.isnan(value) else f"{value:.4f}"


def pvalue(value: float, equals: str = "") -> str:
    return "< 0.0001" if value < 1e-4 else equals + _figure(value)


def _auc_columns(findings: Findings) -> list[str]:
    setting, method = findings.setting, findings.overall.assessments[0].auc.method
    bootstrap = [f"bootstrap ({setting.replicates:,})"] if setting.replicates else []
    return ["AUC", method, *bootstrap]


def _auc_cells(one: Assessment) -> list[str]:
    estimates = filter(None, (one.auc, one.bootstrap_auc))
    return [_figure(one.auc.value), *map(_span, estimates)]


def _aucs(findings: Findings) -> TextTable:
    return TextTable(
        f"AUC, with {percent(findings.setting.level)} intervals",
        ["model" if findings.has_models else "score", *_auc_columns(findings)],
        [[one.label, *_auc_cells(one)] for one in findings.overall.assessments],
    )


def _test_rows(group: Group) -> Iterator[list[Any]]:
    for (a, b), test in group.pairs.items():
        yield [f"{a} - {b}", _figure(test.difference), _span(test), pvalue(test.pvalue)]
    if group.joint_pvalue is not None:
        yield ["all equal", None, None, pvalue(group.joint_pvalue)]


def _tests(findings: Findings) -> TextTable:
    header = ["pair", "difference", f"{percent(findings.setting.level)} interval", "p"]
    return TextTable("Paired tests of the AUCs", header, list(_test_rows(findings.overall)))


def _optimism(findings: Findings) -> TextTable:
    rows, count = [], 0
    for one in findings.overall.assessments:
        if one.optimism:
            count, found = one.optimism.n_resamples, one.optimism.to_dict()["statistics"]
            for statistic, figures in found.items():
                cells = (_figure(figures[name]) for name in _OPTIMISM)
                rows.append([f"{one.label}, {_STATISTICS[statistic]}", *cells])
    title = f"On the training rows, corrected for optimism by {count:,} bootstrap refits"
    return TextTable(title, ["", *_OPTIMISM], rows)


def _cost(one: Assessment, costs: tuple[float, float]) -> float:
    """The mean cost of a row's decision."""
    table = one.confusion
    return float((costs[0] * table.fp + costs[1] * table.fn) / table.matrix.sum())


def _decisions(findings: Findings) -> TextTable:
    decided = [one for one in findings.overall.assessments if one.confusion]
    values = {one.name: one.confusion.to_dict() for one in decided}
    setting, rows = findings.setting, list[list[Any]]()

    if decided:
        name = "threshold" if decided[0].cutoff is not None else "threshold (median of folds)"
        rows.append([name, *(str(one.threshold).removesuffix(".0") for one in decided)])
        rows += [[name, *(v[key] for v in values.values())] for key, name in _COUNTS.items()]
        rows += [[name, *(_rate(a.rates[key]) for a in decided)] for key, name in _RATES.items()]
        for key, name in _OTHERS.items():
            rows.append([name, *(_figure(v[key]) for v in values.values())])
        if costs := setting.costs:
            rows.append(["cost per row", *(_cost(one, costs) for one in decided)])
    title = f"Decisions, with {percent(setting.level)} intervals"
    return TextTable(title, ["", *values], rows)


def _rate(estimate: Any, place: Any = ()) -> str:
    value, low, high = (np.asarray(v)[place] for v in (estimate.value, estimate.low, estimate.high))
    if math.isnan(low):
        return _figure(value)
    digits = 3 if high - low >= 0.005 else 4 if high - low >= 0.0005 else 5
    return f"{_figure(value)} ({low:.{digits}f}-{high:.{digits}f})"


def _by_class(one: Assessment) -> list[TextTable]:
    confusion = one.confusion.to_dict()
    labels = [str(label) for label in confusion["classes"]]
    counts = [[label, *row] for label, row in zip(labels, confusion["matrix"], strict=True)]
    summary = f"accuracy {_rate(one.rates['accuracy'])}, kappa {_figure(confusion['kappa'])}"
    keys = [key for key in _RATES if key != "accuracy"]
    # Of two classes, the rates are those of the second alone.
    places: list[Any] = list(enumerate(labels)) if len(labels) > 2 else [((), labels[1])]
    rates = [[label, *(_rate(one.rates[key], k) for key in keys)] for k, label in places]
    counts = counts if len(labels) <= _WIDEST_MATRIX else []
    return [
        TextTable(f"Confusion matrix of {one.name}", ["truth \\ predicted", *labels], counts),
        TextTable(f"Decisions of {one.name}: {summary}", ["class", *map(_RATES.get, keys)], rates),
    ]


def _segments(findings: Findings, most: int) -> list[TextTable]:
    if not (segments := findings.segments):
        return []
    by, columns = findings.setting.by, _auc_columns(findings)
    aucs, tests, decisions = [], [], []
    for place in segments.shown(most):
        name, group = segments.name(place), segments.group(place)
        tests += [[name, *row] for row in _test_rows(group)]
        for one in group.assessments:
            aucs.append([name, one.name, group.rows, group.positives, *_auc_cells(one)])
            if one.confusion:
                counts = [getattr(one.confusion, key) for key in _COUNTS]
                rates = [_rate(one.rates[key]) for key in ("sensitivity", "specificity")]
                decisions.append([name, one.name, *counts, *rates])
    width = max(map(len, aucs), default=0)  # not every segment has a bootstrap
    aucs, columns = [row + [None] * (width - len(row)) for row in aucs], columns[: width - 4]
    part = f", the first and last {END_SEGMENTS} of {len(segments):,} (--output writes them all)"
    header = [by, "score", *map(str.upper, _COUNTS), "sensitivity", "specificity"]
    return [
        TextTable(
            f"AUC by {by}{part * (len(segments) > most)}",
            [by, "score", "rows", "positives", *columns],
            aucs,
        ),
        TextTable(f"Paired tests by {by}", [by, *_tests(findings).header], tests),
        TextTable(f"Decisions by {by}", header, decisions),
    ]


def _wrapped(text: str, first: str = "") -> str:
    return textwrap.fill(
        " ".join(shortened(word, 3 * _WIDTH) for word in printable(text).split(" ")),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def as_text(findings: Findings, timed: bool = False) -> str:
    """The findings for a terminal."""
    shown = [one for each in tables(findings, MOST_PRINTED).values() for one in each]
    shown += [timings(findings)] * timed
    parts = ["\n".join(_wrapped(text, f"{name:<11}") for name, text in used(findings))]
    for title, header, rows in shown:
        parts.append(f"{shortened(cell(title), 3 * _WIDTH)}\n{table(rows, header)}")
    notes = (f"Note: {shortened(printable(note), _LONGEST_NOTE)}" for note in remarks(findings))
    parts += ["\n".join(notes), _wrapped(headline(findings))]
    return "\n\n".join(filter(None, parts))


def _assessment_data(one: Assessment, findings: Findings) -> dict[str, Any]:
    data: dict[str, Any] = {"auc": one.auc, "delong_auc": one.delong_auc}
    if one.bootstrap_auc:
        data["bootstrap_auc"] = one.bootstrap_auc
    if one.confusion:
        data |= {"threshold": one.threshold, "confusion": one.confusion.to_dict()}
        data["rates"] = one.rates
        if not findings.overall.intervals:
            data["confusion"] |= dict.fromkeys(["accuracy_pvalue", "mcnemar_pvalue"], math.nan)
        if findings.setting.positive is not None:
            del data["confusion"]["classes"]  # False and True
        if findings.setting.costs:
            data["cost"] = _cost(one, findings.setting.costs)
    if one.optimism:
        data["optimism"] = one.optimism
    if one.model:
        if one.regularised:  # the amounts are those of the model that is summarised
            data["regularised"] = one.model.extras.get(
                "regularised", {"pooling": 0, "shrinkage": 0}
            )
        return data | {"features": one.features, "summary": one.model.summary()}
    return data | {"direction": "lower" if one.lower else "higher"}


def _group_data(group: Group, findings: Findings) -> dict[str, Any]:
    each = {one.name: _assessment_data(one, findings) for one in group.assessments}
    data: dict[str, Any] = {"rows": group.rows, "positives": group.positives}
    data |= {"models" if findings.has_models else "scores": each, "failures": group.failures}
    if group.clusters is not None:
        data["clusters"] = group.clusters
    if group.pairs:
        data["pairs"] = [
            test.to_dict() | {"delong_pvalue": group.delong_pvalues.get(names)}
            for names, test in group.pairs.items()
        ]
    if group.joint_pvalue is not None:
        data["joint_pvalue"] = group.joint_pvalue
    return data


def as_data(findings: Findings) -> dict[str, Any]:
    """The findings as plain Python data, without anything that has a value for each row."""
    data = {
        "finding": headline(findings),
        **dataclasses.asdict(findings.setting),
        "classes": findings.labels.classes,
        **_group_data(findings.overall, findings),
    }
    if segments := findings.segments:
        data["segments"] = {
            segments.name(place): _group_data(segments.group(place), findings)
            for place in range(len(segments))
        }
    return plain(data | {"notes": findings.notes, "seconds": findings.seconds})
