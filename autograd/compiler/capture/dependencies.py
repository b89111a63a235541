"""Finds the Python values that a function depends on, and notes them in a guard.

Starting from the function, it follows the values that the code names, and whatever it could reach
from a layer, an optimizer or a container among them. Other people's libraries are taken not to
change.
"""

import functools
import inspect
import random
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from autograd.compiler.capture.guards import VALUES, Guard, contents
from autograd.compiler.capture.naming import ADDING, Mention, mentions
from autograd.compiler.capture.origins import is_ours, is_plain_attribute, is_users, names_we_use
from autograd.errors import CompileError
from autograd.tensor import Tensor
from autograd.updater import Updater

MOST_VALUES = 200_000
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_LAYOUT = {"shape", "ndim", "size", "dtype"}
_READ_ANY_ATTRIBUTE = {"getattr", "hasattr", "vars", "__dict__", "asdict"}


class Dependencies:
    def __init__(self, roots: list[Any]) -> None:
        self.guard = Guard()
        self.generators: list[Any] = []
        self.has_iterator = False
        self.read: set[Any] = set()  # the variables, attributes and keys that users' code reads
        self.identities: set[int] = set()  # of the tensors met, and any integer keys
        self._seen: set[int] = set()
        self._unread: dict[str, list[Any]] = defaultdict(list)  # attributes no code has read yet
        self._queue = deque(roots)
        while self._queue:
            self._visit(self._queue.popleft())
            if len(self.guard.tests) + len(self._queue) > MOST_VALUES:
                raise CompileError(
                    f"the function names more than {MOST_VALUES:,} Python values, which would all "
                    "be checked on every call. Hold such data in a tensor, or pass it as an array"
                )

    def _visit(self, thing: Any) -> None:
        if isinstance(thing, Tensor):
            self.identities.add(id(thing))
        if isinstance(thing, (*VALUES, Tensor, Updater)) or id(thing) in self._seen:
            return
        self._seen.add(id(thing))
        name = self.guard.name(thing)
        if isinstance(thing, FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, MethodType):
            self._queue += [thing.__func__, thing.__self__]
        elif isinstance(thing, BuiltinMethodType):
            self._queue.append(thing.__self__)
        elif isinstance(thing, functools.partial):
            self._queue += [thing.func, thing.args, thing.keywords]
        elif isinstance(thing, property):
            self._queue.append(thing.fget)
        elif isinstance(thing, Mapping | list | set | deque | tuple | frozenset):
            self._visit_container(thing, name)
        elif isinstance(thing, _GENERATORS):
            self.generators.append(thing)
        elif hasattr(type(thing), "__array__"):
            self.guard.require(f"contents({name}) == {self.guard.name(contents(thing))}")
        elif not isinstance(thing, type | ModuleType) or is_users(thing):
            self.has_iterator |= isinstance(thing, Iterator)
            wraps = is_plain_attribute(thing, "__wrapped__")
            if wraps:
                self._queue.append(thing.__wrapped__)
            if not wraps or is_users(type(thing)):
                self._visit_object(thing)

    def _visit_container(self, thing: Any, name: str) -> None:
        if isinstance(thing, Mapping) or (isinstance(thing, list) and len(thing) <= 16):
            if isinstance(thing, Mapping):
                self.guard.require(f"items({name}, {self.guard.name(list(thing))})")  # its keys
            else:
                self.guard.require(f"len({name}) == {len(thing)}")
            for key, value in thing.items() if isinstance(thing, Mapping) else enumerate(thing):
                self.identities.add(key if type(key) is int else id(key))
                self.guard.expect(f"{name}[{self._key(key)}]", value, key)
                self._queue.append(value)
            return
        if not isinstance(thing, tuple | frozenset):
            self.guard.require(f"items({name}, {self.guard.name(list(thing))})")
        self._queue += thing

    def _key(self, key: Any) -> str:
        return repr(key) if type(key) in (str, int) else self.guard.name(key)

    def _visit_function(self, function: FunctionType) -> None:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        self._queue += [function.__defaults__, function.__kwdefaults__]
        found, attributes, imports = mentions(function.__code__)
        users, namespace = is_users(function), self.guard.name(function.__globals__)
        if users:
            self._note_read(attributes)
            self._queue += map(sys.modules.get, imports)
        for mention in found:
            variable = mention.variable
            if not mention.is_global and variable in cells:
                self._follow(f"{self.guard.name(cells[variable])}.cell_contents", mention)
            elif mention.is_global and users and variable in function.__globals__:
                self._follow(f"{namespace}[{variable!r}]", mention)
            elif mention.is_global and users:  # a builtin, until a global of that name hides it
                self.guard.require(f"{variable!r} not in {namespace}")
                self._note_read({variable})

    def _note_read(self, names: Iterable[str]) -> None:
        self.read.update(names)
        for name in list(self._unread) if self.read & _READ_ANY_ATTRIBUTE else names:
            for owner in self._unread.pop(name, ()):
                self._visit_attribute(owner, name)

    def _follow(self, place: str, mention: Mention) -> None:
        """Go as far along the mention as plain look-ups reach, and note what is there."""
        try:
            value = eval(place, self.guard.scope)
        except ValueError:  # a closure variable that has no value yet
            return
        label, whole = mention.variable, True
        for is_attribute, key in mention.path:
            is_layout = key in _LAYOUT and isinstance(value, np.ndarray)
            if is_attribute and (is_layout or is_plain_attribute(value, key)):
                place, value, label = f"{place}.{key}", getattr(value, key), key
            elif not is_attribute and _has_key(value, key):
                place, value, label = f"{place}[{self._key(key)}]", value[key], key
            else:
                adding = key in ADDING and isinstance(value, list | set | deque)
                whole = not (adding or mention.only_changed)
                break
        if not mention.only_changed:
            self.read.add(label)
        self.guard.expect(place, value, label)
        if whole or isinstance(value, Tensor):
            self._queue.append(value)

    def _visit_object(self, thing: Any) -> None:
        kinds = thing.__mro__ if isinstance(thing, type) else type(thing).__mro__
        ours, own = any(map(is_ours, kinds)), list(filter(is_users, kinds))
        holder = isinstance(thing, SimpleNamespace | ModuleType) or kinds[0].__name__ == "Namespace"
        if not (ours or own or holder):
            return
        fields = getattr(thing, "__dict__", {})
        names = {*fields, *[name for kind in own for name in vars(kind)]}
        names |= {name for kind in kinds for name in getattr(kind, "__slots__", ())}
        if ours:  # a layer that is added has parameters
            self._visit_attribute(thing, "__dict__")
        else:
            self._unread["__dict__"].append(thing)
        for name in names:
            value = inspect.getattr_static(thing, name, None)
            is_method = isinstance(value, FunctionType)
            if name.startswith("__") and not is_method:
                continue
            used_by_us = ours and (
                is_method or name in names_we_use(kinds) or _is_model_part(value)
            )
            if used_by_us or name.startswith("__"):
                self._visit_attribute(thing, name)
            else:
                self._unread[name].append(thing)
        self._note_read(names & self.read)

    def _visit_attribute(self, owner: Any, name: str) -> None:
        guard = self.guard
        if name == "__dict__":
            fields = getattr(owner, "__dict__", {})
            guard.require(f"len({guard.name(fields)}) == {len(fields)}")
        elif name.isidentifier() and is_plain_attribute(owner, name):
            guard.expect(f"{guard.name(owner)}.{name}", getattr(owner, name), name)
            self._queue.append(getattr(owner, name))
        else:  # a method or a property, and those that it overrides
            for kind in filter(is_users, type(owner).__mro__):
                if name in vars(kind):
                    guard.expect(f"{guard.name(kind)}.__dict__[{name!r}]", vars(kind)[name])
                    self._queue.append(vars(kind)[name])
            self._queue.append(inspect.getattr_static(owner, name, None))


def _is_model_part(value: Any, depth: int = 3) -> bool:
    """Whether `parameters()` could find something in this attribute, though no code names it."""
    if isinstance(value, list | tuple | dict):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and any(_is_model_part(item, depth - 1) for item in items)
    return not (isinstance(value, VALUES) or type(value) is Tensor) and any(
        map(is_ours, type(value).__mro__)
    )


def _has_key(container: Any, key: Any) -> bool:
    if isinstance(container, list | tuple):
        return type(key) is int and -len(container) <= key < len(container)
    return isinstance(container, Mapping) and key in container
