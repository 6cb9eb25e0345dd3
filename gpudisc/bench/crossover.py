"""The size from which one backend beats another."""

import math
from collections.abc import Sequence


def crossover(
    rows: Sequence[int], challenger: Sequence[float | None], holder: Sequence[float | None]
) -> int | None:
    """The rows from which `challenger` stays the faster, or None if it does not end so.

    None among the seconds is a run that was too slow to make. Between two sizes, the ratio of
    the times is taken to be a power of the rows, and the answer is rounded to two figures.

    >>> crossover([100, 10_000], [2.0, 3.0], [1.0, 6.0])
    1000
    """
    leads = [
        (n, math.log(theirs or math.inf) - math.log(ours or math.inf))
        for n, ours, theirs in zip(rows, challenger, holder, strict=True)
        if ours or theirs
    ]
    if not leads or leads[-1][1] <= 0:
        return None
    behind = [place for place, (_, lead) in enumerate(leads) if lead <= 0]
    if not behind:
        return leads[0][0]
    (low, loss), (high, gain) = leads[behind[-1] : behind[-1] + 2]
    if math.isinf(gain - loss):
        return high
    return int(float(f"{low * (high / low) ** (loss / (loss - gain)):.2g}"))
