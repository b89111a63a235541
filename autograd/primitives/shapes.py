"""Primitives that move elements without changing them. Each rule moves the gradient back."""

from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

from autograd.primitives.primitive import Primitive, Shape, Value, define
from autograd.primitives.quick import SMALL, copy_into


def _broadcast_to(x: Value, *, shape: Shape) -> Value:
    # The gradient of a sum over the first axes, or all. np.broadcast_to takes five times as long.
    added = len(shape) - x.ndim
    if added > 0 and shape[added:] == x.shape and 0 < x.size < SMALL:
        dense = np.array(x, copy=None, order="C")
        return np.ndarray(shape, x.dtype, dense, strides=(0,) * added + dense.strides)
    return np.broadcast_to(x, shape)[()]


def _reshape(x: Value, *, shape: Shape) -> Value:
    if x.ndim > 4 and x.size > SMALL:  # such as the patches of images, which NumPy copies slowly
        with suppress(ValueError):
            return x.reshape(shape, copy=False)
        copy_into(dense := np.empty(x.shape, x.dtype), x)
        x = dense
    return x.reshape(shape)[()]


@cache
def _undo(axes: Shape) -> Shape:
    return tuple(map(axes.index, range(len(axes))))


reshape: Primitive = define(
    "reshape",
    _reshape,
    lambda g, out, x, shape: reshape(g, shape=x.shape),
)
transpose: Primitive = define(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, out, x, axes: transpose(g, axes=_undo(axes)),
)
broadcast_to = define("broadcast_to", _broadcast_to, lambda g, out, x, shape: g)


def _place(x: Value, *, key: tuple[Any, ...], shape: Shape) -> Value:
    """Zeros of this shape, with `x` at `key`."""
    result = np.zeros(shape, x.dtype)
    result[key] = x
    return result[()]


# Indexing by integers, slices and None, and its reverse. Each is the other's derivative.
select = define(
    "select", lambda x, key: x[key], lambda g, out, x, key: place(g, key=key, shape=x.shape)
)
place: Primitive = define("place", _place, lambda g, out, x, key, shape: select(g, key=key))


def _part_of_gradient(position: int, g: Value, out: Value, *parts: Value, axis: int) -> Value:
    start = sum(part.shape[axis] for part in parts[:position])
    span = slice(start, start + parts[position].shape[axis])
    return select(g, key=(*[slice(None)] * axis, span))


# Every rule is handed every input, so longer lists are joined in stages to keep the cost linear.
MOST_PARTS = 32
concatenate = define(
    "concatenate",
    lambda *parts, axis: np.concatenate(parts, axis),
    *[partial(_part_of_gradient, position) for position in range(MOST_PARTS)],
)
