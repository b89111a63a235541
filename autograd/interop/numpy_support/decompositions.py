"""NumPy's eigenvalues, singular values, pseudo-inverse and least squares."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.composites import functions as f
from autograd.composites.elementwise import floating
from autograd.errors import ShapeError
from autograd.primitives import decompositions, linear_systems
from autograd.tensor import Tensor, as_tensor


def _matrices(a: Any, operation: str) -> Tensor:
    matrices = floating(as_tensor(a))
    if matrices.ndim < 2:
        raise ShapeError(f"{operation} takes a matrix or a stack of them, not shape {a.shape}")
    return matrices


def _named_as(example: Any, *parts: Tensor) -> Any:
    """In the same named tuple as NumPy's result, which has no public name."""
    return type(example)(*parts)


def _eigh(a: Tensor, UPLO: str = "L") -> Any:
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f'UPLO is "L" or "U", not {UPLO!r}')
    a = _matrices(a, "eigh")
    both = decompositions.eigh(a if UPLO.upper() == "L" else a.mT)
    return _named_as(np.linalg.eigh(np.eye(1)), both[..., 0, :], both[..., 1:, :])


def singular_values(a: Tensor) -> Tensor:
    return decompositions.svd(_matrices(a, "svd"))[..., 0, :]


def _svd(a: Tensor, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if not compute_uv:
        return singular_values(a)
    a = _matrices(a, "svd")
    height, width = a.shape[-2:]
    s, u, v = decompositions.svd_factors(decompositions.svd(a), height)
    if full_matrices and height > width:
        u = _completed(u, decompositions.svd_rest(a))
    if full_matrices and height < width:
        v = _completed(v, decompositions.svd_rest(a))
    return _named_as(np.linalg.svd(np.eye(1)), u, s[..., 0, :], v.mT)


def _completed(columns: Tensor, rest: Tensor) -> Tensor:
    """Making `rest` orthonormal again changes no value, but has it turn with `columns`."""
    rest = rest - columns @ (columns.mT @ rest)
    rest = linear_systems.solve(linear_systems.cholesky(rest.mT @ rest), rest.mT).mT
    return f.concatenate([columns, rest], -1)


def _pinv(a: Tensor, rcond: float | None = None, *, rtol: float | None = None) -> Tensor:
    a = _matrices(a, "pinv")
    cutoff = float(next((x for x in (rcond, rtol) if x is not None), 1e-15))
    if a.shape[-2] < a.shape[-1]:  # the rule's squares are as wide as the matrix
        return _pinv(a.mT, cutoff).mT
    if cutoff**2 <= np.finfo(a.dtype).eps:
        return decompositions.pinv(a, rtol=cutoff)
    u, s, vt = _svd(a, full_matrices=False)  # what is cut off is too large to count as zero
    kept = s > cutoff * s[..., :1]
    return vt.mT * f.where(kept, 1 / f.where(kept, s, 1), 0)[..., None, :] @ u.mT  # type: ignore[no-any-return]


def _lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Tensor, ...]:
    """The residuals are there whenever `a` is tall, as a shape cannot depend on the rank."""
    a, b = floating(as_tensor(a)), floating(as_tensor(b))
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise ShapeError(f"lstsq needs a matrix and as many targets, not {a.shape} and {b.shape}")
    a = a.astype(np.result_type(a.dtype, b.dtype))
    eps = float(np.finfo(a.dtype).eps)
    cutoff = eps * max(a.shape) if rcond is None else eps if rcond < 0 else rcond
    x, s = _pinv(a, cutoff) @ b, singular_values(a)
    residuals = ((b - a @ x) ** 2).sum(0).ravel()
    rank = (s > cutoff * s[:1]).sum()
    return x, residuals if a.shape[0] > a.shape[1] else residuals[:0], rank, s


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.linalg.eigh: _eigh,
    np.linalg.eigvalsh: lambda a, UPLO="L": _eigh(a, UPLO).eigenvalues,
    np.linalg.svd: _svd,
    np.linalg.svdvals: singular_values,
    np.linalg.pinv: _pinv,
    np.linalg.lstsq: _lstsq,
}
