"""Logistic regression: the fitted model, and the steps of a fit."""

import math
from dataclasses import dataclass
from functools import partial
from statistics import NormalDist

import numpy as np

from gpudisc.backends.sending import Sender, demands_gpu
from gpudisc.backends.shared.blas_threads import one_blas_thread
from gpudisc.backends.shared.dense import Linear
from gpudisc.errors import InputError, Message, argument, listed, warn
from gpudisc.inputs.arrays import on_device, to_host
from gpudisc.inputs.sources import KEPT_BYTES, BatchSource, Data
from gpudisc.models.logistic.likelihood import Likelihood
from gpudisc.models.logistic.newton import LARGE_TOLERANCE, TOLERANCE, minimise
from gpudisc.models.logistic.separation import minimise_past_outliers, without_chance_separators
from gpudisc.models.logistic.standardization import residuals, standardize
from gpudisc.models.logistic.start import from_lbfgs, from_sample
from gpudisc.models.moments import ClassSums, backend_for, summarise
from gpudisc.models.options import check_l2
from gpudisc.models.scoring import Model, uncentred
from gpudisc.models.summaries import LogisticSummary

SAMPLE_CELLS = 2**20  # the most that the starting sample holds: 8 MB
SAMPLE_ROWS = 2**16  # enough for an error of about 0.02, which three steps take below 1e-12
# Fit a sample first when the data has at least this many times the sample's rows.
LEAST_SAMPLES, LEAST_SAMPLES_IN_MEMORY = 4, 24
LEAST_COLUMNS = 256  # L-BFGS goes first from this many columns, where it saves more than it costs
USUAL_PASSES = 4  # by which it is judged whether the rows are worth sending to a GPU


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LogisticModel(Model):
    name = "Logistic"

    scorer: Linear
    standard_errors: np.ndarray  # (d + 1,), intercept first; infinite for a dropped feature
    correlations: np.ndarray | None  # of the estimates; format 1 did not save them
    deviance: float
    null_deviance: float
    degrees: float  # the coefficients fitted; under a penalty, their effective number
    sandwich: bool
    converged: bool
    passes: int  # Newton passes over all the rows

    @property
    def aic(self) -> float:
        return self.deviance + 2 * self.degrees

    @property
    def covariance(self) -> np.ndarray:
        if self.correlations is None:
            raise AttributeError(
                "This model was saved in format 1, which has no covariance_. Fit it again."
            )
        with np.errstate(invalid="ignore", over="ignore"):
            covariance = np.outer(self.standard_errors, self.standard_errors) * self.correlations
        return np.where(self.correlations == 0, 0.0, covariance)

    def summary(self) -> LogisticSummary:
        estimates = np.concatenate([uncentred(self.scorer), self.scorer.weights[0]])
        z, rows = estimates / self.standard_errors, float(self.counts.sum())
        reach = NormalDist().inv_cdf(0.975) * self.standard_errors
        with np.errstate(over="ignore"):
            ratios, low, high = np.exp([estimates, estimates - reach, estimates + reach])
        return LogisticSummary(
            classes=self.classes.copy(),
            terms=["(Intercept)", *self.features],
            estimates=estimates,
            standard_errors=self.standard_errors.copy(),
            z=z,
            pvalues=np.array([math.erfc(abs(value) / math.sqrt(2)) for value in z]),
            odds_ratios=ratios,
            odds_ratio_low=low,
            odds_ratio_high=high,
            deviance=self.deviance,
            null_deviance=self.null_deviance,
            aic=self.aic,
            df_residual=rows - self.degrees,
            df_null=rows - 1,
            sandwich=self.sandwich,
            warnings=self.warnings,
        )


def sent_for_fitting(source: BatchSource, backend: str) -> tuple[BatchSource, str]:
    """The rows, and the backend for their moments, such that they cross to a GPU only once.

    An array is sent now, if the fit belongs there. A frame's features depend on its moments, so
    those are taken on the host, and the features are sent for Newton's passes.
    """
    if not isinstance(source, Data):
        return source, backend
    if not source.features.is_whole:
        return source, "auto" if demands_gpu(backend) else backend
    send = Sender.of_features(backend, "logistic", len(source.features.text), USUAL_PASSES + 1)
    return source.sent(send), backend


