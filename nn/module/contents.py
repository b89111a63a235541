"""Looking one level into any Python object, for the layers and tensors that it may hold."""

import enum
import functools
import gc
import os
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from types import FunctionType, MappingProxyType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from autograd import is_ours, trees
from nn.module.reading import cached, globals_read

ATOMS = {bool, int, float, str, bytes, type(None)}


class Route(enum.IntEnum):
    """How a module comes to hold something, from the plainest way to the least plain."""

    PLAIN = 0  # as an attribute, or in lists, tuples and dicts
    HELD = 1  # in another object, such as a deque, a namespace or a compiled function
    CAPTURED = 2  # by a function that uses it
    UNNAMED = 3  # in a set or an iterator, where it has no name to be saved under


def contents(thing: Any) -> tuple[Route, Iterable[tuple[Any, Any]]]:
    """Each key with its item. A mere wrapper has the key None, and adds nothing to a path."""
    if (branches := trees.branches(thing)) is not None:
        return Route.PLAIN, branches
    if isinstance(thing, np.ndarray):
        return Route.HELD, enumerate(thing.flat if thing.dtype == object else ())
    if isinstance(thing, deque | MappingProxyType):
        return Route.HELD, enumerate(thing) if isinstance(thing, deque) else thing.items()
    if isinstance(thing, FunctionType):
        return Route.CAPTURED, captured(thing).items()
    if isinstance(thing, MethodType):
        return Route.CAPTURED, [(None, thing.__self__), (None, thing.__func__)]
    if isinstance(thing, functools.partial):
        return Route.CAPTURED, [(None, thing.func), *enumerate(thing.args), *thing.keywords.items()]
    if isinstance(thing, type | ModuleType):
        return Route.HELD, ()
    if derives_from_ours(type(thing)):  # an optimizer owns its tensors; `compile` only wraps
        return Route.HELD, [(None, getattr(thing, "__wrapped__", None))]
    if isinstance(thing, set | frozenset | Iterator):
        return Route.UNNAMED, enumerate(gc.get_referents(thing))
    return Route.HELD, [*getattr(thing, "__dict__", {}).items(), *slots(thing)]


def captured(function: FunctionType) -> dict[str, Any]:
    """The outer variables and the defaults of a function, by name."""
    code, found = function.__code__, {}
    if not is_installed(code.co_filename):
        outer = function.__globals__
        found = {name: outer[name] for name in globals_read(code) if name in outer}
        found = {name: x for name, x in found.items() if not isinstance(x, FunctionType)}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        found.update((name, value) for value in gc.get_referents(cell))  # none, if it is empty
    arguments = reversed(code.co_varnames[: code.co_argcount])
    found.update(zip(arguments, reversed(function.__defaults__ or ()), strict=False))
    return found | (function.__kwdefaults__ or {})


def slots(thing: Any) -> Iterator[tuple[str, Any]]:
    """The attributes that an object keeps outside its `__dict__`."""
    for kind in type(thing).__mro__:
        if "__slots__" in vars(kind) and not is_ours(kind):
            for name, slot in vars(kind).items():
                if isinstance(slot, MemberDescriptorType) and hasattr(thing, name):
                    yield name, getattr(thing, name)


@cached
def derives_from_ours(kind: type) -> bool:
    """Whether glassgrad defines this class, or one that it inherits from."""
    return any(map(is_ours, kind.__mro__))


@cached
def is_from_library(kind: type) -> bool:
    """Whether this class belongs to an installed library, and is not a mere container."""
    if kind.__module__ in ("builtins", "types", "collections", "functools"):
        return False
    path = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return is_installed(path) and not derives_from_ours(kind)


def is_installed(path: str) -> bool:
    """Whether this source file is Python's own, or an installed library's."""
    return path.startswith(os.path.dirname(os.__file__)) or "-packages" + os.sep in path
