"""NumPy's conventions for naming axes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

from numpy.lib.array_utils import normalize_axis_tuple

from autograd.errors import ShapeError
from autograd.primitives import Shape

Axis: TypeAlias = int | Sequence[int] | None
_remembered = lru_cache(maxsize=256)(normalize_axis_tuple)


def axes_in_order_given(operation: str, axis: Axis, shape: Shape, added: int = 0) -> Shape:
    """Count axes from the front. None means all; `added` makes room for axes yet to be made."""
    ndim = len(shape) + added
    if axis is None:
        return tuple(range(ndim))
    try:
        is_plain = type(axis) is int or (type(axis) is tuple and {int}.issuperset(map(type, axis)))
        return (_remembered if is_plain else normalize_axis_tuple)(axis, ndim)
    except ValueError as error:
        raise ShapeError(f"{operation} over axis {axis} of shape {shape}: {error}") from None


def sorted_axes(operation: str, axis: Axis, shape: Shape) -> Shape:
    if type(axis) is int and -(ndim := len(shape)) <= axis < ndim:
        return (axis % ndim,)
    axes = axes_in_order_given(operation, axis, shape)
    return axes if axis is None or len(axes) == 1 else tuple(sorted(axes))


def one_axis(operation: str, axis: int, shape: Shape, added: int = 0) -> int:
    (found,) = axes_in_order_given(operation, axis, shape, added)
    return found
