"""Reshaping, reordering and joining."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.composites.axes import Axis, axes_in_order_given, one_axis
from autograd.errors import ShapeError
from autograd.primitives import Shape, gathering, shapes

if TYPE_CHECKING:
    from autograd.tensor import Tensor


def as_shape(lengths: Any) -> Shape:
    """Accept 6, (2, 3) or [2, 3]."""
    return tuple(map(operator.index, lengths if np.iterable(lengths) else (lengths,)))


def reshape(x: Tensor, shape: int | Sequence[int], *more: int) -> Tensor:
    """The same elements in a new shape. One length may be −1."""
    return shapes.reshape(x, shape=as_shape((shape, *more) if more else shape))


def ravel(x: Tensor) -> Tensor:
    """The elements in one row."""
    return shapes.reshape(x, shape=(math.prod(x.shape),))


def transpose(x: Tensor, axes: Axis = None, *more: int) -> Tensor:
    """Reorder the axes; by default, reverse them."""
    if axes is None:
        return shapes.transpose(x, axes=tuple(reversed(range(x.ndim))))
    order = axes_in_order_given("transpose", as_shape(axes) + more, x.shape)
    return shapes.transpose(x, axes=order)


def matrix_transpose(x: Tensor) -> Tensor:
    """Exchange the last two axes."""
    if x.ndim < 2:
        raise ShapeError(f".mT needs two axes or more, not shape {x.shape}: reshape it first")
    return shapes.transpose(x, axes=(*range(x.ndim - 2), x.ndim - 1, x.ndim - 2))


def moveaxis(x: Tensor, source: Axis, destination: Axis) -> Tensor:
    """Move some axes to new positions, and keep the rest in order."""
    sources = axes_in_order_given("moveaxis", source, x.shape)
    destinations = axes_in_order_given("moveaxis", destination, x.shape)
    order = [axis for axis in range(x.ndim) if axis not in sources]
    for position, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(position, axis)
    return x if order == sorted(order) else shapes.transpose(x, axes=tuple(order))


def swapaxes(x: Tensor, axis1: int, axis2: int) -> Tensor:
    """Exchange two axes."""
    first, second = (one_axis("swapaxes", axis, x.shape) for axis in (axis1, axis2))
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return shapes.transpose(x, axes=tuple(order))


def squeeze(x: Tensor, axis: Axis = None) -> Tensor:
    """Drop axes of length 1."""
    named = axes_in_order_given("squeeze", axis, x.shape)
    dropped = [index for index in named if x.shape[index] == 1]
    if axis is not None and len(dropped) < len(named):
        raise ShapeError(f"squeeze drops only axes of length 1, not axis {axis} of {x.shape}")
    return reshape(x, [length for index, length in enumerate(x.shape) if index not in dropped])


def expand_dims(x: Tensor, axis: int | Sequence[int]) -> Tensor:
    """Insert axes of length 1."""
    added = len(as_shape(axis))
    new = axes_in_order_given("expand_dims", axis, x.shape, added)
    lengths = iter(x.shape)
    return reshape(x, [1 if index in new else next(lengths) for index in range(x.ndim + added)])


def broadcast_to(x: Tensor, shape: int | Sequence[int]) -> Tensor:
    """Repeat x, by NumPy's broadcasting rules, to fill a shape."""
    return shapes.broadcast_to(x, shape=as_shape(shape))


def concatenate(parts: Sequence[Tensor], axis: int | None = 0) -> Tensor:
    if not parts:
        raise ValueError("concatenate needs at least one tensor")
    if axis is None:
        parts, axis = [ravel(part) for part in parts], 0
    axis = one_axis("concatenate", axis, parts[0].shape)
    most = shapes.MOST_PARTS
    if len(parts) > most:
        parts = [concatenate(parts[at : at + most], axis) for at in range(0, len(parts), most)]
        return concatenate(parts, axis)
    return shapes.concatenate(*parts, axis=axis)


def stack(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    for part in parts:
        if part.shape != parts[0].shape:
            raise ShapeError(f"stack needs equal shapes, not {parts[0].shape} and {part.shape}")
    return concatenate([expand_dims(part, axis) for part in parts], axis)


def windows(x: Tensor, size: int | Sequence[int], stride: int | Sequence[int] = 1) -> Tensor:
    """Every placement of a window on the last axes of x, `stride` apart.

    The result's first axes run over the window, so an image batch (n, c, h, w) with a window
    (kh, kw) gives (kh, kw, n, c, rows, columns). Convolution and pooling are built on it.
    """
    size, stride = as_shape(size), as_shape(stride)
    if len(stride) == 1:
        stride *= len(size)
    if len(stride) != len(size) or min(size + stride) < 1:
        raise ValueError(f"windows needs a positive size and stride per axis, not {size}, {stride}")
    return gathering.windows(x, size=size, stride=stride)
