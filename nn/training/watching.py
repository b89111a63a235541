"""A quick way to tell that nothing in some objects has been replaced, added or removed."""

import gc
import operator
import types
import zlib
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from nn.module import Module


class Watch:
    """Remembers what some objects refer to. Comparing that runs in C, so it takes microseconds."""

    def __init__(self) -> None:
        self._objects: dict[int, Any] = {}
        self._views: list[Iterable[Any]] = []  # these follow the dicts that they come from
        self._arrays: list[Any] = []
        self._sized: list[Any] = []
        self._before: list[Any] = []
        self._contents_before: list[Any] = []

    def add(self, thing: Any) -> None:
        """Watch an object, its attributes and classes, and the containers and layers inside it."""
        if id(thing) in self._objects:
            return
        self._objects[id(thing)] = thing
        if isinstance(thing, list | dict | set):
            self._sized.append(thing)
        inside: Iterable[Any] = ()
        if isinstance(thing, np.ndarray):
            self._arrays.append(thing)
        elif isinstance(thing, type | types.ModuleType):
            self.add_names(vars(thing))
        elif isinstance(thing, dict):
            self._views.append(thing.keys())
            inside = thing.values()
        elif isinstance(thing, list | tuple):
            inside = thing
        elif hasattr(thing, "__dict__"):
            self.add(vars(thing))
        for item in inside:
            if isinstance(item, list | tuple | dict | Module):
                self.add(item)
        for kind in type(thing).__mro__:
            if kind.__module__ not in ("builtins", "numpy"):
                self.add(kind)

    def add_names(self, namespace: Any) -> None:
        """Watch what the names of a class or a Python module stand for, and look no deeper."""
        self._views.append(namespace.values())

    def remember(self) -> None:
        self._before, self._contents_before = self._references(), self._contents()

    def saw_change(self) -> bool:
        """Whether anything differs from when `remember` was called."""
        now = self._references()
        same = len(now) == len(self._before) and all(map(operator.is_, now, self._before))
        return not same or self._contents() != self._contents_before

    def _references(self) -> list[Any]:
        return [*gc.get_referents(*self._objects.values()), *chain.from_iterable(self._views)]

    def _contents(self) -> list[Any]:
        """An item that moves from one list to the next changes only their lengths."""
        return [*map(len, self._sized), *map(checksum, self._arrays)]


def checksum(array: Any) -> tuple[Any, ...]:
    return array.shape, zlib.crc32(array.tobytes())
