"""Where a command's results go. Files are checked before its long work."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from gpudisc.cli.terminal import progress, show, show_json
from gpudisc.errors import InputError
from gpudisc.report.findings import Findings
from gpudisc.text import printable

_TABLES = ".csv", ".tsv", ".gz", ".zst", ".parquet", ".xlsx"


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
    """The path that `--report` names, which is no table's: the shell may have put one there."""
    if name is None:
        return None
    path = writable(name, "--report", inputs)
    if path.suffix.lower() in _TABLES:
        raise InputError(f"--report {name} is the name of a table. End it in .html.")
    return path


def present(findings: Findings, report: Path | None, as_json: bool, timed: bool = False) -> None:
    """Show the findings, and write the report if one is asked for."""
    from gpudisc.report import text

    if report is not None:
        from gpudisc.report.page.html import write_report

        with progress("report"):
            write_report(findings, report)
    if as_json:
        return show_json(text.as_data(findings))
    written = f"\n\nThe report is in {printable(str(report))}." * (report is not None)
    show(text.as_text(findings, timed) + written)
