"""Where a command's results go. Output files are checked before the long work starts."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gpudisc.cli.terminal import progress_bar, show, show_json
from gpudisc.errors import InputError, listed

if TYPE_CHECKING:
    from gpudisc.models.scoring import Model
    from gpudisc.report.findings import Findings

_TABLES = ".csv", ".tsv", ".gz", ".zst", ".parquet", ".xlsx"
_PICTURES = ".png", ".svg", ".pdf"


def writable(name: str, option: str, inputs: Iterable[str | Path]) -> Path:
    """The path of an output file, which can be written and is none of the `inputs`."""
    path = Path(name)
    if not name or name.endswith(("/", os.sep)) or (path.exists() and not path.is_file()):
        raise InputError(f"{option} {name} is a folder or a device. Name a file.")
    if path.exists() and any(map(path.samefile, inputs)):
        raise InputError(f"{option} {name} would overwrite an input. Name another file.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{option} {name} is read-only. Name another file.")
    try:
        tempfile.TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
    except OSError as error:
        raise InputError(
            f"{option} {name} cannot be written: {error.strerror}. Check its folder."
        ) from error
    return path


def report_path(name: str | None, inputs: Iterable[str | Path]) -> Path | None:
    """The path of the report. A table's name is refused, as an unquoted pattern may give one."""
    if name is None:
        return None
    path = writable(name, "--report", inputs)
    if path.suffix.lower() in _TABLES:
        raise InputError(f"--report {name} is the name of a table. End it in .html.")
    return path


def picture_path(name: str | None, inputs: Iterable[str | Path]) -> Path | None:
    """The path that `--plot` names."""
    if name is None:
        return None
    if Path(name).suffix.lower() not in _PICTURES:
        raise InputError(
            f"--plot {name} is no picture's name. The endings are {listed(_PICTURES)}."
        )
    return writable(name, "--plot", inputs)


def show_findings(
    findings: "Findings",
    report: Path | None,
    as_json: bool,
    timed: bool = False,
    output: Path | None = None,
) -> None:
    """Show the findings, and write the report if one is asked for."""
    from gpudisc.report import text

    if report is not None:
        from gpudisc.report.page.html import write_report

        with progress_bar() as progress:
            progress("report", None)
            write_report(findings, report)
    if as_json:
        return show_json(text.as_data(findings))
    files = {"table": output, "report": report}
    show(
        text.as_text(findings, timed),
        [f"The {n} is in {path}." for n, path in files.items() if path],
    )


def decision_rule(model: "Model") -> str:
    """How a model turns probabilities into a class, in words."""
    if model.threshold is None:
        return "predicts the most probable class"
    return f"predicts {model.positive} from a probability of {model.threshold:.15g} up"
