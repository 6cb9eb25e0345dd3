"""Fitted models, and how they score rows. None of it needs scikit-learn.

`score_rows` gives one result for each row of X, in bounded memory, on the device that holds X.
`Model` is the base of the fitted LDA, QDA and logistic models, whose methods call it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from gpudisc.backends.choice import choose, prefers_gpu
from gpudisc.backends.protocol import Backend, NotFinite
from gpudisc.backends.sending import brought_back, demands_gpu, sent_whole
from gpudisc.backends.shared.dense import Linear, Output, Quadratic, Scorer, result_layout
from gpudisc.errors import InputError, argument, keyword, listed, quoted, warn
from gpudisc.inputs.arrays import (
    Array,
    advised,
    is_dask,
    like_input,
    namespace,
    on_device,
    to_device_of,
    to_host,
)
from gpudisc.inputs.blocks import Design
from gpudisc.inputs.features import Features, as_features
from gpudisc.inputs.frames import has_names, is_frame
from gpudisc.inputs.labels.classes import positive_index
from gpudisc.inputs.options import is_number
from gpudisc.inputs.schema import RARE, Schema, plain_level
from gpudisc.models.options import OPTION_NAMES, as_dtype
from gpudisc.results import Result

FEW_ROWS = 2**12  # up to this many rows are scored in one piece, since their scores are small
FEW_CENTRES, FEW_COLUMNS = 4, 16  # under these, a triangular product for each centre is as quick
MOST_CANCELLED = {"float64": 1000, "float32": 10}  # the factor by which rounding errors may grow
_TO_FILL = f"The column had no gaps in fitting; to score them, set {keyword('fill_missing', True)}."
_TO_ACCEPT = f"To score them as {{}}, set {keyword('fill_missing', True)}."


def scorer_cells(scorer: Scorer) -> int:
    return (scorer.weights if isinstance(scorer, Linear) else scorer.factors).size


def scoring_function(
    design: Design, scorer: Scorer, output: Output, backend: str, dtype: np.dtype
) -> Callable[[Array], Array]:
    """The function that scores one block of `design`."""
    if _is_expanded(scorer, output, design.rows, design.matrix, backend):
        return _expanded(design, scorer, backend, dtype)
    return _direct(design, scorer, output, backend, dtype)


def _direct(
    design: Design, scorer: Scorer, output: Output, backend: str, dtype: np.dtype
) -> Callable[[Array], Array]:
    engine = scoring_engine(design, scorer, backend)
    return lambda block: to_device_of(block, engine.score(block, scorer, output, dtype))


def scoring_engine(design: Design, scorer: Scorer, backend: str) -> Backend:
    cells = design.rows * design.schema.width
    return choose(backend, "score", cells, design.typical, _intensity(scorer))


def _intensity(scorer: Scorer) -> float:
    """The multiply-adds for each cell of X."""
    if isinstance(scorer, Linear):
        return len(scorer.offsets)
    return len(scorer.factors) * scorer.centres.shape[1] / 2 + len(scorer.offsets)


def _is_for_gpu(scorer: Scorer, rows: int, matrix: Array | None, backend: str) -> bool:
    """Whether a GPU will score these rows, which it does best in one piece and one pass."""
    if matrix is None:
        return demands_gpu(backend)
    cells = rows * matrix.shape[1]
    return on_device(matrix) or prefers_gpu(backend, "score", cells, _intensity(scorer), 1)


def _is_expanded(
    scorer: Scorer, output: Output, rows: int, matrix: Array | None, backend: str
) -> bool:
    """Whether these are distances under one covariance, and enough of them for `_expanded`."""
    if not isinstance(scorer, Quadratic) or len(scorer.factors) > 1 or output != "raw":
        return False
    k, d = scorer.centres.shape
    is_large = k >= FEW_CENTRES and d >= FEW_COLUMNS and rows > FEW_ROWS
    return is_large and not _is_for_gpu(scorer, rows, matrix, backend)


def _expanded(
    design: Design, scorer: Any, backend: str, dtype: np.dtype
) -> Callable[[Array], Array]:
    """|z − m|² = |z|² − 2 z·m + |m|², which whitens a row z once, and not once for each centre m.

    The sum cancels where z is far nearer to m than to the origin. Those rows are scored directly.
    """
    factor, origin = scorer.factors[0], np.median(scorer.centres, axis=0)
    whitened = (scorer.centres - origin) @ factor.T
    cross, length, direct = (
        _direct(design, part, "raw", backend, dtype)
        for part in (
            Linear(origin, -2 * whitened @ factor, (whitened**2).sum(axis=1)),
            Quadratic(origin[None], scorer.factors, np.zeros(1)),
            scorer,
        )
    )

    def distances(block: Array) -> Array:
        result, squares = cross(block), length(block)
        result += squares
        near = np.flatnonzero(result < squares / MOST_CANCELLED[dtype.name])
        if len(rows := np.unique(near // result.shape[1])):
            result[rows] = direct(block[rows])
        return result

    return distances


def score_rows(
    X: Any,
    schema: Schema,
    scorer: Scorer,
    output: Output,
    *,
    backend: str = "auto",
    dtype: Any = "float64",
    owner: str = "the model",
    finish: Callable[[Array], Array] | None = None,
) -> Any:
    """The `output` of `scorer` for each row, passed a block at a time through any `finish`."""
    precision = as_dtype(dtype)

    def empty() -> np.ndarray:
        like = np.zeros(*result_layout(0, scorer, output, precision))
        return finish(like) if finish else like

    if is_dask(X):
        from gpudisc.distributed.graphs import no_rows
        from gpudisc.distributed.models import lazily

        as_features(no_rows(X), schema, owner)
        how: dict[str, Any] = {"schema": schema, "scorer": scorer, "output": output, "owner": owner}
        how |= {"backend": backend, "dtype": dtype}
        return lazily(partial(score_rows, **how, finish=finish), X, empty())
    try:
        features = as_features(X, schema, owner)
        if features.rows == 0:
            raise InputError(f"{argument('X')} is empty. Give at least one row.")
        is_sent, optimistic = False, schema.lenient
        if demands_gpu(backend) and not on_device(features.matrix):
            # What the host would widen, fill or decide is sent as it is, and the card does that.
            is_plain = features.is_whole and not schema.fills_gaps
            if not (schema.has_text or (is_plain and not (finish and output == "proba"))):
                there = sent_whole(features.matrix, backend, len(scorer.offsets))
                is_sent = on_device(there)
                features = features.sent(lambda _: there) if is_sent else features
            optimistic &= is_sent
        job = features, scorer, output, backend, precision, finish, empty
        # Filling costs time, so the columns that had no gaps are first assumed to have none still.
        for layout in (replace(schema, lenient=False), schema) if optimistic else (schema,):
            try:
                result = _score_features(*job, layout, schema.lenient)
                break
            except NotFinite:
                continue
        else:
            features.refuse_not_finite(single=precision == np.float32)
    except InputError as error:
        shown = advised(error, _TO_FILL, _TO_ACCEPT) if owner in OPTION_NAMES else error
        raise shown from error.__cause__
    result = brought_back(result) if is_sent else result
    if type(X) in (np.ndarray, Features) or result.dtype.kind not in "biuf":
        return result
    return like_input(result, X)


def _score_features(
    features: Features,
    scorer: Scorer,
    output: Output,
    backend: str,
    dtype: np.dtype,
    finish: Callable[[Array], Array] | None,
    empty: Callable[[], np.ndarray],
    schema: Schema,
    any_level: bool,
) -> Array:
    expanded = _is_expanded(scorer, output, features.rows, features.matrix, backend)
    is_whole, at_once = features.is_whole, finish is None or features.rows <= FEW_ROWS
    at_once = at_once or _is_for_gpu(scorer, features.rows, features.matrix, backend)
    at_once &= is_whole and not expanded
    result = None
    for rows in [slice(0, features.rows)] if is_whole else features.slabs():
        given = features.read(rows)
        design = given.under(schema, any_level)
        if schema.declared and not any_level:
            _warn_of_unfitted(given.schema, schema)
        raw = scoring_function(design, scorer, output, backend, dtype)
        function = partial(_finished, raw, finish)
        if schema.fills_gaps and not expanded:
            design = design.for_backend(scoring_engine(design, scorer, backend))
        if at_once and design.is_whole:
            return function(design.block(rows), rows)
        if result is None:
            like = empty()
            xp = namespace(features.matrix) if like.dtype.kind in "biuf" else np
            result = xp.empty((features.rows, *like.shape[1:]), like.dtype)
        design.fill(result[rows], function, len(scorer.offsets), scorer_cells(scorer))
    return result


def _finished(
    raw: Callable[[Array], Array], finish: Callable[[Array], Array] | None, block: Array, _: slice
) -> Array:
    return raw(block) if finish is None else finish(raw(block))


def warn_of_names(X: Any, schema: Schema, owner: str) -> None:
    """Warn, in scikit-learn's words, if only one of X and the model has names to match by."""
    if not schema.names:
        if not has_names(X):
            return
        fault = f"X has feature names, but {owner} was fitted without feature names"
    elif is_frame(X) or all(name.isdecimal() for name in schema.names):
        return
    else:
        fault = f"X does not have valid feature names, but {owner} was fitted with feature names"
    warn(f"{fault}. Its columns are taken by position.")


