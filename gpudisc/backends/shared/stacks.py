"""What the primitives for many fits are given.

A batch of fits has three axes. P *problems* are separate matrices with the same rows, such as time
points. G *parts* are lists of rows, such as the folds of each labelling. B *members* are weightings
of a part, or models to apply to it. Below, z = (1, x − centre) is a row with D = d + 1 terms.

All arrays but `bounds` lie where `cells` does, and so do the results.
"""

from dataclasses import dataclass

import numpy as np

from gpudisc.inputs.arrays import Array


@dataclass(frozen=True)
class Stack:
    """The rows of P problems, listed as N *entries* that are cut into G parts."""

    cells: Array  # (P, rows, d), float32 or float64 with any strides
    centre: Array  # (P, d), contiguous float64
    rows: Array  # (N,), contiguous int64: the row of each entry. A row may be listed many times
    bounds: np.ndarray  # (G + 1,) int64 on the host: part g is entries bounds[g]:bounds[g + 1]


@dataclass(frozen=True)
class Systems:
    """Symmetric linear systems, of which each S share one of M matrices.

    A system has its own `diagonal`, and off it `kept` × (matrix − taken′ taken). That describes a
    covariance with shrinkage, or a Hessian with a penalty, without writing it out.
    """

    matrices: Array  # (M, d, d), with any strides
    taken: Array  # (M, S, m, d), where m may be 0
    kept: Array  # (M, S), from 0 to 1
    diagonal: Array  # (M, S, d), positive
