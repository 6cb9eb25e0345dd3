"""What every fitted model has and does. None of it needs scikit-learn."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from gpudisc.backends.scorers import Linear, Output, Scorer
from gpudisc.errors import InputError
from gpudisc.inputs.arrays import Array, beside, namespace, to_host
from gpudisc.inputs.labels import positive_index
from gpudisc.inputs.options import is_number
from gpudisc.inputs.schema import Schema
from gpudisc.models.scoring import score_rows
from gpudisc.results import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """A fitted model. The scoring methods take `backend`, `dtype` and `unseen_as_baseline`."""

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
        finish = None if isinstance(self.scorer, Linear) else self._from_distances
        return self._score(X, self.scorer, "raw", finish=finish, **how)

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
            return beside(self.classes, codes).take(codes)
        return self.classes.take(to_host(codes))

    def _from_distances(self, distances: Array) -> Array:
        distances *= -0.5
        distances += beside(self.scorer.offsets.astype(distances.dtype), distances)
        return distances

    def __repr__(self) -> str:
        return f"<{self.name}: {len(self.classes):,} classes, {self.schema.width:,} features>"


def uncentred(scorer: Linear) -> np.ndarray:
    """The intercepts that go with `scorer.weights` on the columns as given."""
    return scorer.offsets - scorer.weights @ scorer.centre
