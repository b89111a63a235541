"""Solving and Cholesky factors, of a matrix or a stack of them."""

import numpy as np

from autograd.primitive import Primitive, define
from autograd.primitives.elementwise import chain
from autograd.primitives.products import chain_matmul
from autograd.values import Value

solve: Primitive = define(
    "solve",
    np.linalg.solve,
    lambda g, out, a, b: -chain_matmul(solve(a.mT, g), out.mT),
    lambda g, out, a, b: solve(a.mT, g),
)


def inverse(a: Value) -> Value:
    return solve(a, np.eye(a.shape[-1] if a.ndim else 1, dtype=a.dtype))


def lower_half(x: Value) -> Value:
    """Φ(x): the lower triangle, with the diagonal halved."""
    size = x.shape[-1]
    return chain(x, np.tri(size, dtype=x.dtype) - np.eye(size, dtype=x.dtype) / 2)


def _cholesky_rule(g: Value, out: Value, a: Value) -> Value:
    """With S = L⁻ᵀ Φ(Lᵀg) L⁻¹, this is Φ(S + Sᵀ), as NumPy reads only the lower triangle of a."""
    upper = out.mT
    s = solve(upper, solve(upper, lower_half(chain_matmul(upper, g))).mT)
    return lower_half(s + s.mT)


cholesky = define("cholesky", np.linalg.cholesky, _cholesky_rule)

ON_MATRICES = (solve, cholesky)
