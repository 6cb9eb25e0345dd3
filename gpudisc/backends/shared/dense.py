"""The arguments and results of `score`, `moments` and `logistic`, the operations that read X.

A scorer is a fitted model as `score` sees it, in C-ordered float64 arrays on the host. The sums of
separate blocks of rows merge with `+`.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from gpudisc.inputs.arrays import Array, namespace

Output: TypeAlias = Literal["raw", "log_odds", "proba", "log_proba", "label"]
"""What to give for each row, from its class scores s:

raw        (rows, m)  the scorer's raw values
log_odds   (rows,)    s[1] − s[0], for two classes
proba      (rows, K)  softmax(s)
log_proba  (rows, K)  s − max s − log1p(Σ exp(s − max s) over the other classes)
label      (rows,)    the first argmax of s, as int32
"""


@dataclass(frozen=True)
class Linear:
    """Raw values `weights @ (x − centre) + offsets`, which are the class scores.

    A single value v is the log-odds of two classes: their scores are (0, v).
    """

    centre: np.ndarray  # (d,)
    weights: np.ndarray  # (m, d)
    offsets: np.ndarray  # (m,)


@dataclass(frozen=True)
class Quadratic:
    """Raw values q[k] = |factors[k] @ (x − centres[k])|², and class scores offsets − q / 2."""

    centres: np.ndarray  # (K, d)
    factors: np.ndarray  # (K, d, d), or (1, d, d) if shared; lower triangular, zeros above
    offsets: np.ndarray  # (K,)


Scorer: TypeAlias = Linear | Quadratic


@dataclass(frozen=True)
class Downdate:
    """How a `Quadratic`'s raw values q change when a row of class c is taken out of the fit.

    The share of the scatter along the row that is left is 1 − taken[c] q[c], but `least` or more.
    q[c] becomes stretch[c] q[c] / left. Under a shared covariance each other q[k] gains
    (q[k] + q[c] − apart[c, k])² taken[c] / (4 left), and otherwise q[c] gains log(left) −
    rescaled[c]. The class scores are then offsets − scale q / 2.
    """

    taken: np.ndarray  # (K,)
    stretch: np.ndarray  # (K,)
    rescaled: np.ndarray  # (K,)
    apart: np.ndarray | None = None  # (K, K): the distances between the means, if shared
    scale: float = 1
    least: float = 1e-9  # with no more than this left, the covariance counts as singular


def result_layout(
    rows: int, scorer: Scorer, output: Output, dtype: np.dtype
) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and type of what `score` returns."""
    if output == "label":
        return (rows,), np.dtype(np.int32)
    if output == "log_odds":
        return (rows,), dtype
    values = len(scorer.offsets)
    return (rows, values if output == "raw" else max(values, 2)), dtype


@dataclass(frozen=True)
class Moments:
    """The first two moments of K classes. A class with no weight has zeros throughout."""

    count: np.ndarray  # (K,) int64: rows of positive weight
    weight: np.ndarray  # (K,)
    mean: np.ndarray  # (K, d)
    scatter: np.ndarray  # (K, d, d), Σ w (x − mean)(x − mean)′; if pooled, their sum as (1, d, d)

    @classmethod
    def about(
        cls,
        shift: np.ndarray,
        count: np.ndarray,
        weight: np.ndarray,
        total: np.ndarray,
        products: np.ndarray,
    ) -> "Moments":
        """From the weighted totals and products of rows less their class's `shift`."""
        present = (weight > 0)[:, None]
        gap = total / np.where(present, weight[:, None], 1)
        scatter = products - _outer(gap, weight, len(products))
        return cls(count, weight, np.where(present, shift + gap, 0), scatter)

    def __add__(self, other: "Moments") -> "Moments":
        """Moments of two sets of rows taken together (Chan, Golub and LeVeque, 1979)."""
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1)
        # Updating by the gap keeps the precision that sums of squares lose on large means.
        gap = other.mean - self.mean
        scatter = _outer(gap, self.weight * share, len(self.scatter))
        scatter += self.scatter
        scatter += other.scatter
        return Moments(self.count + other.count, weight, self.mean + gap * share[:, None], scatter)

    def is_finite(self) -> bool:
        diagonal = self.scatter.diagonal(axis1=1, axis2=2)
        return bool(np.isfinite(self.mean).all() and np.isfinite(diagonal).all())


def _outer(vectors: np.ndarray, weight: np.ndarray, layers: int) -> np.ndarray:
    """weight · v v′ for each class, or their sum if there is one layer. Exactly symmetric."""
    scaled = vectors * np.sqrt(weight)[:, None]
    return (scaled.T @ scaled)[None] if layers == 1 else scaled[:, :, None] * scaled[:, None, :]


@dataclass(frozen=True)
class LogisticSums:
    """One Newton pass, with z = (1, x − centre) and p the fitted probability of code 1."""

    loss: float  # −Σ w log P(y): half the deviance
    gradient: np.ndarray  # (d + 1,), Σ w (p − y) z
    hessian: np.ndarray  # (d + 1, d + 1), Σ w p (1 − p) z z′; for a sandwich Σ w² (p − y)² z z′

    def __add__(self, other: "LogisticSums") -> "LogisticSums":
        return LogisticSums(
            self.loss + other.loss, self.gradient + other.gradient, self.hessian + other.hessian
        )

    def is_finite(self) -> bool:
        sums = self.loss, self.gradient, self.hessian.diagonal()
        return all(np.isfinite(values).all() for values in sums)


def logistic_terms(odds: Array, y: Array, w: Array | None) -> tuple[float, Array, Array]:
    """From log-odds: the loss, and for each row w (p − y) and the root of w p (1 − p)."""
    xp, sign = namespace(odds), 1.0 - 2.0 * y
    against = sign * odds  # the log-odds of the wrong class
    small = xp.exp(-xp.abs(against))
    weight = 1.0 if w is None else w
    loss = weight * (xp.maximum(against, 0) + xp.log1p(small))
    residual = weight * sign * xp.where(against > 0, 1, small) / (1 + small)
    return float(loss.sum()), residual, xp.sqrt(weight * small) / (1 + small)
