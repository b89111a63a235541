"""The values that a loss or a penalty goes by, so that `resume` can tell when one has changed."""

import functools
import zlib
from collections.abc import Iterator
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from autograd import Tensor
from nn.module.contents import captured, contents, is_installed
from nn.module.reading import names_mentioned

_MOST_STEPS = 6  # from the function to a value
_MOST_ITEMS = 10_000  # more than this is data, and no setting


def variables(function: Any, skipped: set[int]) -> dict[str, Any]:
    """Each number, text and small array that the function can read, by the way to it."""
    return dict(_reach("", function, frozenset(), {*skipped}, _MOST_STEPS))


def _reach(
    path: str, thing: Any, names: frozenset[Any], seen: set[int], steps: int
) -> Iterator[tuple[str, Any]]:
    """Of an object or a dict, only what the code names counts: `config.epochs` may change."""
    if isinstance(thing, np.generic) and thing.dtype.kind in "fiub":
        thing = thing.item()
    if isinstance(thing, int | float | str):
        yield path, repr(thing)
        return
    if id(thing) in seen or not steps:
        return
    if isinstance(thing, np.ndarray | Tensor):
        if thing.dtype.kind in "fiub" and thing.size <= _MOST_ITEMS:
            values = thing.numpy() if isinstance(thing, Tensor) else thing
            yield path, f"an array with checksum {zlib.crc32(values.astype(float).tobytes()):08x}"
        return
    seen.add(id(thing))
    methods: list[Any] = [getattr(type(thing), name, None) for name in ("__call__", "forward")]
    own: Any = thing.__func__ if isinstance(thing, MethodType) else thing
    for function in filter(_is_users, [own, *methods]):
        names |= names_mentioned(function.__code__)
    if _is_users(thing):
        numbers = [x for x in thing.__code__.co_consts if isinstance(x, float)]
        yield f"{path}.{thing.__name__}".lstrip("."), f"written with the numbers {numbers}"
    for key, item in [*_parts(thing, names), *[(None, method) for method in methods if method]]:
        longer = path if key is None else f"{path}.{key}".lstrip(".")
        yield from _reach(longer, item, names, seen, steps - 1)


def _is_users(function: Any) -> bool:
    if not isinstance(function, FunctionType) or is_installed(function.__code__.co_filename):
        return False
    return str(function.__module__).partition(".")[0] not in ("autograd", "nn", "optim")


def _parts(thing: Any, names: frozenset[Any]) -> list[tuple[Any, Any]]:
    if isinstance(thing, FunctionType):
        if not _is_users(thing):
            return []
        helpers = {name: x for name in names if _is_users(x := thing.__globals__.get(name))}
        return [*captured(thing).items(), *sorted(helpers.items())]
    if isinstance(thing, functools.partial | MethodType | list | tuple):
        items = [*contents(thing)[1]]
        return items if len(items) <= _MOST_ITEMS else []
    fields = thing if isinstance(thing, dict) else getattr(thing, "__dict__", {})
    return [(key, item) for key, item in fields.items() if key in names]
