"""Takes arguments and results apart into their arrays, and puts them together again."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.tensor import Tensor
from autograd.values import private_value

NUMBER = (float, np.number, np.bool_)
_PLAIN = (int, str, bytes, type(None))


class Same:
    """Any other object in a signature. It equals only itself, whatever its own `==` says."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other.thing is self.thing


def flatten(tree: Any, leaves: list[Any]) -> tuple[Any, ...]:
    """Append the arrays, tensors and floats in `tree` to `leaves`, and describe all the rest."""
    kind = type(tree)
    if kind is np.ndarray and tree.dtype.kind != "O":
        leaves.append(tree)
        return None, tree.shape, tree.dtype
    if isinstance(tree, Tensor):
        leaves.append(tree)
        return None, tree.shape, tree.dtype, Tensor
    if kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(tree, "_make")):
        return kind, *[flatten(item, leaves) for item in tree]
    if kind is dict:
        return dict, tuple(tree), *[flatten(item, leaves) for item in tree.values()]
    if isinstance(tree, NUMBER):
        leaves.append(tree)
        return None, kind
    if isinstance(tree, _PLAIN):
        return Same, tree, kind
    if hasattr(kind, "__array__"):  # a DataFrame or a memory map
        return flatten(np.asarray(private_value(tree)), leaves)
    return Same, Same(tree)


def unflatten(form: Any, leaves: Iterator[Any]) -> Any:
    """The reverse of `flatten`, with other leaves."""
    kind = form[0]
    if kind is None:
        return next(leaves)
    if kind is Same:
        return form[1].thing if isinstance(form[1], Same) else form[1]
    if kind is dict:
        return {key: unflatten(item, leaves) for key, item in zip(form[1], form[2:], strict=True)}
    items = [unflatten(item, leaves) for item in form[1:]]
    return getattr(kind, "_make", kind)(items)


def objects_in(form: Any) -> Iterator[object]:
    """What `flatten` could not look inside: models, optimizers, functions."""
    if isinstance(form, Same):
        yield form.thing
    elif isinstance(form, tuple):
        for part in form:
            yield from objects_in(part)
