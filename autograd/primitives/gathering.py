"""Primitives that may read one element many times. Their rules add up what each reading owes."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from autograd.primitives.primitive import Primitive, Shape, Value, define


def _scatter(x: Value, *indices: Value, shape: Shape) -> Value:
    """Zeros of this shape, with `x` added in at the indices."""
    result = np.zeros(shape, x.dtype)
    if len(indices) == len(shape):
        np.add.at(result, indices, x)
    elif x.size:  # np.add.at is ten times as quick on single elements as on rows
        row = math.prod(shape[len(indices) :])
        starts = np.ravel_multi_index(indices, shape[: len(indices)], mode="wrap") * row
        np.add.at(result.ravel(), np.add.outer(starts, np.arange(row)).ravel(), x.ravel())
    return result


# x[i, j, ...] with arrays of integers for the leading axes, and its reverse.
gather = define(
    "gather",
    lambda x, *indices: x[indices],
    lambda g, out, x, *indices: scatter(g, *indices, shape=x.shape),
)
scatter: Primitive = define(
    "scatter", _scatter, lambda g, out, x, *indices, shape: gather(g, *indices)
)


def _windows(x: Value, *, size: Shape, stride: Shape, writeable: bool = False) -> Value:
    """Slide a window over the last axes. The result's first axes say where in the window."""
    last = tuple(range(-len(size), 0))
    every = sliding_window_view(x, size, last, writeable=writeable)
    strided: Value = np.moveaxis(every, last, range(len(size)))
    return strided[(..., *[slice(None, None, step) for step in stride])]


def _overlap_add(x: Value, *, size: Shape, stride: Shape, shape: Shape) -> Value:
    """Zeros of this shape, with each window of `x` added where it came from."""
    result = np.zeros(shape, x.dtype)
    targets = _windows(result, size=size, stride=stride, writeable=True)
    for offset in np.ndindex(size):
        targets[offset] += x[offset]
    return result


windows = define(
    "windows",
    _windows,
    lambda g, out, x, size, stride: overlap_add(g, size=size, stride=stride, shape=x.shape),
)
overlap_add: Primitive = define(
    "overlap_add",
    _overlap_add,
    lambda g, out, x, size, stride, shape: windows(g, size=size, stride=stride),
)
