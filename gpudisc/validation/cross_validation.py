"""Cross-validation of one problem or a stack of them, with a permutation test."""

from __future__ import annotations

from collections.abc import Hashable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.errors import InputError, keyword, listed, quietly
from gpudisc.inputs import options
from gpudisc.inputs.arrays import (
    Array,
    check_aligned,
    like_input,
    namespace,
    on_device,
    to_device_of,
    to_host,
)
from gpudisc.inputs.cards import on_data_card, on_own_card
from gpudisc.inputs.labels.classes import encode, positive_index
from gpudisc.metrics.comparison.differences import PairedAucs
from gpudisc.metrics.comparison.folds import fold_aucs, fold_multiclass_aucs, over_repeats
from gpudisc.metrics.estimates import MIN_DIFFERENCE, Estimate, percent, read_only
from gpudisc.metrics.long_runs import check_run
from gpudisc.metrics.parameter_types import Progress, Seed
from gpudisc.models.options import suggesting_indicators
from gpudisc.results import Columns, TableResult, plain
from gpudisc.text import cell, table
from gpudisc.threads import spans
from gpudisc.validation.folds import Folds, deal_folds, repeated
from gpudisc.validation.held_out import fit_folds
from gpudisc.validation.refits import (
    FAILED,
    Learner,
    Refits,
    mean_of_defined,
    slope_count,
    summed_up,
)
from gpudisc.validation.rows import Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gpudisc.models.estimators import LDA, QDA, Logistic

MOST_FOLDS, MOST_REPEATS, MOST_PERMUTATIONS = 1000, 10**4, 10**7
TOGETHER = 16  # problems whose intervals are worked out in one call


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ByProblem(Estimate):
    """An estimate for each problem of a stack."""

    def _row_names(self) -> tuple[str, list[Any]]:
        return "problem", list(range(len(self.value)))


