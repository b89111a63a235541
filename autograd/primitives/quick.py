"""Quicker ways to a few results, for plain NumPy arrays. A first reading can skip them.

The last line of a public function says what it computes, and serves tensors and tracers. The lines
before it agree up to rounding, and go round NumPy's slow spots: reducing short rows, broadcasting,
and Python numbers as operands. `argmax` stops at a NaN, and is the quickest way to look for one.
"""

from functools import lru_cache
from math import isnan
from typing import Any, NamedTuple

import numpy as np
from numpy import False_, True_, add, float64, maximum, ndarray, sign

from autograd.primitives.logic import is_whole
from autograd.primitives.primitive import PRIMITIVES, Shape, Value

SMALL = 10_000  # below this many elements, a call's fixed cost outweighs its arithmetic
LARGE = 100_000  # above this many, what counts is how often an array passes through memory
_SHORT_ROW = 16
LONGEST_DOT = 4096  # BLAS adds in sequence, so longer sums would lose digits
BLAS_DTYPES = {np.dtype(np.float32), np.dtype(np.float64)}
ZERO = float64(0)
_INDEX, _UNSIGNED = np.dtype(np.int64), np.dtype(np.uint64)

_zeros, _ones = lru_cache(maxsize=64)(np.zeros), lru_cache(maxsize=64)(np.ones)


def has_nan(x: Value) -> bool:
    if type(x) is ndarray:
        flat = x.ravel("K")
        x = flat.size and flat.item(flat.argmax())
    return x != x  # type: ignore[no-any-return]


def is_plain_factor(x: Value) -> bool:
    """Whether an array has no zero, infinity or NaN, so that `chain` only multiplies by it."""
    return bool(x.all() and np.isfinite(x).all())


def _distinct(x: Value) -> Value:
    """Without the repeats of a broadcast, such as the gradient of a mean."""
    if type(x) is ndarray and 0 in x.strides:
        return x[tuple(slice(None) if stride else 0 for stride in x.strides)]
    return x


def may_be_spoiled(product: Value, a: Value, b: Value) -> bool:
    """Whether `a * b` might have met zero times infinity or NaN. A small factor can rule it out."""
    if type(product) is not ndarray:
        return product != product  # type: ignore[no-any-return]
    if 0 < (size := product.size) < SMALL:
        return isnan(product.item(product.argmax()))
    if size > LARGE:
        factor = min(_distinct(a), _distinct(b), key=np.size)
        # In the product's dtype, because 1e300 is infinite in float32.
        if np.size(factor) < SMALL and is_plain_factor(np.asarray(factor, product.dtype)):
            return False
    return has_nan(product)


def is_between(x: Value, low: float, high: float) -> Value:
    """A condition for `require`, so it may come as one boolean."""
    if type(x) is ndarray and x.size:
        flat = x.ravel("K")
        return low <= flat[flat.argmin()] and flat[flat.argmax()] <= high
    return (x >= low) & (x <= high)


def is_index(x: Value, length: int) -> Value:
    """A condition, as `is_between` is."""
    if type(x) is ndarray and x.dtype is _INDEX and x.size:
        # Read as unsigned, a negative number is huge, so one search finds either fault.
        return True_ if 0 <= x.item(x.view(_UNSIGNED).argmax()) < length else False_
    if x.dtype.kind == "f":
        return (x >= 0) & (x < length) & is_whole(x)
    return is_between(x, 0, length - 1)


def positive_part(x: Value) -> Value:
    if type(x) is float64:
        return ZERO if x < 0 else x
    if type(x) is ndarray and (dtype := x.dtype) in BLAS_DTYPES:
        return maximum(x, _zeros(x.shape, dtype)) if x.size < SMALL else x.clip(0, np.inf)
    return PRIMITIVES["maximum"](x, 0)


def chain_if_positive(g: Value, x: Value) -> Value:
    """For an `x` with no negative element."""
    if type(g) is type(x) is ndarray and 0 < x.size < SMALL:
        result = g * sign(x)
        if not isnan(result.item(result.argmax())):
            return result
    return PRIMITIVES["chain"](g, x > 0)


def chain_product(a: Value, b: Value) -> Value:
    """For two matrices."""
    if type(a) is type(b) is ndarray and a.size + b.size < SMALL:
        result = a.dot(b)
        if result.size and not isnan(result.item(result.argmax())):
            return result
    return PRIMITIVES["chain_matmul"](a, b)


