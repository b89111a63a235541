"""Finds the state that a function can reach, by turns from its code and from the objects named."""

import contextlib
import importlib.util
import random
import sys
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from autograd.compiler.capture import classes, objects
from autograd.compiler.capture.naming import Line, Mention, Use, read
from autograd.compiler.capture.outside import home_of
from autograd.compiler.capture.places import (
    Attribute,
    Dice,
    Field,
    Item,
    Length,
    Source,
    Variable,
    class_member,
)
from autograd.compiler.capture.state import GROWING, LOOKS_INSIDE, State
from autograd.errors import CompileError
from autograd.interop.origins import Origin, origin_of
from autograd.tensor import Tensor

MOST_VALUES = 200_000
_LAYOUT = {"__len__": "shape", "shape": "shape", "ndim": "shape", "size": "shape", "dtype": "dtype"}
_SEEN_WHEN_CALLED = (FunctionType, BuiltinFunctionType, MethodType, type)  # by `refusing_calls`


def state_of(roots: list[Any]) -> State:
    """All that can be reached from a function and its arguments."""
    state = State()
    state.queue.extend((root, Source(type(root).__name__)) for root in roots)
    while state.queue:
        thing, source = state.queue.popleft()
        if type(thing) is not FunctionType:
            objects.visit(state, thing, source)
        elif state.is_new(thing, "code"):
            _visit_function(state, thing, source)
        if len(state.places) + len(state.queue) > MOST_VALUES:
            raise CompileError(
                f"the function names more than {MOST_VALUES:,} Python values, which would all be "
                "checked on every call. Hold such data in a tensor, or pass it as an array"
            )
    if state.leads_outside:  # a library may draw from the generators that everyone shares
        for draw in (np.random.random, random.random):
            state.note(Dice, draw.__self__, None, Source("np.random or random"))  # type: ignore[attr-defined]
    return state


def _visit_function(state: State, function: FunctionType, source: Source) -> None:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    cells.pop("__class__", None)  # for `super()`
    origin = origin_of(home_of(function)[0])
    if origin is not Origin.USER:  # it may wrap the user's code, as `grad(f)` does
        objects.check_callable(state, function, source)
        inside = source._replace(depth=source.depth + (origin is not Origin.OURS))
        held = [Field(cell, "cell_contents").value for cell in cells.values()]
        state.queue.extend((x, inside) for x in (*held, getattr(function, "__wrapped__", None)))
        return
    for part in ("__code__", "__defaults__", "__kwdefaults__"):
        if getattr(function, part) is not None:
            state.note(Field, function, part, Source(function.__name__))
    code, line = (
        function.__code__,
        (function.__code__.co_filename, function.__code__.co_firstlineno),
    )
    names = reversed(code.co_varnames[: code.co_argcount])
    for name, value in zip(names, reversed(function.__defaults__ or ()), strict=False):
        state.queue.append((value, Source(name, line)))
    state.queue.append((function.__kwdefaults__, Source(function.__name__, line)))
    objects.visit_attributes(state, function, Source(function.__name__, line))

    reading = read(code)
    for (name, use), line in reading.attributes.items():
        state.add_use(name, use, line)
    for mention, line in reading.mentions.items():
        if mention.is_global:
            _follow_global(state, function, mention, line)
        elif mention.variable in cells:
            _follow_path(state, Field, cells[mention.variable], "cell_contents", mention, line)
    for name in reading.imports:
        _follow_import(state, name, function.__globals__.get("__package__"))


def _follow_global(state: State, function: Any, mention: Mention, line: Line) -> None:
    name = mention.variable
    _follow_path(state, Item, function.__globals__, name, mention, line)
    if name not in function.__globals__:  # a builtin, until a global of that name hides it
        builtin = function.__builtins__.get(name)
        if not mention.is_called:
            objects.check_callable(state, builtin, Source(name, line))
        _reach_by_name(state, builtin, line)
        state.queue.append((builtin, Source(name, line)))


def _reach_by_name(state: State, thing: Any, line: Line) -> None:
    if issubclass(type(thing), _SEEN_WHEN_CALLED):
        state.called_by_name.add(id(thing))
        module, name = home_of(thing)
        if name in LOOKS_INSIDE and origin_of(module) is Origin.PYTHON:
            state.add_use(name, Use.READ, line)


def _follow_import(state: State, name: str, package: str | None) -> None:
    with contextlib.suppress(ImportError):
        name = importlib.util.resolve_name(name, package)
    for imported in {name, name.partition(".")[0]}:
        state.leads_outside |= imported not in sys.modules
        state.queue.append((sys.modules.get(imported), Source(imported)))


def _follow_path(
    state: State, kind: type[Variable], owner: Any, key: Any, mention: Mention, line: Line
) -> None:
    """Go as far along the mention as plain look-ups reach. What is there is followed whole."""
    source, use = Source(mention.variable, line), mention.use
    for is_attribute, step in mention.path:
        value = kind(owner, key).value
        further: type[Variable] | None
        if type(value) is np.ndarray and is_attribute and step in _LAYOUT:
            further, step = Field, _LAYOUT[step]
        elif type(value) in (list, tuple, dict) and is_attribute and step == "__len__":
            further = Length
        elif (further := _place_in(value, step, is_attribute=is_attribute)) is None:
            is_adding = use is Use.ADD and type(value) in GROWING
            use = use if is_adding else Use.READ
            break
        state.note(kind, owner, key, source)
        label = f"{source.label}.{step}" if is_attribute else f"{source.label}[{step!r}]"
        kind, owner, key = further, value, step
        source = source if step == "__len__" else Source(label, line)
    else:
        use = Use.READ if use is Use.ADD else use  # `np.add` is no list's method
    _reach_by_name(state, kind(owner, key).value, line)
    state.follow(kind, owner, key, source, use)


def _place_in(value: Any, key: Any, *, is_attribute: bool) -> type[Variable] | None:
    """The kind of place that `value.key` or `value[key]` is, if fetching it runs nobody's code."""
    kind = type(value)
    if not is_attribute:
        if kind is dict or (kind is list and type(key) is int):
            return Item
        is_plain = issubclass(kind, dict) and kind.__getitem__ is dict.__getitem__
        return Item if is_plain and dict.__contains__(value, key) else None
    if kind is ModuleType and origin_of(value.__name__) is not Origin.USER:
        with contextlib.suppress(Exception):
            getattr(value, key)  # NumPy and we load some parts on first use
    if issubclass(kind, Tensor) or not classes.has_dict(value) or key not in vars(value):
        return None
    is_class = issubclass(kind, type)
    has_hooks = any(hasattr(x, "__code__") for x in (kind.__getattribute__, kind.__setattr__))
    is_bound = is_class and hasattr(type(vars(value)[key]), "__get__")
    is_hidden = hasattr(type(class_member(kind, key)), "__set__")
    return (
        None if is_bound or is_hidden or (has_hooks and not classes.is_ours(value)) else Attribute
    )
