"""Notes the Python values that a trace depended on, and checks quickly that they still hold.

Starting from the function, it follows the values that the code names, and the whole of any layer,
optimizer or container among them. Other people's libraries are taken not to change.
"""

import functools
import inspect
import operator
import random
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from types import (
    BuiltinMethodType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from autograd.compiler.naming import Mention, mentions
from autograd.errors import OUR_PACKAGES, CompileError
from autograd.tensor import Tensor

MOST_VALUES = 200_000
_VALUES = (int, float, complex, str, bytes, type(None), np.generic)
_LIBRARIES = sys.stdlib_module_names | {
    *("numpy", "scipy", "numba", "pandas", "sklearn", "matplotlib", "tqdm", "IPython"),
    *("torch", "jax", "pytest", "_pytest", "hypothesis"),
}
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_ADDING = {"append", "appendleft", "extend", "add"}  # these put into a container, and read nothing
_LAYOUT = {"shape", "ndim", "size", "dtype"}
_MISSING = object()


def _package(thing: Any) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
    return str(name).partition(".")[0]


def _is_users(thing: Any) -> bool:
    return _package(thing) not in _LIBRARIES and _package(thing) not in OUR_PACKAGES


def _same(now: Any, then: Any) -> bool:
    if now is then:
        return True
    return type(now) is type(then) and isinstance(then, _VALUES) and repr(now) == repr(then)


def _same_items(now: Any, then: list[Any]) -> bool:
    return len(now) == len(then) and (
        all(map(operator.is_, now, then)) or all(map(_same, now, then))
    )


def _contents(array: Any) -> tuple[Any, ...]:
    array = np.asarray(array)
    return array.shape, array.dtype, array.tolist() if array.dtype.hasobject else array.tobytes()


class Guard:
    """`holds()` says whether everything that was noted is unchanged."""

    holds: Callable[[], bool]

    def __init__(self, roots: list[Any]) -> None:
        self.generators: list[Any] = []
        self._scope: dict[str, Any] = {"same": _same, "items": _same_items, "contents": _contents}
        self._checks: dict[str, str | None] = {}  # each test, and the name of a number it tests
        self._read: set[Any] = set()  # the names of variables, attributes and keys
        self._seen: dict[int, Any] = {}
        self._unnamed: dict[str, list[Any]] = defaultdict(list)  # attributes that no code reads yet
        self._queue = deque(roots)
        while self._queue:
            self._visit(self._queue.popleft())
            if len(self._checks) + len(self._queue) > MOST_VALUES:
                raise CompileError(
                    f"the function names more than {MOST_VALUES:,} Python values, which would all "
                    "be checked on every call. Hold such data in a tensor, or pass it as an array"
                )

    def drop_what_changed(self) -> list[str]:
        """Forget what the function itself changed. Name the numbers among it that it reads."""
        changed = (
            []
            if self._compile(self._checks)()
            else [test for test in self._checks if not self._compile([test])()]
        )
        names = [self._checks.pop(test) for test in changed]
        self.holds = self._compile(self._checks)
        return [str(name) for name in names if name is not None and name in self._read]

    def _compile(self, tests: Any) -> Callable[[], bool]:
        body = "".join(f"\n  if not ({test}): return False" for test in tests)
        source = f"def holds():\n try:{body}\n  return True\n except Exception: return False"
        exec(source, self._scope)
        return self._scope["holds"]  # type: ignore[no-any-return]

    def _name(self, thing: Any) -> str:
        self._scope[f"_{id(thing)}"] = thing
        return f"_{id(thing)}"

    def _expect(self, place: str, value: Any, name: Any = None) -> None:
        test = f"{place} is {self._name(value)}"
        if isinstance(value, _VALUES):
            test += f" or same({place}, {self._name(value)})"
        self._checks[test] = name if isinstance(value, int | float | np.number) else None

    def _key(self, key: Any) -> str:
        return repr(key) if type(key) in (str, int) else self._name(key)

    def _visit(self, thing: Any) -> None:
        if isinstance(thing, (*_VALUES, Tensor)) or id(thing) in self._seen:
            return
        self._seen[id(thing)] = thing
        name = self._name(thing)
        if isinstance(thing, FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, MethodType):
            self._queue += [thing.__func__, thing.__self__]
        elif isinstance(thing, BuiltinMethodType):
            self._queue.append(thing.__self__)
        elif isinstance(thing, functools.partial):
            self._queue += [thing.func, thing.args, thing.keywords]
        elif isinstance(thing, property | staticmethod | classmethod):
            self._queue.append(thing.fget if isinstance(thing, property) else thing.__func__)
        elif isinstance(thing, Mapping):
            self._checks[f"len({name}) == {len(thing)}"] = None
            for key, value in thing.items():
                self._expect(f"{name}[{self._key(key)}]", value, key)
            self._queue += thing.values()
        elif isinstance(thing, tuple | frozenset):
            self._queue += thing
        elif isinstance(thing, list) and len(thing) <= 16:  # spelled out, it is quicker
            self._checks[f"len({name}) == {len(thing)}"] = None
            for index, item in enumerate(thing):
                self._expect(f"{name}[{index}]", item)
            self._queue += thing
        elif isinstance(thing, list | set | deque):
            self._checks[f"items({name}, {self._name(list(thing))})"] = None
            self._queue += thing
        elif isinstance(thing, _GENERATORS):
            self.generators.append(thing)
        elif hasattr(type(thing), "__array__"):
            self._checks[f"contents({name}) == {self._name(_contents(thing))}"] = None
        elif inspect.getattr_static(thing, "__wrapped__", None) is not None:
            self._queue.append(thing.__wrapped__)
        elif not isinstance(thing, type | ModuleType) or _is_users(thing):
            self._visit_object(thing)

    def _visit_function(self, function: FunctionType) -> None:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        self._queue += [function.__defaults__, function.__kwdefaults__]
        found, attributes = mentions(function.__code__)
        users = _is_users(function)
        if users:
            self._note_read(attributes)
        for mention in found:
            if mention.is_global and users and mention.variable in function.__globals__:
                self._follow(f"{self._name(function.__globals__)}[{mention.variable!r}]", mention)
            elif not mention.is_global and mention.variable in cells:
                self._follow(f"{self._name(cells[mention.variable])}.cell_contents", mention)
            elif users and mention.variable in ("getattr", "vars"):  # any attribute may be read
                self._note_read({"*", *self._unnamed})

    def _note_read(self, names: Any) -> None:
        self._read.update(names)
        for name in names:
            for owner in self._unnamed.pop(name, ()):
                self._visit_attribute(owner, name)

    def _follow(self, place: str, mention: Mention) -> None:
        """Go as far along the mention as plain look-ups reach, and note what is there."""
        try:
            value = eval(place, self._scope)
        except ValueError:  # a closure variable that has no value yet
            return
        name, whole = mention.variable, True
        for is_attribute, key in mention.path:
            if is_attribute and (
                _is_plain_attribute(value, key)
                or (key in _LAYOUT and isinstance(value, np.ndarray))
            ):
                place, value, name = f"{place}.{key}", getattr(value, key), key
            elif not is_attribute and _has_key(value, key):
                place, value, name = f"{place}[{self._key(key)}]", value[key], key
            else:
                adding = key in _ADDING and isinstance(value, list | set | deque)
                whole = not (adding or mention.only_changed)
                break
        if mention.only_changed and isinstance(value, _VALUES):
            return
        if not mention.only_changed:
            self._read.add(name)
        if isinstance(value, tuple) and name == "shape":
            self._checks[f"{place} == {value}"] = None
        else:
            self._expect(place, value, name)
        if whole:
            self._queue.append(value)

    def _visit_object(self, thing: Any) -> None:
        kinds = thing.__mro__ if isinstance(thing, type) else type(thing).__mro__
        ours = any(_package(kind) in OUR_PACKAGES for kind in kinds)
        own = [kind for kind in kinds if _is_users(kind)]
        holder = (
            isinstance(thing, SimpleNamespace | ModuleType) or type(thing).__name__ == "Namespace"
        )
        if not (ours or own or holder):
            return
        fields = getattr(thing, "__dict__", {})
        names = {name for kind in own for name in vars(kind)}
        names |= {name for kind in kinds for name in getattr(kind, "__slots__", ())}
        if ours and not isinstance(thing, type):  # our own code may read any of its attributes
            self._queue.append(fields)
            names -= set(fields)
        else:
            names |= set(fields)
        for name in names:
            special = name.startswith("__")
            if special and not isinstance(inspect.getattr_static(thing, name, None), FunctionType):
                continue
            if ours or special or name in self._read or "*" in self._read:
                self._visit_attribute(thing, name)
            else:
                self._unnamed[name].append(thing)

    def _visit_attribute(self, owner: Any, name: str) -> None:
        if name.isidentifier() and _is_plain_attribute(owner, name):
            self._expect(f"{self._name(owner)}.{name}", getattr(owner, name), name)
            self._queue.append(getattr(owner, name))
            return
        for kind in type(owner).__mro__:  # a method or a property, and those that it overrides
            if _is_users(kind) and name in vars(kind):
                self._expect(f"{self._name(vars(kind))}[{name!r}]", vars(kind)[name])
                self._queue.append(vars(kind)[name])
        self._queue.append(inspect.getattr_static(owner, name, None))


def _is_plain_attribute(owner: Any, name: str) -> bool:
    """Whether reading it just fetches a stored value, and runs no code."""
    if isinstance(owner, Tensor):
        return False
    found = inspect.getattr_static(owner, name, _MISSING)
    if isinstance(found, MemberDescriptorType):
        return hasattr(owner, name)
    stored = not isinstance(owner, type) and name in getattr(owner, "__dict__", ())
    return found is not _MISSING and (stored or not hasattr(type(found), "__get__"))


def _has_key(container: Any, key: Any) -> bool:
    if isinstance(container, list | tuple):
        return type(key) is int and -len(container) <= key < len(container)
    return isinstance(container, Mapping) and key in container
