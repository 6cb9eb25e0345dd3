"""The options that commands share, and the checks on their values."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gpudisc.errors import InputError, listed, quoted

if TYPE_CHECKING:
    from gpudisc.tables.formats.base import Reading

MODELS = ("lda", "qda", "logistic")
MOST_REPLICATES = 10_000_000


def option(name: str, metavar: str | None, text: str, **settings: Any) -> Any:
    """An option for `Annotated`; a flag if it has no `metavar`."""
    return typer.Option(name, metavar=metavar, help=text, **settings)


def _within(holds: Callable[[float], bool], demand: str) -> Callable[[float | None], float | None]:
    """A check that, unlike Typer's ranges, refuses NaN."""

    def check(value: float | None) -> float | None:
        if value is not None and not holds(value):
            raise typer.BadParameter(f"{value:g} is not {demand}.")
        return value

    return check


_PROBABILITY = _within(lambda value: 0 < value < 1, "between 0 and 1")
_SHARE = _within(lambda value: 0 <= value <= 1, "from 0 to 1")
_POSITIVE = _within(lambda value: 0 < value < math.inf, "above 0 and finite")
_PENALTY = _within(lambda value: 0 <= value < math.inf, "0 or more, and finite")


def _score(text: str) -> float:
    """A number other than NaN. A whole one keeps all its digits, as whole scores do."""
    with suppress(ValueError):
        if abs(whole := int(text)) > 2**53:
            return whole
    with suppress(ValueError):
        if not math.isnan(number := float(text)):
            return number
    raise typer.BadParameter(f"{text} is not a number.")


File = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="CSV, TSV (also gzipped), Parquet or xlsx; or a quoted pattern."
    ),
]

# Columns
Target = Annotated[str, option("--target", "COL", "The column of classes.")]
Positive = Annotated[
    str | None,
    option("--positive", "V", "The positive class, unless it is 1, yes or true."),
]
Features = Annotated[
    list[str] | None,
    option("--features", "A,B", "The features. By default, all columns that no option names."),
]
Exclude = Annotated[list[str] | None, option("--exclude", "A,B", "Columns that are not features.")]
Categorical = Annotated[
    list[str] | None,
    option("--categorical", "A,B", "Columns of labels, to be taken as they are spelled."),
]
Weights = Annotated[str | None, option("--weights", "COL", "Sampling weights.")]
Counts = Annotated[str | None, option("--counts", "COL", "How many rows each row stands for.")]
Cluster = Annotated[
    str | None, option("--cluster", "COL", "Rows that belong together, such as a patient's.")
]

# Models
Priors = Annotated[
    str | None,
    option("--priors", "CLASS=P,...", 'Priors of LDA and QDA: "No=0.9,Yes=0.1", or "equal".'),
]
Shrinkage = Annotated[
    str, option("--shrinkage", "S", 'Shrink LDA and QDA toward the diagonal: 0 to 1, or "auto".')
]
Pooling = Annotated[
    float, option("--pooling", "P", "Blend QDA toward the pooled covariance.", callback=_SHARE)
]
L2 = Annotated[
    float, option("--l2", "L", "Ridge penalty of the logistic model.", callback=_PENALTY)
]

# Decisions and intervals
Threshold = Annotated[
    float | None,
    option(
        "--threshold", "T", "Positive from this probability up; 0.5 if not given.", callback=_SHARE
    ),
]
ScoreThreshold = Annotated[
    float | None,
    option("--threshold", "T", "Show the confusion table at this score.", parser=_score),
]
CostFp = Annotated[
    float | None,
    option("--cost-fp", "C", "Cost of a false positive; see --cost-fn.", callback=_POSITIVE),
]
CostFn = Annotated[
    float | None,
    option(
        "--cost-fn",
        "C",
        "Cost of a false negative. Costs choose the threshold, on the training rows.",
        callback=_POSITIVE,
    ),
]
Bootstrap = Annotated[
    int | None,
    option(
        "--bootstrap",
        "N",
        "Bootstrap replicates, or 0 for none. By default 2,000, and fewer past 150,000 rows.",
        min=0,
        max=MOST_REPLICATES,
    ),
]
Level = Annotated[float, option("--level", "P", "Confidence level.", callback=_PROBABILITY)]
Seed = Annotated[int, option("--seed", "N", "Seed of whatever is random.", min=0)]
Backend = Annotated[str, option("--backend", "NAME", "auto, numpy, numba or cupy.")]
Scheduler = Annotated[
    str | None, option("--scheduler", "ADDRESS", "Share the work among a Dask cluster's workers.")
]

# Reading and writing
DropMissing = Annotated[bool, option("--drop-missing", None, "Leave out rows with a missing cell.")]
Missing = Annotated[
    list[str] | None,
    option("--missing", "A,B", 'More cells that are missing, as NA is; "" makes NA a label.'),
]
Encoding = Annotated[str | None, option("--encoding", "NAME", "Text encoding, such as cp1251.")]
Decimal = Annotated[str | None, option("--decimal", "MARK", 'The decimal mark: "." or ",".')]
NoHeader = Annotated[
    bool, option("--no-header", None, "The first row is data; name the columns 1, 2 and so on.")
]
Sheet = Annotated[str | None, option("--sheet", "NAME", "The sheet of a workbook.")]
Report = Annotated[str | None, option("--report", "FILE.html", "Also write an HTML report.")]
Json = Annotated[bool, option("--json", None, "Print one JSON object, and nothing else.")]


def reading(
    encoding: str | None,
    decimal: str | None,
    sheet: str | None,
    missing: Sequence[str] | None,
    drop_missing: bool,
    no_header: bool,
) -> "Reading":
    """The options that say how to read a file."""
    import pyarrow

    from gpudisc.tables.formats.base import Reading
    from gpudisc.threads import thread_count

    pyarrow.set_cpu_count(thread_count())
    if decimal not in (None, ".", ","):
        raise InputError(f'--decimal is {quoted(decimal)}. Give "." or ",".')
    marks = tuple(items(missing)) if missing else None
    if missing and marks and "" in missing:
        marks += ("",)
    return Reading(encoding, decimal, sheet, marks, drop_missing, no_header)


def items(values: Sequence[str] | None) -> list[str]:
    """The items of an option that takes a list with commas, and may be repeated."""
    parts = (part.strip() for value in values or () for part in value.split(","))
    return list(dict.fromkeys(filter(None, parts)))


def model_names(values: Sequence[str]) -> list[str]:
    """The models that `--model` names."""
    names = items([value.lower() for value in values])
    for name in names or [""]:
        if name not in MODELS:
            raise InputError(f"There is no model {quoted(name)}. The choices are {listed(MODELS)}.")
    return names


def one_of(**given: Any) -> None:
    """Refuse options that exclude each other, named as parameters, if several are given."""
    names = [name for name, value in given.items() if value is not None and value is not False]
    if len(names) > 1:
        first, second = (f"--{name.replace('_', '-')}" for name in names[:2])
        raise InputError(f"{first} and {second} do not go together. Give one of them.")


def check_backend(name: str) -> None:
    """Refuse a backend that cannot run, before a long file is read."""
    from gpudisc.backends.choice import load
    from gpudisc.threads import thread_count

    thread_count()
    if name != "auto":
        load(name)
