"""Where each kind of object keeps its state."""

import array
import contextlib
import dataclasses
import functools
import inspect
import io
import operator
import random
import weakref
from collections import UserList, deque
from collections.abc import Collection, Iterator, Mapping, MappingView
from contextvars import ContextVar
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any

import numpy as np

from autograd.compiler.capture import classes, places
from autograd.compiler.capture.naming import ADDING, Use
from autograd.compiler.capture.outside import home_of, only_computes
from autograd.compiler.capture.places import Attribute, Contents, Field, Source
from autograd.compiler.capture.state import GROWING, State, refusal
from autograd.interop.origins import Origin, origin_of
from autograd.tensor import Tensor

_FOREIGN = (Origin.PYTHON, Origin.LIBRARY)
_UNCHANGING = (*places.VALUES, np.dtype, np.ufunc, np.finfo, np.iinfo)
_METHODS = (MethodType, BuiltinMethodType, MethodWrapperType)
_WRAPPERS = (functools.partial, functools.partialmethod, functools.cached_property, property)
_CONTAINERS = (dict, list, set, deque, tuple, frozenset, MappingView, UserList)
_TENSORS_OWN = {*dir(Tensor), *Tensor.__annotations__}


def visit(state: State, thing: Any, source: Source) -> None:
    """Note the places in anything but a function, and queue what they hold."""
    kind = type(thing)
    if issubclass(kind, Tensor):  # its numbers are an input of the program
        state.identities.add(id(thing))
    if issubclass(kind, (Tensor, *_UNCHANGING)) and origin_of(kind.__module__) is not Origin.USER:
        return
    if thing is places.MISSING or not state.is_new(thing, source.depth > 0):
        return
    inside: Collection[Any] = ()
    if issubclass(kind, _METHODS):
        inside = _parts_of_method(state, thing, source)
    elif issubclass(kind, (*_WRAPPERS, staticmethod, classmethod)):
        parts = ("func", "args", "keywords", "fget", "fset", "__func__")
        inside = [getattr(thing, part, None) for part in parts]
    elif issubclass(kind, type):
        check_callable(state, thing, source)
        _visit_class(state, thing, source, is_called=True)
    elif issubclass(kind, ContextVar | weakref.ref):
        state.follow(places.Referent, thing, None, source)
    elif kind in (operator.attrgetter, operator.methodcaller):
        state.add_use(kind.__name__, Use.READ, source.line)
    elif hasattr(kind, "__code__"):  # a function that Cython made
        check_callable(state, thing, source)
    elif kind in weakref.ProxyTypes:
        with contextlib.suppress(ReferenceError):
            inside = [thing.__repr__.__self__]  # a method is bound to the object itself
    elif issubclass(kind, places.GENERATORS) and kind is not random.SystemRandom:
        state.note(places.Dice, thing, None, source)
    elif issubclass(kind, ModuleType):
        state.leads_outside |= origin_of(thing.__name__) in _FOREIGN
        visit_attributes(state, thing, source)
    else:
        inside = _items_of(state, thing, source)
        if kind not in (*_CONTAINERS, np.ndarray):
            _visit_instance(state, thing, source)
    state.queue.extend((item, source) for item in inside)


def check_callable(state: State, thing: Any, source: Source) -> None:
    """Take note if it is someone else's function, and may do more than compute."""
    module, name = home_of(thing)
    if origin_of(module) in _FOREIGN and not only_computes(module, name):
        state.leads_outside = True
        if not source.depth and id(thing) not in state.called_by_name:
            state.unwatched = source


def _parts_of_method(state: State, method: Any, source: Source) -> Collection[Any]:
    holder = method.__self__
    if type(holder) in GROWING and method.__name__ in ADDING:
        state.note(Contents, holder, None, source, Use.ADD)
        return ()
    if issubclass(type(holder), places.GENERATORS) and type(holder) is not random.SystemRandom:
        return (holder,)
    check_callable(state, method, source)
    return () if type(holder) is ModuleType else (getattr(method, "__func__", None), holder)


def _items_of(state: State, thing: Any, source: Source) -> Collection[Any]:
    kind = type(thing)
    if issubclass(kind, tuple):
        return [*tuple.__iter__(thing)]
    origin = classes.origin_of_class(kind)
    if (
        issubclass(kind, _CONTAINERS)
        or (origin is Origin.PYTHON and issubclass(kind, Mapping))
        or (kind is np.ndarray and thing.dtype == object)
    ):
        items: tuple[Any, ...] = state.note(Contents, thing, None, source).value
        if issubclass(kind, Mapping | set):  # it may be keyed by `id(parameter)`
            state.identities.update(key for key in items if type(key) is int)
        return items
    is_table = origin is Origin.LIBRARY and hasattr(kind, "__array__")
    if is_table or issubclass(kind, np.ndarray | array.array | bytearray | memoryview):
        with contextlib.suppress(TypeError, ValueError, RuntimeError):  # it may refuse to convert
            state.note(places.Numbers, thing, None, source)
    elif _is_opaque_iterator(kind) and not source.depth:
        advice = "Take the next item outside and pass it in, or make the iterator a list"
        raise refusal("uses the iterator {}, whose position cannot be followed", source, advice)
    return ()


