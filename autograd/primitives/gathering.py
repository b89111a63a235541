"""Primitives that may read one element many times. Their rules add up what each reading owes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from autograd.primitive import Primitive, define
from autograd.primitives import reductions
from autograd.values import Shape, Value


def _scatter(x: Value, *indices: Value, shape: Shape) -> Value:
    """Zeros of this shape, with `x` added in at the indices."""
    result = np.zeros(shape, x.dtype)
    np.add.at(result, indices, x)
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


def _pick_sum(x: Value, index: Value, *, divisor: float) -> Value:
    picked = gather(x, np.arange(len(x)), index)
    return reductions.sum(picked, axis=(0,), keepdims=False) / divisor


def _pick_sum_rule(g: Value, out: Value, x: Value, index: Value, *, divisor: float) -> Value:
    shares = np.ones(index.shape, x.dtype) * (g / divisor)
    return scatter(shares, np.arange(len(x)), index, shape=x.shape)


# One element of each row of a matrix, summed and divided: how cross-entropy ends.
pick_sum = define("pick_sum", _pick_sum, _pick_sum_rule, expands=True)


def _windows(x: Value, *, size: Shape, stride: Shape, writeable: bool = False) -> Value:
    """Slide a window over the last axes. The result's first axes say where in the window."""
    last = tuple(range(-len(size), 0))
    every = sliding_window_view(x, size, last, writeable=writeable)
    strided: Value = every.transpose(*last, *range(x.ndim))
    return strided[(..., *[slice(None, None, step) for step in stride])]


def _overlap_add(x: Value, *, size: Shape, stride: Shape, shape: Shape) -> Value:
    """Zeros of this shape, with each window of `x` added where it came from."""
    result = np.zeros(shape, x.dtype)
    places = _windows(result, size=size, stride=stride, writeable=True)
    for offset in np.ndindex(size):  # at one offset, no two windows share an element
        places[offset] += x[offset]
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
