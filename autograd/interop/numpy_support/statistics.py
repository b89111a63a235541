"""NumPy's functions that sum, sort and summarize."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from autograd.composites import functions as f
from autograd.composites.axes import Axis, one_axis, sorted_axes
from autograd.composites.elementwise import floating
from autograd.composites.reductions import axes_as_rows
from autograd.errors import ShapeError
from autograd.interop.numpy_support.arranging import along, take_along_axis
from autograd.primitives.elementwise import chain
from autograd.primitives.reductions import kept_shape, searchsorted
from autograd.tensor import Tensor, as_tensor


def _with_dtype(reduce: Callable[..., Tensor], *accepted: str) -> Callable[..., Tensor]:
    """NumPy's third argument is a dtype to compute in."""

    def function(x: Any, axis: Axis = None, dtype: DTypeLike | None = None, **options: Any) -> Any:
        if unknown := options.keys() - set(accepted):
            raise NotImplementedError(", ".join(unknown))
        if dtype is None:
            return reduce(x, axis, **options)
        return reduce(f.astype(x, dtype), axis, **options).astype(dtype)

    return function


def _without_dtype(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, axis=None, *, keepdims=False: reduce(x, axis, keepdims=keepdims)


def cumprod(x: Tensor, axis: int | None = None) -> Tensor:
    """Running products. Each round doubles how far back they reach, and none divides."""
    if axis is None:
        x, axis = x.ravel(), 0
    x, reach = x.astype(np.ones(0, x.dtype).prod().dtype), 1
    while reach < x.shape[one_axis("cumprod", axis, x.shape)]:
        later = along(x, axis, slice(reach, None)) * along(x, axis, slice(-reach))
        x, reach = f.concatenate([along(x, axis, slice(reach)), later], axis), 2 * reach
    return x


def _diff(x: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    x = as_tensor(x)
    if n < 0:
        raise ValueError(f"diff needs an order of 0 or more, not {n}")
    if prepend is not None or append is not None:
        edge = kept_shape(x.shape, sorted_axes("diff", axis, x.shape))
        parts = [as_tensor(part) for part in (prepend, x, append) if part is not None]
        x = f.concatenate([p if p.ndim else f.broadcast_to(p, edge) for p in parts], axis)
    for _ in range(n):
        later, earlier = along(x, axis, slice(1, None)), along(x, axis, slice(-1))
        x = later != earlier if x.dtype.kind == "b" else later - earlier
    return x


def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Tensor:
    y = f.moveaxis(y, axis, -1)
    if x is not None:
        dx = _diff(f.moveaxis(x, axis, -1) if np.ndim(x) > 1 else x)
    return f.sum(dx * (y[..., 1:] + y[..., :-1]) / 2, -1)


def _average(x: Any, axis: Axis = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return f.mean(x, axis, keepdims)
    x, weights = as_tensor(x), as_tensor(weights)
    if weights.shape != x.shape:
        if not isinstance(axis, int) or weights.shape != (x.shape[axis],):
            raise NotImplementedError(f"weights of shape {weights.shape} for shape {x.shape}")
        weights = weights.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))
    total = weights.sum(axis if weights.ndim == x.ndim else None, weights.ndim == x.ndim)
    f.require(total != 0, "the weights of an average sum to zero", ZeroDivisionError)
    return (x * (weights / total)).sum(axis, keepdims)


def _sort(x: Tensor, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Tensor:
    return take_along_axis(x, x.argsort(axis), axis)


def _quantile(x: Any, q: Any, axis: Axis = None, *, keepdims: bool = False) -> Tensor:
    """Interpolate between the two sorted elements nearest to each quantile."""
    x, q = floating(as_tensor(x)), np.asarray(q, float)
    if not ((q >= 0) & (q <= 1)).all():
        raise ValueError("a quantile lies between 0 and 1, and a percentile between 0 and 100")
    axes = sorted_axes("quantile", axis, x.shape)
    rows = _sort(axes_as_rows(x, axes), 0)
    place = q * (len(rows) - 1)
    low, high = rows[np.floor(place)], rows[np.ceil(place)]
    share = (place % 1).astype(x.dtype).reshape(q.shape + (1,) * (rows.ndim - 1))
    between = f.where(low == high, 0.5, share)  # so that equal infinities give no NaN
    result = f.where(rows[-1] != rows[-1], rows[-1], (1 - between) * low + between * high)
    return result.reshape(q.shape + kept_shape(x.shape, axes)) if keepdims else result


def _nan_as(fill: float, reduce: Callable[..., Tensor], x: Tensor, *args: Any, **kw: Any) -> Tensor:
    return reduce(f.where(x != x, fill, x), *args, **kw)


def _nanmean(x: Tensor, axis: Axis = None, keepdims: bool = False) -> Tensor:
    total = floating(_nan_as(0, f.sum, x, axis, keepdims))
    return total / f.sum(x == x, axis, keepdims).astype(total.dtype)


def _nan_to_num(x: Tensor, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
    if x.dtype.kind != "f":
        return x.copy()
    largest = float(np.finfo(x.dtype).max)
    x = f.where(x == np.inf, largest if posinf is None else posinf, x)
    x = f.where(x == -np.inf, -largest if neginf is None else neginf, x)
    return f.where(x != x, nan, x)


def _round(x: Any, decimals: int = 0) -> Any:
    if x.dtype.kind != "f":
        raise NotImplementedError("integers")
    return np.rint(x * 10.0**decimals) / 10.0**decimals


def _cov(x: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    given = [f.astype(part, float) for part in (x, y) if part is not None]
    rows = [p.reshape(1, -1) if p.ndim < 2 else p if rowvar else p.T for p in given]
    variables = f.concatenate(rows)
    centred = variables - variables.mean(1, keepdims=True)
    freedom = variables.shape[1] - (int(not bias) if ddof is None else ddof)
    return (centred @ centred.T / max(freedom, 0)).squeeze()


def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    covariance = _cov(x, y, rowvar)
    if not covariance.ndim:
        return covariance / covariance
    spread = f.einsum("ii->i", covariance).sqrt()
    return covariance / spread[:, None] / spread


def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Tensor:
    x, xp, fp = (f.astype(each, np.float64) for each in (x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not len(xp):
        raise ShapeError(f"interp needs two vectors of one length, not {xp.shape} and {fp.shape}")
    after = searchsorted(xp, x).clip(1, len(xp) - 1)
    before, inside = (after - 1).clip(0), x.clip(xp[0], xp[-1])
    width = xp[after] - xp[before]
    share = f.where(width == 0, 1, (inside - xp[before]) / f.where(width == 0, 1, width))
    line = chain(1 - share, fp[before]) + chain(share, fp[after])
    line = f.where(x < xp[0], fp[0] if left is None else left, f.where(x == x, line, x))
    return f.where(x > xp[-1], fp[-1] if right is None else right, line)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.interp: _interp,
    np.sum: _with_dtype(f.sum, "keepdims"),
    np.prod: _with_dtype(f.prod, "keepdims"),
    np.mean: _with_dtype(f.mean, "keepdims"),
    np.var: _with_dtype(f.var, "keepdims", "ddof"),
    np.std: _with_dtype(f.std, "keepdims", "ddof"),
    np.cumsum: _with_dtype(f.cumsum),
    np.cumprod: _with_dtype(cumprod),
    np.nansum: _with_dtype(partial(_nan_as, 0, f.sum), "keepdims"),
    np.nanmean: _with_dtype(_nanmean, "keepdims"),
    np.max: _without_dtype(f.max),
    np.amax: _without_dtype(f.max),
    np.min: _without_dtype(f.min),
    np.amin: _without_dtype(f.min),
    np.any: _without_dtype(f.any),
    np.all: _without_dtype(f.all),
    np.argmax: _without_dtype(f.argmax),
    np.argmin: _without_dtype(f.argmin),
    np.ptp: _without_dtype(lambda x, axis, keepdims: x.max(axis, keepdims) - x.min(axis, keepdims)),
    np.average: _average,
    np.sort: _sort,
    np.argsort: lambda x, axis=-1, kind=None, *, stable=None: x.argsort(axis),
    np.median: _without_dtype(lambda x, axis, keepdims: _quantile(x, 0.5, axis, keepdims=keepdims)),
    np.quantile: _quantile,
    np.percentile: lambda x, q, axis=None, *, keepdims=False: _quantile(
        x, np.asarray(q) / 100, axis, keepdims=keepdims
    ),
    np.diff: _diff,
    np.trapezoid: _trapezoid,
    np.cov: _cov,
    np.corrcoef: _corrcoef,
    np.nan_to_num: _nan_to_num,
    np.round: _round,
    np.around: _round,
}
