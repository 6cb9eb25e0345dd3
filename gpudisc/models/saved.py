"""Saved models: JSON, as docs/saved-models.md describes."""

import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from gpudisc.backends.shared.dense import Linear, Moments, Quadratic
from gpudisc.errors import InputError, quoted
from gpudisc.files import replacing
from gpudisc.inputs.schema import MISSING, RARE, Schema, plain_level
from gpudisc.models.discriminant.gaussian import GaussianModel
from gpudisc.models.discriminant.lda import LinearModel
from gpudisc.models.discriminant.qda import QuadraticModel
from gpudisc.models.logistic.fit import LogisticModel
from gpudisc.models.moments import ClassSums, with_counted_rows
from gpudisc.models.options import OPTION_NAMES, Options, Treatment, as_dtype, check_l2
from gpudisc.models.scoring import Model
from gpudisc.results import plain

FORMAT = 2

_CLASS_TYPES = {"U": "str", "T": "object"}
_PARTS = {"value": None, "missing": MISSING, "rare": RARE}  # the features that may be omitted

# Each model's arrays, with a letter for each dimension: k classes, d features,
# m linear scores, r the rank and a the axes.
_SHARED = {"counts": "k", "means": "kd"}
_ARRAYS: dict[type[Model], dict[str, str]] = {
    LinearModel: _SHARED
    | {
        "priors": "k",
        "covariance": "dd",
        "shrinkage": "",
        "whitener": "rd",
        "scalings": "da",
        "explained": "a",
    },
    QuadraticModel: _SHARED | {"priors": "k", "covariance": "kdd", "shrinkage": "k"},
    LogisticModel: _SHARED,
}
_LINEAR = {"centre": "d", "weights": "md", "offsets": "m"}
_QUADRATIC = {"centres": "kd", "factors": "kdd", "offsets": "k"}
_MOMENTS = {"count": "k", "weight": "k", "mean": "kw", "scatter": "lww"}  # w with the baselines
_LOGISTIC = {
    "deviance": float,
    "null_deviance": float,
    "degrees": float,
    "sandwich": bool,
    "converged": bool,
    "passes": int,
}


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    document = _document(model)
    try:
        document["extras"] = json.loads(json.dumps(document["extras"]))  # whose keys become text
        texts = _encoded(document)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The model cannot be saved as JSON ({error}). Fit it with labels that are "
            "text, booleans or finite numbers."
        ) from error
    with replacing(path) as draft, draft.open("w", encoding="ascii") as file:
        file.write("{\n")
        file.writelines(f" {json.dumps(key)}: {text},\n" for key, text in texts.items())
        file.write(f' "checksum": "{_checksum(texts)}"\n}}\n')


def load_model(path: str | os.PathLike[str]) -> Model:
    name, remedy = quoted(os.fspath(path)), "Restore it from a copy, or fit and save it again."
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is truncated, or is not JSON ({error}). {remedy}") from error
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{name} is not a gpudisc model: it has no format number. {remedy}")
    if version > FORMAT:
        raise InputError(
            f"{name} has format {version}, which is newer than this release's {FORMAT}. "
            "Upgrade gpudisc."
        )
    try:
        if document.pop("checksum", None) != _checksum(_encoded(document)):
            raise ValueError("its checksum does not match")
        return _model(document)
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise InputError(f"{name} was edited or damaged: {cause}. {remedy}") from error


def _encoded(document: dict[str, Any]) -> dict[str, str]:
    """Each value as it is both hashed and written, since spelling out numbers is the slow part."""
    encoder = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)
    return {key: encoder.encode(value) for key, value in document.items()}


def _checksum(texts: dict[str, str]) -> str:
    members = ",".join(f"{json.dumps(key)}:{texts[key]}" for key in sorted(texts))
    return hashlib.sha256(f"{{{members}}}".encode()).hexdigest()


def _document(model: Model) -> dict[str, Any]:
    document = {
        "format": FORMAT,
        "model": model.name,
        "parameters": plain(model.parameters),
        **_columns(model.schema),
        "classes": plain(model.classes.tolist()),
        "class_type": _CLASS_TYPES.get(model.classes.dtype.kind, model.classes.dtype.name),
        "positive": plain(model.positive),
        "threshold": model.threshold,
        "extras": plain(model.extras),
        "warnings": list(model.warnings),
        **_lists(model, _ARRAYS[type(model)]),
        "scorer": _lists(model.scorer, _LINEAR if isinstance(model.scorer, Linear) else _QUADRATIC),
    }
    if isinstance(model, GaussianModel):
        document["moments"] = {
            "summed": model.moments.summed,
            **_lists(with_counted_rows(model.moments).sums, _MOMENTS),
        }
        if (tally := model.moments.tally) is not None:
            document["moments"]["level_rows"] = [tally[key] for key in _named_levels(model.schema)]
    if isinstance(model, LogisticModel):
        errors = model.standard_errors.tolist()
        document["standard_errors"] = [error if error < np.inf else None for error in errors]
        document["correlations"] = plain(model.correlations)
        document |= {name: kind(getattr(model, name)) for name, kind in _LOGISTIC.items()}
    return document


def _columns(schema: Schema) -> dict[str, Any]:
    def written(level: Any) -> Any:
        return None if level is MISSING else plain_level(level)

    parts = {part: name for name, part in _PARTS.items()}
    return {
        "columns": plain(schema.names),
        "levels": [seen and [*map(written, seen)] for seen in schema.levels],
        "declared": sorted(map(list, schema.declared), key=str),
        "gaps": list(schema.gaps),
        "fills": list(schema.fills),
        "merged": [
            [j, written(level)] for j, level in schema.raw.keys if (j, level) in schema.merged
        ],
        "omitted": sorted([j, parts[part]] for j, part in schema.omitted),
    }


