"""The matrix product."""

import math

import numpy as np

from autograd.primitive import define
from autograd.primitives.elementwise import chain, has_nan
from autograd.primitives.shapes import reshape, transpose
from autograd.values import Value


def _chain_matmul(a: Value, b: Value) -> Value:
    """The matrix form of `chain`: a term with a zero factor is zero."""
    result = a @ b
    if has_nan(result):
        finite_a, finite_b = np.isfinite(a), np.isfinite(b)
        spoiled = 1.0 * ~finite_a @ (b != 0) + 1.0 * (a != 0) @ ~finite_b
        clean = np.where(finite_a, a, 0) @ np.where(finite_b, b, 0)
        return np.where(spoiled == 0, clean, result)[()]
    return result


def _column(x: Value) -> Value:
    return reshape(x, shape=(*x.shape, 1))


def _as_rows(x: Value, ndim: int) -> Value:
    """Bring x down to this rank, by making its first axes into more rows.

    A matrix that served a whole stack gets the sum over that stack. In a product, rows add up.
    """
    extra = x.ndim - ndim
    if extra <= 0:
        return x
    x = transpose(x, axes=(*range(extra, x.ndim - 2), *range(extra), x.ndim - 2, x.ndim - 1))
    return reshape(x, shape=(*x.shape[: ndim - 2], math.prod(x.shape[ndim - 2 : -1]), x.shape[-1]))


def _left_rule(g: Value, out: Value, a: Value, b: Value) -> Value:
    """g @ bᵀ. For a vector b, that is an outer product."""
    if b.ndim == 1:
        return chain(_column(g), b)
    if a.ndim == 1:
        return _right_rule(g, out, b.mT, a)
    return chain_matmul(_as_rows(g.mT, a.ndim).mT, _as_rows(b.mT, a.ndim))


def _right_rule(g: Value, out: Value, a: Value, b: Value) -> Value:
    """aᵀ @ g. For a vector a, that is an outer product."""
    if a.ndim == 1:
        return chain(g, a) if b.ndim == 1 else chain(_column(a), _column(g).mT)
    if b.ndim == 1:
        return chain_matmul(reshape(g, shape=(math.prod(g.shape),)), _as_rows(a, 2))
    return chain_matmul(_as_rows(a, b.ndim).mT, _as_rows(g, b.ndim))


matmul = define("matmul", np.matmul, _left_rule, _right_rule)
chain_matmul = define("chain_matmul", _chain_matmul, _left_rule, _right_rule)


def _weight_rule(g: Value, out: Value, x: Value, weight: Value, bias: Value) -> Value:
    """gᵀ @ x. For a vector x, that is an outer product."""
    return chain(_column(g), x) if x.ndim == 1 else chain_matmul(_as_rows(g, 2).mT, _as_rows(x, 2))


# x @ weightᵀ + bias, along the last axis of x. A layer is then one card in a picture.
affine = define(
    "affine",
    lambda x, weight, bias: matmul(x, weight.mT) + bias,
    lambda g, out, x, weight, bias: chain_matmul(g, weight),
    _weight_rule,
    lambda g, out, x, weight, bias: g,
    expands=True,
)
