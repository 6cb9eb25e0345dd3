"""Between probabilities and log-odds. SciPy has both, but is slow to import."""

import math
from typing import Any

import numpy as np


def logit(probability: float) -> float:
    if probability in (0, 1):
        return math.inf if probability else -math.inf
    return math.log(probability / (1 - probability))


@np.errstate(over="ignore")
def expit(log_odds: Any) -> Any:
    return 1 / (1 + np.exp(-log_odds))
