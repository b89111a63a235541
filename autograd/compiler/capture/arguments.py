"""Takes arguments and results apart into their arrays, and puts them together again."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from autograd.errors import CompileError
from autograd.tensor import Tensor
from autograd.values import private_value

NUMBER = (float, np.number, np.bool_)
ARRAY_CHANGED = (
    "the function changes an array that was passed to it, as `w -= step` does, but it is given a "
    "copy. To update it, pass a Tensor; to compute with it, write `w = w - step`"
)
_PLAIN = (int, str, bytes, type(None))


class Same:
    """Any other object in a signature. It equals only itself, whatever its own `==` says."""

    def __init__(self, thing: object) -> None:
        self.thing = thing
        # Each `model.forward` is a new object, made of the same two.
        parts = (thing.__self__, thing.__func__) if isinstance(thing, MethodType) else (thing,)
        self._identity = tuple(map(id, parts))

    def __hash__(self) -> int:
        return hash(self._identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other._identity == self._identity


def is_record(thing: Any) -> bool:
    """A dataclass or a namespace that holds arrays, such as a batch, and is not a model."""
    return (
        (hasattr(type(thing), "__dataclass_fields__") or type(thing) is SimpleNamespace)
        and not callable(thing)
        and any(isinstance(x, np.ndarray | Tensor) for x in getattr(thing, "__dict__", {}).values())
    )


def flatten(tree: Any, leaves: list[Any]) -> tuple[Any, ...]:
    """Append the arrays, tensors and floats in `tree` to `leaves`, and describe all the rest."""
    kind = type(tree)
    if kind is np.ndarray and tree.dtype.kind != "O":
        leaves.append(tree)
        return None, tree.shape, tree.dtype
    if isinstance(tree, Tensor):
        leaves.append(tree)
        return None, tree.shape, tree.dtype, Tensor, kind, tree.name
    if kind is tuple or kind is list or (isinstance(tree, tuple) and hasattr(tree, "_make")):
        return kind, *[flatten(item, leaves) for item in tree]
    if kind is dict or kind is OrderedDict or is_record(tree):
        fields = tree if isinstance(tree, dict) else vars(tree)
        return dict, kind, tuple(fields), *[flatten(item, leaves) for item in fields.values()]
    if kind is slice:
        return slice, flatten((tree.start, tree.stop, tree.step), leaves)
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
        whole = form[1].__new__(form[1])
        fields = whole if isinstance(whole, dict) else vars(whole)
        fields.update(zip(form[2], [unflatten(item, leaves) for item in form[3:]], strict=True))
        return whole
    if kind is slice:
        return slice(*unflatten(form[1], leaves))
    items = [unflatten(item, leaves) for item in form[1:]]
    return getattr(kind, "_make", kind)(items)


def objects_in(form: Any) -> Iterator[object]:
    """What `flatten` could not look inside: models, optimizers, functions."""
    if isinstance(form, Same):
        yield form.thing
    elif isinstance(form, tuple):
        for part in form:
            yield from objects_in(part)


def call_with_tensors(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Call it eagerly, with its arrays made tensors as they would be under a trace."""
    made: list[tuple[Tensor, Any]] = []

    def as_tensor(leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            leaf = Tensor(leaf)
            made.append((leaf, leaf._value))
        return leaf

    def converted(argument: Any) -> Any:
        leaves: list[Any] = []
        form = flatten(argument, leaves)
        has_arrays = any(isinstance(leaf, np.ndarray) for leaf in leaves)
        return unflatten(form, map(as_tensor, leaves)) if has_arrays else argument

    result = function(*map(converted, args), **{k: converted(x) for k, x in kwargs.items()})
    if any(tensor._value is not value for tensor, value in made):
        raise CompileError(ARRAY_CHANGED)
    return result
