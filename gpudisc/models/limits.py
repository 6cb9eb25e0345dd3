"""What is too large to fit, or is no classification problem, refused before the work starts."""

import numpy as np

from gpudisc.errors import InputError, listed
from gpudisc.inputs.schema import Schema, identifier

MOST_CLASSES = 10_000
MOST_CELLS = 2**27  # in the covariance matrices: 1 GiB, of which fitting holds a few copies
FEW_LEVELS = 20  # so few are never taken for an identifier, or for a continuous target


def check_size(schema: Schema, classes: np.ndarray, layers: int) -> None:
    """Refuse too many classes, and covariance matrices that would not fit in memory."""
    if len(classes) > FEW_LEVELS and classes.dtype.kind == "f" and (classes % 1 != 0).any():
        raise InputError(
            f"y looks continuous: it has {len(classes):,} values, such as "
            f"{listed(classes[:3].tolist())}. Give class labels, or cut it into bands."
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"y has at least {len(classes):,} classes, and the limit is {MOST_CLASSES:,}. "
            "Check that it is the label and not an identifier, or merge classes."
        )
    cells = layers * schema.width**2
    if cells > MOST_CELLS:
        sizes = [len(levels or ()) for levels in schema.levels]
        widest = sizes.index(max(sizes))
        cause = f" ({schema.column(widest)} alone has {max(sizes):,} levels)" * schema.has_text
        each = f" in each of {layers:,} classes" * (layers > 1)
        raise InputError(
            f"The model is too large for memory: the covariances of {schema.width:,} features"
            f"{cause}{each} take {cells / 2**27:,.1f} GiB, and the limit is "
            f"{MOST_CELLS / 2**27:g} GiB. Use fewer columns, levels or classes."
        )


def check_identifiers(schema: Schema, rows: float) -> None:
    """Refuse a text column with under two rows for each level."""
    for place, levels in enumerate(schema.levels):
        if levels and len(levels) > max(FEW_LEVELS, rows / 2):
            evidence = f"{len(levels):,} levels in {rows:,.0f} rows, under two rows for each"
            raise identifier(schema.column(place), evidence)
