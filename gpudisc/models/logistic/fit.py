"""Logistic regression by Newton's method, on standardized columns.

The passes over the rows that a logistic fit makes. Each is a picklable function of a batch.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from gpudisc.backends.choice import choose
from gpudisc.backends.shared.blas_threads import one_blas_thread
from gpudisc.backends.shared.dense import Linear, LogisticSums, Moments, logistic_terms
from gpudisc.errors import InputError, listed
from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.inputs.blocks import Design
from gpudisc.inputs.schema import Schema
from gpudisc.inputs.sources import Batch, Data, Source
from gpudisc.models.logistic.collinearity import residuals
from gpudisc.models.logistic.newton import (
    LEAST_COLUMNS,
    TOLERANCE,
    Optimum,
    descend,
    minimise,
    minimise_past_outliers,
)
from gpudisc.models.logistic.standardization import Standard, standardize
from gpudisc.models.moments import ClassMoments, summarise
from gpudisc.models.notices import warn
from gpudisc.models.options import check_l2
from gpudisc.models.scoring import Model, uncentred
from gpudisc.models.summaries import LogisticSummary

PERFECT = 18.0  # the log-odds of its own class past which a row is predicted perfectly
MOVING = 0.1  # under separation a Newton step adds about 1 to the nearest such row's log-odds


@dataclass(frozen=True)
class Passes:
    schema: Schema
    classes: np.ndarray
    backend: str

    def _read(self, batch: Batch) -> tuple[Design, Array]:
        """The model's features, and codes that are 1 for its second class."""
        # The first pass saw every level and class but those in rows of weight zero.
        design = batch.design.under(self.schema, unseen_as_baseline=True)
        seen, known, codes = (
            batch.labels.classes.tolist(),
            self.classes.tolist(),
            batch.labels.codes,
        )
        if seen != known:
            second = seen.index(known[1]) if known[1] in seen else len(seen)
            codes = (codes == second).view(np.uint8)
        return design, codes

    def sums(
        self, batch: Batch, model: Linear, sandwich: float | None, kept: np.ndarray | None
    ) -> LogisticSums:
        """A Newton pass, or a sandwich's with the weights in units of `sandwich`.

        Those weights are squared, which on their own scale might overflow or underflow. Given
        the `kept` features, the sums leave out all others.
        """
        design, codes = self._read(batch)
        weights, d = batch.weights, self.schema.width
        squared = sandwich is not None
        if squared and weights is not None:
            weights = weights / sandwich
            if batch.counts is not None:  # each of a row's copies adds its own square
                weights /= to_device_of(weights, batch.counts).clip(1) ** 0.5
        engine = choose(self.backend, "logistic", design.rows * d, design.typical, d / 2)
        if kept is not None:
            model = Linear(model.centre[kept], model.weights.take(kept, axis=1), model.offsets)

        def sums(block: Array, rows: slice) -> LogisticSums:
            block = block if kept is None else block.take(to_device_of(block, kept), axis=1)
            own = None if weights is None else weights[rows]
            return engine.logistic(block, codes[rows], own, model, squared)

        return (design.fold if kept is None else design.fold_blocks)(sums, d * d)

    def gradient(self, batch: Batch, model: Linear) -> np.ndarray:
        """The loss and then its gradient, for rows on the host.

        It centres the sums and not the rows, which is quicker, and exact enough for a start.
        """
        design, codes = self._read(batch)
        codes, weights, slopes = to_host(codes), to_host(batch.weights), model.weights[0]
        offset = model.offsets[0] - slopes @ model.centre

        @np.errstate(all="ignore")
        def sums(block: Array, rows: slice) -> np.ndarray:
            x, w = block.astype(float, copy=False), None if weights is None else weights[rows]
            loss, residual, _ = logistic_terms(x @ slopes + offset, codes[rows], w)
            drift = residual.sum()
            return np.concatenate([[loss, drift], residual @ x - drift * model.centre])

        return design.fold_blocks(sums, len(slopes))

    def undecided(self, batch: Batch, model: Linear, step: Linear) -> Moments | None:
        """The moments of the rows that `model` neither predicts perfectly nor is about to.

        `step` is Newton's next step. Each row of positive weight counts once.
        """
        design, codes = self._read(batch)
        weights, d = batch.weights, self.schema.width
        slopes, offsets = np.r_[model.weights, step.weights].T, np.r_[model.offsets, step.offsets]
        engine = choose(self.backend, "moments", design.rows * d, design.typical, d / 2)

        @np.errstate(all="ignore")
        def moments(block: Array, rows: slice) -> Moments | None:
            odds = (block - to_device_of(block, model.centre)) @ to_device_of(block, slopes)
            odds = (odds + to_device_of(block, offsets)) * (
                2.0 * to_device_of(block, codes[rows]) - 1
            )[:, None]
            kept = (odds[:, 0] < PERFECT) & (odds[:, 1] < MOVING)
            if weights is not None:
                kept &= to_device_of(block, weights[rows]) > 0
            if not len(block := block[kept]):
                return None
            return engine.moments(block, np.zeros(len(block), np.uint8), 1, None, True)

        return design.fold_blocks(moments, d * d)

    def sample(self, batch: Batch, strides: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        """One row in about every `strides[k]` of class k, weighted to stand for the rest.

        The picks are spread over the whole batch, so sorted rows do no harm.
        """
        design, codes = self._read(batch)
        weights, rng = batch.weights, np.random.default_rng(design.rows)
        parts: list[tuple[np.ndarray, ...]] = []
        for k, stride in enumerate(strides):
            members = codes == k
            if weights is not None:
                members = to_device_of(weights, members) & (weights > 0)
            rows = namespace(members).flatnonzero(members)
            runs = math.ceil(len(rows) / stride)
            picks = ((np.arange(runs) + rng.random(runs)) * stride).astype(int)
            if len(rows := rows[to_device_of(rows, picks[picks < len(rows)])]):
                own = np.ones(len(rows)) if weights is None else to_host(weights[rows])
                block = to_host(design.block(to_host(rows)))
                parts.append((block, np.full(len(rows), k, np.uint8), own))
        return parts


SAMPLE_CELLS = 2**20  # the most that the starting sample holds: 8 MB
SAMPLE_ROWS = 2**16  # enough for an error of about 0.02, which three steps take below 1e-12
# The rows, in samples, from which fitting a sample first costs less than the passes that it saves.
LEAST_SAMPLES, LEAST_SAMPLES_IN_MEMORY = 4, 24
# Millions of rows stop a pass sooner, with the estimates good to about this tolerance and the
# standard errors to its square root.
LARGE_TOLERANCE = 1e-12
MEDIAN_ROWS = 2**12


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LogisticModel(Model):
    name = "Logistic"

    scorer: Linear
    standard_errors: np.ndarray  # (d + 1,), intercept first; infinite for a dropped feature
    deviance: float
    null_deviance: float
    degrees: float  # the coefficients fitted; under a penalty, their effective number
    sandwich: bool
    converged: bool
    passes: int  # Newton passes over all the rows

    @property
    def aic(self) -> float:
        return self.deviance + 2 * self.degrees

    def summary(self) -> LogisticSummary:
        estimates = np.concatenate([uncentred(self.scorer), self.scorer.weights[0]])
        z, rows = estimates / self.standard_errors, float(self.counts.sum())
        return LogisticSummary(
            classes=self.classes.copy(),
            terms=["(Intercept)", *self.features],
            estimates=estimates,
            standard_errors=self.standard_errors.copy(),
            z=z,
            pvalues=np.array([math.erfc(abs(value) / math.sqrt(2)) for value in z]),
            deviance=self.deviance,
            null_deviance=self.null_deviance,
            aic=self.aic,
            df_residual=rows - self.degrees,
            df_null=rows - 1,
            sandwich=self.sandwich,
            warnings=self.warnings,
        )


def fit_logistic(
    source: Source,
    l2: float = 0.0,
    *,
    sandwich: bool = False,
    backend: str = "auto",
    moments: ClassMoments | None = None,
) -> LogisticModel:
    """Give `sandwich` with sampling weights, and `moments` if `source` is already summarised."""
    check_l2(l2)
    moments = moments or summarise(source, True, backend)
    _check_classes(moments)
    standard, start, dropped = standardize(moments, l2)
    given = moments
    if change := residuals(source, moments, standard, backend):
        source, moments = change, summarise(change, True, backend)
        standard, start, dropped = standardize(moments, l2)
    passes = Passes(moments.final.schema, moments.classes, backend)
    weight = moments.sums.weight
    null_loss = -float(weight @ np.log(weight / weight.sum()))
    penalty = np.concatenate([[0], np.full(len(standard.kept), float(l2))])
    narrow = 2 * len(standard.kept) < passes.schema.width
    sums = _Counted(source, passes, standard.kept if narrow else None)

    size = min(SAMPLE_ROWS, SAMPLE_CELLS // passes.schema.width)
    samples = moments.sums.count.sum() / size if size > 10 * len(penalty) else 0
    tolerance = LARGE_TOLERANCE if samples > LEAST_SAMPLES else TOLERANCE
    if samples > (LEAST_SAMPLES_IN_MEMORY if isinstance(source, Data) else LEAST_SAMPLES):
        start = _fit_to_sample(source, passes, moments, standard, start, penalty, size)
    elif len(standard.kept) >= LEAST_COLUMNS and _is_cheap_to_read(source):
        start = _descend(source, passes, standard, start, penalty, float(weight.sum()))
    search = partial(minimise, tolerance=tolerance, scale=null_loss, bounded=l2 > 0)
    objective = partial(_objective, sums, penalty=penalty)
    undecided = None if l2 else partial(_undecided, source, passes)
    medians = partial(_medians, source, passes, moments)
    standard, optimum, variance, free = minimise_past_outliers(
        objective, search, undecided, medians, standard, start, float(weight.sum())
    )

    scorer, made = standard.scorer(optimum.coefficients), sums.passes_made
    last = optimum.coefficients - optimum.step * optimum.converged  # where the loss was found
    degrees = len(penalty) - float(variance.diagonal() @ penalty)
    if sandwich:
        unit = weight.sum() / moments.sums.count.sum()
        bread = variance * unit
        variance = bread @ standard.rescaled(sums(scorer, unit)).hessian @ bread
    messages = (*dropped, *_trouble(optimum, passes.schema, standard, free, made))
    for message in messages:
        warn(message)
    return LogisticModel(
        schema=given.final.schema,
        classes=moments.classes.copy(),
        counts=moments.sizes,
        means=given.means,
        scorer=change.original(scorer) if change else scorer,
        parameters={"l2": l2},
        warnings=messages,
        standard_errors=change.errors(standard, variance) if change else standard.errors(variance),
        deviance=max(0.0, 2 * optimum.sums.loss - float(penalty @ last**2)),
        null_deviance=2 * null_loss,
        degrees=degrees,
        sandwich=sandwich,
        converged=optimum.converged,
        passes=made,
    )


@dataclass
class _Counted:
    """A pass over all the rows at a given model."""

    source: Source
    passes: Passes
    kept: np.ndarray | None
    passes_made: int = 0

    def __call__(self, model: Linear, sandwich: float | None = None) -> LogisticSums:
        self.passes_made += 1
        each = partial(self.passes.sums, model=model, sandwich=sandwich, kept=self.kept)
        result = self.source.fold(each)
        if result is None:
            raise InputError("A second pass found no rows. Give batches that can be read again.")
        return result


def _medians(source: Source, passes: Passes, moments: ClassMoments) -> np.ndarray:
    strides = np.full(2, max(1, moments.sums.count.sum() / MEDIAN_ROWS))
    parts = source.fold(partial(passes.sample, strides=strides))
    return (
        np.median(np.vstack([p[0] for p in parts], dtype=float), axis=0)
        if parts
        else moments.means[0]
    )


def _undecided(source: Source, passes: Passes, standard: Standard, at: Optimum) -> Moments | None:
    model, step = standard.scorer(at.coefficients), standard.scorer(at.step)
    return source.fold(partial(passes.undecided, model=model, step=step))


def _check_classes(moments: ClassMoments) -> None:
    moments.check_usable("Logistic")
    if len(moments.classes) > 2:
        raise InputError(
            f"Only binary classification is supported by Logistic, and y has "
            f"{len(moments.classes):,} classes: {listed(moments.classes.tolist())}. "
            "Merge them into two, or use LDA or QDA."
        )


def _objective(
    sums: Callable[[Linear], LogisticSums], standard: Standard, penalty: np.ndarray
) -> Callable[[np.ndarray], LogisticSums]:
    """The loss with ½ Σ penalty × coefficient², as a function of standardized coefficients."""

    def evaluate(coefficients: np.ndarray) -> LogisticSums:
        result = standard.rescaled(sums(standard.scorer(coefficients)))
        if not penalty.any():
            return result
        pull = penalty * coefficients
        return result + LogisticSums(float(pull @ coefficients) / 2, pull, np.diag(penalty))

    return evaluate


def _is_cheap_to_read(source: Source) -> bool:
    """Whether the rows are an array on the host, which a further pass has only to read."""
    features = source.features if isinstance(source, Data) else None
    return features is not None and features.is_whole and not on_device(features.matrix)


def _descend(
    source: Source,
    passes: Passes,
    standard: Standard,
    start: np.ndarray,
    penalty: np.ndarray,
    weight: float,
) -> np.ndarray:
    def evaluate(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        sums = source.fold(partial(passes.gradient, model=standard.scorer(coefficients)))
        assert sums is not None
        pull = penalty * coefficients
        return sums[0] + pull @ coefficients / 2, standard.gradient(sums[1:]) + pull

    if standard.whitener is None and not penalty.any():
        return start
    with one_blas_thread():
        return descend(evaluate, start, standard.whitener, weight, bool(penalty.any()))


def _fit_to_sample(
    source: Source,
    passes: Passes,
    moments: ClassMoments,
    standard: Standard,
    start: np.ndarray,
    penalty: np.ndarray,
    size: int,
) -> np.ndarray:
    """The coefficients from about `size` rows, half from each class where it has so many."""
    strides = np.maximum(1, moments.sums.count / (size / 2))
    parts = source.fold(partial(passes.sample, strides=strides))
    if not parts:
        return start
    block, codes, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    drawn = np.bincount(codes, weights, 2)
    if not drawn.all():
        return start
    weights *= (moments.sums.weight / drawn)[codes]
    # A level that is absent from the sample, or pure in it, must not send its slope to infinity:
    # each slope is held by a small fraction of a row at the far end of its column.
    ends = np.array([block.min(axis=0), block.max(axis=0)])
    reach = np.abs(ends - standard.centre).max(axis=0)[standard.kept] / standard.sd
    hold = np.concatenate(
        [[0], 0.02 * weights.min(where=weights > 0, initial=np.inf) * np.maximum(reach, 1) ** 2]
    )
    # The sample is fitted here, where the backend of a cluster's workers may be missing.
    backend = "auto" if getattr(source, "remote", False) else passes.backend
    engine = choose(backend, "logistic", moments.sums.count.sum() * block.shape[1], block)
    objective = _objective(
        lambda model: engine.logistic(block, codes, weights, model, False), standard, penalty + hold
    )
    return minimise(objective, start, 1e-5).coefficients


def _trouble(
    optimum: Optimum, schema: Schema, standard: Standard, free: np.ndarray, passes: int
) -> list[str]:
    if len(free):
        slopes = np.abs(optimum.coefficients[1:][np.isin(standard.kept, free)])
        columns = schema.describe(free[slopes >= 1e-3 * slopes.max()])
        return [
            f"Logistic found separation along {columns}: some rows are predicted perfectly, so "
            "those estimates have no finite value and their standard errors mean nothing. "
            "Set l2 above 0, or look there for extreme values, rare levels or a leak."
        ]
    if not optimum.converged:
        return [
            f"Logistic did not converge in {passes} passes, so its estimates are unreliable. "
            "Look for extreme values in X, or raise l2."
        ]
    return []
