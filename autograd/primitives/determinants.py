"""Determinants. Their first two derivatives come from the SVD, and so hold at a singular matrix."""

import numpy as np

from autograd.primitive import Primitive, define
from autograd.primitives import reductions
from autograd.primitives.elementwise import chain
from autograd.primitives.linear_systems import inverse, solve
from autograd.primitives.shapes import reshape
from autograd.values import Value


def _per_matrix(g: Value) -> Value:
    return reshape(g, shape=(*g.shape, 1, 1))


def _product_of_others(s: Value) -> Value:
    """For each element of a row, the product of the rest. It does not divide, so 0 does no harm."""
    ones = np.ones_like(s[..., :1])
    before = np.cumprod(np.concatenate([ones, s[..., :-1]], -1), -1)
    after = np.cumprod(np.concatenate([ones, s[..., :0:-1]], -1), -1)
    return before * after[..., ::-1]


def _diagonalized(a: Value) -> tuple[Value, Value, Value]:
    """U, s and Vᵀ with a = U diag(s) Vᵀ and det(a) = Πs, so that s holds the sign."""
    is_finite = np.isfinite(a).all((-2, -1), keepdims=True)
    u, s, vt = np.linalg.svd(np.where(is_finite, a, 0))
    sign = np.sign(np.linalg.det(u @ vt))[..., None]
    u[..., :1] *= sign[..., None]
    s[..., :1] *= sign
    return np.where(is_finite, u, np.nan), s, vt


def _cofactors(a: Value) -> Value:
    u, s, vt = _diagonalized(a)
    return u * _product_of_others(s)[..., None, :] @ vt


def _cofactor_change(a: Value, change: Value) -> Value:
    """How fast the cofactors change as `a` moves along `change`."""
    u, s, vt = _diagonalized(a)
    eye, turned = np.eye(a.shape[-1], dtype=a.dtype), u.mT @ change @ vt.mT
    without_two = _product_of_others(np.where(eye, 1, s[..., None, :])) * (1 - eye)
    diagonal = without_two @ np.diagonal(turned, 0, -2, -1)[..., None]
    return u @ (eye * diagonal - without_two * turned.mT) @ vt


def _third_derivative(g: Value, out: Value, a: Value, change: Value) -> Value:
    """Of det(a)·(tr X tr Y − tr XY), with X = a⁻¹g and Y = a⁻¹·change. It needs the inverse."""
    eye, x, y = np.eye(a.shape[-1], dtype=out.dtype), solve(a, g), solve(a, change)

    def trace(m: Value) -> Value:
        return reductions.sum(m * eye, axis=(m.ndim - 2, m.ndim - 1), keepdims=True)

    terms = (trace(x) * trace(y) - trace(x @ y)) * eye - trace(y) * x - trace(x) * y + x @ y + y @ x
    return _per_matrix(det(a)) * (terms @ inverse(a)).mT


det: Primitive = define("det", np.linalg.det, lambda g, out, a: chain(_per_matrix(g), cofactors(a)))
cofactors: Primitive = define("cofactors", _cofactors, lambda g, out, a: cofactor_change(a, g))
cofactor_change: Primitive = define(
    "cofactor_change",
    _cofactor_change,
    _third_derivative,
    lambda g, out, a, change: cofactor_change(a, g),
)
det_sign = define("det_sign", lambda a: np.linalg.slogdet(a).sign)
log_abs_det = define(
    "log_abs_det",
    lambda a: np.linalg.slogdet(a).logabsdet,
    lambda g, out, a: chain(_per_matrix(g), inverse(a).mT),
)

ON_MATRICES = (det, cofactors, cofactor_change, det_sign, log_abs_det)
