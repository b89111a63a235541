"""Deciding whether a training step is safe to compile.

A compiled step repeats tensor operations and nothing else. Users did not ask `fit` to compile, so
it may do so only if their model, loss and penalty do nothing else: no counters, no printing, no
`np.random`. This file follows everything that their code can reach. What it does not recognize
counts as unsafe, which costs only speed.
"""

import builtins
import contextlib
import functools
import math
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import autograd
from autograd import Tensor
from nn.module import Module
from nn.training import bytecode
from nn.training.watching import Watch, checksum


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CONSTANTS = (
    *(type(None), type(...), bool, int, float, complex, str, bytes, range, slice),
    *(np.number, np.bool_, np.dtype),
)
_CONTAINERS = (tuple, list, dict, set, frozenset)
_WRITTEN_IN_C = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE, which no `class` statement sets

_OUR_PACKAGES = ("autograd", "nn", "optim")
_OUR_SAFE_FILES = (
    *("autograd.functions", "autograd.composites", "autograd.methods", "autograd.tensor"),
    *("autograd.transforms", "autograd.jacobians", "autograd.mode", "autograd.updating", "optim."),
    *("nn.layers", "nn.losses", "nn.mlp", "nn.module", "nn.penalties"),
)
_BUILTINS = _words(
    "abs all any bool dict divmod enumerate filter float int isinstance len list map max min pow "
    "range reversed round slice sorted sum super tuple zip"
)
_NUMPY = _words(
    "arange array asarray dot eye finfo full linspace ndim ones outer shape tril triu zeros"
) | (set(autograd.__all__) - {"random", "require"})
_PURE_FUNCTIONS = {
    id(function)
    for function in (
        *(getattr(builtins, name) for name in _BUILTINS),
        *(getattr(np, name) for name in _NUMPY if hasattr(np, name)),
        *(value for value in vars(np).values() if isinstance(value, np.ufunc)),
        *filter(callable, vars(math).values()),
        *(autograd.random.bernoulli, autograd.random.normal, autograd.random.uniform),
    )
}

# The bytecode does not say whose attribute is read, so these names count wherever they appear.
_UNSAFE_ATTRIBUTES = _words(
    "at backward convert ctypes data dump eval grad item load_state_dict numpy state_dict step "
    "tofile tolist train zero_grad"
)
_MUTATING_METHODS = _words(
    "add append byteswap clear difference_update discard extend fill insert intersection_update "
    "partition pop popitem put remove resize reverse setdefault setfield setflags sort "
    "symmetric_difference_update update"
)
# Special methods that a step never calls, unless to build the message of an error.
_IDLE_METHODS = _words(
    "__init__ __new__ __post_init__ __init_subclass__ __class_getitem__ __repr__ __str__ __eq__ "
    "__hash__ __setattr__ __delattr__ __getstate__ __setstate__ __getnewargs__ __replace__ "
    "__reduce__ __dict__ __weakref__ __annotate_func__"
)


class _Unsafe(Exception):
    pass