def _is_opaque_iterator(kind: type) -> bool:
    """One written in Python keeps its position in attributes. A file is mostly written to."""
    is_iterator = issubclass(kind, Iterator) and not issubclass(kind, io.IOBase)
    return is_iterator and not hasattr(kind.__next__, "__code__")  # type: ignore[attr-defined]


def _visit_instance(state: State, thing: Any, source: Source) -> None:
    kind = type(thing)
    if callable(thing) and not classes.is_ours(thing):
        check_callable(state, thing, source)
    wrapped = inspect.getattr_static(thing, "__wrapped__", None) if callable(thing) else None
    if wrapped is not None and classes.origin_of_class(kind) is not Origin.USER:
        state.leads_outside |= hasattr(kind, "cache_info")  # a cache may keep a traced tensor
        state.queue.append((wrapped, source))
        return
    if classes.can_change(kind):
        state.note(Field, thing, "__class__", source)
    if dataclasses.is_dataclass(kind) and not state.is_new(kind, "instance"):
        state.queue.append((kind.__eq__, source))  # it takes two to compare
    _visit_class(state, kind, source, is_called=False)
    visit_attributes(state, thing, source)


def visit_attributes(state: State, thing: Any, source: Source) -> None:
    kind = type(thing)
    ours, is_ours = classes.names_we_use(kind), classes.is_ours(thing)
    is_module = issubclass(kind, ModuleType)
    is_data = not is_module or origin_of(thing.__name__) is Origin.USER
    has_numbers = (places.Numbers, id(thing), None) in state.places
    # We cannot tell what a library's methods read, so we take it that they read everything.
    is_opaque = source.depth < classes.depth_of_use(kind) and not is_module
    is_opaque &= not has_numbers or issubclass(kind, np.ndarray)  # which may have a mask
    stored: dict[Any, type[places.Variable]] = {}
    if classes.has_dict(thing):
        stored |= dict.fromkeys(vars(thing), Attribute)
    if not has_numbers:
        stored |= dict.fromkeys(classes.fields_of(kind), Field)
    if issubclass(kind, Tensor):  # the user's subclass, with attributes of its own
        stored = {name: x for name, x in stored.items() if name not in _TENSORS_OWN}
    elif classes.has_dict(thing) and is_data:
        _note_names(state, thing, source)
    for name, place in stored.items():
        if type(name) is not str or (place is Field and not Field(thing, name).holds()):
            continue  # it gives a new object each time
        if name in ours or (is_ours and classes.is_model_part(place(thing, name).value)):
            state.follow(place, thing, name, Source(name, None, source.depth))
        elif is_opaque and not name.startswith("__"):
            state.follow(place, thing, name, source._replace(depth=source.depth + 1))
        for alias in classes.ways_to_reach(kind, name) if place is Field else (name,):
            state.offer(alias, (place, thing, name), by_any_name=is_data)


def _visit_class(state: State, kind: type, source: Source, *, is_called: bool) -> None:
    if not state.is_new(kind, ("class", is_called)):
        return
    ours = classes.names_we_use(kind)
    for base in kind.__mro__:
        origin = classes.origin_of_class(base)
        if origin in _FOREIGN:
            state.leads_outside |= not only_computes(base.__module__, "")
            continue
        if origin is Origin.USER:
            _note_names(state, base, source)
        elif issubclass(base, Tensor):
            continue
        else:
            for name, variable in classes.context_of(base).items():
                state.follow(places.Referent, variable, None, Source(name))
        for name, member in vars(base).items():
            is_function = type(member) is FunctionType
            author = origin_of(home_of(member)[0]) if is_function else origin
            if Origin.USER in (origin, author):
                is_used = name in ours or classes.is_special_method(name, member)
                is_used |= is_called and name in (*classes.BUILDING, "__eq__")
            else:  # someone may yet patch `Linear.forward`
                is_used = base is kind and is_function and not name.startswith("_")
            if is_used:
                state.follow(Attribute, base, name, Source(name))
            if name not in classes.BUILDING:
                state.offer(name, (Attribute, base, name), by_any_name=origin is Origin.USER)


def _note_names(state: State, owner: Any, source: Source) -> None:
    """An attribute that is added later may hide another, or be a layer with parameters."""
    is_model = classes.is_ours(owner)
    ours = classes.names_we_use(owner if issubclass(type(owner), type) else type(owner))

    def matters(name: Any, value: Any) -> bool:
        if str(name).startswith("__"):
            return classes.is_special_method(name, value)
        return name in ours or state.may_read(name) or (is_model and classes.is_model_part(value))

    state.note(places.Names, owner, None, source).matters = matters
