"""The optimism of a model's apparent performance, by Efron and Harrell's bootstrap."""

from __future__ import annotations

from collections.abc import Hashable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpudisc.errors import InputError, Message
from gpudisc.inputs import options
from gpudisc.inputs.cards import on_data_card
from gpudisc.inputs.labels.classes import positive_index
from gpudisc.metrics.estimates import read_only
from gpudisc.metrics.long_runs import check_run, reporter
from gpudisc.metrics.parameter_types import Progress, Seed
from gpudisc.models.options import suggesting_indicators
from gpudisc.results import Columns, TableResult, plain
from gpudisc.validation.batches import run_batches
from gpudisc.validation.refits import FAILED, Learner, Refits, Troubles, mean_of_defined, summed_up
from gpudisc.validation.replicates import STATISTICS, Replicates
from gpudisc.validation.rows import Rows

if TYPE_CHECKING:
    from gpudisc.models.estimators import LDA, QDA, Logistic

MOST_RESAMPLES = 10**7


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Optimism(TableResult):
    """How far a model's performance on its own rows overstates that on new ones.

    The table has rows for the AUC, the Brier score and, with two classes, the calibration slope.
    Its columns `training` and `test` are the refits' means in their own samples and in the
    original one. Their difference is `optimism`, and `se` is its simulation error. `n` counts the
    replicates behind those: one whose scores separate the classes has no slope.

    Attributes
    ----------
    model : str
        "LDA", "QDA" or "Logistic".
    apparent : float
        The AUC on the rows that the model was fitted to. With more classes, Hand and Till's.
    optimism : float
        How much higher a refit's AUC is in its own sample than in the original one, on average.
    corrected : float
        `apparent` less `optimism`.
    n_resamples : int
        The replicates that were drawn.
    n_failed : int
        Those that could not be fitted, and are left out.
    failures : dict
        Each reason for which they failed, with their number.

    Examples
    --------
    >>> import gpudisc as gd
    >>> noise, y = np.random.default_rng(0).normal(size=(100, 8)), np.arange(100) % 2
    >>> list(gd.optimism(gd.LDA(), noise, y, 50).to_frame()["statistic"])
    ['auc', 'brier', 'slope']
    """

    model: str
    apparent: float
    optimism: float
    corrected: float
    n_resamples: int
    n_failed: int
    failures: dict[str, int]
    _table: dict[str, np.ndarray]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain Python data, with the table's rows under "statistics".

        Returns
        -------
        dict

        Examples
        --------
        >>> import gpudisc as gd
        >>> noise, y = np.random.default_rng(0).normal(size=(100, 8)), np.arange(100) % 2
        >>> gd.optimism(gd.Logistic(), noise, y, 50).to_dict()["statistics"]["slope"]["training"]
        1.0
        """
        rows = zip(STATISTICS, zip(*plain(self._table).values(), strict=True), strict=False)
        statistics = {name: dict(zip(self._table, row, strict=True)) for name, row in rows}
        return super().to_dict() | {"statistics": statistics}

    def _columns(self) -> Columns:
        return {"statistic": STATISTICS[: len(self._table["apparent"])], **self._table}

    def _caption(self) -> str:
        failed = summed_up(self.failures, self.n_resamples, f"replicates {FAILED}")
        return "\n".join(
            [f"{self.model}, refitted to {self.n_resamples:,} bootstrap samples", *failed]
        )


@on_data_card
@suggesting_indicators
def optimism(
    model: LDA | QDA | Logistic,
    X: ArrayLike,
    y: ArrayLike,
    n_resamples: int = 1000,
    *,
    rng: Seed = 0,
    positive: Hashable = None,
    sample_weight: ArrayLike | None = None,
    counts: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    executor: Executor | None = None,
    progress: Progress = False,
    backend: str = "auto",
) -> Optimism:
    """A model's performance corrected for overfitting, as by R's `rms::validate`.

    The model is refitted to each bootstrap sample, and scored there and on the original rows
    (Efron, 1983; Harrell, Lee and Mark, 1996). Classes are drawn together, and clusters whole.
    A replicate that cannot be fitted is left out, and the call warns once.

    Parameters
    ----------
    model : LDA, QDA or Logistic
        The model to refit, with any of its options. It is not changed.
    X : array-like or table of shape (n, columns)
        The features: an array, or a pandas, polars or Arrow table.
    y : array-like of shape (n,)
        True labels. Rows are matched by position, and pandas objects whose indexes hold the same
        labels in different orders are refused.
    n_resamples : int, default=1000
        The number of replicates, from 2 to 10 million.
    rng : int or numpy.random.Generator, default=0
        The seed. It gives the same draws on every backend and for any number of threads.
    positive : label, optional
        The positive class. The figures are the same for either of two classes.
    sample_weight : array-like of shape (n,), optional
        Sampling weights.
    counts : array-like of shape (n,), optional
        How many identical rows each row stands for, as whole numbers.
    cluster : array-like of shape (n,), optional
        Rows with the same value are taken as dependent, such as the visits of one patient.
    executor : Dask client or concurrent.futures.Executor, optional
        Workers to spread the replicates over.
    progress : bool or callable, default=False
        True shows a bar if standard error is a terminal. A function is called with the
        replicates done and their total.
    backend : {"auto", "numpy", "numba", "cupy"}, default="auto"
        Where to compute. `available_backends` lists those that can run here.

    Returns
    -------
    Optimism

    Examples
    --------
    >>> import gpudisc as gd
    >>> noise, y = np.random.default_rng(0).normal(size=(100, 8)), np.arange(100) % 2
    >>> result = gd.optimism(gd.Logistic(), noise, y)
    >>> round(result.apparent, 2), round(result.corrected, 2)
    (0.7, 0.6)
    """
    learner, seed = Learner.of(model), options.as_seed(rng)
    count = options.whole(n_resamples, "n_resamples", 2, MOST_RESAMPLES)
    check_run(executor, progress)
    backend = model.backend if backend == "auto" else backend
    rows = Rows.read(X, y, sample_weight, counts, cluster, learner.treatment, backend)
    if rows.stack is not None:
        raise InputError("X has three axes, and optimism takes one problem. Give X[:, :, problem].")
    if positive is not None:
        positive_index(rows.classes, positive)
    with Refits.planned(learner, rows, count) as refits:
        result, troubles = estimate_optimism(refits, count, seed, executor, progress)
    troubles.warn(count, "replicates")
    return result


def estimate_optimism(
    refits: Refits, count: int, seed: int, executor: Any, progress: Any
) -> tuple[Optimism, Troubles]:
    rows, troubles = refits.rows, Troubles()
    replicates, done = np.empty((count, 2, len(STATISTICS))), 0
    with reporter(progress, "bootstrap") as report:
        job = Replicates(refits=refits, count=count, seed=seed)
        apparent = job.apparent()
        with closing(run_batches(job, executor)) as outcomes:
            for values, more in outcomes:
                replicates[done : done + len(values)] = values
                troubles.add(more)
                report(done := done + len(values), count)
    if troubles.failures.total() == count:
        reason = Message(troubles.failures.most_common(1)[0][0])
        raise InputError(f"No replicate can be fitted. {reason.template}")
    shown = slice(None if len(rows.classes) == 2 else -1)
    table = _table(apparent[shown], replicates[..., shown])
    result = Optimism(
        model=refits.learner.name,
        **{name: float(table[name][0]) for name in ("apparent", "optimism", "corrected")},
        n_resamples=count,
        n_failed=troubles.failures.total(),
        failures=dict(troubles.failures),
        _table=table,
    )
    return result, troubles


def _table(apparent: np.ndarray, replicates: np.ndarray) -> dict[str, np.ndarray]:
    """A replicate counts toward a statistic only if it has it in both samples."""
    replicates = np.where(np.isnan(replicates).any(axis=1, keepdims=True), np.nan, replicates)
    training, test = mean_of_defined(replicates, 0)
    gaps, mean = replicates[:, 0] - replicates[:, 1], training - test
    count = (~np.isnan(gaps)).sum(axis=0)
    variance = mean_of_defined((gaps - mean) ** 2, 0) / np.where(count > 1, count - 1, np.nan)
    columns = {"apparent": apparent, "training": training, "test": test, "optimism": mean}
    columns |= {"corrected": apparent - mean, "se": np.sqrt(variance), "n": count}
    return {name: read_only(values) for name, values in columns.items()}