def fit_logistic(
    source: BatchSource,
    l2: float = 0.0,
    *,
    sandwich: bool = False,
    backend: str = "auto",
    moments: ClassSums | None = None,
) -> LogisticModel:
    """Give `sandwich` with sampling weights, and `moments` if `source` is already summarised."""
    check_l2(l2)
    moments = moments or summarise(source, True, backend)
    moments.check_usable("Logistic")
    if len(moments.classes) > 2:
        raise InputError(
            f"Only binary classification is supported by Logistic, and {argument('y')} has "
            f"{len(moments.classes):,} classes: {listed(moments.classes.tolist())}. Merge them "
            "into two, or use LDA or QDA."
        )
    moments, left_out = (moments, []) if l2 else without_chance_separators(moments)
    given = moments
    schema, weight, rows = moments.coded.schema, moments.sums.weight, moments.sums.count.sum()
    send = Sender.of_features(backend, "logistic", schema.width, USUAL_PASSES)
    sent = _is_on_this_host(source) and send.agrees(int(rows))
    engine = "cupy" if sent else backend_for(source, backend, "logistic", schema.width)
    scale, start, messages = standardize(moments, l2)
    if change := residuals(source, moments, scale, backend):
        source, moments = change, summarise(change, True, backend)
        scale, start, messages = standardize(moments, l2)
    penalty = np.concatenate([[0], np.full(len(scale.kept), float(l2))])
    likelihood = Likelihood(source, moments, penalty, engine)
    if sent:
        likelihood.keep(send)
    elif _is_worth_copying(source, schema.width):
        likelihood.keep(to_host)

    size = min(SAMPLE_ROWS, SAMPLE_CELLS // schema.width)
    samples = rows / size if size > 10 * len(penalty) else 0
    wide = len(scale.kept) >= LEAST_COLUMNS and (l2 or scale.whitener is not None)
    if samples > (LEAST_SAMPLES_IN_MEMORY if isinstance(source, Data) else LEAST_SAMPLES):
        start = from_sample(likelihood, scale, start, size)
    elif wide and not sent and _is_host_array(source):
        with one_blas_thread():
            start = from_lbfgs(likelihood, scale, start)
    null_loss = -float(weight @ np.log(weight / weight.sum()))
    tolerance = LARGE_TOLERANCE if samples > LEAST_SAMPLES else TOLERANCE
    newton = partial(minimise, tolerance=tolerance, scale=null_loss)
    scale, optimum, variance, free = minimise_past_outliers(likelihood, newton, scale, start)

    point, passes = optimum.coefficients, likelihood.passes
    if len(free):
        slopes = np.abs(point[1:][np.isin(scale.kept, free)])
        columns = schema.describe(free[slopes >= 1e-3 * slopes.max()])
        messages.append(
            f"Logistic found separation along {columns}: some rows are predicted perfectly, so "
            "those estimates have no finite value and their standard errors mean nothing. Set "
            f"{argument('l2')} above 0, or look there for extreme values, rare levels or a leak."
        )
    elif not optimum.converged:
        messages.append(
            f"Logistic did not converge in {passes} passes, so its estimates are unreliable. Look "
            f"for extreme values in {argument('X')}, or raise {argument('l2')}."
        )
    messages = left_out + messages
    for message in messages:
        warn(message)
    last = point - optimum.step * optimum.converged  # where the loss was computed
    degrees = len(penalty) - float(variance.diagonal() @ penalty)
    if sandwich:
        bread = variance * (unit := weight.sum() / rows)
        variance = bread @ likelihood.sums(scale, point, unit).hessian @ bread
    errors, correlations = change.errors(scale, variance) if change else scale.errors(variance)
    return LogisticModel(
        schema=schema,
        classes=given.classes.copy(),
        counts=given.sizes,
        means=given.means,
        scorer=change.original(scale.scorer(point)) if change else scale.scorer(point),
        parameters={"l2": l2} | given.treatment.parameters,
        warnings=tuple(map(Message, messages)),
        standard_errors=errors,
        correlations=correlations,
        deviance=max(0.0, 2 * optimum.sums.loss - float(penalty @ last**2)),
        null_deviance=2 * null_loss,
        degrees=degrees,
        sandwich=sandwich,
        converged=optimum.converged and not len(free),
        passes=passes,
    )


def _is_on_this_host(source: BatchSource) -> bool:
    if isinstance(source, Data):
        return not on_device(source.features.matrix)
    return not getattr(source, "remote", False)


def _is_worth_copying(source: BatchSource, width: int) -> bool:
    """Whether the rows are a small frame, whose features each pass would otherwise make again."""
    if not isinstance(source, Data) or source.features.matrix is not None:
        return False
    return 8 * source.features.rows * width <= KEPT_BYTES


def _is_host_array(source: BatchSource) -> bool:
    """Whether a further pass has only to read the rows, and not to convert or copy them."""
    features = source.features if isinstance(source, Data) else None
    return features is not None and features.is_whole and not on_device(features.matrix)
