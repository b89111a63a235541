"""Primitives that work along axes. `axis` is a sorted tuple, or one number where it must be."""

import math

import numpy as np
from numpy import ndarray

from autograd.primitives import large
from autograd.primitives.elementwise import astype, chain, exp, log, where
from autograd.primitives.logic import isfinite
from autograd.primitives.primitive import Primitive, Shape, Value, define
from autograd.primitives.quick import spread_peak, spread_total, total, total_of_squares
from autograd.primitives.shapes import broadcast_to, reshape, select


def kept_shape(shape: Shape, axis: Shape) -> Shape:
    """The shape that a reduction gives with `keepdims`."""
    return tuple(1 if index in axis else length for index, length in enumerate(shape))


def _aligned(reduced: Value, x: Value, axis: Shape) -> Value:
    """Put back the axes that a reduction of `x` dropped, so that the two broadcast."""
    if reduced.ndim in (0, x.ndim) or axis == (0,):
        return reduced
    return reshape(reduced, shape=kept_shape(x.shape, axis))


sum = define(
    "sum",
    large.sum,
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
    lambda x, axis, keepdims: total_of_squares(x, axis, keepdims) / count(x, axis),
    lambda g, out, x, axis, keepdims: chain(2 * _shared_out(g, x, axis), x),
    expands=True,
)


def _to_winners(g: Value, out: Value, x: Value, *, axis: Shape, keepdims: bool) -> Value:
    """The elements that tie for the extreme share its gradient equally."""
    winners = astype(x == _aligned(out, x, axis), dtype=x.dtype)
    return chain(_aligned(g, x, axis) / sum(winners, axis=axis, keepdims=True), winners)


max = define(
    "max", lambda x, axis, keepdims: np.maximum.reduce(x, axis, keepdims=keepdims), _to_winners
)
min = define(
    "min", lambda x, axis, keepdims: np.minimum.reduce(x, axis, keepdims=keepdims), _to_winners
)
argmax = define("argmax", lambda x, axis: x.argmax(axis))
argmin = define("argmin", lambda x, axis: x.argmin(axis))
argsort = define("argsort", lambda x, axis: x.argsort(axis, kind="stable"))


def _flip(x: Value, axis: int) -> Value:
    return select(x, key=(*[slice(None)] * axis, slice(None, None, -1)))


cumsum: Primitive = define(
    "cumsum",
    lambda x, axis: x.cumsum(axis),
    lambda g, out, x, axis: _flip(cumsum(_flip(g, axis), axis=axis), axis),
)


def _log_softmax(x: Value, *, axis: Shape) -> Value:
    shifted = x - spread_peak(x, axis)  # at most 0, so exp cannot overflow
    shifted -= np.log(spread_total(np.exp(shifted), axis))
    return shifted


def _softmax(x: Value, *, axis: Shape) -> Value:
    powers = x - spread_peak(x, axis)
    powers = np.exp(powers, powers) if type(powers) is ndarray else np.exp(powers)
    powers /= spread_total(powers, axis)
    return powers


def _log_softmax_rule(g: Value, out: Value, x: Value, *, axis: Shape) -> Value:
    # The two are equal. A compiled program gets the second from its forward pass, with no exp.
    if type(g) is type(out) is ndarray:
        return g - chain.forward(spread_total(g, axis), np.exp(out))
    return g - chain(spread_total(g, axis), softmax(x, axis=axis))


log_softmax = define("log_softmax", _log_softmax, _log_softmax_rule, expands=True, fits=True)
softmax: Primitive = define(
    "softmax",
    _softmax,
    lambda g, out, x, axis: chain(g - large.total_of_chain(g, out, axis), out),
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
        g = total(g, tuple(range(added)), keepdims=False)
    if g.shape != shape:
        stretched = tuple(index for index, length in enumerate(shape) if length != g.shape[index])
        g = total(g, stretched)
    return g
