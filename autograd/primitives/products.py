"""The matrix product."""

import math

import numpy as np

from autograd.primitive import define
from autograd.primitives.elementwise import has_nan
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


def _as_matrices(g: Value, a: Value, b: Value) -> tuple[Value, Value, Value]:
    """A vector is a column on the right of `@`, and a row on its left."""
    if b.ndim == 1:
        b, g = reshape(b, shape=(*b.shape, 1)), reshape(g, shape=(*g.shape, 1))
    if a.ndim == 1:
        a, g = reshape(a, shape=(1, *a.shape)), reshape(g, shape=(*g.shape[:-1], 1, g.shape[-1]))
    return g, a, b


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
    """g @ bᵀ"""
    g, a, b = _as_matrices(g, a, b)
    return chain_matmul(_as_rows(g.mT, a.ndim).mT, _as_rows(b.mT, a.ndim))


def _right_rule(g: Value, out: Value, a: Value, b: Value) -> Value:
    """aᵀ @ g"""
    g, a, matrix = _as_matrices(g, a, b)
    gradient = chain_matmul(_as_rows(a, matrix.ndim).mT, _as_rows(g, matrix.ndim))
    return reshape(gradient, shape=b.shape) if b.ndim == 1 else gradient


matmul = define("matmul", np.matmul, _left_rule, _right_rule)
chain_matmul = define("chain_matmul", _chain_matmul, _left_rule, _right_rule)


def _rows(x: Value) -> Value:
    return reshape(x, shape=(math.prod(x.shape[:-1]), x.shape[-1]))


# x @ weightᵀ + bias, along the last axis of x. A layer is then one card in a picture.
affine = define(
    "affine",
    lambda x, weight, bias: matmul(x, weight.mT) + bias,
    lambda g, out, x, weight, bias: chain_matmul(g, weight),
    lambda g, out, x, weight, bias: chain_matmul(_rows(g).mT, _rows(x)),
    lambda g, out, x, weight, bias: g,
    expands=True,
)
