"""Moments, scores and the logistic pass, a chunk of rows at a time."""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import add
from typing import TypeVar

import numpy as np

from gpudisc.backends.protocol import NotFinite
from gpudisc.backends.shared.blas_threads import one_blas_thread
from gpudisc.backends.shared.dense import (
    Linear,
    LogisticSums,
    Moments,
    Output,
    Scorer,
    logistic_terms,
    result_layout,
)
from gpudisc.inputs.arrays import Array, namespace, to_device_of, to_host
from gpudisc.threads import parallel_map, spans

SUM_CELLS = 2**18  # in a chunk: enough to pay for merging its sums
ROUND = 16  # rows: BLAS may round a ragged edge otherwise, and part the scores of equal rows
SCORE_CELLS = 2**15  # few enough that temporaries stay in cache and cause no page faults
LOGISTIC_ROWS = 2**13
TASK_CHUNKS = 8  # in a task: enough to be worth waking a thread for

Sums = TypeVar("Sums", Moments, LogisticSums)


def _chunks(block: Array, step: int, *columns: Array | None) -> Iterator[tuple[Array, ...]]:
    for rows in spans(len(block), max(256, step)):
        yield rows, *(None if a is None else to_host(a[rows]) for a in (block, *columns))


@np.errstate(invalid="ignore", over="ignore")
def finite_total(parts: Iterable[Sums]) -> Sums:
    """The sum of the chunks' sums, which raises `NotFinite` if it is not finite."""
    result = reduce(add, parts)
    if not result.is_finite():
        raise NotFinite
    return result


def moments(
    block: Array, codes: Array, n_classes: int, weights: Array | None, pooled: bool
) -> Moments:
    chunks = _chunks(block, SUM_CELLS // block.shape[1], codes, weights)
    return finite_total((_moments(x, y, n_classes, w, pooled) for _, x, y, w in chunks))


def _moments(x: Array, codes: Array, n_classes: int, w: Array | None, pooled: bool) -> Moments:
    if w is not None:
        if not np.isfinite(x[w == 0]).all():
            raise NotFinite
        x, codes, w = x[w > 0], codes[w > 0], w[w > 0]
    x, d = np.ascontiguousarray(x, float), x.shape[1]
    count = np.bincount(codes, minlength=n_classes)
    weight = count.astype(float) if w is None else np.bincount(codes, w, n_classes).astype(float)
    mean, scatter = np.zeros((n_classes, d)), np.zeros((1 if pooled else n_classes, d, d))
    for k in count.nonzero()[0]:
        members = (codes == k).nonzero()[0]
        rows = x.take(members, axis=0)
        first = rows[0].copy()
        rows -= first
        gap = (np.ones(len(rows)) if w is None else w[members]) @ rows / weight[k]
        rows -= gap
        if w is not None:
            rows *= np.sqrt(w[members])[:, None]
        mean[k] = first + gap
        scatter[0 if pooled else k] += rows.T @ rows
    return Moments(count, weight, mean, scatter)


def score(block: Array, scorer: Scorer, output: Output, dtype: np.dtype) -> Array:
    result = np.empty(*result_layout(len(block), scorer, output, dtype))
    step = max(256, SCORE_CELLS // max(block.shape[1], len(scorer.offsets)))

    def fill(span: slice) -> None:
        for rows, x in _chunks(block[span], step):
            _score(x, scorer, output, dtype, result[span][rows])

    if len(block) <= step:
        _score(to_host(block[:]), scorer, output, dtype, result)
    else:
        with one_blas_thread():
            parallel_map(fill, spans(len(block), TASK_CHUNKS * step))
    return result


@np.errstate(invalid="ignore", over="ignore")
def _score(x: Array, scorer: Scorer, output: Output, dtype: np.dtype, out: Array) -> None:
    raw = _raw(x.astype(float, copy=False), scorer, dtype)
    if not np.isfinite(raw).all():
        raise NotFinite
    if output == "raw":
        out[:] = raw.T
    else:
        _finish(_class_scores(raw, scorer), output, out.T)


def _raw(x: Array, scorer: Scorer, dtype: np.dtype) -> Array:
    """(values, rows): with the rows last, reductions over the classes are vectorised."""
    rows, padded = len(x), -(-len(x) // ROUND) * ROUND

    def product(matrix: Array, centre: Array) -> Array:
        # NumPy broadcasts slowly along short rows, so the centre is repeated instead.
        centred = centre[None].repeat(padded, axis=0)
        np.subtract(x, centred[:rows], out=centred[:rows])
        return matrix.astype(dtype, copy=False) @ centred.astype(dtype, copy=False).T

    if isinstance(scorer, Linear):
        return (
            product(scorer.weights, scorer.centre)[:, :rows] + scorer.offsets.astype(dtype)[:, None]
        )
    raw = np.empty((len(scorer.centres), padded), dtype)
    for k, centre in enumerate(scorer.centres):
        whitened = product(scorer.factors[k % len(scorer.factors)], centre)
        np.einsum("ij,ij->j", whitened, whitened, out=raw[k])
    return raw[:, :rows]


def _class_scores(raw: Array, scorer: Scorer) -> Array:
    if isinstance(scorer, Linear):
        return np.concatenate([np.zeros_like(raw), raw]) if len(raw) == 1 else raw
    return scorer.offsets.astype(raw.dtype)[:, None] - raw / 2


def _finish(scores: Array, output: Output, out: Array) -> None:
    if output == "label":
        out[:] = scores.argmax(axis=0)
    elif output == "log_odds":
        np.subtract(scores[1], scores[0], out=out)
    else:
        scores -= scores.max(axis=0)
        odds = np.exp(scores)
        if output == "proba":
            np.divide(odds, odds.sum(axis=0), out=out)
        else:
            odds[scores.argmax(axis=0), np.arange(odds.shape[1])] = 0
            np.subtract(scores, np.log1p(odds.sum(axis=0)), out=out)


def logistic(
    block: Array, codes: Array, weights: Array | None, model: Linear, sandwich: bool
) -> LogisticSums:
    # A pass makes a dozen temporaries of one value a row, which stay in cache with so few rows.
    chunks = _chunks(block, min(SUM_CELLS // block.shape[1], LOGISTIC_ROWS), codes, weights)
    return finite_total((logistic_sums(x, y, w, model, sandwich) for _, x, y, w in chunks))


def logistic_sums(
    x: Array, y: Array, w: Array | None, model: Linear, sandwich: bool
) -> LogisticSums:
    """The pass over one chunk, by array operations wherever it lives."""
    xp = namespace(x)
    z = xp.ones((x.shape[1] + 1, len(x)))
    xp.subtract(x.T, to_device_of(x, model.centre)[:, None], out=z[1:])
    odds = to_device_of(x, model.weights[0]) @ z[1:] + float(model.offsets[0])
    loss, residual, root = logistic_terms(odds, y, w)
    gradient = z @ residual
    z *= residual if sandwich else root
    return LogisticSums(loss, to_host(gradient), to_host(z @ z.T))
