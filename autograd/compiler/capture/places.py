"""The places where Python keeps state. Each remembers what it held, and can put that back."""

import contextlib
import operator
import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from keyword import iskeyword
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.compiler.capture.naming import Line
from autograd.interop import trees

Namer: TypeAlias = Callable[[Any], str]  # gives the name by which a test can refer to an object
VALUES = (int, float, complex, str, bytes, type(None), range, np.generic)  # these compare by value
GENERATORS = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)
MISSING: Any = object()


def same(now: Any, then: Any) -> bool:
    """Whether it is the same object, or an equal number, string or tuple of the same type."""
    if now is then:
        return True
    if type(now) is not type(then):
        return False
    if type(then) is tuple:
        return len(now) == len(then) and (
            all(map(operator.is_, now, then)) or all(map(same, now, then))
        )
    is_plain = isinstance(then, VALUES) and not hasattr(then, "__dict__")
    return is_plain and repr(now) == repr(then)  # this tells 0.0 from −0.0, and NaN equals NaN


class Source(NamedTuple):
    """How a value was reached."""

    label: str  # the variable or attribute, as the user wrote it
    line: Line | None = None
    depth: int = 0  # how far inside other libraries' objects it lies


class Place:
    source = Source("")
    is_read = False  # whether the function may read it, and not only write to it

    def __init__(self, owner: Any, key: Any = None) -> None:
        self.owner, self.key = owner, key
        self.value = self.now()

    @property
    def identity(self) -> tuple[Any, ...]:
        return type(self), id(self.owner), self.key

    def now(self) -> Any:
        raise NotImplementedError

    def put(self, value: Any) -> None:
        """Make it hold this value, where that is possible."""

    def changes(self) -> Iterator["Place"]:
        if not self.holds():
            yield self

    def holds(self) -> bool:
        return same(self.now(), self.value)

    def shortcut(self, name: Namer) -> str | None:
        """Python source for a quicker test, which is true only if `holds()` is."""
        return None


class Variable(Place):
    """A place that holds one object."""

    def expression(self, name: Namer) -> str:
        return f"{name(self)}.now()"

    def shortcut(self, name: Namer) -> str | None:
        return f"{self.expression(name)} is {name(self.value)}"


class Item(Variable):
    """A global, or an item of a dict or a list."""

    def now(self) -> Any:
        if isinstance(self.owner, dict):
            return dict.get(self.owner, self.key, MISSING)
        return self.owner[self.key] if -len(self.owner) <= self.key < len(self.owner) else MISSING

    def put(self, value: Any) -> None:
        if value is MISSING:
            self.owner.pop(self.key, None)
        else:
            self.owner[self.key] = value

    def shortcut(self, name: Namer) -> str | None:
        if self.value is MISSING:
            return f"{self.key!r} not in {name(self.owner)}"
        is_plain = type(self.owner) in (dict, list)  # a defaultdict would add what is missing
        return f"{name(self.owner)}[{self.key!r}] is {name(self.value)}" if is_plain else None


class Attribute(Variable):
    """An entry in the `__dict__` of an object or a class."""

    def now(self) -> Any:
        return vars(self.owner).get(self.key, MISSING)

    def put(self, value: Any) -> None:
        if not isinstance(self.owner, type):
            Item(vars(self.owner), self.key).put(value)
        elif value is MISSING:
            delattr(self.owner, self.key)
        else:
            setattr(self.owner, self.key, value)

    def expression(self, name: Namer) -> str:
        if self.value is MISSING:
            return super().expression(name)
        kind = type(self.owner)
        is_bound = isinstance(self.owner, type) and hasattr(type(self.value), "__get__")
        is_plain = (
            is_identifier(self.key)
            and not (is_bound and not hasattr(self.value, "__code__"))
            and not hasattr(kind.__getattribute__, "__code__")
            and not hasattr(type(class_member(kind, self.key)), "__set__")
        )
        return name(self.owner) + (f".{self.key}" if is_plain else f".__dict__[{self.key!r}]")


class Field(Variable):
    """An attribute that a descriptor keeps: a slot, a closure's cell, a function's code."""

    def now(self) -> Any:
        try:
            return object.__getattribute__(self.owner, self.key)
        except (AttributeError, ValueError):  # it has no value yet
            return MISSING

    def put(self, value: Any) -> None:
        with contextlib.suppress(AttributeError):  # some cannot be set
            if value is MISSING:
                object.__delattr__(self.owner, self.key)
            else:
                object.__setattr__(self.owner, self.key, value)

    def expression(self, name: Namer) -> str:
        if self.value is MISSING or not is_identifier(self.key):
            return super().expression(name)
        return f"{name(self.owner)}.{self.key}"


class Length(Variable):
    """All that `len(data)` depends on."""

    def now(self) -> Any:
        return len(self.owner)

    def shortcut(self, name: Namer) -> str | None:
        return f"len({name(self.owner)}) == {self.value}"


