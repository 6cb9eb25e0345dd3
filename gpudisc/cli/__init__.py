"""The command line.

A command is a module with a function `command`, whose docstring is its help, and a list
`EXAMPLES`. The function parses its options, calls a job in `gpudisc.workflows` and shows the
result. It imports the job inside its body, so that `--help` stays quick. Its name goes in
`COMMANDS`. options.py has the options that commands share, and terminal.py all that is shown.
"""

import gc
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

import gpudisc
from gpudisc.cli.terminal import explained

COMMANDS = ["demo", "evaluate", "fit", "score", "roc", "monitor", "project", "bench", "info"]

_EXAMPLES = [
    "gpudisc demo",
    "gpudisc evaluate loans.csv --target default --report report.html",
    "gpudisc evaluate --help",
]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"gpudisc {gpudisc.__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Discriminant analysis and ROC statistics for millions of rows, on CPU and GPU."""


class _Command(TyperCommand):
    """Refuses a backend that cannot run, and a repeated option, which Typer would drop."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            is_flag = getattr(option, "is_flag", False)
            if given.count(option) > 1 and not (option.multiple or is_flag):
                ctx.fail(f"{option.opts[0]} takes one value, and is repeated. Give it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        from gpudisc.backends.choice import load
        from gpudisc.threads import thread_count

        thread_count()  # refuses a mistyped GPUDISC_THREADS
        if ctx.params.get("backend", "auto") != "auto" and not ctx.params.get("scheduler"):
            load(ctx.params["backend"])  # workers may have a backend that is missing here
        return super().invoke(ctx)


def _epilog(examples: Sequence[str]) -> str:
    return "\n".join(["\b", "Examples:", *examples])  # \b keeps the lines from being wrapped


def application() -> Any:
    """The commands, ready to parse arguments."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback(epilog=_epilog(_EXAMPLES))(_top)
    for name in COMMANDS:
        module = import_module(f"gpudisc.cli.{name}")
        summary = (module.command.__doc__ or "").partition("\n")[0]
        epilog = _epilog(module.EXAMPLES)
        app.command(name, cls=_Command, short_help=summary, epilog=epilog)(module.command)
    return typer.main.get_command(app)


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and give its exit status."""
    try:
        with explained():
            application().main(list(arguments), "gpudisc", obj=shlex.join(["gpudisc", *arguments]))
    except SystemExit as end:
        return int(end.code or 0)
    return 0


def main() -> NoReturn:
    """The entry point of the `gpudisc` program."""
    # These signals raise an exception, so that half-written files are removed.
    for ending in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(ending) is not signal.SIG_IGN:  # as under nohup
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    for stream in sys.stdout, sys.stderr:
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # The garbage collector would spend a fifth of a second on Numba's objects, at load and exit.
    gc.set_threshold(100_000)
    if status := run(sys.argv[1:]):
        # Arrow may still be reading ahead through a Python decoder, and would crash or hang an
        # orderly exit. Output is flushed and drafts are removed by now.
        os._exit(status)
    gc.freeze()
    sys.exit(0)