def affine(x: Value, weight: Value, bias: Value) -> Value:
    if type(x) is type(weight) is type(bias) is ndarray and x.ndim == 2:
        sums = x.dot(weight.T) if x.size + weight.size < SMALL else x @ weight.T
        return add(sums, bias, sums) if sums.dtype is bias.dtype else sums + bias
    return PRIMITIVES["matmul"](x, PRIMITIVES["transpose"](weight, axes=(1, 0))) + bias


def copy_into(target: Value, source: Value) -> None:
    """For arrays. NumPy starts a new loop for each row, unless a row is one opaque element."""
    same_rows = target.shape == source.shape and target.dtype == source.dtype and source.ndim > 2
    if same_rows and target.strides[-1] == source.strides[-1] == source.itemsize and source.size:
        row = np.dtype((np.void, source.shape[-1] * source.itemsize))
        target, source = target.view(row), source.view(row)
    target[...] = source


@lru_cache(maxsize=8)
def row_starts(shape: Shape) -> Value:
    """Where each row of a matrix begins, once it is flattened."""
    return np.arange(shape[0]) * shape[1]


def total_of_rows(x: Value) -> Value:
    if type(x) is ndarray and (dtype := x.dtype) in BLAS_DTYPES and len(x) <= LONGEST_DOT:
        return _ones(len(x), dtype).dot(x)
    return PRIMITIVES["sum"](x, axis=(0,), keepdims=False)


def total(x: Value, axis: Shape, keepdims: bool = True) -> Value:
    if type(x) is ndarray and (ones := _ones_to_sum(x.shape, x.dtype, axis, keepdims)) is not None:
        return x.dot(ones) if axis[0] else ones.dot(x)
    return PRIMITIVES["sum"](x, axis=axis, keepdims=keepdims)


@lru_cache(maxsize=256)
def _ones_to_sum(shape: Shape, dtype: np.dtype[Any], axis: Shape, keepdims: bool) -> Value:
    """A sum is a product with ones. These are the ones, or None where BLAS does not suit."""
    if len(shape) > 2 or len(axis) != 1 or dtype not in BLAS_DTYPES or shape[axis[0]] > LONGEST_DOT:
        return None
    if axis[0] and shape[1] >= 64 and shape[0] * shape[1] > LARGE:
        return None  # `sum` is then as quick, and more accurate
    ones = np.ones(shape[axis[0]], dtype)
    return np.expand_dims(ones, axis) if keepdims else ones


def total_of_squares(x: Value, axis: Shape, keepdims: bool) -> Value:
    if type(x) is ndarray and x.size >= SMALL and x.ndim - 1 in axis:
        if len(axis) == x.ndim and not keepdims:
            flat, cut = x.ravel("K"), x.size % LONGEST_DOT
            rows = flat[cut:].reshape(-1, LONGEST_DOT)
            return np.vecdot(rows, rows).sum() + flat[:cut].dot(flat[:cut])
        if 64 <= x.shape[-1] <= LONGEST_DOT:
            return np.vecdot(x, x)[..., None].sum(axis, keepdims=keepdims)
    return total(x * x, axis, keepdims)


# These two are for broadcasting against `x`, so they may come in its shape.


def spread_total(x: Value, axis: Shape) -> Value:
    if type(x) is ndarray and (aids := _for_short_rows(x.shape, x.dtype, axis)):
        return x.dot(aids.ones)
    return total(x, axis)


def spread_peak(x: Value, axis: Shape) -> Value:
    if type(x) is ndarray:
        if aids := _for_short_rows(x.shape, x.dtype, axis):
            return x.ravel()[aids.starts + x.argmax(1)][aids.rows]
        if axis == (1,) and x.ndim == 2 and x.size:
            return x.take(row_starts(x.shape) + x.argmax(1))[:, None]
    return PRIMITIVES["max"](x, axis=axis, keepdims=True)


class _RowAids(NamedTuple):
    starts: Value  # of each row, once the matrix is flattened
    rows: Value  # for each element, the row that it is in
    ones: Value  # a square, which turns each element into its row's sum


@lru_cache(maxsize=64)
def _for_short_rows(shape: Shape, dtype: np.dtype[Any], axis: Shape) -> _RowAids | None:
    if axis != (1,) or len(shape) != 2 or not 0 < shape[1] <= _SHORT_ROW or shape[0] > SMALL // 8:
        return None
    return _RowAids(row_starts(shape), np.indices(shape)[0], np.ones((shape[1],) * 2, dtype))
