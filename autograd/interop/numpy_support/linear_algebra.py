"""NumPy's products, norms and linear systems."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.composites import functions as f
from autograd.composites.axes import Axis, axes_in_order_given
from autograd.composites.elementwise import floating
from autograd.composites.products import dot, tensordot
from autograd.errors import ShapeError
from autograd.interop.numpy_support.decompositions import singular_values
from autograd.primitives import determinants, linear_systems
from autograd.tensor import Tensor, as_tensor


def _on_tensors(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(function)
    def converted(a: Any, b: Any, *args: Any, **options: Any) -> Tensor:
        return function(as_tensor(a), as_tensor(b), *args, **options)

    return converted


def every_pair(function: Callable[[Any, Any], Tensor], a: Tensor, b: Tensor) -> Tensor:
    """`function` of each element of a with each element of b."""
    return function(a.reshape(a.shape + (1,) * b.ndim), b)


def _inner(a: Tensor, b: Tensor) -> Tensor:
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def _kron(a: Tensor, b: Tensor) -> Tensor:
    rank = max(a.ndim, b.ndim)
    left, right = ((1,) * (rank - x.ndim) + x.shape for x in (a, b))
    a = a.reshape([n for length in left for n in (length, 1)])
    b = b.reshape([n for length in right for n in (1, length)])
    return (a * b).reshape([m * n for m, n in zip(left, right, strict=True)])


def _cross(a: Tensor, b: Tensor) -> Tensor:
    if not a.shape[-1:] == b.shape[-1:] == (3,):
        raise NotImplementedError("vectors whose length is not 3")
    following, previous = [1, 2, 0], [2, 0, 1]
    return a[..., following] * b[..., previous] - a[..., previous] * b[..., following]


def _convolve(a: Tensor, v: Tensor, mode: str = "full") -> Tensor:
    if a.ndim != 1 or v.ndim != 1:
        raise ShapeError(f"convolve takes two vectors, not shapes {a.shape} and {v.shape}")
    if len(v) > len(a):
        a, v = v, a
    spare = len(v) - 1
    margins = {"full": (spare, spare), "same": (spare - spare // 2, spare // 2), "valid": (0, 0)}
    if mode not in margins:
        raise NotImplementedError(f"mode {mode!r}")
    return v[::-1] @ f.windows(f.pad(a, margins[mode]), len(v))


def _polyval(coefficients: Tensor, x: Tensor) -> Tensor:
    start = f.broadcast_to(x.dtype.type(0), x.shape)
    return functools.reduce(lambda total, term: total * x + term, coefficients, start)


def _vector_norm(x: Tensor, *, axis: Axis = None, keepdims: bool = False, ord: Any = 2) -> Tensor:
    x = floating(x)
    if ord == 2:
        return x.norm(axis, keepdims)
    if ord == 0:
        return f.sum(x != 0, axis, keepdims).astype(x.dtype)
    if abs(ord) == math.inf:
        return (f.max if ord > 0 else f.min)(abs(x), axis, keepdims)
    if ord == 1:
        return abs(x).sum(axis, keepdims)
    return (abs(x) ** float(ord)).sum(axis, keepdims) ** (1 / float(ord))


def _norm(x: Tensor, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Tensor:
    axes = axes_in_order_given("norm", axis, x.shape)
    if ord is None or (ord == "fro" and len(axes) == 2):
        return x.norm(axis, keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        return _vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
    if len(axes) == 2 and ord in (2, -2, "nuc"):
        values = singular_values(f.moveaxis(x, axes, (-2, -1)))
        norm = {2: f.max, -2: f.min, "nuc": f.sum}[ord](values, -1)
        return norm.expand_dims(axes) if keepdims else norm
    if len(axes) != 2 or ord not in (1, -1, math.inf, -math.inf):
        raise NotImplementedError(f"ord={ord!r} over {len(axes)} axes")
    sums = abs(floating(x)).sum(axes[0] if abs(ord) == 1 else axes[1], keepdims=True)
    return (f.max if ord > 0 else f.min)(sums, axes, keepdims)


def _solve(a: Tensor, b: Tensor) -> Tensor:
    if b.ndim == 1:
        return _solve(a, b[:, None])[..., 0]
    return linear_systems.solve(floating(a), floating(b))


def _matrix_power(a: Tensor, n: int) -> Tensor:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ShapeError(f"matrix_power takes square matrices, not shape {a.shape}")
    if n < 0:
        return _matrix_power(linear_systems.inverse(floating(a)), -n)
    if n <= 1:
        return a.copy() if n else f.broadcast_to(np.eye(a.shape[-1], dtype=a.dtype), a.shape)
    even = _matrix_power(a @ a, n // 2)
    return even @ a if n % 2 else even


def _slogdet(a: Tensor) -> Any:
    pair = type(np.linalg.slogdet(np.eye(1)))  # NumPy's named tuple, which has no public name
    a = floating(a)
    return pair(determinants.det_sign(a), determinants.log_abs_det(a))


def _trace(x: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return np.diagonal(x, offset, axis1, axis2).sum(-1)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.einsum: lambda *operands, optimize=None: f.einsum(*operands),
    np.dot: _on_tensors(dot),
    np.vdot: lambda a, b: f.ravel(a) @ f.ravel(b),
    np.inner: _on_tensors(_inner),
    np.outer: lambda a, b: f.ravel(a)[:, None] * f.ravel(b),
    np.tensordot: _on_tensors(tensordot),
    np.kron: _on_tensors(_kron),
    np.cross: _on_tensors(_cross),
    np.convolve: _on_tensors(_convolve),
    np.polyval: _on_tensors(_polyval),
    np.trace: _trace,
    np.linalg.norm: _norm,
    np.linalg.vector_norm: _vector_norm,
    np.linalg.multi_dot: lambda arrays: functools.reduce(f.matmul, arrays),
    np.linalg.matrix_power: _matrix_power,
    np.linalg.solve: _on_tensors(_solve),
    np.linalg.inv: lambda a: linear_systems.inverse(floating(a)),
    np.linalg.det: lambda a: determinants.det(floating(a)),
    np.linalg.slogdet: _slogdet,
    np.linalg.cholesky: lambda a: linear_systems.cholesky(floating(a)),
}
