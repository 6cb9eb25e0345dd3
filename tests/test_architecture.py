"""The rules that keep the package easy to find one's way in."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gpudisc as gd

PACKAGE = Path(gd.__file__).parent
MODULES = sorted(PACKAGE.rglob("*.py"))

# A folder imports only from its own and lower levels. Files at the top are level 0.
LEVELS = {
    "inputs": 1,
    "backends": 2,
    "models": 3,
    "metrics": 4,
    "projection": 4,
    "validation": 5,
    "tables": 5,
    "bench": 5,
    "monitoring": 6,
    "report": 7,
    "workflows": 8,
    "distributed": 9,
    "cli": 10,
}


def folder(path):
    return path.relative_to(PACKAGE).parts[0]


def imports(node, lazy=False):
    """(module, whether inside a function) for each import that runs."""
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.Import):
        yield from ((alias.name, lazy) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "imports are absolute"
        yield from ((f"{node.module}.{alias.name}", lazy) for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imports(child, lazy or isinstance(node, ast.FunctionDef))


def test_imports_point_one_way():
    upward = []
    for path in MODULES:
        if path.name == "__main__.py":
            continue
        own = LEVELS[folder(path)] if path.parent != PACKAGE else 0
        for module, lazy in imports(ast.parse(path.read_text(encoding="utf-8"))):
            top, target, *_ = [*module.split("."), ""]
            if top != "gpudisc" or target == folder(path) or target not in LEVELS:
                continue
            # A result's plot(), and a call that is given a Dask collection or client.
            on_demand = lazy and target in ("report", "distributed")
            if LEVELS[target] >= own and not on_demand:
                upward.append(f"{path.relative_to(PACKAGE)} imports {module}")
    assert not upward, "\n".join(upward)


def test_only_the_backends_know_one_backend_from_another():
    known = tuple(f"gpudisc.backends.{name}." for name in ("numpy", "numba", "cupy"))
    for path in MODULES:
        if folder(path) not in ("backends", "bench"):
            text = path.read_text(encoding="utf-8")
            assert not [m for m, _ in imports(ast.parse(text)) if m.startswith(known)], path
            assert not re.search(r"backend [=!]= .(numpy|numba|cupy)", text), path


@pytest.mark.parametrize(
    ("libraries", "home"),
    [({"dask", "distributed"}, "distributed"), ({"typer", "click", "rich"}, "cli")],
    ids=["Dask", "terminal"],
)
def test_a_library_is_imported_by_one_folder_alone(libraries, home):
    for path in MODULES:
        used = {m.split(".")[0] for m, _ in imports(ast.parse(path.read_text(encoding="utf-8")))}
        assert folder(path) == home or not used & libraries, path


def test_no_module_shares_a_name_with_a_public_function():
    assert not {path.stem for path in PACKAGE.iterdir()} & set(gd.__all__)
    assert all(callable(getattr(gd, name)) for name in gd.__all__)


@pytest.mark.parametrize(
    "code",
    ["pass", "print(gd.roc([0, 0, 0, 1, 1, 1], [1, 2, 4, 3, 5, 6]).delong())"],
    ids=["import", "small interval"],
)
def test_light_work_loads_nothing_heavy(code):
    script = f"import sys, gpudisc as gd; {code}; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    heavy = {"scipy", "numba", "sklearn", "pandas", "pyarrow", "matplotlib", "cupy", "dask"}
    assert not heavy & set(run.stdout.split())
