"""The matrix product."""

import math

import numpy as np

from autograd.primitives import quick
from autograd.primitives.primitive import Value, define
from autograd.primitives.quick import SMALL, chain_product, has_nan, total_of_rows
from autograd.primitives.shapes import reshape


def _stacked_rows(x: Value) -> Value:
    return reshape(x, shape=(math.prod(x.shape[:-1]), x.shape[-1]))


def _as_matrices(g: Value, a: Value, b: Value) -> tuple[Value, Value, Value]:
    """A vector is a column on the right of `@`, and a row on its left."""
    if b.ndim == 1:
        b, g = reshape(b, shape=(*b.shape, 1)), reshape(g, shape=(*g.shape, 1))
    if a.ndim == 1:
        a, g = reshape(a, shape=(1, *a.shape)), reshape(g, shape=(*g.shape[:-1], 1, g.shape[-1]))
    return g, a, b


def _left_rule(g: Value, out: Value, a: Value, b: Value) -> Value:
    """g @ bᵀ"""
    if a.ndim == 1 or b.ndim == 1:
        g, a, b = _as_matrices(g, a, b)
    return chain_matmul(g, b.mT)


def _right_rule(g: Value, out: Value, a: Value, b: Value) -> Value:
    """aᵀ @ g"""
    is_vector = b.ndim == 1
    if is_vector or a.ndim == 1:
        g, a, b = _as_matrices(g, a, b)
    if b.ndim == 2 and a.ndim > 2:  # one product for the whole stack, not one each and a sum
        a, g = _stacked_rows(a), _stacked_rows(g)
    # Both are the same numbers. For `x @ w.T` the first lies in memory as w does, as updates need.
    is_transposed = b.strides[-2] < b.strides[-1]
    gradient = chain_matmul(g.mT, a).mT if is_transposed else chain_matmul(a.mT, g)
    return reshape(gradient, shape=gradient.shape[:-1]) if is_vector else gradient


def _matmul(a: Value, b: Value, out: Value = None) -> Value:
    if getattr(a, "ndim", 0) == getattr(b, "ndim", 0) == 2:
        if a.size + b.size < SMALL:
            return a.dot(b, out)  # half the fixed cost of `@`
        if len(a) < b.shape[1] < a.shape[1] // 16:
            # A long sum into a small result, such as a convolution's weight gradient. BLAS is
            # twice as quick when that result is tall.
            return np.positive((b.T @ a.T).T, out=out, order="C")
    return np.matmul(a, b, out=out)


def _may_have_nan(result: Value) -> bool:
    if result.size < SMALL or result.ndim < 2:
        return has_nan(result)
    # A factor that is not finite spoils a whole row or column, so the edges tell.
    return not math.isfinite(result[..., 0, :].sum() + result[..., 0].sum())


def _chain_matmul(a: Value, b: Value, out: Value = None) -> Value:
    """The matrix form of `chain`: a term with a zero factor is zero."""
    result = _matmul(a, b, out)
    if _may_have_nan(result):
        finite_a, finite_b = np.isfinite(a), np.isfinite(b)
        spoiled = 1.0 * ~finite_a @ (b != 0) + 1.0 * (a != 0) @ ~finite_b
        clean = np.where(finite_a, a, 0) @ np.where(finite_b, b, 0)
        np.copyto(result, clean, where=spoiled == 0)
    return result


matmul = define("matmul", _matmul, _left_rule, _right_rule)
chain_matmul = define("chain_matmul", _chain_matmul, _left_rule, _right_rule)


def _affine_input_rule(g: Value, out: Value, x: Value, weight: Value, bias: Value) -> Value:
    """g @ weight"""
    if x.ndim == 2:
        return chain_product(g, weight)
    return reshape(chain_product(_stacked_rows(g), weight), shape=x.shape)


def _affine_weight_rule(g: Value, out: Value, x: Value, weight: Value, bias: Value) -> Value:
    """gᵀ @ x"""
    if x.ndim != 2:
        g, x = _stacked_rows(g), _stacked_rows(x)
    return chain_product(g.mT, x)


# x @ weightᵀ + bias. One node costs less than three, and small networks are mostly these.
affine = define(
    "affine",
    quick.affine,
    _affine_input_rule,
    _affine_weight_rule,
    lambda g, out, x, weight, bias: total_of_rows(g if g.ndim == 2 else _stacked_rows(g)),
    expands=True,
    fits=True,
)
