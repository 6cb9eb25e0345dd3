"""Run the benchmarks, and print our time beside each peer's and each target.

    python -m benchmarks [SECTION ...] [--only TEXT] [--json PATH] [--markdown] [--scale SHARE]
    python -m benchmarks --publish [SECTION ...] [--only TEXT] [--json PATH] [--markdown]
    python -m benchmarks --load PATH [PATH ...] [--markdown]

The exit status is 1 if a benchmark failed or its answers disagreed, and 0 if a target was
only missed. Each section is a file for pytest-benchmark, such as benchmarks/test_targets.py.
"""

import argparse
import compileall
import json
import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).parent
SECTIONS = {
    "targets": "the CPU's targets for speed, memory and start-up",
    "many_curves": "groups, columns and paired tests in one call, and growth to 50 million rows",
    "many_fits": "cross-validation, optimism and permutations, beside scikit-learn and MNE",
    "monitoring": "the monitor command with its report, beside roc --by",
    "backends": "each primitive and workload on every backend",
    "shapes": "shapes and types that nothing was tuned to",
    "threads": "the gain from threads, and the serial share",
    "first_call": "whole processes that start with no compiled kernels",
    "gpu": "the GPU's targets",
    "dask": "a local cluster: data four times its memory, and the gain from a second worker",
    "sweep": "every public function, method and command at three sizes",
}
PACKAGES = "numpy numba scipy scikit-learn scikit-learn-intelex rapidstats torchmetrics mne"


class Gatherer:
    """A pytest plugin that keeps each benchmark's row, and saves the run after each."""

    def __init__(self, run, path, only):
        self.run, self.path, self.only = run, path, only or [""]

    def pytest_collection_modifyitems(self, items):
        def name(item):  # pytest spells × as an escape
            return item.name.encode().decode("unicode_escape").lower()

        items[:] = [item for item in items if any(text.lower() in name(item) for text in self.only)]

    def pytest_runtest_makereport(self, item, call):
        from benchmarks import ceilings, tables

        error = call.excinfo
        if error and error.typename == "Skipped":
            self.run["skipped"] = [*dict.fromkeys([*self.run["skipped"], str(error.value)])]
        elif error or (call.when == "call" and hasattr(item, "row")):
            row = getattr(item, "row", {"name": item.name, "unit": "s", "against": []})
            row = row | {"section": item.path.stem.removeprefix("test_"), "spent": call.duration}
            if error:
                row["error"] = " ".join(error.exconly().split())[:400]
            self.run["rows"].append(row)
            self.run["ceilings"] = ceilings.MEASURED
            cells = [cell for line in tables.lines(row) for cell in line if cell]
            print(f"[{call.duration:5.1f} s]", *cells, sep="  ", file=sys.stderr, flush=True)
            self.save()

    def save(self):
        if self.path:
            self.path.write_text(json.dumps(self.run, indent=1))


def _arguments():
    sections = "\n".join(f"  {name:<10}{text}" for name, text in SECTIONS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"sections:\n{sections}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="by default, targets")
    parser.add_argument("--only", action="append", metavar="TEXT", help="the cases so named")
    parser.add_argument("--json", type=Path, metavar="PATH", help="also save the run here")
    parser.add_argument("--markdown", action="store_true", help="print Markdown tables")
    parser.add_argument("--scale", type=float, default=1, help="a share of the rows, for a trial")
    parser.add_argument(
        "--publish", action="store_true", help="the lowest of three runs, with fresh peers"
    )
    parser.add_argument("--load", type=Path, nargs="+", metavar="PATH", help="print saved runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - {*SECTIONS, "all"}:
        parser.error(f"no section {unknown.pop()}: the choices are {', '.join(SECTIONS)} and all")
    sections = arguments.sections or ["targets"]
    arguments.sections = list(SECTIONS) if "all" in sections else sections
    return arguments


def _versions():
    versions = {"Python": sys.version.split()[0]}
    for name in PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _run(arguments):
    import pytest

    from gpudisc.bench.timing import hardware

    # As installing does, and did for the peers. New processes may not be allowed to write bytecode.
    compileall.compile_dir(HERE.with_name("gpudisc"), quiet=2)
    run = {
        "command": shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]]),
        **{"hardware": hardware(), "versions": _versions(), "scale": arguments.scale},
        **{"ceilings": {}, "rows": [], "skipped": []},
    }
    gatherer = Gatherer(run, arguments.json, arguments.only)
    gatherer.save()
    files = [str(HERE / f"test_{section}.py") for section in arguments.sections]
    quiet = ["-q", "-s", "-rN", "--tb=short", "--disable-warnings", "--benchmark-quiet"]
    with redirect_stdout(sys.stderr):
        status = pytest.main([*files, *quiet, "-p", "no:cacheprovider"], [gatherer])
    gatherer.save()
    return run, status


def _lowest_of_three(arguments):
    """Three runs in new processes. Each row is from the run in which its worst ratio is lowest."""
    from benchmarks.measuring import FRESH_PEERS

    chosen = [*arguments.sections, f"--scale={arguments.scale}"]
    chosen += [f"--only={text}" for text in arguments.only or ()]
    runs, status, how = [], 0, {"env": os.environ | {FRESH_PEERS: "1"}, "stdout": sys.stderr}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.json")
        for _ in range(3):
            command = sys.executable, "-m", "benchmarks", *chosen, "--json", path
            status |= subprocess.run(command, **how).returncode
            runs.append(json.loads(path.read_text()))

    def worst(row):
        return min((entry["ratio"] for entry in row["against"] if "ratio" in entry), default=0)

    rows = [min(same, key=worst) for same in zip(*(run["rows"] for run in runs), strict=True)]
    run = runs[0] | {
        "rows": rows,
        "command": shlex.join(["python", "-m", "benchmarks", *sys.argv[1:]]),
    }
    if arguments.json:
        arguments.json.write_text(json.dumps(run, indent=1))
    return run, status


def main():
    arguments = _arguments()
    # Before NumPy is imported, and for the peers too: these hold OpenBLAS to older instructions.
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
    if "gpu" in arguments.sections:
        os.environ["SCIPY_ARRAY_API"] = "1"  # which scikit-learn needs to take CuPy arrays
    os.environ["GPUDISC_BENCH_SCALE"] = str(arguments.scale)
    from benchmarks.tables import render

    if arguments.load:
        runs, status = [json.loads(path.read_text()) for path in arguments.load], 0
    else:
        *runs, status = (_lowest_of_three if arguments.publish else _run)(arguments)
    print("\n\n".join(render(run, arguments.markdown) for run in runs))
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(main())
