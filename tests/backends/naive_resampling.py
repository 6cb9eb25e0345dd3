"""The twin of `resample`: draws in Python's integers, and curves traced row by row."""

import math
from itertools import accumulate, count, pairwise

import numpy as np

from gpudisc.backends.shared.draws import Sampling
from gpudisc.backends.shared.resampling import Plan, Reductions, Side, summable


def word(stream, index):
    z = (stream + index * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def node_counts(key, block, node, size, draws):
    stream = word(key, block * 512 + node)
    if size > 4096:
        bits = "".join(f"{word(stream, i):064b}"[::-1] for i in range(draws // 64 + 1))
        first = bits[:draws].count("1")
        halves = (2 * node, first), (2 * node + 1, draws - first)
        return [c for half, m in halves for c in node_counts(key, block, half, size // 2, m)]
    counts = [0] * size
    for j in range(draws):
        if size == 4096:
            counts[word(stream, j // 5) >> 12 * (j % 5) & 4095] += 1
        else:
            counts[(word(stream, j) >> 12) * size >> 52] += 1
    return counts


def binomial(stream, n, p):
    def uniform(index):
        return ((word(stream, index) >> 12) + 0.5) / 2**52

    def log_mass(k):
        ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
        return ways + k * math.log(p) + (n - k) * math.log1p(-p)

    if n * p < 10:
        masses = (math.comb(n, k) * p**k * math.exp((n - k) * math.log1p(-p)) for k in count())
        return next(k for k, below in enumerate(accumulate(masses)) if uniform(0) <= below)
    spread = math.sqrt(n * p * (1 - p))
    b = 1.15 + 2.53 * spread
    a, peak = -0.0873 + 0.0248 * b + 0.01 * p, log_mass(math.floor((n + 1) * p))
    for attempt in count():
        u, v = uniform(2 * attempt) - 0.5, uniform(2 * attempt + 1)
        k = math.floor((2 * a / (0.5 - abs(u)) + b) * u + n * p + 0.5)
        hat = (2.83 + 5.1 / b) * spread / (a / (0.5 - abs(u)) ** 2 + b)
        if 0 <= k <= n and math.log(v * hat) <= log_mass(k) - peak:
            return k


def group_counts(sampling, key):
    rows, counts, splits = sampling.groups.tolist(), [0] * sampling.units, []
    strata = sampling.runs if sampling.stratified else [sampling.units]
    for start, stop in pairwise([0, *accumulate(strata)]):
        counts[start] = sum(rows[start:stop])
        splits += [(-(j & -j), start + j, stop) for j in range(1, stop - start)]
    for number, (back, unit, stop) in enumerate(sorted(splits)):
        first, second = sum(rows[unit + back : unit]), sum(rows[unit : min(unit - back, stop)])
        n = counts[unit + back]
        drawn = binomial(word(key, number), n, min(first, second) / (first + second))
        counts[unit] = drawn if second < first else n - drawn
        counts[unit + back] = n - counts[unit]
    return counts


def unit_counts(sampling, key, totals):
    if sampling.groups is not None:
        return group_counts(sampling, key)
    blocks = enumerate(zip(sampling.sizes.tolist(), totals, strict=True))
    return [c for block, (size, m) in blocks for c in node_counts(key, block, 1, size, m)]


def trace(side, counts):
    """The class's weight at every vertex."""
    values = [0.0]
    for start, stop in pairwise([0, *side.ends.tolist()]):
        value = values[-1]
        for row in range(start, stop):
            value += counts[side.units[row]] * (1 if side.weights is None else side.weights[row])
        values.append(float(value))
    return values


def reduce(fp, tp, request):
    """Totals, area, precision, best and probes of one curve."""
    vertices = range(len(fp))
    areas, precision = [0.0], 0.0
    for g in vertices[1:]:
        areas.append(areas[-1] + (fp[g] - fp[g - 1]) * (tp[g] + tp[g - 1]) / 2)
        if request.precision and tp[g] > tp[g - 1]:
            precision += (tp[g] - tp[g - 1]) * tp[g] / (tp[g] + fp[g])
    best, probes = [], []
    for a, b in request.objectives:
        gain, cost = (a * fp[-1], b * tp[-1]) if request.rates else (a, b)
        values = [gain * tp[g] - cost * fp[g] for g in vertices]
        g = values.index(max(values))
        best.append([fp[g], tp[g], g])
    along = np.array({"fp": fp, "tp": tp, "vertex": vertices}[request.axis])
    for probe in request.probes:
        g = (along <= probe * (1 if request.axis == "vertex" else along[-1])).nonzero()[0][-1]
        probes.append([[fp[v], tp[v], areas[v]] for v in (g, min(g + 1, vertices[-1]))])
    best, probes = np.reshape(best, (-1, 3)), np.reshape(probes, (-1, 2, 3))
    return [fp[-1], tp[-1]], areas[-1], precision, best, probes


def resample(plan, request, seed, replicates):
    draws = plan.sampling.draw(seed, replicates)
    rows = []
    for key, totals in zip(draws.keys.tolist(), draws.totals.tolist(), strict=True):
        counts = unit_counts(plan.sampling, key, totals)
        walks = [reduce(trace(n, counts), trace(p, counts), request) for n, p in plan.walks]
        rows.append(list(zip(*walks, strict=True)))
    return Reductions(*(np.array(column, float) for column in zip(*rows, strict=True)))


def plan(y, scores, *, weights=None, clusters=None, groups=None, stratified=False, ranges=False):
    """The plan that draws rows, `clusters` numbered from 0, or rows that stand for `groups`.

    With `ranges`, the rows are numbered in the first ordering, whose units are then ranges.
    """
    y = np.asarray(y, bool)
    runs = int((~y).sum()), int(y.sum())
    order = np.lexsort((-np.asarray(scores[0]), y)) if ranges else y.argsort(kind="stable")
    units = order.argsort() if clusters is None else clusters
    walks = []
    for number, score in enumerate(np.asarray(scores, float)):
        sides, distinct = [], np.unique(-score)
        for members, first in ((~y).nonzero()[0], 0), (y.nonzero()[0], runs[0]):
            rows = members[np.argsort(-score[members], kind="stable")]
            ranged, own = ranges and number == 0, None
            if weights is not None:  # rounded for the class's whole weight, groups included
                more = 0 if groups is None else weights[members] @ (groups[members] - 1)
                own = summable(np.append(weights[rows], more))[:-1]
            sides.append(
                Side(
                    range(first, first + len(rows)) if ranged else units[rows].astype(np.int32),
                    own,
                    (-score[rows]).searchsorted(distinct, "right"),
                )
            )
        walks.append(tuple(sides))
    runs = runs if clusters is None else (int(clusters.max()) + 1,)
    sampling = Sampling(runs, stratified, None if groups is None else groups[order])
    return Plan(sampling, tuple(walks))
