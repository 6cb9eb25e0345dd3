"""One model refitted many times: in a batch where that is safe, and otherwise by the single fit."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gpudisc.backends.choice import load, resolve
from gpudisc.backends.compiling import foresee
from gpudisc.backends.protocol import Backend
from gpudisc.backends.shared.dense import Output
from gpudisc.backends.shared.segments import Segments, Wanted
from gpudisc.backends.shared.stacks import Stack
from gpudisc.errors import BackendError, InputError, Message, argument, listed, quietly
from gpudisc.inputs.arrays import Array, namespace, on_device, to_device_of, to_host
from gpudisc.inputs.deterministic_sums import occurrences, totals_by
from gpudisc.inputs.labels.classes import Labels
from gpudisc.inputs.schema import MISSING, RARE
from gpudisc.inputs.sources import Data
from gpudisc.metrics.estimates import warn_unreliable
from gpudisc.models.discriminant.lda import fit_lda
from gpudisc.models.discriminant.qda import fit_qda
from gpudisc.models.discriminant.row_space import fit_in_row_space
from gpudisc.models.logistic.fit import fit_logistic
from gpudisc.models.logistic.separation import is_lacked_by_chance
from gpudisc.models.many_fits import ManyMoments, fit_many_lda, fit_many_qda, logistic_start
from gpudisc.models.moments import summarise
from gpudisc.models.options import AS_GIVEN, Options, Treatment, as_dtype, check_l2
from gpudisc.models.scoring import Model
from gpudisc.validation.rows import Rows

WIDEST = 400  # columns, past which a single fit's matrix products are quicker than a batch
MOST_CELLS = 2**24  # in the matrices of one set of folds, past which they are fitted one by one
FAILED = "failed, and are left out"
CENTRE_ROWS = 9  # whose median is near the bulk of a column, whatever outliers it has


@dataclass(frozen=True)
class Learner:
    """A kind of model with its options."""

    name: str  # "LDA", "QDA" or "Logistic"
    options: Options = field(default_factory=Options)
    l2: float = 0.0
    treatment: Treatment = AS_GIVEN

    @classmethod
    def of(cls, model: Any) -> "Learner":
        from gpudisc.models.estimators import LDA, QDA, Logistic

        if not isinstance(model, LDA | QDA | Logistic):
            raise InputError(
                f"model is {model!r}. Give an instance of gpudisc's LDA, QDA or Logistic, as in "
                "LDA()."
            )
        as_dtype(model.dtype)
        if isinstance(model, Logistic):
            check_l2(model.l2)
            return cls("Logistic", l2=model.l2, treatment=model._treatment())
        name = "LDA" if isinstance(model, LDA) else "QDA"
        return cls(name, model._options(), treatment=model._treatment())

    def fit(self, data: Data, backend: str) -> Model:
        if self.name == "LDA" and (model := fit_in_row_space(data, self.options, self.treatment)):
            return model
        moments = summarise(data, self.name != "QDA", backend, treatment=self.treatment)
        if self.name == "Logistic":
            return fit_logistic(data, self.l2, backend=backend, moments=moments)
        return (fit_lda if self.name == "LDA" else fit_qda)(moments, self.options)

    def check(self, rows: Rows) -> None:
        """Refuse what would make every fit fail."""
        rows.check_usable()
        if self.name == "Logistic" and len(rows.classes) > 2:
            raise InputError(
                f"Logistic takes two classes, and {argument('y')} has {len(rows.classes):,}: "
                f"{listed(rows.classes.tolist())}. Merge them into two, or use LDA or QDA."
            )
        self.options.class_priors(rows.classes, rows.class_weights)


def slope_count(name: str, d: int, k: int) -> int:
    """The coefficients, intercepts aside, on which a model of d features and k classes depends."""
    return (k - 1) * (d * (d + 3) // 2 if name == "QDA" else d)


@dataclass
class Troubles:
    """How many fits gave each error, and how many each warning."""

    failures: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Troubles") -> None:
        self.failures.update(other.failures)
        self.warnings.update(other.warnings)

    def warn(self, total: int, members: str) -> None:
        """Warn once of each kind."""
        for found, outcome in (self.failures, FAILED), (self.warnings, "gave a warning"):
            for sentence in summed_up(found, total, f"{members} {outcome}"):
                warn_unreliable(sentence)


def summed_up(reasons: Mapping[str, int], total: int, outcome: str) -> list[str]:
    """A sentence with the count and the commonest reason, if there is any."""
    if not reasons:
        return []
    reason = Message(max(reasons, key=reasons.__getitem__)).template
    most = "Most often: " * (len(reasons) > 1)
    return [Message(f"{sum(reasons.values()):,} of {total:,} {outcome}. {most}{reason}")]


@dataclass(frozen=True)
class Refits:
    """A model, the rows to refit it on, and the backend. It is all that a worker is sent."""

    learner: Learner
    rows: Rows
    chosen: str  # the backend of the batches

    @classmethod
    @contextmanager
    def planned(cls, learner: Learner, rows: Rows, fits: int) -> Iterator["Refits"]:
        """For about so many fits. The rows go to the backend once, for all of the work."""
        n, backend, matrix = len(rows.labels), rows.backend, rows.features.matrix
        d = rows.features.read(slice(0, n)).schema.width
        size = n * d * fits * (1 if rows.stack is None else len(rows.stack))
        # NumPy factorises each system alone, which is most of its work on short, wide problems.
        foresee(backend, "fits", size * (1 + min(d * d / n, d) / 6), d / 2)
        typical = np.empty((n, 0)) if matrix is None else matrix
        chosen = resolve(backend, "fits", size, typical, d / 2)
        with ExitStack() as held:
            rows = rows.placed(lambda array: held.enter_context(load(chosen).resident(array)))
            learner.check(rows)
            yield cls(learner, rows, chosen)

    @property
    def engine(self) -> Backend:
        return load(self.chosen)

    def can_batch(self, parts: int) -> bool:
        """Whether a batch should fit the training sets that are made of so many parts."""
        d, k = self.rows.cells.shape[2], len(self.rows.classes)
        mixes = parts * k * (parts + d) * (k if self.learner.name == "QDA" else 1)
        if not 0 < d <= WIDEST or parts * k * d * d + mixes > MOST_CELLS:
            return False
        # A column's fill does not matter beside its indicator, unless slopes are shrunk.
        shrunk = self.learner.l2 or self.learner.options.shrinkage
        return not (shrunk and self.rows.has_made_features)

    def stack(self, cells: Array, rows: Array, bounds: np.ndarray) -> Stack:
        xp, n = namespace(cells), cells.shape[1]
        sample = cells[:, (xp.arange(CENTRE_ROWS) * 2 + 1) * n // (2 * CENTRE_ROWS)]
        centre = xp.sort(xp.ascontiguousarray(sample.swapaxes(1, 2), np.float64))
        centre = xp.ascontiguousarray(centre[:, :, CENTRE_ROWS // 2])
        return Stack(cells, centre, rows, bounds)

    def gaussian(self, moments: ManyMoments, leaks: bool = True) -> tuple[Array, Array]:
        fit = fit_many_lda if self.learner.name == "LDA" else fit_many_qda
        return fit(self.engine, moments, self.learner.options, self.rows.classes, leaks)

    @cached_property
    def droppable(self) -> np.ndarray:
        """The made levels that a batch of logistic fits leaves out by the single fit's rule.

        Without the indicator of a column's gaps its fill would matter, and so too if a level stands
        in for that indicator. Those members go to the single fit, as do any with sampling weights.
        """
        schema, rare = self.rows.schema, self.rows.treatment.rare
        applies = rare and not (self.learner.l2 or schema.omitted) and self.rows.sampling is None
        made = [level in (MISSING, RARE) and j not in schema.gaps for j, level in schema.keys]
        return np.array(made) & bool(applies)

    def logistic(self, moments: ManyMoments) -> tuple[Array, Array]:
        """The start and the penalty of each member, for `fit_many_logistic`."""
        start, penalty = logistic_start(self.engine, moments, self.learner.l2)
        if self.droppable.any():
            shares = moments.means + moments.centre[:, :, None]
            weak = is_lacked_by_chance(moments.sizes, shares, self.rows.treatment.rare)
            penalty[..., 1:][weak & to_device_of(weak, self.droppable)] = np.inf
        return start, penalty

    def scores(self, stack: Stack, coefficients: Array, usual: Array) -> Array:
        """(P, B, values, N): the log-odds of two classes, or the probabilities of more.

        `coefficients` is (P, G, B, outputs, lines, D). An unusual member gives finite nonsense.
        """
        xp, squared = namespace(coefficients), self.learner.name == "QDA"
        problems, parts, members, outputs, *line = coefficients.shape
        coefficients = xp.where(usual[..., None, None, None], coefficients, 0.0)
        raw = self.engine.stack_scores(
            stack, coefficients.reshape(problems, parts, -1, *line), squared
        )
        raw = raw.reshape(problems, members, outputs, -1)
        if len(self.rows.classes) == 2:
            return (raw[:, :, :1] - raw[:, :, 1:]) / 2 if squared else raw
        raw = raw / -2 if squared else xp.concatenate([xp.zeros_like(raw[:, :, :1]), raw], axis=2)
        odds = xp.exp(raw - raw.max(axis=2, keepdims=True))
        return odds / odds.sum(axis=2, keepdims=True)

    def single(
        self,
        problem: int,
        training: tuple[Array, Array, Array | None],
        test: Array,
        troubles: Troubles,
    ) -> Array | None:
        """As `scores`, (values, rows), from the single fit to some rows, labels and counts.

        Gives None, and notes the reason, if there is no such model.
        """
        data, order = self.rows, namespace(test).argsort(training[0], kind="stable")
        rows, labels = training[0][order], training[1][order]
        counts = None if training[2] is None else training[2][order]
        weight = data.class_totals(labels, data.weights(rows, counts))
        if not weight.all():
            absent = listed(data.classes[weight == 0].tolist())
            troubles.failures[f"No training row is of class {absent}."] += 1
            return None
        try:
            with quietly():
                model = self.fitted(problem, rows, labels, counts)
            output: Output = "log_odds" if len(data.classes) == 2 else "proba"
            held = data.taken(problem, test, model.schema.names)
            scores = model.lenient.compared(held, output, backend=data.backend)
        except BackendError:
            raise
        except InputError as error:
            data.refuse_if_not_finite(problem)
            troubles.failures[Message(error)] += 1
            return None
        troubles.warnings.update(model.warnings[:1])
        return scores.reshape(len(test), -1).T

    def fitted(self, problem: int, rows: Array, labels: Array, counts: Array | None) -> Model:
        """The single fit to those rows."""
        data = self.rows
        sampling = None if data.sampling is None else data.sampling[rows]
        y = Labels(data.classes, labels) if on_device(labels) else data.classes[labels]
        given = data.taken(problem, rows), y, sampling, counts
        return self.learner.fit(Data(*given, gaps=data.treatment.fills), data.backend)

    def aucs(self, scores: Array, bounds: np.ndarray, weights: Array | None) -> np.ndarray:
        """(columns, segments): the AUCs of `scores` (columns, values, N), or Hand and Till's.

        Each segment's entries are sorted by class, and `bounds` has the ends of every such cell.
        `weights` is (1 or columns, N). A segment that lacks a class has NaN.
        """
        xp, (columns, _, n), k = namespace(scores), scores.shape, len(self.rows.classes)
        lengths, count = np.diff(bounds), (len(bounds) - 1) // k
        numbers = np.arange(count, dtype=np.uint8 if count < 256 else np.int32)
        segment = for_entries(numbers, bounds[::k], scores) if count > 1 else None
        labels = class_of_entries(k, bounds, scores)
        if weights is not None and self.rows.heaviest != 1:
            weights = weights / self.rows.heaviest
        if k == 2:
            segments = Segments(scores[:, 0], labels.view(np.bool_)[None], segment, count, weights)
            return self.engine.rank_segments(segments, Wanted()).auc
        # If every class weighs 1, a column's AUC against the rest is its mean against each.
        weights = xp.ones((1, n)) if weights is None else weights
        cells = for_entries(np.arange(len(lengths)), bounds, scores)
        cells = cells + len(lengths) * xp.arange(len(weights))[:, None]
        totals = totals_by(cells.ravel(), weights.ravel(), len(weights) * len(lengths))
        shares = weights / xp.where(totals > 0, totals, 1.0).take(cells)
        by_class = scores.swapaxes(0, 1).reshape(-1, n)
        shares = shares if len(shares) == 1 else xp.tile(shares, (k, 1))
        segments = Segments(by_class, labels == xp.arange(k)[:, None], segment, count, shares)
        aucs = self.engine.rank_segments(segments, Wanted()).auc.reshape(k, columns, count)
        whole = to_host(totals).reshape(-1, count, k).all(axis=2)
        return np.where(whole, aucs.mean(axis=0), np.nan)


def for_entries(values: np.ndarray, bounds: np.ndarray, like: Array) -> Array:
    """Each part's value for each of its entries, made where `like` lives."""
    if not on_device(like):
        return values.repeat(np.diff(bounds), axis=-1)
    xp = namespace(like)
    parts = xp.searchsorted(to_device_of(like, bounds[1:]), xp.arange(int(bounds[-1])), "right")
    return to_device_of(like, values).take(parts, axis=-1)


def class_of_entries(k: int, bounds: np.ndarray, like: Array) -> Array:
    """The labels of entries whose parts take the k classes in turn."""
    classes = np.arange(k, dtype=np.uint8 if k < 256 else np.int32)
    return for_entries(np.resize(classes, len(bounds) - 1), bounds, like)


def tallied(codes: Array, copies: Array | None, count: int) -> Array:
    """The total of each of `count` codes, of any shape, against which `copies` is broadcast."""
    if copies is None:
        return occurrences(codes.ravel(), count)
    xp = namespace(codes)
    return xp.bincount(codes.ravel(), xp.broadcast_to(copies, codes.shape).ravel(), count)


def mean_of_defined(values: np.ndarray, axis: Any) -> np.ndarray:
    """The mean without NaN, or NaN if there is nothing else."""
    count = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(count, count, np.nan)
