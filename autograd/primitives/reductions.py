"""Primitives that work along axes. `axis` is a sorted tuple, or one number where it must be."""

import math

import numpy as np

from autograd.primitive import Primitive, define
from autograd.primitives.elementwise import astype, chain, exp, log, where
from autograd.primitives.logic import isfinite
from autograd.primitives.shapes import broadcast_to, reshape, select
from autograd.values import Shape, Value


def kept_shape(shape: Shape, axis: Shape) -> Shape:
    """The shape that a reduction gives with `keepdims`."""
    return tuple(1 if index in axis else length for index, length in enumerate(shape))


def _aligned(reduced: Value, x: Value, axis: Shape) -> Value:
    """Put back the axes that a reduction of `x` dropped, so that the two broadcast."""
    return reshape(reduced, shape=kept_shape(x.shape, axis))


sum = define(
    "sum",
    lambda x, axis, keepdims: np.add.reduce(x, axis, keepdims=keepdims),
    lambda g, out, x, axis, keepdims: broadcast_to(_aligned(g, x, axis), shape=x.shape),
)


def count(x: Value, axis: Shape) -> int:
    """How many elements go into each result of a reduction."""
    return math.prod(map(x.shape.__getitem__, axis))


def _shared_out(g: Value, x: Value, axis: Shape) -> Value:
    """Each element's part in the gradient of a mean."""
    return _aligned(g, x, axis) / count(x, axis)


mean = define(
    "mean",
    lambda x, axis, keepdims: sum(x, axis=axis, keepdims=keepdims) / count(x, axis),
    lambda g, out, x, axis, keepdims: broadcast_to(_shared_out(g, x, axis), shape=x.shape),
    expands=True,
)
mean_square = define(
    "mean_square",
    lambda x, axis, keepdims: mean(x * x, axis=axis, keepdims=keepdims),
    lambda g, out, x, axis, keepdims: chain(2 * _shared_out(g, x, axis), x),
    expands=True,
)


def _to_winners(g: Value, out: Value, x: Value, *, axis: Shape, keepdims: bool) -> Value:
    """The elements that tie for the extreme share its gradient equally."""
    winners = astype(x == _aligned(out, x, axis), dtype=x.dtype)
    return chain(_aligned(g, x, axis) / _total(winners, axis), winners)


max = define(
    "max", lambda x, axis, keepdims: np.maximum.reduce(x, axis, keepdims=keepdims), _to_winners
)
min = define(
    "min", lambda x, axis, keepdims: np.minimum.reduce(x, axis, keepdims=keepdims), _to_winners
)
argmax = define("argmax", lambda x, axis: x.argmax(axis))
argmin = define("argmin", lambda x, axis: x.argmin(axis))
argsort = define("argsort", lambda x, axis: x.argsort(axis, kind="stable"))
searchsorted = define("searchsorted", lambda table, x: np.searchsorted(table, x, "right"))


def _flip(x: Value, axis: int) -> Value:
    return select(x, key=(*[slice(None)] * axis, slice(None, None, -1)))


cumsum: Primitive = define(
    "cumsum",
    lambda x, axis: x.cumsum(axis),
    lambda g, out, x, axis: _flip(cumsum(_flip(g, axis), axis=axis), axis),
)


def _total(x: Value, axis: Shape) -> Value:
    return sum(x, axis=axis, keepdims=True)


def _log_softmax(x: Value, *, axis: Shape) -> Value:
    shifted = x - max(x, axis=axis, keepdims=True)  # at most 0, so exp cannot overflow
    return shifted - log(_total(exp(shifted), axis))


def _softmax(x: Value, *, axis: Shape) -> Value:
    powers = exp(x - max(x, axis=axis, keepdims=True))
    return powers / _total(powers, axis)


log_softmax = define(
    "log_softmax",
    _log_softmax,
    lambda g, out, x, axis: g - chain(_total(g, axis), exp(out)),
    expands=True,
)
softmax = define(
    "softmax",
    _softmax,
    lambda g, out, x, axis: chain(g - _total(chain(g, out), axis), out),
    expands=True,
)


@np.errstate(divide="ignore", over="ignore")  # an infinite input has an infinite answer
def _logsumexp(x: Value, *, axis: Shape, keepdims: bool) -> Value:
    peak = max(x, axis=axis, keepdims=keepdims) if x.size else sum(x, axis=axis, keepdims=keepdims)
    shift = where(isfinite(peak), peak, 0)
    return shift + log(sum(exp(x - _aligned(shift, x, axis)), axis=axis, keepdims=keepdims))


logsumexp = define(
    "logsumexp",
    _logsumexp,
    lambda g, out, x, axis, keepdims: (
        chain(_aligned(g, x, axis), exp(log_softmax(x, axis=axis))) if x.size else x
    ),
    expands=True,
)


def unbroadcast(g: Value, shape: Shape) -> Value:
    """Sum a gradient over the axes along which its input was broadcast."""
    added = g.ndim - len(shape)
    if added:
        g = sum(g, axis=tuple(range(added)), keepdims=False)
    if g.shape != shape:
        stretched = tuple(index for index, length in enumerate(shape) if length != g.shape[index])
        g = _total(g, stretched)
    return g
