"""Which attributes of an object are used though the user's code never names them."""

import functools
import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any, TypeVar, cast

from autograd.compiler.capture.places import class_member
from autograd.interop import trees
from autograd.interop.origins import Origin, origin_of
from autograd.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])
BUILDING = {"__new__", "__init__", "__post_init__"}  # these run only if the class is called
_IDLE = {"__init_subclass__", "__annotate_func__", "__annotate__", "__del__", *BUILDING}
_WRITTEN_IN_C = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE, which no `class` statement sets


def _remembered(function: F) -> F:
    return cast(F, functools.lru_cache(maxsize=256)(function))


def origin_of_class(kind: type) -> Origin:
    origin = origin_of(kind.__module__)
    # A class that is made by `exec`, `type` or `make_dataclass` takes one of Python's modules.
    is_stray = origin is Origin.PYTHON and kind.__module__ in ("builtins", "abc", "types")
    if is_stray and can_change(kind) and not hasattr(sys.modules[kind.__module__], kind.__name__):
        return Origin.USER
    return origin


def has_dict(thing: Any) -> bool:
    return bool(type(thing).__dictoffset__) or issubclass(type(thing), threading.local)


def can_change(kind: type) -> bool:
    return not kind.__flags__ & _WRITTEN_IN_C


def is_ours(thing: Any) -> bool:
    return _derives_from_ours(type(thing))


@_remembered
def _derives_from_ours(kind: type) -> bool:
    return any(origin_of(base.__module__) is Origin.OURS for base in kind.__mro__)


def is_special_method(name: Any, member: Any) -> bool:
    """Whether Python itself may call it. Those that `@dataclass` writes only show the fields."""
    if not str(name).startswith("__") or name in _IDLE or isinstance(member, type):
        return False
    code = getattr(getattr(member, "__wrapped__", member), "__code__", None)
    return callable(member) and not (code and "__create_fn__" in code.co_qualname)


def is_switch(member: Any) -> bool:
    """Whether it is a property of ours like `training`, which guards can simply read."""
    getter = member.fget if isinstance(member, property) else None
    is_our_getter = getter and origin_of(getter.__module__) is Origin.OURS
    return bool(is_our_getter and getter.__annotations__.get("return") in (bool, "bool"))


def _names_in(kind: type) -> set[str]:
    names = {*vars(kind), *getattr(kind, "__annotations__", ())}
    for member in vars(kind).values():
        function = getattr(member, "fget", member)
        if isinstance(function, FunctionType):
            names.update(*[code.co_names for code in _nested(function.__code__)])
    # A switch matters only where something else reads it: `training` to dropout, but not to relu.
    return {x for x in names if not (x.startswith("__") or is_switch(vars(kind).get(x)))}


@_remembered
def ways_to_reach(kind: type, name: str) -> set[str]:
    """The name and, for a switch, the methods that set it: `training`, `train` and `eval`."""
    names = {name}
    for base in kind.__mro__:
        if is_switch(vars(base).get(name)):
            methods = {key: x.__code__ for key, x in vars(base).items() if type(x) is FunctionType}
            for _ in range(2):
                names |= {key for key, code in methods.items() if names & set(code.co_names)}
    return names


@_remembered
def context_of(kind: type) -> dict[str, ContextVar[Any]]:
    """The context variables that a call of one of our own objects reads."""
    call = vars(kind).get("__call__")
    names = call.__code__.co_names if isinstance(call, FunctionType) else ()
    found = {name: call.__globals__.get(name) for name in names}  # type: ignore[union-attr]
    return {name: x for name, x in found.items() if isinstance(x, ContextVar)}


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@_remembered
def fields_of(kind: type) -> list[str]:
    """The attributes that descriptors keep for its instances, and that are quick to read."""
    return [
        name
        for base in kind.__mro__
        for name, member in vars(base).items()
        if not name.startswith("_" if origin_of(base.__module__) is Origin.OURS else "__")
        and (isinstance(member, MemberDescriptorType | GetSetDescriptorType) or is_switch(member))
        and class_member(kind, name) is member
    ]


@_remembered
def names_we_use(kind: type) -> frozenset[str]:
    """The attributes that our own classes among its bases declare, set or read."""
    ours = [base for base in kind.__mro__ if origin_of(base.__module__) is Origin.OURS]
    return frozenset().union(*[_names_in(base) for base in ours if not issubclass(base, Tensor)])


def is_model_part(value: Any) -> bool:
    """Whether `parameters()` could find something in this attribute."""
    leaves = (leaf for _, leaf in itertools.islice(trees.with_paths(value), 100))
    return any(
        leaf.is_leaf and (type(leaf) is not Tensor or leaf.requires_grad)
        if isinstance(leaf, Tensor)
        else is_ours(leaf)
        for leaf in leaves
    )


@_remembered
def depth_of_use(kind: type) -> int:
    """How many objects deep a library's methods are taken to read, starting from one of these."""
    if any(origin_of(base.__module__) is Origin.LIBRARY for base in kind.__mro__):
        return 3  # a pipeline, its step, and that step's scaler
    is_pythons = origin_of_class(kind) is Origin.PYTHON and can_change(kind)
    return int(is_pythons and kind.__name__ != "Namespace")
