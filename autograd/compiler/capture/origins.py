"""Whose code a function or class is: the user's, ours, or another library's."""

import functools
import inspect
import os
import sys
from types import FunctionType, MemberDescriptorType, ModuleType
from typing import Any

from autograd.errors import OUR_PACKAGES
from autograd.tensor import Tensor

_LIBRARIES = {
    *("numpy", "scipy", "numba", "pandas", "sklearn", "matplotlib", "tqdm", "IPython"),
    *("torch", "jax", "pytest", "_pytest", "hypothesis"),
}
_MISSING = object()


def _package(thing: Any) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
    return str(name).partition(".")[0]


def is_ours(thing: Any) -> bool:
    return _package(thing) in OUR_PACKAGES


def is_users(thing: Any) -> bool:
    package = _package(thing)
    if package in sys.stdlib_module_names:  # unless it is the user's own `code.py` or `trace.py`
        path = getattr(sys.modules.get(package), "__file__", None) or ""
        return path.endswith(".py") and not path.startswith(os.path.dirname(os.__file__))
    return package not in _LIBRARIES and package not in OUR_PACKAGES


@functools.lru_cache(maxsize=256)
def names_we_use(kinds: tuple[type, ...]) -> set[str]:
    """The attributes that our own classes among these declare, set or read."""
    names: set[str] = set()
    for kind in filter(is_ours, kinds):
        names.update(vars(kind), getattr(kind, "__annotations__", ()))
        for member in vars(kind).values():
            if isinstance(member, FunctionType):
                names.update(member.__code__.co_names)
    return names


def is_plain_attribute(owner: Any, name: str) -> bool:
    """Whether reading it just fetches a stored value, and runs nobody's code."""
    if isinstance(owner, Tensor):
        return False
    found = inspect.getattr_static(owner, name, _MISSING)
    if isinstance(found, MemberDescriptorType):
        return hasattr(owner, name)
    stored = not isinstance(owner, type) and name in getattr(owner, "__dict__", ())
    return found is not _MISSING and (stored or not hasattr(type(found), "__get__"))
