"""Simulated portfolios, whose probabilities are true unless a fault is planted."""

import numpy as np
import pandas as pd
from scipy.special import expit

GRADES = np.array(["A", "B", "C", "D", "E", "F"])


def portfolio(seed, rows=3000, periods=6, *, noise=None, shift=None, understated=None):
    """`rows` in each period. The faults are given by period.

    `noise` blurs the score's ranking without moving its distribution, `shift` moves the borrowers'
    risk, and `understated` names a grade whose borrowers default twice as often as predicted.
    """
    rng = np.random.default_rng(seed)
    period = np.repeat(np.arange(periods), rows)

    def planted(faults, default):
        return np.array([(faults or {}).get(k, default) for k in range(periods)])[period]

    risk = rng.normal(planted(shift, 0.0))
    probability = expit(risk - 3)
    grade = GRADES[np.digitize(probability, [0.01, 0.025, 0.05, 0.1, 0.2])]
    y = rng.random(len(risk)) < probability * (1 + (grade == planted(understated, "")))
    blur = planted(noise, 0.0)
    score = np.sqrt(1 - blur) * risk + np.sqrt(blur) * rng.normal(size=len(risk))
    columns = {"y": y * 1, "score": score, "rival": risk + rng.normal(0, 0.5, len(risk))}
    return pd.DataFrame(columns | {"period": period, "probability": probability, "grade": grade})
