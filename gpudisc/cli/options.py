"""The options that commands share, the checks on their values, and what they become."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from gpudisc.cli.terminal import say
from gpudisc.errors import InputError, quoted
from gpudisc.workflows.options import MOST_REPLICATES as MOST_REPLICATES
from gpudisc.workflows.options import RANGES, JobOptions, split_commas
from gpudisc.workflows.options import RARE_ROWS as RARE_ROWS

if TYPE_CHECKING:
    from gpudisc.tables.options import ReadOptions
    from gpudisc.tables.table import Table

Job = TypeVar("Job", bound=JobOptions)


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


_PROBABILITY, _SHARE = _within(*RANGES["level"]), _within(*RANGES["threshold"])
_POSITIVE, _PENALTY = _within(*RANGES["cost_fp"]), _within(*RANGES["l2"])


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
    option("--positive", "V", "The positive class, if not 1, yes or true. Models take the rarer."),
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
    str | None,
    option("--shrinkage", "S", 'Shrink LDA and QDA toward the diagonal: 0 to 1, or "auto".'),
]
Pooling = Annotated[
    float | None,
    option("--pooling", "P", "Blend QDA toward the pooled covariance.", callback=_SHARE),
]
L2 = Annotated[
    float, option("--l2", "L", "Ridge penalty of the logistic model.", callback=_PENALTY)
]
Rare = Annotated[
    int, option("--rare", "N", "Merge the levels that have under N training rows.", min=0)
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

# Output
Report = Annotated[str | None, option("--report", "FILE.html", "Also write an HTML report.")]
Json = Annotated[bool, option("--json", None, "Print one JSON object, and nothing else.")]

_READ_OPTIONS = {  # by name: the type, the metavar (None for a flag) and the help
    "drop_missing": (bool, None, "Leave out rows with a missing cell."),
    "missing": (list[str], "A,B", 'More cells that are missing, as NA is; "" makes NA a label.'),
    "encoding": (str, "NAME", "Text encoding, such as cp1251."),
    "decimal": (str, "MARK", 'The decimal mark: "." or ",".'),
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "no_header": (bool, None, "The first row is data; name the columns 1, 2 and so on."),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that say how to read a file. `reading` collects their values."""
    own = dict(signature(command).parameters)
    shared = {}
    for name, (kind, metavar, text) in _READ_OPTIONS.items():
        typed: Any = Annotated[kind, option(f"--{name.replace('_', '-')}", metavar, text)]
        default = False if kind is bool else None
        shared[name] = Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=typed)
    extended: Any = wraps(command)(lambda **given: command(**{name: given[name] for name in own}))
    extended.__signature__ = Signature(
        [*own.values(), *(shared[n] for n in shared if n not in own)]
    )
    return extended


def job_options(kind: type[Job], context: typer.Context) -> Job:
    """A job's options, from those of the command's parameters that have the same names."""
    names = {field.name for field in fields(kind)}
    given = {n: v for n, v in context.params.items() if n in names and v is not None}
    for name, parse in ("priors", _priors), ("shrinkage", _shrinkage):
        if name in given:
            given[name] = parse(given[name])
    if isinstance(given.get("model"), str):  # `fit` takes only one
        given["model"] = [given["model"]]
    return kind(**given)


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _shrinkage(text: str) -> float | str:
    if text != "auto" and not 0 <= _number(text) <= 1:
        raise InputError(f"--shrinkage is {quoted(text)}. Give 0 to 1, or auto.")
    return text if text == "auto" else float(text)


def _priors(text: str) -> dict[str, float] | list[float] | str:
    if text == "equal":
        return text
    parts = [part.rpartition("=") for part in text.split(",")]
    values = [_number(value) for _, _, value in parts]
    labels = split_commas([label for label, _, _ in parts])
    if not (min(values) > 0 and abs(sum(values) - 1) < 1e-5 and len(labels) in (0, len(values))):
        raise InputError(
            f"--priors is {quoted(text)}. Give positive numbers that sum to 1, "
            "as in No=0.9,Yes=0.1, or equal."
        )
    return dict(zip(labels, values, strict=True)) if labels else values


def reading(context: typer.Context) -> "ReadOptions":
    """The command's options that say how to read a file."""
    import pyarrow

    from gpudisc.tables.options import ReadOptions
    from gpudisc.threads import thread_count

    pyarrow.set_cpu_count(thread_count())
    given = {name: context.params[name] for name in _READ_OPTIONS}
    missing = given.pop("missing")
    if given["decimal"] not in (None, ".", ","):
        raise InputError(f'--decimal is {quoted(given["decimal"])}. Give "." or ",".')
    marks = tuple(split_commas(missing)) if missing else None
    return ReadOptions(missing=(*marks, "") if marks and "" in missing else marks, **given)


def open_table(context: typer.Context) -> "Table":
    """The command's FILE, whose header is the row that has its target."""
    from gpudisc.tables.table import Table

    return Table(context.params["file"], reading(context), [context.params["target"]])


@contextmanager
def dask_client(address: str | None) -> Iterator[Any]:
    """Yield a client of the scheduler at `address`, or None without one."""
    if address is None:
        yield None
        return
    from gpudisc.distributed.files import connect

    with connect(address) as client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}.")
        yield client
