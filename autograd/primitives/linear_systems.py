"""Solving, determinants and Cholesky factors, of a matrix or a stack of them."""

import numpy as np

from autograd.primitive import Primitive, define
from autograd.primitives.elementwise import chain
from autograd.primitives.products import chain_matmul
from autograd.primitives.shapes import reshape
from autograd.values import Value

solve: Primitive = define(
    "solve",
    np.linalg.solve,
    lambda g, out, a, b: -chain_matmul(solve(a.mT, g), out.mT),
    lambda g, out, a, b: solve(a.mT, g),
)


def inverse(a: Value) -> Value:
    return solve(a, np.eye(a.shape[-1] if a.ndim else 1, dtype=a.dtype))


def _log_det_rule(g: Value, out: Value, a: Value) -> Value:
    """g · a⁻ᵀ. A singular matrix has no inverse, and raises."""
    return chain(reshape(g, shape=(*g.shape, 1, 1)), inverse(a).mT)


det = define("det", np.linalg.det, lambda g, out, a: _log_det_rule(g * out, out, a))
det_sign = define("det_sign", lambda a: np.linalg.slogdet(a).sign)
log_abs_det = define("log_abs_det", lambda a: np.linalg.slogdet(a).logabsdet, _log_det_rule)


def _cholesky_rule(g: Value, out: Value, a: Value) -> Value:
    """With S = L⁻ᵀ Φ(Lᵀg) L⁻¹, this is Φ(S + Sᵀ), as NumPy reads only the lower triangle of a.

    Φ keeps the lower triangle and halves the diagonal.
    """
    size = a.shape[-1]
    phi = np.tri(size, dtype=out.dtype) - np.eye(size, dtype=out.dtype) / 2
    upper = out.mT
    s = solve(upper, solve(upper, chain_matmul(upper, g) * phi).mT)
    return (s + s.mT) * phi


cholesky = define("cholesky", np.linalg.cholesky, _cholesky_rule)

ON_MATRICES = (solve, det, det_sign, log_abs_det, cholesky)
