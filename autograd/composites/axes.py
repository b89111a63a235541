"""NumPy's conventions for naming axes."""

from collections.abc import Sequence
from typing import TypeAlias

from numpy.lib.array_utils import normalize_axis_tuple

from autograd.errors import ShapeError
from autograd.primitives import Shape

Axis: TypeAlias = int | Sequence[int] | None


def axes_in_order_given(operation: str, axis: Axis, shape: Shape, added: int = 0) -> Shape:
    """Count axes from the front. None means all; `added` makes room for axes yet to be made."""
    ndim = len(shape) + added
    if axis is None:
        return tuple(range(ndim))
    try:
        return normalize_axis_tuple(axis, ndim)
    except ValueError as error:
        raise ShapeError(f"{operation} over axis {axis} of shape {shape}: {error}") from None


def sorted_axes(operation: str, axis: Axis, shape: Shape) -> Shape:
    return tuple(sorted(axes_in_order_given(operation, axis, shape)))


def one_axis(operation: str, axis: int, shape: Shape, added: int = 0) -> int:
    (found,) = axes_in_order_given(operation, axis, shape, added)
    return found