def _named_levels(schema: Schema) -> list[tuple[str, Any]]:
    columns = zip(schema.column_names, schema.levels, strict=True)
    return [(name, level) for name, levels in columns for level in levels or ()]


def _lists(holder: Any, names: dict[str, str]) -> dict[str, Any]:
    return {name: getattr(holder, name).tolist() for name in names}


def _model(document: dict[str, Any]) -> Model:
    kind = {kind.name: kind for kind in _ARRAYS}[document["model"]]
    schema, classes = _schema(document), _classes(document)
    k, d = len(classes), schema.width
    parameters = _parameters(document["parameters"], kind.name)
    sizes = {"k": k, "d": d, "m": 1 if k == 2 else k}
    fields: dict[str, Any] = _arrays(document, _ARRAYS[kind], sizes)
    if kind is QuadraticModel:
        fields["scorer"] = Quadratic(**_arrays(document["scorer"], _QUADRATIC, sizes))
    else:
        fields["scorer"] = Linear(**_arrays(document["scorer"], _LINEAR, sizes))
    if kind is LogisticModel:
        errors = [np.inf if error is None else error for error in document["standard_errors"]]
        fields["standard_errors"] = np.array(errors, float).reshape(d + 1)
        fields["correlations"] = None
        if document.get("correlations") is not None:
            fields |= _arrays(document, {"correlations": "tt"}, {"t": d + 1})
        fields |= {name: convert(document[name]) for name, convert in _LOGISTIC.items()}
    else:
        fields["moments"] = _moments(document["moments"], classes, schema, parameters)
    model = kind(
        schema=schema,
        classes=classes,
        parameters=parameters,
        warnings=tuple(map(str, document["warnings"])),
        extras=dict(document["extras"]),
        **fields,
    )
    if document["positive"] is None:
        return model
    return model.deciding(document["positive"], document["threshold"])


def _schema(document: dict[str, Any]) -> Schema:
    def read(level: Any) -> Any:
        return MISSING if level is None else level

    names = document["columns"] and tuple(map(str, document["columns"]))
    levels = tuple(None if seen is None else tuple(map(read, seen)) for seen in document["levels"])
    if not levels or len(set(names or range(len(levels)))) != len(levels):
        raise ValueError('"columns" does not match "levels"')
    declared = frozenset((name, level) for name, level in document.get("declared", ()))
    gaps, fills = tuple(document.get("gaps", ())), tuple(map(float, document.get("fills", ())))
    if list(gaps) != [j for j, seen in enumerate(levels) if seen is None and j in gaps]:
        raise ValueError('"gaps" is not a sorted list of numeric columns')
    if (gaps or fills) and len(fills) != len(levels):
        raise ValueError('"fills" does not match "levels"')
    merged = frozenset((j, read(level)) for j, level in document.get("merged", ()))
    omitted = frozenset((j, _PARTS[part]) for j, part in document.get("omitted", ()))
    if any(part is None and j not in gaps for j, part in omitted):
        raise ValueError('"omitted" does not match "gaps"')
    baseline = bool(fills) or levels.count(None) < len(levels)
    return Schema(names, levels, baseline, declared, gaps, fills, merged, omitted)


def _classes(document: dict[str, Any]) -> np.ndarray:
    labels, dtype = document["classes"], np.dtype(document["class_type"])
    if len(labels) < 2 or labels != sorted(set(labels)):
        raise ValueError('"classes" is not a sorted list of two labels or more')
    return np.array(labels, dtype)


def _parameters(parameters: dict[str, Any], model: str) -> dict[str, Any]:
    own = {name: parameters[name] for name in OPTION_NAMES[model]}
    if model == "Logistic":
        check_l2(own["l2"])
    else:
        Options(**own)
    own |= Treatment(parameters.get("missing", "refuse"), parameters.get("rare", 0)).parameters
    return own | {"dtype": as_dtype(parameters.get("dtype", "float64")).name}


def _moments(
    section: dict[str, Any], classes: np.ndarray, schema: Schema, parameters: dict[str, Any]
) -> ClassSums:
    full, summed = schema.raw, bool(section["summed"])
    sizes = {"k": len(classes), "w": full.width, "l": 1 if summed else len(classes)}
    sums = _arrays(section, _MOMENTS, sizes)
    sums["count"] = sums["count"].astype(np.int64)
    treatment, tally = Treatment(parameters["missing"], parameters["rare"]), None
    if "level_rows" in section:
        rows = map(int, section["level_rows"])
        tally = Counter(dict(zip(_named_levels(schema), rows, strict=True)))
    return ClassSums(classes.copy(), full, Moments(**sums), summed, True, treatment, tally)


def _arrays(
    section: dict[str, Any], shapes: dict[str, str], sizes: dict[str, int]
) -> dict[str, Any]:
    """The backends trust their arguments, so every shape is checked here."""
    arrays = {name: np.array(section[name], float) for name in shapes}
    for name, array in arrays.items():
        letters = zip(shapes[name], array.shape, strict=False)
        fits = all(sizes.setdefault(letter, size) == size > 0 for letter, size in letters)
        if not (fits and array.ndim == len(shapes[name]) and np.isfinite(array).all()):
            raise ValueError(f'"{name}" has the wrong shape, or a value that is not a number')
    return arrays