class Inspection:
    """The verdict on everything that can be reached from `roots`.

    `objection` is None, or says why they must run in eager mode. Two inspections have equal
    `fingerprint`s if nothing that a trace would depend on has changed between them. Until `watch`
    sees a change, another inspection would find the same.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.objection: str | None = None
        self.fingerprint: list[Any] = []
        self.watch = Watch()
        self._seen: dict[tuple[int, bool], Any] = {}  # holds the objects, so ids stay theirs
        self._names = {"forward"}  # the attributes that users' code reads, from anything
        self._owners: list[tuple[Any, set[str]]] = []  # each with the names followed so far
        self._writer: str | None = None  # a function that changes some list, dict or array
        self._updater: str | None = None  # a function with `+=` or the like
        self._shares_containers = self._shares_values = False
        try:
            for root in roots:
                self._visit(root, named=False)
            self._follow_names()
            self._watch_all_seen()
            if self._writer and self._shares_containers:
                raise _Unsafe(f"{self._writer} may change a list, dict or array that outlives it")
            if self._updater and self._shares_values:
                raise _Unsafe(f"{self._updater} may change a list or array in place")
        except _Unsafe as unsafe:
            self.objection = str(unsafe)
        except Exception as error:  # an object that is too odd or too deep to look into
            self.objection = f"the step could not be inspected: {error!r}"

    def _watch_all_seen(self) -> None:
        for value in self._seen.values():
            is_pure = id(value) in _PURE_FUNCTIONS
            if not (is_pure or (isinstance(value, Tensor) and _is_ours(type(value)))):
                self.watch.add(value)
        self.watch.remember()

    def _visit(self, value: Any, named: bool) -> None:
        """Check one object. `named` says that users' code can get hold of it, not only ours."""
        if isinstance(value, _CONSTANTS) and type(value).__module__.startswith(
            ("builtins", "numpy")
        ):
            self.fingerprint.append(value)
            return
        if (id(value), named) in self._seen:
            return
        self._seen[id(value), named] = value
        if type(value) in _CONTAINERS:
            self._visit_container(value, named)
        elif isinstance(value, types.MethodType):
            self._visit_all((value.__func__, value.__self__))
        else:
            self.fingerprint.append(id(value))
            self._visit_object(value, named)

    def _visit_all(self, values: Iterable[Any], named: bool = True) -> None:
        for value in values:
            self._visit(value, named)

    def _visit_container(self, container: Any, named: bool) -> None:
        items = list(container.values() if isinstance(container, dict) else container)
        if named and not isinstance(container, tuple | frozenset):
            self._shares_containers = True
            # `x += layer(x)` in a loop over a list of layers is common, and leaves the list alone.
            if not (items and all(isinstance(item, Module) for item in items)):
                self._shares_values = True
        self.fingerprint.append(len(items))
        self._visit_all([*container, *items] if isinstance(container, dict) else items, named)

    def _visit_object(self, value: Any, named: bool) -> None:
        if id(value) in _PURE_FUNCTIONS:
            return
        if type(value) is np.ndarray and not value.dtype.hasobject:
            self.fingerprint.append(checksum(value))
            self._shares_containers = self._shares_values = True
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, functools.partial):
            self.watch.add(value.keywords)
            self._visit_all((value.func, *value.args))
            self._visit_all(value.keywords.values(), named=not _is_ours(value.func))
        elif isinstance(value, staticmethod | classmethod):
            self._visit(value.__func__, named)
        elif isinstance(value, property):
            self._visit(value.fget, named)
        elif isinstance(value, types.ModuleType | types.SimpleNamespace):
            self._owners.append((value, set()))
        elif isinstance(value, type):
            self._visit_class(value)
        else:
            self._visit_instance(value)

    def _visit_function(self, function: types.FunctionType) -> None:
        title = function.__qualname__
        cells = _cells(function)
        for holder in (*(function.__closure__ or ()), function.__kwdefaults__):
            self.watch.add(holder)
        if _home(function) == "autograd.transforms":  # `grad(f)` holds on to f
            self._visit_all(filter(callable, cells), named=False)
        if _home(function).startswith(_OUR_SAFE_FILES):
            return
        reading = bytecode.read(function.__code__)
        if reading.effect:
            raise _Unsafe(f"{title} {reading.effect}")
        attributes = set(reading.attributes)
        self.watch.add_names(function.__globals__)
        for first, *rest in reading.paths:
            value = function.__globals__.get(first, getattr(builtins, first, None))
            while rest and isinstance(value, types.ModuleType):  # as in `np.linalg.norm`
                self.watch.add(value)
                value = next(_attribute_values(value, rest.pop(0)), None)
            self._visit(value, named=True)
            attributes.update(rest)
        for name in sorted(attributes):
            if name in _UNSAFE_ATTRIBUTES or (name.startswith("__") and name != "__call__"):
                raise _Unsafe(f"{title} uses .{name}")
        if reading.writes_items or attributes & _MUTATING_METHODS:
            self._writer = title
        if reading.updates_in_place:
            self._updater = title
        self._names |= attributes
        self._visit_all(cells)
        self._visit_all([*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()])

    def _visit_class(self, kind: type) -> None:
        if issubclass(kind, np.generic | Exception) and kind.__module__ in ("builtins", "numpy"):
            return
        if not _home(kind).startswith(_OUR_SAFE_FILES):
            raise _Unsafe(f"the step may make a new {kind.__name__}")

    def _visit_instance(self, instance: Any) -> None:
        classes = type(instance).__mro__[:-1]
        ours = [kind for kind in classes if _is_ours(kind)]
        theirs = [kind for kind in classes if kind not in ours]
        if isinstance(instance, Tensor) and not theirs:
            return
        if any(kind.__flags__ & _WRITTEN_IN_C for kind in theirs) or (
            ours and not ours[0].__module__.startswith(_OUR_SAFE_FILES)
        ):
            title = getattr(instance, "__name__", type(instance).__name__)
            raise _Unsafe(f"the step uses {title}, which may have effects of its own")
        self._owners.append((instance, set()))
        # Python calls special methods, and our classes call what a subclass overrides.
        for kind in theirs:
            for name, member in vars(kind).items():
                is_special = name.startswith("__")
                if name in _IDLE_METHODS or (is_special and not callable(member)):
                    continue
                if is_special or any(hasattr(base, name) for base in ours):
                    self._visit(member, named=True)
        if ours and ours[0] is not Module:  # our code reads attributes that theirs does not name
            settings = getattr(instance, "__dict__", {}).items()
            self._visit_all([x for name, x in settings if name[0] != "_"], named=False)
        elif ours:
            self._visit_all([instance.training, *instance.children()], named=False)

    def _follow_names(self) -> None:
        """Look up each attribute name in each object met, until neither turns up anything new."""
        while pending := [(owner, done) for owner, done in self._owners if self._names - done]:
            for owner, done in pending:
                for name in sorted(self._names - done):
                    done.add(name)
                    self._visit_all(_attribute_values(owner, name))


def _attribute_values(owner: Any, name: str) -> Iterator[Any]:
    """What `owner.name` or `super().name` could be, found without running users' code."""
    if isinstance(owner, types.ModuleType):
        is_lazy = owner.__name__.partition(".")[0] in ("numpy", *_OUR_PACKAGES)
        if name in vars(owner) or (is_lazy and hasattr(owner, name)):
            yield getattr(owner, name)
        elif "__getattr__" in vars(owner) and not is_lazy:
            yield owner.__getattr__
        return
    if name in getattr(owner, "__dict__", ()):
        yield vars(owner)[name]
    for kind in type(owner).__mro__:
        if name in vars(kind):
            member = vars(kind)[name]
            is_slot = isinstance(member, types.MemberDescriptorType)
            yield getattr(owner, name, None) if is_slot else member


def _cells(function: types.FunctionType) -> list[Any]:
    """The outer variables that a function uses, apart from the class that `super()` needs."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    values = []
    for name, cell in cells:
        with contextlib.suppress(ValueError):  # it has no value yet
            values += [] if name == "__class__" else [cell.cell_contents]
    return values


def _home(thing: Any) -> str:
    """The module that defines this. A wrapper can borrow `__module__`, but not the globals."""
    if isinstance(thing, types.FunctionType):
        return str(thing.__globals__.get("__name__"))
    return str(getattr(thing, "__module__", ""))


def _is_ours(thing: Any) -> bool:
    return _home(thing).partition(".")[0] in _OUR_PACKAGES
