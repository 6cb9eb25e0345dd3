"""docs/api.md has every public name with its exact signature, and no other name.

A heading there lists classes, and the first cells of the table below it list their members.
"""

import ast
import inspect
import re
from pathlib import Path

import pytest

import gpudisc as gd
from gpudisc.results import Result

PAGE = Path(__file__).parents[1] / "docs" / "api.md"

# What only other modules of the package use, though it has no underscore.
INTERNAL_CLASSES = {"Resampler", "PairedAucs", "PartitionedRoc"}
INTERNAL_MEMBERS = {
    "Roc": "of",
    "Confusion": "of_counts",
    "Bootstrap": "checked",
    "PairedBootstrap": "checked",
    "Projection": "schema",
    "ClassMoments": "check_usable class_covariances final pooled_covariance schema sizes summed "
    "sums without_weightless",
} | dict.fromkeys(["LDA", "QDA", "Logistic", "ProjectionPursuit"], "model_")


def documented():
    """For the package and each class: its members' parameters, or None for an attribute."""
    owners = {}
    for section in re.split(r"^(?=#+ )", PAGE.read_text(encoding="utf-8"), flags=re.M):
        cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.M))
        for name, parameters in re.findall(r"`(?:gd\.)?(\w+)(\(.*?\))?`", cells):
            for owner in section.splitlines()[0].lstrip("# ").split(", "):
                owners.setdefault(owner, {})[name] = normalised(parameters) if parameters else None
    return owners


def normalised(parameters):
    return ast.unparse(ast.parse(f"def f{parameters}: pass").body[0].args)


def parameters_of(member):
    if not callable(member) or member in (gd.InputError, gd.BackendError):
        return None
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(member).parameters.values()
        if parameter.name != "self"
    ]
    return normalised(str(inspect.Signature(bare)))


def descendants(base):
    return [each for child in base.__subclasses__() for each in [child, *descendants(child)]]


def public_classes():
    """The estimators, and every result of the modules that the public names load."""
    exported = [getattr(gd, name) for name in gd.__all__]
    engine = "gpudisc.metrics.", "gpudisc.models.", "gpudisc.projection."
    results = [kind for kind in descendants(Result) if kind.__module__.startswith(engine)]
    estimators = [each for each in exported if hasattr(each, "fit")]
    return {k.__name__: k for k in estimators + results if k.__name__ not in INTERNAL_CLASSES}


def public_members(kind):
    names = {*dir(kind), *getattr(kind, "__dataclass_fields__", ())}
    if issubclass(kind, Result):
        names.remove("to_dict")  # which the page gives once for all
    else:
        names |= learnt_in_fitting(kind)
    names -= set(INTERNAL_MEMBERS.get(kind.__name__, "").split())
    members = {name: getattr(kind, name, None) for name in names if not name.startswith("_")}
    return {name: member for name, member in members.items() if not from_scikit_learn(member)}


def learnt_in_fitting(estimator):
    import pandas as pd

    X = pd.DataFrame({"a": [0, 2, 1, 3, 1, 4, 2, 5], "b": [1, 0, 3, 2, 2, 1, 1, 4]})
    return set(vars(estimator().fit(X, [0] * 4 + [1] * 4))) - set(vars(estimator()))


def from_scikit_learn(member):
    return inspect.isfunction(member) and member.__module__.startswith("sklearn.")


def test_the_page_has_the_package_s_names_and_signatures():
    expected = {name: parameters_of(getattr(gd, name)) for name in gd.__all__}
    assert documented()["The package"] == expected


def test_the_page_has_every_estimator_and_result():
    assert set(documented()) == {"The package", *public_classes()}


@pytest.mark.parametrize("name", sorted(set(documented()) - {"The package"}))
def test_the_page_has_a_class_s_members_and_signatures(name):
    members = public_members(public_classes()[name])
    assert documented()[name] == {key: parameters_of(member) for key, member in members.items()}
