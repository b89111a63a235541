"""Fewer passes over memory, for large NumPy arrays. A first reading can skip them.

As in `quick.py`, the last line of a function usually says what it computes.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from autograd.primitives.primitive import PRIMITIVES, Shape, Value
from autograd.primitives.quick import BLAS_DTYPES, LARGE, has_nan, spread_total, total_of_rows

# A dot product for each row is then quicker than NumPy's sum, and about as accurate.
ROW_LENGTHS = range(64, 2049)
_add_up: Callable[..., Value] = np.add.reduce


def _has_long_rows(x: Value) -> bool:
    return x.dtype in BLAS_DTYPES and x.shape[-1] in ROW_LENGTHS and x.flags.contiguous


def sum(x: Value, axis: Shape, keepdims: bool) -> Value:
    if type(x) is ndarray and x.size > LARGE and x.ndim - 1 in axis and _has_long_rows(x):
        x = np.vecdot(x, np.ones(x.shape[-1], x.dtype))[..., None]
    return _add_up(x, axis, keepdims=keepdims)


# If `operand` was broadcast, these two may sum their result as the walk would, and so never write
# out a large one.


def negated_for(g: Value, operand: Value) -> Value:
    if type(g) is ndarray and g.size > LARGE:
        if not any(g.strides):  # the gradient of a mean, which NumPy would negate without SIMD
            return np.broadcast_to(-g.flat[0], g.shape)
        if np.shape(operand) == (*g.shape[:-1], 1):
            return -sum(g, (g.ndim - 1,), True)
        if np.shape(operand) == g.shape[1:] and g.ndim == 2:
            return -total_of_rows(g)
    return -g


def chain_for(g: Value, local: Value, operand: Value) -> Value:
    if type(g) is type(local) is ndarray:
        sums = summed_products(g, local, np.shape(operand)) if g.size > LARGE else None
        return PRIMITIVES["chain"].forward(g, local) if sums is None or has_nan(sums) else sums
    return PRIMITIVES["chain"](g, local)


def total_of_chain(g: Value, local: Value, axis: Shape) -> Value:
    """For broadcasting against `g`, so it may come in its shape."""
    if type(g) is type(local) is ndarray and g.size > LARGE and axis == (g.ndim - 1,):
        return spread_total(chain_for(g, local, g[..., :1]), axis)
    return spread_total(PRIMITIVES["chain"](g, local), axis)


def summed_products(a: Value, b: Value, shape: Shape) -> Value:
    """`a * b`, summed in one pass to a row or a column of this shape. None if it cannot be."""
    if a.shape == b.shape and _has_long_rows(a) and _has_long_rows(b):
        if shape == (*a.shape[:-1], 1):
            return np.vecdot(a, b)[..., None]
        if shape == a.shape[-1:] and a.ndim > 1:
            return np.einsum("ij,ij->j", a.reshape(-1, *shape), b.reshape(-1, *shape))
    return None
