"""What `summary()` returns: the tables that MASS and glm print."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudisc.results import Columns, TableResult, columns_by_label
from gpudisc.text import cell, printable, table


@dataclass(frozen=True, repr=False, eq=False)
class DiscriminantSummary(TableResult):
    """The tables that MASS prints for LDA or QDA.

    Attributes
    ----------
    model : str
        "LDA" or "QDA".
    classes, counts, priors : ndarray of shape (K,)
        The sorted labels, their sizes and their prior probabilities.
    features : list of str
        The names of the d features.
    means : ndarray of shape (K, d)
        The class means.
    scalings, explained_variance_ratio : ndarray or None
        LDA's axes, (d, axes), and their shares of the trace. None for QDA.
    warnings : tuple of str
        Those given in fitting.

    Examples
    --------
    >>> import gpudisc as gd
    >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
    >>> gd.LDA().fit(X, y).summary().priors.tolist()
    [0.5, 0.5]
    """

    model: str
    classes: np.ndarray
    features: list[str]
    counts: np.ndarray
    priors: np.ndarray
    means: np.ndarray
    scalings: np.ndarray | None
    explained_variance_ratio: np.ndarray | None
    warnings: tuple[str, ...]

    def _columns(self) -> Columns:
        columns = {"feature": self.features, **columns_by_label("mean", self.classes, self.means)}
        axes: Any = [] if self.scalings is None else self.scalings.T
        return columns | {f"LD{number}": axis for number, axis in enumerate(axes, 1)}

    def _other_tables(self) -> list[tuple[list[Any], list[Any]]]:
        counts = [int(count) if count % 1 == 0 else count for count in self.counts.tolist()]
        rows = zip(map(str, self.classes.tolist()), self.priors, counts, strict=True)
        return [(["class", "prior", "count"], list(rows))]

    def _caption(self) -> str:
        lines = [f"{self.model}, with the mean of each class", *self.warnings]
        if (shares := self.explained_variance_ratio) is not None:
            lines.insert(1, f"Proportion of trace: {', '.join(map(cell, shares))}")
        return "\n".join(lines)

    def __str__(self) -> str:
        labels = [str(label) for label in self.classes.tolist()]
        ((header, priors),) = self._other_tables()
        parts = [
            self.model,
            f"Prior probabilities of groups\n{table(priors, header)}",
            "Group means\n" + table(_named(self.features, self.means.T), ["", *labels]),
        ]
        if self.scalings is not None and self.explained_variance_ratio is not None:
            axes = [f"LD{axis + 1}" for axis in range(self.scalings.shape[1])]
            loadings = table(_named(self.features, self.scalings), ["", *axes])
            parts.append(f"Coefficients of linear discriminants\n{loadings}")
            parts.append(
                "Proportion of trace\n" + table([self.explained_variance_ratio.tolist()], axes)
            )
        return "\n\n".join([*parts, *map(printable, self.warnings)])


@dataclass(frozen=True, repr=False, eq=False)
class LogisticSummary(TableResult):
    """The table that R's `glm` prints.

    Attributes
    ----------
    classes : ndarray of shape (2,)
        The labels. The log-odds are those of the second.
    terms : list of str
        The intercept, and then the d features.
    estimates, standard_errors, z, pvalues : ndarray of shape (d + 1,)
        The p-values are two-sided. A dropped term has estimate 0, an infinite error and p = 1.
    odds_ratios, odds_ratio_low, odds_ratio_high : ndarray of shape (d + 1,)
        The exponentials of the estimates, and Wald's 95% intervals. The intercept's is the odds
        where every feature is 0.
    deviance, df_residual : float
        The model's deviance and its degrees of freedom.
    null_deviance, df_null : float
        The same for an intercept alone.
    aic : float
        The deviance plus twice the effective number of coefficients.
    sandwich : bool
        Whether the standard errors are sandwich ones, as under `sample_weight`.
    warnings : tuple of str
        Those given in fitting.

    Examples
    --------
    >>> import gpudisc as gd
    >>> model = gd.Logistic().fit([[0], [0], [1], [1]], [0, 1, 0, 1], counts=[8, 2, 3, 6])
    >>> model.summary().terms, model.summary().z.round(2).tolist()
    (['(Intercept)', 'x0'], [-1.75, 1.96])
    """

    classes: np.ndarray
    terms: list[str]
    estimates: np.ndarray
    standard_errors: np.ndarray
    z: np.ndarray
    pvalues: np.ndarray
    odds_ratios: np.ndarray
    odds_ratio_low: np.ndarray
    odds_ratio_high: np.ndarray
    deviance: float
    null_deviance: float
    aic: float
    df_residual: float
    df_null: float
    sandwich: bool
    warnings: tuple[str, ...]

    def _columns(self) -> Columns:
        return {
            "term": self.terms,
            "estimate": self.estimates,
            "se": self.standard_errors,
            "z": self.z,
            "pvalue": self.pvalues,
            "odds_ratio": self.odds_ratios,
            "odds_ratio_low": self.odds_ratio_low,
            "odds_ratio_high": self.odds_ratio_high,
        }

    @property
    def _title(self) -> str:
        negative, positive = (printable(str(label)) for label in self.classes.tolist())
        return f"Logistic regression: log-odds of {positive} against {negative}"

    @property
    def _fit(self) -> str:
        return (
            f"Null deviance {cell(self.null_deviance)} on {self.df_null:,.0f} degrees of freedom\n"
            f"Residual deviance {cell(self.deviance)} on {self.df_residual:,.0f} degrees of "
            f"freedom\nAIC {cell(self.aic)}"
        )

    def _caption(self) -> str:
        title = self._title + ", with sandwich standard errors" * self.sandwich
        return "\n".join([title, self._fit, *self.warnings])

    def __str__(self) -> str:
        columns = np.column_stack([self.estimates, self.standard_errors, self.z, self.pvalues])
        rows = [
            row if row[2] < np.inf else [row[0], "dropped", None, None, None]
            for row in _named(self.terms, columns)
        ]
        ratios = np.column_stack([self.odds_ratios, self.odds_ratio_low, self.odds_ratio_high])
        slopes = zip(_named(self.terms, ratios)[1:], self.standard_errors[1:], strict=True)
        kept = [row for row, error in slopes if error < np.inf]
        positive = printable(str(self.classes.tolist()[1]))
        error = "sandwich s.e." if self.sandwich else "std. error"
        parts = [
            self._title,
            table(rows, ["", "estimate", error, "z", "p"]),
            f"Odds ratios for {positive}, with Wald's 95% intervals\n"
            + table(kept, ["", "ratio", "low", "high"]),
            self._fit,
        ]
        return "\n\n".join([*parts, *map(printable, self.warnings)])


def _named(names: list[str], rows: np.ndarray) -> list[list[Any]]:
    return [[name, *row] for name, row in zip(names, rows.tolist(), strict=True)]
