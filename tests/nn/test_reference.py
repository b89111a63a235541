"""The signatures in docs/api.md are the real ones."""

import inspect
import operator
import re
from pathlib import Path

import pytest

import autograd
import nn
import optim

REFERENCE = (Path(__file__).parents[2] / "docs/api.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", REFERENCE, re.MULTILINE | re.DOTALL))


def spelled(function, is_method):
    """The signature without annotations or `self`, as the reference writes it."""
    found = inspect.signature(function)
    given = list(found.parameters.values())[is_method:]
    kept = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    text = str(found.replace(parameters=kept, return_annotation=found.empty))
    return re.sub(r"<class '(?:numpy\.)?(\w+)'>", r"\1", text).replace("'", '"')


def owner_of(section):
    if section == "nn.estimators":
        pytest.importorskip("sklearn")
    return eval(section, {"autograd": autograd, "nn": nn, "optim": optim})


@pytest.mark.parametrize("section", SECTIONS)
def test_signatures_are_true(section):
    owner = owner_of(section)
    first_cells = " ".join(re.findall(r"^\| (`.*?`) \|", SECTIONS[section], re.MULTILINE))
    calls = re.findall(r"`\.?([\w.]+)(\(.*?\))`", first_cells)
    assert calls
    for name, written in calls:
        function = operator.attrgetter(name)(owner)
        assert name + written == name + spelled(function, isinstance(owner, type))


@pytest.mark.parametrize("section", ["nn.init", "nn.plot", "nn.estimators", "autograd.random"])
def test_submodules_are_listed_whole(section):
    owner = owner_of(section)
    own = [n for n, x in vars(owner).items() if getattr(x, "__module__", "") == owner.__name__]
    public = getattr(owner, "__all__", [name for name in own if name[0] != "_"])
    assert [name for name in public if f"`{name}(" not in SECTIONS[section]] == []
