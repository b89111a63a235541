"""Primitives that may read one element many times. Their rules add up what each reading owes."""

import numpy as np
from numpy import generic, ndarray
from numpy.lib.stride_tricks import sliding_window_view

from autograd.primitives.primitive import Primitive, Shape, Value, define
from autograd.primitives.quick import SMALL, copy_into, row_starts, total_of_rows
from autograd.primitives.shapes import broadcast_to, reshape


def _add_rows(zeros: Value, rows: Value, values: Value) -> None:
    """np.add.at is slow, and slowest on whole rows. So it gets only the repeats, as elements."""
    width = values.shape[1]
    if values.size > SMALL:
        turns, last_turn = np.arange(len(rows)), np.empty(len(zeros), np.intp)
        last_turn[rows] = turns
        repeats = last_turn[rows] != turns
        zeros[rows] = values  # of those for one row, the last stays
        rows, values = rows[repeats], values[repeats]
    np.add.at(zeros.ravel(), np.add.outer(rows * width, np.arange(width)).ravel(), values.ravel())


def _gather(x: Value, *indices: Value) -> Value:
    if len(indices) == 1 and x.ndim > 1 and x.flags.c_contiguous:
        return x.take(indices[0], 0)  # copies whole rows more quickly
    return x[indices]


def _scatter(x: Value, *indices: Value, shape: Shape, zeros: Value = None) -> Value:
    """Zeros of this shape, with `x` added in at the indices."""
    result = np.zeros(shape, x.dtype) if zeros is None else zeros
    if len(indices) == len(shape):
        np.add.at(result, indices, x)
    elif x.size:
        rows = np.ravel_multi_index(indices, shape[: len(indices)], mode="wrap").ravel()
        values = x.reshape(len(rows), -1)
        _add_rows(result.reshape(-1, values.shape[1]), rows, values)
    return result


# x[i, j, ...] with arrays of integers for the leading axes, and its reverse.
gather = define(
    "gather",
    _gather,
    lambda g, out, x, *indices: scatter(g, *indices, shape=x.shape),
)
scatter: Primitive = define(
    "scatter", _scatter, lambda g, out, x, *indices, shape: gather(g, *indices)
)


def _pick_sum(x: Value, index: Value, *, divisor: float) -> Value:
    places = index + row_starts(x.shape)
    are_arrays = type(x) is type(index) is ndarray
    picked = x.take(places) if are_arrays else gather(reshape(x, shape=(x.size,)), places)
    return total_of_rows(picked) / divisor


def _pick_sum_rule(g: Value, out: Value, x: Value, index: Value, *, divisor: float) -> Value:
    share, places = g / divisor, index + row_starts(x.shape)
    if isinstance(share, generic) and type(places) is ndarray:
        result = np.zeros(x.shape, x.dtype)
        result.put(places, share)  # no place comes twice, so there is nothing to add up
        return result
    shares = broadcast_to(share, shape=places.shape)
    return reshape(scatter(shares, places, shape=(x.size,)), shape=x.shape)


# One element of each row of a matrix, summed and divided.
pick_sum = define("pick_sum", _pick_sum, _pick_sum_rule, expands=True, fits=True)


def _windows(x: Value, *, size: Shape, stride: Shape, writeable: bool = False) -> Value:
    """Slide a window over the last axes. The result's first axes say where in the window."""
    last = tuple(range(-len(size), 0))
    every = sliding_window_view(x, size, last, writeable=writeable)
    strided: Value = every.transpose(*last, *range(x.ndim))
    return strided[(..., *[slice(None, None, step) for step in stride])]


def _overlap_add(x: Value, *, size: Shape, stride: Shape, shape: Shape) -> Value:
    """Zeros of this shape, with each window of `x` added where it came from."""
    result, layer = np.zeros(shape, x.dtype), np.zeros(shape, x.dtype)
    corners = _windows(layer, size=size, stride=stride, writeable=True)[(0,) * len(size)]
    # Adding to short strided rows is slow. So lay each offset's values out as a whole image, and
    # add that, shifted, in one run.
    for offset in np.ndindex(size):
        copy_into(corners, x[offset])
        shift = np.ravel_multi_index(offset, shape[-len(size) :])
        result.ravel()[shift:] += layer.ravel()[: layer.size - shift]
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
