"""Write docs/api.md from the docstrings: `python -m docs.make_api`."""

import inspect
import pkgutil
import re
from collections import Counter
from functools import cached_property
from importlib import import_module
from pathlib import Path

from numpydoc.docscrape import NumpyDocString

import gpudisc as gd
from gpudisc.results import Result

PAGE = Path(__file__).with_name("api.md")
SHARED = 4  # A parameter that this many calls describe in the same words is listed once.

INTRODUCTION = """\
# API reference

Every public name after `import gpudisc as gd`. This page is generated from the docstrings by
`python -m docs.make_api`, and `help()` shows them whole, with each method's parameters and an
example. The commands are in [The command line](command-line.md).
"""
RESULTS = """\
## Results

Calls return these; you do not construct them. Each is frozen, prints, pickles, and has `to_dict()`,
which gives plain Python data. [Statistics](statistics.md) defines the numbers.
"""


def exported():
    """The names of `gd`, with what they stand for."""
    return {name: getattr(gd, name) for name in sorted(gd.__all__, key=str.lower)}


def results():
    """The result classes that users receive, which are those whose docstring has an example."""
    for module in pkgutil.walk_packages(gd.__path__, "gpudisc."):
        if module.name.split(".")[1] in (
            "metrics",
            "models",
            "monitoring",
            "projection",
            "workflows",
        ):
            import_module(module.name)

    def descendants(base):
        return [each for child in base.__subclasses__() for each in [child, *descendants(child)]]

    found = {kind.__name__: kind for kind in descendants(Result) if ">>>" in (kind.__doc__ or "")}
    return dict(sorted(found.items()))


def members(kind):
    """A class's public methods and properties, without those of other libraries and `to_dict`."""
    found = {}
    for owner in kind.__mro__:
        if owner.__module__.startswith("gpudisc."):
            for name, member in vars(owner).items():
                wanted = inspect.isfunction(member) or isinstance(
                    member, property | cached_property
                )
                if wanted and not name.startswith(("_", "set_")) and name != "to_dict":
                    found.setdefault(name, getattr(kind, name))
    return found


def parsed(thing):
    return NumpyDocString(inspect.getdoc(thing) or "")


def signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`".replace("'", '"')


def prose(lines):
    return re.sub(r"\s+", " ", " ".join(lines)).replace("``", "`").replace("|", r"\|").strip()


def row(entry):
    kind = f" ({prose([entry.type])})" if entry.type else ""
    return f"| `{entry.name.replace(', ', '`, `')}`{kind} | {prose(entry.desc)} |"


def table(heading, rows):
    return "\n".join([f"| {heading} | meaning |", "|---|---|", *rows]) + "\n" if rows else ""


def section(name, thing, call, shared):
    doc = parsed(thing)
    parts = [f"### {name}\n", call and f"{call}\n", prose(doc["Summary"]) + "\n"]
    parts.append(table("parameter", [r for r in map(row, doc["Parameters"]) if r not in shared]))
    parts += [
        f"Returns {prose([each.type])}. {prose(each.desc)}".strip() + "\n"
        for each in doc["Returns"]
    ]
    if inspect.isclass(thing):
        rows = [row(each) for each in doc["Attributes"]]
        listed = {name for each in doc["Attributes"] for name in each.name.split(", ")}
        for label, member in members(thing).items():
            if label not in listed:
                shown = signature(label, member) if callable(member) else f"`{label}`"
                rows.append(f"| {shown} | {prose(parsed(member)['Summary'])} |")
        parts.append(table("member", rows))
    return "\n".join(filter(None, parts))


def page():
    """The text of the page."""
    names = exported()
    uses = Counter(row(each) for thing in names.values() for each in parsed(thing)["Parameters"])
    shared = [text for text, count in uses.items() if count >= SHARED]
    parts = [INTRODUCTION, "## Parameters that many calls share\n", table("parameter", shared)]
    parts.append("## Functions, estimators and errors\n")
    for name, thing in names.items():
        is_error = inspect.isclass(thing) and issubclass(thing, Exception)
        call = "" if is_error else signature(f"gd.{name}", thing)
        parts.append(section(f"gd.{name}", thing, call, shared))
    parts += [RESULTS, *(section(name, kind, "", shared) for name, kind in results().items())]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
