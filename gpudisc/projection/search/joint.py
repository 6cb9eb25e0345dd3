"""Descent over whole orthonormal frames, on the joint overlap or repulsion of their rows."""

import numpy as np

from gpudisc.inputs.arrays import Array, namespace, to_host
from gpudisc.inputs.deterministic_sums import deterministically
from gpudisc.projection.indices.directions import Tuples, project

FIRST_STEP, LAST_STEP, MOST_TRIALS = 0.25, 1e-4, 100


class JointIndex:
    """The joint index of the rows of `directions` over a list of pairs."""

    def __init__(self, pairs: Tuples, directions: np.ndarray, index: str, width: float) -> None:
        xp, (first, second) = namespace(pairs.rows), pairs.members
        self.z = project(pairs.rows, directions / width)
        squares = xp.zeros(len(first))
        for row in self.z:
            gap = row.take(first)
            gap -= row.take(second)
            squares += np.square(gap, out=gap)
        # `slopes` are the derivatives by the squared distance, up to one positive factor.
        if index == "overlap":
            close = xp.flatnonzero(squares < 1)
            distance, weights = np.sqrt(squares[close]), pairs.weights[close]
            self.value = float(weights @ (1 - distance)) / width
            self.members = pairs.members[:, close]
            self.slopes = -weights / xp.where(distance > 0, distance, 1)
        else:
            nearness = 1 / (1 + squares)
            self.value = float(pairs.weights @ nearness)
            self.members, self.slopes = pairs.members, -pairs.weights * nearness**2
        self.rows = pairs.rows

    def gradient(self) -> np.ndarray:
        """Σ slope · A′Z Z′, gathered row by row so that no difference Z is formed."""
        xp, (first, second), n = namespace(self.rows), self.members, len(self.rows)
        if not len(first):  # which CuPy's `bincount` refuses
            return np.zeros((len(self.z), self.rows.shape[1]))

        def by_row(pull: Array) -> Array:
            return xp.bincount(first, pull, n) - xp.bincount(second, pull, n)

        pulls = (self.slopes * (row.take(first) - row.take(second)) for row in self.z)
        return to_host(xp.stack([deterministically(by_row, pull) for pull in pulls]) @ self.rows)


def descend(
    pairs: Tuples, frame: np.ndarray, basis: np.ndarray, index: str, width: float
) -> np.ndarray:
    """A frame of lower joint index. Its rows are coordinates in the rows of `basis`."""
    best = JointIndex(pairs, frame @ basis, index, width)
    downhill, step = _downhill(best, frame, basis), FIRST_STEP
    for _ in range(MOST_TRIALS):
        if step < LAST_STEP or not downhill.any():
            break
        q, r = np.linalg.qr((frame + step * downhill).T)
        moved = (q * np.sign(r.diagonal())).T
        trial = JointIndex(pairs, moved @ basis, index, width)
        if trial.value < best.value:
            best, frame, downhill = trial, moved, _downhill(trial, moved, basis)
        else:
            step /= 2
    return frame


def _downhill(joint: JointIndex, frame: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """The unit step of steepest descent among those that leave the frame's own span."""
    gradient = joint.gradient() @ basis.T
    tangent = gradient - gradient @ frame.T @ frame
    length = np.linalg.norm(tangent)
    return -tangent / length if length > 1e-12 * np.linalg.norm(gradient) else 0 * tangent