def _warn_of_unfitted(found: Schema, fitted: Schema) -> None:
    """Warn of levels that a categorical column declared in fitting, but that no row then held."""
    for column, (seen, known) in enumerate(zip(found.levels, fitted.levels, strict=True)):
        plain = fitted.indicators.get(column, {})
        if (
            known
            and RARE not in plain
            and (unfitted := [v for v in seen or () if plain_level(v) not in plain])
        ):
            warn(
                f"No row had {listed(unfitted)} in {fitted.column(column)} when the model was "
                f"fitted, so such rows are scored as the first level, {quoted(known[0])}. "
                "Merge rare levels to choose how they are scored."
            )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """A fitted model. The scoring methods take `backend` and `dtype`."""

    name: ClassVar[str]

    schema: Schema
    classes: np.ndarray  # sorted
    counts: np.ndarray  # (K,)
    means: np.ndarray  # (K, d)
    scorer: Scorer
    parameters: dict[str, Any]  # the estimator's, to make it again
    warnings: tuple[str, ...] = ()  # those given in fitting
    positive: Any = None  # the label that `threshold` is for
    threshold: float | None = None
    extras: dict[str, Any] = field(default_factory=dict)  # plain data, saved and never read here

    @property
    def features(self) -> list[str]:
        return self.schema.features

    @cached_property
    def lenient(self) -> Self:
        """This model, accepting gaps and levels that it never met in fitting.

        A numeric gap takes the training mean. A level, or a gap in text, is scored as the merged
        rare level if the column has one, and otherwise as its first.
        """
        fills = self.schema.fills
        if not fills:
            (columns, places), means = self.schema.numeric, np.zeros(len(self.schema.levels))
            means[columns] = np.average(self.means[:, places], axis=0, weights=self.counts)
            fills = tuple(means.tolist())
        return replace(self, schema=replace(self.schema, fills=fills, lenient=True))

    def deciding(self, positive: Any, threshold: float | None) -> Self:
        """This model, predicting `positive` wherever its probability is `threshold` or more."""
        if threshold is not None and not is_number(threshold, 0, 1):
            raise InputError(f"threshold is {threshold!r}. Give a probability, from 0 to 1.")
        label = self.classes.tolist()[positive_index(self.classes, positive)]
        return replace(
            self, positive=label, threshold=None if threshold is None else float(threshold)
        )

    def compared(self, X: Any, output: Output, **how: Any) -> Any:
        """An `output` that depends only on the differences between each row's class scores."""
        return self._score(X, self.scorer, output, **how)

    def predict_proba(self, X: Any, **how: Any) -> Any:
        return self.compared(X, "proba", **how)

    def predict_log_proba(self, X: Any, **how: Any) -> Any:
        return self.compared(X, "log_proba", **how)

    def decision_function(self, X: Any, **how: Any) -> Any:
        """The log-odds of `classes[1]`; with more than two classes, each one's score."""
        if len(self.classes) == 2:
            return self.compared(X, "log_odds", **how)
        if isinstance(self.scorer, Linear):
            return self._score(X, self.scorer, "raw", **how)
        halves = replace(self.scorer, factors=self.scorer.factors * 0.5**0.5)
        return self._score(X, halves, "raw", finish=self._from_half_distances, **how)

    def predict(self, X: Any, **how: Any) -> Any:
        if self.threshold is None:
            return self.compared(X, "label", finish=self._labels, **how)
        return self.compared(X, "proba", finish=lambda p: self._labels(self.decide(p)), **how)

    def decide(self, probabilities: Array) -> Array:
        """The place among `classes` of each row's prediction, given its probabilities."""
        if self.threshold is None:
            return probabilities.argmax(axis=1)
        xp, place = namespace(probabilities), self.classes.tolist().index(self.positive)
        flagged = probabilities[:, place] >= self.threshold
        if len(self.classes) == 2:
            return (flagged if place else ~flagged).view(np.uint8)
        others = probabilities.copy()
        others[:, place] = -1
        return xp.where(flagged, place, others.argmax(axis=1))

    def summary(self) -> Result:
        raise NotImplementedError

    def _score(self, X: Any, scorer: Scorer, output: Output, **how: Any) -> Any:
        return score_rows(X, self.schema, scorer, output, owner=self.name, **how)

    def _labels(self, codes: Array) -> Array:
        if self.classes.dtype.kind in "biuf":
            return to_device_of(codes, self.classes).take(codes)
        return self.classes.take(to_host(codes))

    def _from_half_distances(self, halves: Array) -> Array:
        offsets = to_device_of(halves, self.scorer.offsets.astype(halves.dtype))
        return namespace(halves).subtract(offsets, halves, out=halves)

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.classes):,} classes, {self.schema.width:,} features>"


def uncentred(scorer: Linear) -> np.ndarray:
    """The intercepts that go with `scorer.weights` on the columns as given."""
    return scorer.offsets - scorer.weights @ scorer.centre
