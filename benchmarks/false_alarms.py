"""How often `monitor` flags a stable portfolio: `python -m benchmarks.false_alarms [RUNS]`."""

import sys

import numpy as np
from scipy.special import expit, ndtr

import gpudisc as gd

PARTS = "discrimination", "calibration", "stability"
PERIODS = 12
DESIGNS = {  # the rows in each period, of which about 7% are positive, and how they are drawn
    "100 rows": (100, ""),
    "300 rows": (300, ""),
    "3,000 rows": (3000, ""),
    "1,000 rows, lognormal weights": (1000, "weights"),
    "1,000 rows, in 40 clusters that share shocks": (1000, "clusters"),
    "1,000 borrowers who stay": (1000, "panel"),
}


def flags(seed, rows, design):
    rng, size, options = np.random.default_rng(seed), rows * PERIODS, {}
    risk, luck = rng.normal(size=(2, size))
    if design == "weights":
        options["sample_weight"] = rng.lognormal(size=size)
    elif design:
        units = np.arange(size) % rows if design == "panel" else np.arange(size) // 25
        shared = {"panel": 0.8, "clusters": 0.2}[design]
        common = rng.normal(size=(2, size))[:, units]
        risk, luck = np.sqrt(shared) * common + np.sqrt(1 - shared) * np.array([risk, luck])
        options["cluster"] = units
    probability = expit(risk - 3)
    y, period = ndtr(luck) < probability, np.arange(size) // rows
    result = gd.monitor(y, risk, period, probability=probability, backend="numpy", **options)
    return [getattr(result, part)["flagged"].any() for part in PARTS]


def main(runs=1000):
    print(f"{runs:,} runs of {PERIODS} periods", *PARTS, sep="  ")
    for name, design in DESIGNS.items():
        shares = np.mean([flags(seed, *design) for seed in range(runs)], axis=0)
        print(name, *(f"{share:.1%}" for share in shares), sep="  ", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
