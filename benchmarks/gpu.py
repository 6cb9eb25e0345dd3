"""Prove and time the CUDA backend on this machine's GPU, from the source tree.

    python -m benchmarks.gpu FOLDER [STEP ...]

The steps are tests, memcheck, racecheck, benchmarks and bench; by default, all of them. Their
logs go to FOLDER, with the outcome and every figure in FOLDER/results.json.
"""

import json
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from gpudisc.backends.choice import load

ROOT = Path(__file__).parents[1]
PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:benchmark"]
TESTED = [f"tests/{name}" for name in ("backends", "models", "metrics", "projection", "cuda")]
EVERY_KERNEL = "tests/cuda/test_every_kernel.py::test_on_the_card"


def commands(figures):
    """Each step's command line; the benchmarks save their figures in `figures`."""
    chosen = "(cupy or gpu)" + ("" if find_spec("polars") else " and not polars")
    workers = ["-n", str(min(12, os.cpu_count()))] if find_spec("xdist") else []
    sanitizer = ["compute-sanitizer", "--error-exitcode=1", "--tool"]
    module = [sys.executable, "-m"]
    return {
        "tests": [*PYTEST, *workers, "--backend", "cupy", "-k", chosen, *TESTED],
        "memcheck": [*sanitizer, "memcheck", *PYTEST, EVERY_KERNEL],
        "racecheck": [*sanitizer, "racecheck", *PYTEST, EVERY_KERNEL],
        "benchmarks": [*module, "benchmarks", "gpu", "threads", "--json", str(figures)],
        "bench": [*module, "gpudisc", "bench", "--json"],
    }


def main(folder, *steps):
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    figures = folder / "benchmarks.json"
    known = commands(figures)
    results = {"card": load("cupy").describe(), "steps": {}}
    for step in steps or known:
        start = time.perf_counter()
        run = subprocess.run(known[step], cwd=ROOT, capture_output=True, text=True)
        (folder / f"{step}.log").write_text(run.stderr + run.stdout)
        outcome = {"passed": run.returncode == 0, "seconds": round(time.perf_counter() - start)}
        if step == "bench":
            results[step] = json.loads(run.stdout or "null")
        elif step == "benchmarks":
            results[step] = json.loads(figures.read_text())
        else:
            outcome["summary"] = run.stdout.splitlines()[-2:]
        results["steps"][step] = outcome
        (folder / "results.json").write_text(json.dumps(results, indent=1))
        print(step, outcome, flush=True)
    return int(not all(outcome["passed"] for outcome in results["steps"].values()))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
