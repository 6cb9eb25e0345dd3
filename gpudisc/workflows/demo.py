"""The job of `demo`: an evaluation of made-up credit accounts."""

from typing import Any

import numpy as np

from gpudisc.inputs.labels.classes import Labels
from gpudisc.report.findings import Findings
from gpudisc.workflows.dataset import Column, Dataset
from gpudisc.workflows.evaluate import evaluate_rows
from gpudisc.workflows.journal import Journal
from gpudisc.workflows.options import EvaluateOptions
from gpudisc.workflows.splits import held_out_quarter


def demo(rows: int, journal: Journal, command: str = "", **given: Any) -> Findings:
    """Evaluate the models on that many accounts, with any options of `evaluate` in `given`."""
    options = EvaluateOptions(target="default", threshold=0.2, **given)
    with journal.step("generate"):
        data = portfolio(rows, options.seed)
    with journal.step("split"):
        data, split = held_out_quarter(data, options.seed)
    names: dict[str, Any] = {
        "file": "a generated credit portfolio",
        "target": options.target,
        "command": command,
    }
    return evaluate_rows(
        data, split, options, journal, feature_sets=(tuple(data.columns),), **names
    )


def portfolio(rows: int, seed: int) -> Dataset:
    """Credit accounts, of which about one in twelve defaults.

    Those that default are also more varied, which QDA can use and the linear models cannot.
    """
    rng = np.random.default_rng([seed, 1])  # a stream that the split does not use
    default = rng.random(rows) < 0.08

    def normal(gap: float, spread: float = 1.0) -> np.ndarray:
        """Standard normal in good accounts; with that mean and spread in the others."""
        values = rng.standard_normal(rows)
        values[default] = gap + spread * values[default]
        return values

    earning, borrowing = normal(-0.35), normal(0.8, 1.3)
    columns: dict[str, Column] = {
        "age": np.clip(44 + 10 * normal(-0.3) + 3 * earning, 18, 95).round(),
        "income": np.exp(10.7 + 0.4 * earning).round(-2),
        "balance": np.exp(7.6 + 0.35 * borrowing + 0.15 * earning).round(2),
        "utilisation": np.clip(0.38 + 0.1 * borrowing + 0.1 * normal(0.4, 1.5), 0, 1.2).round(3),
        "bureau_score": np.clip(690 + 50 * normal(-0.9, 1.2), 300, 850).round(),
        "spending_change": (0.15 * normal(0.0, 1.8)).round(3),
    }
    classes = np.array(["No", "Yes"], dtype=object)
    return Dataset(columns, Labels(classes, default.view(np.uint8)))