@on_own_card
@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CrossValidation(TableResult):
    """A model's performance on rows that it was not fitted to.

    With a stack of problems, `auc`, `fold_aucs`, `accuracy`, `scores`, `null` and the p-values
    gain a last axis of problems. The table has a row for each fold, or else for each problem.

    Attributes
    ----------
    model : str
        "LDA", "QDA" or "Logistic".
    classes : ndarray of shape (K,)
        The sorted labels, or with `positive` the other one and then that.
    auc : float
        The mean of `fold_aucs`. With more than two classes it is Hand and Till's.
    fold_aucs : ndarray of shape (repeats × folds,)
        Each fold's AUC, or NaN if it failed.
    accuracy : float
        The share of held-out rows whose most probable class is right.
    folds : ndarray of shape (n,) or (repeats, n)
        Each row's fold, from 0. Like `scores`, `rows` and `counts`, it is on a GPU if X is.
    scores : ndarray of shape (n,) or (n, K), after any axis of repeats
        Each row's held-out log-odds of `classes[1]`, or with more classes its probabilities.
    rows, counts : ndarray or None
        If the copies of rows with `counts` were dealt into folds, `folds` and `scores` have an
        entry for each row in each of its folds. These then give each entry's row and its copies.
    null : ndarray of shape (permutations,) or None
        The `auc` under each permutation of the labels.
    pvalue : float or None
        (1 + the null AUCs that are at least as large) / (1 + permutations).
    adjusted_pvalue : float or None
        The same against each permutation's greatest AUC over the problems, which holds the chance
        of any false alarm among them (Nichols and Holmes, 2002).
    failures : dict
        Each reason for which fits failed, with their number.

    Examples
    --------
    >>> import gpudisc as gd
    >>> X, y = np.arange(20.0)[:, None], [0] * 8 + [1, 0] * 2 + [1] * 8
    >>> gd.cross_validate(gd.LDA(), X, y, folds=np.arange(20) % 5).fold_aucs.tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0]
    """

    model: str
    classes: np.ndarray
    auc: Any
    fold_aucs: np.ndarray
    accuracy: Any
    folds: Any
    scores: Any
    rows: Any
    counts: Any
    null: np.ndarray | None
    pvalue: Any
    adjusted_pvalue: Any
    failures: dict[str, int]
    _scores: Array  # (problems, values, repeats, entries)
    _entries: dict[str, Any]  # their labels, weights and clusters; folds and counts by repeat
    _parameters: int
    _backend: str

    def interval(self, level: float = 0.95) -> Estimate:
        """The interval of `auc`, which allows for the refits as well as for the held-out rows.

        It is for the mean AUC that the folds' models would have on new rows.

        Parameters
        ----------
        level : float, default=0.95
            The confidence level.

        Returns
        -------
        Estimate
            Of arrays, with a stack of problems.

        Examples
        --------
        >>> import gpudisc as gd
        >>> noise, y = np.random.default_rng(0).normal(size=(200, 5)), np.arange(200) % 2
        >>> interval = gd.cross_validate(gd.LDA(), noise, y).interval()
        >>> interval.low < 0.5 < interval.high
        True
        """
        level, problems = options.as_level(level), len(self._scores)
        defined = ~np.isnan(self.fold_aucs.reshape(-1, problems).T)
        patterns, kinds = np.unique(defined, axis=0, return_inverse=True)
        found: dict[int, Estimate] = {}
        for kind in np.flatnonzero(patterns.any(axis=1)):
            alike = np.flatnonzero(kinds == kind).tolist()
            for some in spans(len(alike), TOGETHER):
                means = self._means(alike[some], patterns[kind].reshape(self._scores.shape[2], -1))
                found |= {problem: means.auc(problem, level=level) for problem in alike[some]}
        first = next(iter(found.values()))
        if not np.ndim(self.auc):
            return replace(first, name="AUC")
        ends = np.full((4, problems), np.nan)
        ends[:, list(found)] = np.transpose(
            [(e.value, e.low, e.high, e.se) for e in found.values()]
        )
        return ByProblem(ends[0], ends[1], ends[2], ends[3], level, "AUC", first.method)

    def _means(self, problems: list[int], defined: np.ndarray) -> PairedAucs:
        """The fold means of problems that have an AUC in the same (repeats, folds)."""
        xp, binary, results = namespace(self._scores), len(self.classes) == 2, []
        for repeat in np.flatnonzero(defined.any(axis=1)).tolist():
            given = self._entries | {"fold": self._entries["fold"][repeat]}
            given["counts"] = None if given["counts"] is None else given["counts"][repeat]
            kept = xp.flatnonzero(to_device_of(self._scores, defined[repeat])[given["fold"]])
            given = {name: None if own is None else own[kept] for name, own in given.items()}
            scores = (self._scores[p, :, repeat].take(kept, 1) for p in problems)
            columns = {
                p: own[0] if binary else own.T for p, own in zip(problems, scores, strict=True)
            }
            given |= {
                "parameters": dict.fromkeys(problems, self._parameters),
                "backend": self._backend,
            }
            mean = fold_aucs if binary else fold_multiclass_aucs
            results.append(mean(given.pop("y"), columns, **given))
        return over_repeats(results)

    def plot(self, ax: Axes | None = None, *, times: ArrayLike | None = None) -> Axes:
        """Draw the AUC and its interval along the problems, or else beside those of the folds.

        Permutations add the null AUCs, or mark the problems whose adjusted p-value is 0.05 or less.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default those of a new figure.
        times : array-like of shape (problems,), optional
            The place of each problem on the horizontal axis. By default its number.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = np.random.default_rng(0).normal(size=(60, 4, 3)), np.arange(60) % 2
        >>> gd.cross_validate(gd.LDA(), X, y).plot(times=[0.0, 0.1, 0.2]).get_xlabel()
        'time'
        """
        from gpudisc.report.plots.validation import cross_validation

        return cross_validation(self, ax, times)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain Python data, without what has an entry for each row.

        Returns
        -------
        dict

        Examples
        --------
        >>> import gpudisc as gd
        >>> X, y = np.arange(20.0)[:, None], np.arange(20) > 9
        >>> gd.cross_validate(gd.LDA(), X, y).to_dict()["auc"]
        1.0
        """
        names = "model classes auc fold_aucs accuracy null pvalue adjusted_pvalue failures"
        return {name: plain(getattr(self, name)) for name in names.split()}

    def _columns(self) -> Columns:
        if not np.ndim(self.auc):
            count = len(self.fold_aucs)
            repeat, fold = np.divmod(np.arange(count), count // self._scores.shape[2])
            return {"repeat": repeat, "fold": fold, "auc": self.fold_aucs}
        names = ["auc", "accuracy"] + ["pvalue", "adjusted_pvalue"] * (self.null is not None)
        return {"problem": np.arange(len(self.auc))} | {name: getattr(self, name) for name in names}

    def _notes(self) -> list[str]:
        repeats, permutations = self._scores.shape[2], 0 if self.null is None else len(self.null)
        title = f"{self.model}, cross-validated in {len(self.fold_aucs) // repeats} folds"
        title += f", {repeats:,} times" * (repeats > 1)
        title += f", with {permutations:,} permutations" * (permutations > 0)
        fits = self.fold_aucs.size * (1 + permutations)
        return [title, *summed_up(self.failures, fits, f"fits {FAILED}")]

    def _figures(self) -> list[tuple[str, Any]]:
        with quietly():
            interval = self.interval()
        ends = (
            f"{percent(interval.level)} interval",
            f"{cell(interval.low)} to {cell(interval.high)}",
        )
        test = [] if self.null is None else [("p-value", self.pvalue)]
        return [("AUC", self.auc), ends, ("accuracy", self.accuracy), *test]

    def _caption(self) -> str:
        figures = [] if np.ndim(self.auc) else [f"{a} {cell(b)}" for a, b in self._figures()]
        return "\n".join([*self._notes(), ", ".join(figures)]).strip()

    def __str__(self) -> str:
        if np.ndim(self.auc):
            return super().__str__()
        title, *failed = self._notes()
        return "\n".join([title, table(self._figures()), *failed])


@on_data_card
@suggesting_indicators
def cross_validate(
    model: LDA | QDA | Logistic,
    X: ArrayLike,
    y: ArrayLike,
    *,
    folds: int | ArrayLike = 5,
    repeats: int = 1,
    permutations: int = 0,
    rng: Seed = 0,
    positive: Hashable = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    executor: Executor | None = None,
    progress: Progress = False,
    backend: str = "auto",
) -> CrossValidation:
    """A model's AUC on held-out folds, with the answers of a plain loop of fits.

    A fit that fails is left out, and the call warns once. Scores are always in double precision.

    Parameters
    ----------
    model : LDA, QDA or Logistic
        The model to refit, with any of its options. It is not changed.
    X : array-like or table of shape (n, columns), or array of shape (n, columns, problems)
        The features. With a third axis, such as time, each problem gets its own model.
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    folds : int or array-like of shape (n,), default=5
        Each row's fold, or a number of folds up to 1,000. Those are random, stratified by class,
        and keep clusters whole.
    repeats : int, default=1
        How many times to deal the folds afresh, up to 10,000.
    permutations : int, default=0
        How many times to shuffle the labels within the folds and refit, up to 10 million. With
        clusters, labels are shuffled within each if they vary there, and otherwise between them.
    rng : int or numpy.random.Generator, default=0
        The seed. It gives the same draws on every backend and for any number of threads.
    positive : label, optional
        Of two classes, the one whose log-odds are the `scores`. It changes no other figure.
    sample_weight : array-like of shape (n,), optional
        Sampling weights.
    counts : array-like of shape (n,), optional
        How many identical rows each row stands for, as whole numbers.
    cluster : array-like of shape (n,), optional
        Rows with the same value are taken as dependent, such as the visits of one patient.
    executor : Dask client or concurrent.futures.Executor, optional
        Workers to spread the fits over.
    progress : bool or callable, default=False
        True shows a bar if standard error is a terminal. A function is called with the fits done
        and their total.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> import gpudisc as gd
    >>> y = np.arange(100) % 2
    >>> X = np.random.default_rng(0).normal(size=(100, 3)) + y[:, None]
    >>> result = gd.cross_validate(gd.Logistic(), X, y, permutations=99)
    >>> round(result.auc, 2), result.pvalue
    (0.85, 0.01)
    """
    learner, generator = Learner.of(model), options.as_generator(rng)
    repeats = options.whole(repeats, "repeats", 1, MOST_REPEATS)
    permutations = options.whole(permutations, "permutations", 0, MOST_PERMUTATIONS)
    check_run(executor, progress)
    check_aligned(X=X, y=y, folds=folds)
    backend = model.backend if backend == "auto" else backend
    rows = Rows.read(X, y, sample_weight, counts, cluster, learner.treatment, backend)
    with Refits.planned(learner, rows, repeats * (1 + permutations)) as refits:
        rows, binary = refits.rows, len(rows.classes) == 2
        turned = positive is not None and positive_index(rows.classes, positive) == 0 and binary
        dealt = _dealt(rows, folds, repeats, generator)
        job = refits, dealt, permutations, options.as_seed(generator), executor, progress
        aucs, scores, null, troubles = fit_folds(*job)
        auc, accuracy = mean_of_defined(aucs, (1, 2)), _accuracy(rows, dealt, scores)
    troubles.warn(aucs.size * (1 + permutations), "fits")
    pvalue, adjusted = _pvalues(auc, null) if permutations else (None, None)

    def by_problem(values: Array | None) -> Any:
        """With the problems along the last axis, or without that axis."""
        if values is None:
            return None
        if rows.stack is not None:
            return read_only(namespace(values).moveaxis(values, 0, -1))
        return read_only(values[0]) if values.ndim > 1 else float(values[0])

    def by_entry(values: Array | None) -> Any:
        """As whole numbers where X is, with any axis of repeats only if there are several."""
        if values is None:
            return None
        values = values[0] if values.ndim > 1 and repeats == 1 else values
        if on_device(X):
            return like_input(values.astype(np.int64), X)
        return read_only(to_host(values).astype(np.int64))

    scores = -scores if turned else scores
    shown = scores[:, 0] if binary else scores.transpose(0, 2, 3, 1)
    shown = by_problem(shown if repeats > 1 else shown[:, 0])
    given = {"y": 1 - rows.labels if turned else rows.labels}
    given |= {"sample_weight": rows.sampling, "cluster": rows.clusters}
    entries = {name: None if a is None else dealt.of_entries(a).copy() for name, a in given.items()}
    copies = None if dealt.counts is None else dealt.counts.astype(np.int64)
    shown = read_only(to_host(shown)) if type(X) is np.ndarray else like_input(shown.copy(), X)
    return CrossValidation(
        model=learner.name,
        classes=read_only(rows.classes[::-1] if turned else rows.classes),
        auc=by_problem(auc),
        fold_aucs=by_problem(aucs.reshape(len(aucs), -1)),
        accuracy=by_problem(accuracy),
        folds=by_entry(dealt.codes),
        scores=shown,
        rows=by_entry(dealt.rows),
        counts=None if dealt.rows is None else by_entry(copies),
        null=by_problem(null) if permutations else None,
        pvalue=by_problem(pvalue),
        adjusted_pvalue=by_problem(adjusted),
        failures=dict(troubles.failures),
        _scores=scores,
        _entries=entries | {"fold": dealt.codes, "counts": copies},
        _parameters=slope_count(learner.name, rows.cells.shape[2], len(rows.classes)),
        _backend=backend,
    )


def _dealt(rows: Rows, folds: Any, repeats: int, rng: np.random.Generator) -> Folds:
    """The folds that were given, or so many random ones."""
    if hasattr(folds, "get_n_splits"):
        raise InputError(
            "folds is one of scikit-learn's splitters. Give a number, for stratified folds that "
            "keep each cluster whole, or give each row's fold."
        )
    if not hasattr(folds, "__len__") or isinstance(folds, str):
        count = options.whole(folds, "folds", 2, MOST_FOLDS)
        _check_enough(rows, count)
        return deal_folds(rows.labels, rows.clusters, rows.counts, count, repeats, rng)
    given = encode(folds, "folds", len(rows.labels))
    if not 2 <= len(given.classes) <= MOST_FOLDS:
        found = f"{len(given.classes):,} folds" if len(given.classes) > 1 else "only one fold"
        raise InputError(f"folds names {found}. Give from 2 to {MOST_FOLDS:,}.")
    if repeats > 1:
        raise InputError("repeats would repeat the same folds. Give folds a number instead.")
    dealt = Folds(len(given.classes), given.codes[None], None, repeated(rows.counts, 1))
    return dealt.beside(rows.labels)


def _check_enough(rows: Rows, count: int) -> None:
    k, units = len(rows.classes), rows.class_weights
    if rows.clusters is not None:
        pairs = namespace(rows.labels).unique(rows.clusters.astype(np.int64) * k + rows.labels)
        units = rows.class_totals(pairs % k, None)
    elif rows.sampling is not None:
        units = rows.class_totals(rows.labels, rows.counts)
    if scarce := rows.classes[units < count].tolist():
        raise InputError(
            f"There are too few {'rows' if rows.clusters is None else 'clusters'} of class "
            f"{listed(scarce)} for each of {count} folds. Give fewer {keyword('folds')}."
        )


def _accuracy(rows: Rows, folds: Folds, scores: Array) -> np.ndarray:
    xp, labels = namespace(scores), folds.of_entries(rows.labels)
    scored = ~xp.isnan(scores[:, 0])
    right = (scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(axis=1)) == labels
    weights = rows.weights(slice(None) if folds.rows is None else folds.rows, folds.counts)
    if weights is not None:
        scored = scored * weights
    totals = [to_host(values.sum(axis=(1, 2))) for values in (right * scored, scored)]
    return totals[0] / np.where(totals[1], totals[1], np.nan)


def _pvalues(auc: np.ndarray, null: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each problem's p-value against its own null AUCs, and against the greatest of all of them."""

    def against(values: np.ndarray) -> np.ndarray:
        as_large = (values >= auc[:, None] - MIN_DIFFERENCE).sum(axis=-1)
        return np.where(
            np.isnan(auc), np.nan, (1 + as_large) / (1 + (values == values).sum(axis=-1))
        )

    return against(null), against(np.fmax.reduce(null, axis=0))