class Referent(Variable):
    """What a context variable or a weak reference stands for."""

    def now(self) -> Any:
        try:
            return self.owner.get() if isinstance(self.owner, ContextVar) else self.owner()
        except LookupError:
            return MISSING

    def put(self, value: Any) -> None:
        if isinstance(self.owner, ContextVar) and value is not MISSING:
            self.owner.set(value)

    def expression(self, name: Namer) -> str:
        is_set = isinstance(self.owner, ContextVar) and self.value is not MISSING
        return f"{name(self.owner)}.get()" if is_set else super().expression(name)


class Names(Place):
    """Which attributes an object or a class has. `matters` says whether a new one could be read."""

    matters: Callable[[Any, Any], bool]

    def now(self) -> Any:
        return list(vars(self.owner))

    def changes(self) -> Iterator[Place]:
        for name in vars(self.owner).keys() - self.value:
            if str(name).startswith("__compiled"):  # programs, which another thread may be adding
                continue
            new = Attribute(self.owner, name)
            new.is_read, new.source = (
                self.matters(name, new.value),
                self.source._replace(label=name),
            )
            new.value = MISSING
            yield new

    def holds(self) -> bool:
        names = vars(self.owner)
        return not any(self.matters(name, names[name]) for name in names.keys() - self.value)

    def shortcut(self, name: Namer) -> str | None:
        if isinstance(self.owner, type):  # a reload may take one method away, and add another
            return f"[*{name(vars(self.owner))}] == {name(self.value)}"
        return f"len({name(self.owner)}.__dict__) == {len(self.value)}"


class Contents(Place):
    """All that a container holds. For a mapping, that is its keys and then its values."""

    def now(self) -> Any:
        owner = self.owner
        if isinstance(owner, dict) and hasattr(type(owner).values, "__code__"):
            return *dict.keys(owner), *dict.values(owner)  # without running a subclass's code
        if isinstance(owner, Mapping):
            return *owner.keys(), *owner.values()
        if isinstance(owner, np.ndarray):
            return tuple(owner.flat)
        return tuple(list.__iter__(owner) if isinstance(owner, list) else owner)

    def put(self, value: Any) -> None:
        owner, half = self.owner, len(value) // 2
        if isinstance(owner, np.ndarray):
            for index, item in zip(np.ndindex(owner.shape), value, strict=True):
                owner[index] = item
        elif isinstance(owner, Mapping) and hasattr(owner, "clear"):
            owner.clear()
            owner.update(dict(zip(value[:half], value[half:], strict=True)))  # type: ignore[attr-defined]
        elif hasattr(owner, "clear"):
            owner.clear()
            (owner.update if isinstance(owner, set) else owner.extend)(value)

    def shortcut(self, name: Namer) -> str | None:
        owner, count = name(self.owner), len(self.value)
        if type(self.owner) in (list, deque) and count <= 16:
            items = [f" and {owner}[{at}] is {name(x)}" for at, x in enumerate(self.value)]
            return f"len({owner}) == {count}{''.join(items)}"
        return None


class Numbers(Place):
    """The elements of an array, a buffer, or another library's table."""

    def now(self) -> Any:
        array = np.asarray(self.owner)
        elements = array.tolist() if array.dtype.hasobject else array.tobytes()
        return array.shape, array.dtype, elements, list(getattr(self.owner, "columns", ()))

    def holds(self) -> bool:
        return bool(self.now() == self.value)

    def put(self, value: Any) -> None:
        shape, dtype, elements, _ = value
        array = np.asarray(self.owner)
        if array.shape == shape and array.flags.writeable and not dtype.hasobject:
            array[...] = np.frombuffer(elements, dtype).reshape(shape)

    def shortcut(self, name: Namer) -> str | None:
        if type(self.owner) is not np.ndarray or self.owner.dtype.hasobject:
            return None
        owner, (shape, _, elements, _) = name(self.owner), self.value
        return f"{owner}.tobytes() == {name(elements)} and {owner}.shape == {shape}"


class Dice(Place):
    """The state of a random generator."""

    def now(self) -> Any:
        if isinstance(self.owner, random.Random):
            return self.owner.getstate()
        if isinstance(self.owner, np.random.RandomState):
            return self.owner.get_state(legacy=False)
        return getattr(self.owner, "bit_generator", self.owner).state

    def holds(self) -> bool:
        return _as_lists(self.now()) == _as_lists(self.value)  # type: ignore[no-any-return]

    def put(self, value: Any) -> None:
        if isinstance(self.owner, random.Random):
            self.owner.setstate(value)
        elif isinstance(self.owner, np.random.RandomState):
            self.owner.set_state(value)
        else:
            getattr(self.owner, "bit_generator", self.owner).state = value


def _as_lists(state: Any) -> Any:
    return trees.map_leaves(lambda x: x.tolist() if isinstance(x, np.ndarray) else x, state)


def is_identifier(name: Any) -> bool:
    return type(name) is str and name.isascii() and name.isidentifier() and not iskeyword(name)


def class_member(kind: type, name: str) -> Any:
    """What the class, or its nearest base, stores under this name."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)
