"""What the transforms take as one array, and how they handle several as one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd.composites.shapes import concatenate
from autograd.interop import trees
from autograd.tensor import Tensor


def refuse_unless_function(f: Any) -> None:
    if not callable(f):
        raise TypeError(
            f"expected a function to transform, not a {type(f).__name__}. "
            "For a tensor that is already computed, call its .backward()"
        )


def is_array(item: Any) -> bool:
    """A list or a tuple of plain numbers is one array, and not a container."""
    return type(item) in (list, tuple) and bool(item) and all(map(_is_numbers, item))


def _is_numbers(item: Any) -> bool:
    return isinstance(item, int | float | np.number) or is_array(item)


def arrays_in(arguments: Sequence[Any]) -> list[Any]:
    return [x for argument in arguments for x in trees.leaves(argument, is_array) if x is not None]


def with_arrays(arguments: Sequence[Any], new: Sequence[Any]) -> tuple[Any, ...]:
    """The same nesting of each argument, with these arrays in order."""
    remaining = iter(new)
    return tuple(
        trees.map_leaves(lambda x: None if x is None else next(remaining), argument, is_array)
        for argument in arguments
    )


def joined(parts: Sequence[Tensor]) -> Tensor:
    """Several tensors as one, end to end. A lone tensor stays as it is."""
    return parts[0] if len(parts) == 1 else concatenate(parts, axis=None)


def split(whole: Tensor, likes: Sequence[Tensor], kept: int = 0) -> list[Tensor]:
    """The reverse of `joined`, along the axes after the first `kept`."""
    if len(likes) == 1:
        shape = whole.shape[:kept] + likes[0].shape
        return [whole if whole.shape == shape else whole.reshape(shape)]
    ends = np.cumsum([math.prod(x.shape) for x in likes]).tolist()
    spans = map(slice, [0, *ends], ends)
    return [
        whole[..., span].reshape(whole.shape[:kept] + x.shape)
        for span, x in zip(spans, likes, strict=True)
    ]
