"""A fitted model as `score` sees it. All arrays are C-ordered float64 on the host."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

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
