"""Where a command's results go. Output files are checked before the long work starts."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from gpudisc.cli.terminal import progress_bar, show, show_json
from gpudisc.errors import InputError, listed
from gpudisc.files import writable

if TYPE_CHECKING:
    from gpudisc.models.scoring import Model
    from gpudisc.report.findings import Findings

_PICTURES = ".png", ".svg", ".pdf"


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
