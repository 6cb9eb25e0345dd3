"""Every public name has a whole numpydoc docstring, and docs/api.md is what they generate."""

import dataclasses
import inspect
import re

import pytest

from docs import make_api

NAMES = make_api.exported() | make_api.results()
CLASSES = {name: kind for name, kind in NAMES.items() if inspect.isclass(kind)}
MEMBERS = {
    f"{name}.{label}": member
    for name, kind in CLASSES.items()
    for label, member in make_api.members(kind).items()
}
CALLS = {
    name: thing
    for name, thing in (NAMES | MEMBERS).items()
    if inspect.isfunction(thing) or hasattr(thing, "fit")
}


def listed(doc, section):
    return {name.strip("*\\") for entry in doc[section] for name in entry.name.split(", ")}


def test_the_page_is_up_to_date():
    current = make_api.PAGE.read_text(encoding="utf-8") == make_api.page()
    assert current, "Run python -m docs.make_api"


@pytest.mark.parametrize("name", CALLS)
def test_a_call_documents_its_parameters_its_result_and_an_example(name):
    call, doc = CALLS[name], make_api.parsed(CALLS[name])
    signature = inspect.signature(call)
    parameters = {key: each for key, each in signature.parameters.items() if key != "self"}
    assert listed(doc, "Parameters") >= set(parameters)
    assert doc["Returns"] or inspect.isclass(call) or str(signature.return_annotation) == "None"
    assert doc["Examples"]
    untyped = [
        key
        for key, each in parameters.items()
        if each.kind != each.VAR_KEYWORD and re.fullmatch(r"(typing\.)?Any", str(each.annotation))
    ]
    assert not untyped
    assert "_array_like" not in str(signature), "help() needs `from __future__ import annotations`"


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_documents_its_attributes(name):
    kind = CLASSES[name]
    documented = listed(make_api.parsed(kind), "Attributes")
    documented |= {key for key, member in make_api.members(kind).items() if inspect.getdoc(member)}
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    public = {field.name for field in fields if not field.name.startswith("_")}
    assert documented >= public | set(make_api.members(kind))


def test_a_result_that_a_call_returns_is_documented():
    returned = [
        getattr(inspect.getmodule(call), word, None)
        for call in CALLS.values()
        for word in re.findall(r"\w+", str(inspect.signature(call).return_annotation))
    ]
    kinds = [kind for kind in returned if inspect.isclass(kind)]
    names = {kind.__name__ for kind in kinds if kind.__module__.startswith("gpudisc")}
    assert {"Roc", "ClassMoments"} <= names <= set(CLASSES)
