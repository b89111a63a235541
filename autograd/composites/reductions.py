"""Sums, averages and the like, with NumPy's `axis` and `keepdims`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from autograd.composites.axes import Axis, one_axis, sorted_axes
from autograd.composites.elementwise import astype, floating, root
from autograd.composites.shapes import moveaxis, ravel, reshape
from autograd.primitives import Primitive, Shape, reductions, shapes

if TYPE_CHECKING:
    from autograd.tensor import Tensor


def _reduce(primitive: Primitive, x: Tensor, axis: Axis, keepdims: bool) -> Tensor:
    axes = sorted_axes(primitive.name, axis, x.shape)
    return primitive(x, axis=axes, keepdims=bool(keepdims))


def sum(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The sum."""
    return _reduce(reductions.sum, x, axis, keepdims)


def max(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The largest element. Elements that tie share the gradient."""
    return _reduce(reductions.max, x, axis, keepdims)


def min(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The smallest element. Elements that tie share the gradient."""
    return _reduce(reductions.min, x, axis, keepdims)


def any(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Whether some element is true."""
    return sum(astype(x, bool), axis, keepdims) > 0


def all(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """Whether every element is true."""
    return ~any(~astype(x, bool), axis, keepdims)


def mean(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The average."""
    return _reduce(reductions.mean, floating(x), axis, keepdims)


def mean_square(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The average of x²."""
    return _reduce(reductions.mean_square, floating(x), axis, keepdims)


def var(x: Tensor, axis: Axis = None, keepdims: bool = False, ddof: float = 0) -> Tensor:
    """The variance: squared deviations, summed and divided by their number less `ddof`."""
    deviation = x - mean(x, axis, keepdims=True)
    freedom = reductions.count(x, sorted_axes("var", axis, x.shape)) - ddof
    return sum(deviation * deviation, axis, keepdims) / (freedom if freedom > 0 else 0)


def std(x: Tensor, axis: Axis = None, keepdims: bool = False, ddof: float = 0) -> Tensor:
    """The standard deviation. Its gradient is 0 where all elements are equal."""
    return root(var(x, axis, keepdims, ddof))


def norm(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The Euclidean length. Its gradient is 0 at the origin."""
    x = floating(x)
    return root(sum(x * x, axis, keepdims))


def axes_as_rows(x: Tensor, axes: Shape) -> Tensor:
    """Merge these axes into one, and put it first."""
    x = moveaxis(x, axes, range(len(axes)))
    return reshape(x, (math.prod(x.shape[: len(axes)]), *x.shape[len(axes) :]))


def prod(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """The product. It is built of multiplications, so zeros need no special rule."""
    axes = sorted_axes("prod", axis, x.shape)
    factors = axes_as_rows(x, axes)
    if factors.shape[0] <= 1:
        result = sum(factors, 0) + (1 - factors.shape[0])  # the empty product is 1
    else:
        result = _multiply_rows(astype(factors, np.ones(0, x.dtype).prod().dtype))
    return reshape(result, reductions.kept_shape(x.shape, axes)) if keepdims else result


def _multiply_rows(x: Tensor) -> Tensor:
    """Multiply the top half by the bottom half until one row is left."""
    half, odd = divmod(x.shape[0], 2)
    if half == 0:
        return shapes.select(x, key=(0,))
    top, bottom = (shapes.select(x, key=(slice(at, at + half),)) for at in (0, half))
    product = _multiply_rows(top * bottom)
    return product * shapes.select(x, key=(-1,)) if odd else product


def logsumexp(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow."""
    return _reduce(reductions.logsumexp, floating(x), axis, keepdims)


def _normalize(primitive: Primitive, x: Tensor, axis: Axis) -> Tensor:
    axes = sorted_axes(primitive.name, axis, x.shape)
    x = floating(x)
    return primitive(x, axis=axes) if x.size else x


def log_softmax(x: Tensor, axis: Axis = -1) -> Tensor:
    """The logarithm of `softmax`, without overflow."""
    return _normalize(reductions.log_softmax, x, axis)


def softmax(x: Tensor, axis: Axis = -1) -> Tensor:
    """exp(x), scaled to sum to 1 along an axis."""
    return _normalize(reductions.softmax, x, axis)


def _along(primitive: Primitive, x: Tensor, axis: int | None) -> Tensor:
    if axis is None:
        x, axis = ravel(x), 0
    return primitive(x, axis=one_axis(primitive.name, axis, x.shape))


def cumsum(x: Tensor, axis: int | None = None) -> Tensor:
    """Running totals along an axis, or over all elements in one row."""
    return _along(reductions.cumsum, x, axis)


def _place_of(primitive: Primitive, x: Tensor, axis: int | None, keepdims: bool) -> Tensor:
    found = _along(primitive, x, axis)
    if not keepdims:
        return found
    return reshape(
        found, reductions.kept_shape(x.shape, sorted_axes(primitive.name, axis, x.shape))
    )


def argmax(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first largest element."""
    return _place_of(reductions.argmax, x, axis, keepdims)


def argmin(x: Tensor, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first smallest element."""
    return _place_of(reductions.argmin, x, axis, keepdims)


def argsort(x: Tensor, axis: int | None = -1) -> Tensor:
    """The indices that would sort x. Equal elements keep their order."""
    return _along(reductions.argsort, x, axis)
