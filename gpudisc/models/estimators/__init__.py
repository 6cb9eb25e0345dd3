"""The scikit-learn estimators: thin wrappers over the fitted models, which are their `model_`."""

import os

from gpudisc.models.estimators.discriminant import LDA, QDA
from gpudisc.models.estimators.logistic import Logistic
from gpudisc.models.saved import load_model
from gpudisc.models.scoring import Model

__all__ = ["LDA", "QDA", "Logistic", "load"]


def load(path: str | os.PathLike[str]) -> LDA | QDA | Logistic:
    """The estimator that `save` or `gpudisc fit` wrote to `path`. Loading runs no code from it.

    A truncated, edited or newer file is refused. If a threshold was saved, `predict` applies it.

    Parameters
    ----------
    path : str or path-like
        A saved model, in any format up to this release's.

    Returns
    -------
    LDA, QDA or Logistic
        Fitted, with `backend="auto"`.

    Examples
    --------
    >>> import gpudisc as gd
    >>> X, y = [[0], [2], [4], [6]], ["a", "a", "b", "b"]
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     gd.LDA().fit(X, y).save(f"{folder}/model.json")
    ...     gd.load(f"{folder}/model.json").predict([[5]]).tolist()
    ['b']
    """
    return as_estimator(load_model(path))


def as_estimator(model: Model) -> LDA | QDA | Logistic:
    """The fitted estimator whose `model_` is `model`."""
    kinds: dict[str, type[LDA | QDA | Logistic]] = {"LDA": LDA, "QDA": QDA, "Logistic": Logistic}
    named = not all(name.isdecimal() for name in model.schema.names or ())
    return kinds[model.name](**model.parameters)._adopt(model, model.schema, named)
