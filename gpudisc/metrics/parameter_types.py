"""The types of the parameters that several public calls share."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Alternative: TypeAlias = Literal["two-sided", "greater", "less"]
Columns: TypeAlias = ArrayLike | Mapping[Any, ArrayLike]
CurveStatistic: TypeAlias = Literal["auc", "gini", "ks", "average_precision"]
Direction: TypeAlias = Literal["higher", "lower"]
Directions: TypeAlias = Direction | Mapping[Any, Direction]
Method: TypeAlias = Literal["auto", "percentile", "bca", "basic"]
Progress: TypeAlias = bool | Callable[[int, int], object] | None
Scale: TypeAlias = Literal["auc", "logit"]
Seed: TypeAlias = "int | np.random.Generator | None"  # quoted, as numpy.random is slow to import
TestMethod: TypeAlias = Literal["auto", "delong"]
Threshold: TypeAlias = float | Decimal | Fraction | np.number
