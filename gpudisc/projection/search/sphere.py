"""The search of the unit sphere for the best value of an index, many directions at a time.

Random directions and informed guesses give a few leaders, and these move by random steps of
falling length. Random steps alone stall past a handful of columns, so now and then each leader
also takes a step down a slope measured by wide central differences, which smooth over the kinks
of a sample. On large data all this is done on a sample, and the best direction then takes such
steps on more rows and on all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpudisc.projection.rows import Evaluate

RANDOM_STARTS, LEADERS, ROUNDS, PERTURBATIONS = 512, 4, 30, 16
FIRST_RADIUS, SHRINK = 0.5, 0.85
SLOPE_EVERY = 3  # rounds
OPEN_ROUNDS = 12  # after this many rounds, only the best leader takes the costly slope steps
MOST_AXES = 256  # the most axes along which one slope is measured
POLISH_RADIUS = 0.08  # about how far a sample's best direction lies from that of all rows
POLISH_STEPS = 3, 1  # on the second stage, and on the third
APART = 0.95  # leaders start at under this cosine from one another


def optimise(
    stages: Sequence[Evaluate],
    basis: np.ndarray,
    guesses: np.ndarray,
    rng: np.random.Generator,
    maximise: bool,
) -> np.ndarray:
    """The best unit vector of coordinates in the rows of `basis`.

    `stages` are the same index on more and more data, three at most. `guesses` are coordinates
    to try first; of directions that tie, the earliest wins.
    """
    if len(basis) == 1:
        return np.ones(1)
    rough, *finer = (_Sphere(stage, -1 if maximise else 1, basis, rng) for stage in stages)
    guesses = unit(guesses[np.linalg.norm(guesses, axis=1) > 1e-8])
    starts = np.vstack([guesses, unit(rng.standard_normal((RANDOM_STARTS, len(basis))))])
    leaders, values = _leaders(starts, rough.values(starts))
    for j in range(ROUNDS):
        radius = FIRST_RADIUS * SHRINK**j
        if j % SLOPE_EVERY == 0:
            few = values.argsort(kind="stable")[: LEADERS if j < OPEN_ROUNDS else 1]
            leaders[few], values[few] = rough.slope_step(leaders[few], values[few], radius)
        leaders, values = rough.random_step(leaders, values, radius)
    # A faint effect may show in a guess, which saw all rows, and not in the sample.
    finalists = np.vstack([guesses, leaders]) if finer else leaders[[values.argmin()]]
    for sphere, steps in zip(finer, POLISH_STEPS, strict=False):
        finalists, values = _leaders(finalists, sphere.values(finalists), 1)
        for _ in range(steps):
            finalists, values = sphere.slope_step(finalists, values, POLISH_RADIUS)
    return finalists[0]


def unit(vectors: np.ndarray) -> np.ndarray:
    """The vectors along the last axis, scaled to length 1."""
    vectors = vectors / abs(vectors).max(axis=-1, keepdims=True)  # so that no square overflows
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def complement(rows: np.ndarray) -> np.ndarray:
    """An orthonormal basis, as rows, of the vectors orthogonal to these independent ones."""
    return np.linalg.qr(rows.T, "complete")[0].T[len(rows) :]


def _leaders(
    starts: np.ndarray, values: np.ndarray, count: int = LEADERS
) -> tuple[np.ndarray, np.ndarray]:
    """The best starts, without any that lie so near a better one as to reach the same optimum."""
    chosen: list[int] = []
    for place in values.argsort(kind="stable"):
        if (abs(starts[chosen] @ starts[place]) < APART).all():
            chosen.append(place)
            if len(chosen) == count:
                break
    return starts[chosen], values[chosen]


@dataclass(frozen=True)
class _Sphere:
    """Steps for several leaders at once. Each keeps its place unless a trial is better."""

    evaluate: Evaluate
    sign: int  # that makes lower values the better ones
    basis: np.ndarray
    rng: np.random.Generator

    def values(self, points: np.ndarray) -> np.ndarray:
        values = self.sign * self.evaluate(points.reshape(-1, len(self.basis)) @ self.basis)
        # Cut to 26 bits, so that backends, which round differently, take the very same steps.
        fraction, exponent = np.frexp(values.clip(-1e100, 1e100))
        return np.ldexp(np.round(fraction * 2**26), exponent - 26).reshape(points.shape[:-1])

    def random_step(
        self, leaders: np.ndarray, values: np.ndarray, radius: float
    ) -> tuple[np.ndarray, np.ndarray]:
        steps = self.rng.standard_normal((len(leaders), PERTURBATIONS, len(self.basis)))
        trials = unit(leaders[:, None] + steps * (radius / np.sqrt(len(self.basis))))
        return _best(leaders, values, trials, self.values(trials))

    def slope_step(
        self, leaders: np.ndarray, values: np.ndarray, radius: float
    ) -> tuple[np.ndarray, np.ndarray]:
        axes = np.array([self._tangent_axes(leader) for leader in leaders])
        probes = unit(leaders[:, None] + radius * np.hstack([axes, -axes]))
        probed = self.values(probes)
        ahead, behind = np.hsplit(probed, 2)
        fall, bend = (behind - ahead) / 2, ahead + behind - 2 * values[:, None]
        # Newton's step axis by axis, kept within the probes where the bend says too little.
        newton = fall / np.maximum(np.maximum(bend, abs(fall)), 1e-300)
        steepest = fall / np.maximum(np.linalg.norm(fall, axis=1, keepdims=True), 1e-300)
        moves = [newton, newton / 2, *(steepest * length for length in (0.1, 0.3, 1, 2.5))]
        trials = unit(leaders[:, None] + radius * np.stack(moves, axis=1) @ axes)
        found = np.hstack([probed, self.values(trials)])
        return _best(leaders, values, np.hstack([probes, trials]), found)

    def _tangent_axes(self, leader: np.ndarray) -> np.ndarray:
        others = self.rng.standard_normal((len(leader), min(len(leader) - 1, MOST_AXES)))
        return np.linalg.qr(np.column_stack([leader, others]))[0].T[1:]


def _best(
    leaders: np.ndarray, values: np.ndarray, trials: np.ndarray, found: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    points, scores = np.hstack([leaders[:, None], trials]), np.column_stack([values, found])
    best = np.arange(len(leaders)), scores.argmin(axis=1)
    return points[best], scores[best]
