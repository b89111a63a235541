"""NumPy's functions that make, move, split and join arrays."""

import functools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.composites import functions as f
from autograd.composites.axes import Axis, one_axis, sorted_axes
from autograd.tensor import Tensor, as_tensor


def along(x: Tensor, axis: int, key: Any) -> Tensor:
    """Index one axis."""
    return x[(*[slice(None)] * one_axis("indexing", axis, x.shape), key)]


def _outline(x: Any) -> NDArray[Any]:
    """An array of x's shape and dtype that takes no memory, for questions about those alone."""
    return np.broadcast_to(np.zeros((), x.dtype), x.shape) if isinstance(x, Tensor) else x


def _from_outline(function: Callable[..., Any], *args: Any, **options: Any) -> Any:
    return function(*map(_outline, args), **options)


def _filled_like(fill: Any, x: Tensor, dtype: DTypeLike | None = None, *, shape: Any = None) -> Any:
    filler = f.astype(fill, x.dtype if dtype is None else dtype)
    return f.broadcast_to(filler, x.shape if shape is None else shape).copy()


def _rearranged(function: Callable[..., Any], x: Any, *args: Any, **options: Any) -> Tensor:
    """Let NumPy's function move the elements' positions, then fetch the elements."""
    source = as_tensor(x)
    settings = [_plain(setting) for setting in args]
    options = {name: _plain(setting) for name, setting in options.items()}
    return source.ravel()[
        function(np.arange(source.size).reshape(source.shape), *settings, **options)
    ]


def _plain(setting: Any) -> Any:
    return setting.numpy() if isinstance(setting, Tensor) else setting


def _diag(x: Tensor, k: int = 0) -> Tensor:
    if x.ndim != 1:
        return _rearranged(np.diag, x, k)
    spread = f.pad(x, (max(k, 0), max(-k, 0)))
    return f.where(np.eye(len(spread), k=k, dtype=bool), spread, x.dtype.type(0))


def _triangle(function: Callable[..., Any], x: Tensor, k: int = 0) -> Tensor:
    return f.where(function(np.ones(x.shape[-2:], bool), k), x, x.dtype.type(0))


def _flip(x: Tensor, axis: Axis = None) -> Tensor:
    flipped = sorted_axes("flip", axis, x.shape)
    return x[tuple(slice(None, None, -1 if index in flipped else 1) for index in range(x.ndim))]


def _take(x: Any, indices: Any, axis: int | None = None) -> Tensor:
    x, indices = as_tensor(x), as_tensor(indices)
    if indices.dtype.kind == "b":
        indices = indices.astype(np.int64)
    return x.ravel()[indices] if axis is None else along(x, axis, indices)


def take_along_axis(x: Any, indices: Any, axis: int | None = -1) -> Tensor:
    x = as_tensor(x)
    if axis is None:
        x, axis = x.ravel(), 0
    if np.ndim(indices) != x.ndim:
        raise ValueError(f"take_along_axis needs indices of rank {x.ndim}, as the tensor has")
    key: list[Any] = list(np.indices(x.shape, sparse=True))
    key[one_axis("take_along_axis", axis, x.shape)] = indices
    return as_tensor(x[tuple(key)])


def _split(function: Callable[..., Any], x: Any, sections: Any, axis: int = 0) -> list[Tensor]:
    x = as_tensor(x)
    pieces = function(np.arange(x.shape[one_axis("split", axis, x.shape)]), _plain(sections))
    return [along(x, axis, slice(at[0], at[-1] + 1) if at.size else slice(0)) for at in pieces]


def _at_least(function: Callable[..., Any], *arrays: Any) -> Any:
    tensors = [x.reshape(function(_outline(x)).shape) for x in map(as_tensor, arrays)]
    return tensors[0] if len(tensors) == 1 else tuple(tensors)


def _joined(function: Callable[..., Any], axis: int, parts: Sequence[Any]) -> Tensor:
    return f.concatenate([_at_least(function, part) for part in parts], axis)


def _hstack(parts: Sequence[Any]) -> Tensor:
    return _joined(np.atleast_1d, int(as_tensor(parts[0]).ndim > 1), parts)


def _column_stack(parts: Sequence[Any]) -> Tensor:
    return f.concatenate([x.reshape(-1, 1) if x.ndim < 2 else x for x in map(as_tensor, parts)], 1)


def _broadcast_arrays(*arrays: Any) -> tuple[Tensor, ...]:
    tensors = [as_tensor(x) for x in arrays]
    shape = np.broadcast_shapes(*[x.shape for x in tensors])
    return tuple(f.broadcast_to(x, shape) for x in tensors)


def _meshgrid(*vectors: Any, indexing: str = "xy", sparse: bool = False) -> tuple[Tensor, ...]:
    flat = [f.ravel(x) for x in vectors]
    outlines = np.meshgrid(*map(_outline, flat), indexing=indexing, sparse=True)  # type: ignore[call-overload]
    grids = tuple(x.reshape(outline.shape) for x, outline in zip(flat, outlines, strict=True))
    return grids if sparse else _broadcast_arrays(*grids)


def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Tensor:
    distance = stop - start
    shares = np.linspace(0, 1, num, endpoint).reshape(num, *[1] * distance.ndim)
    shares = shares.astype(np.result_type(distance.dtype, 1.0))
    return f.where(shares == 1, stop, start + shares * distance)


def _where(condition: Any, *choices: Any) -> Any:
    return f.where(condition, *choices) if choices else np.nonzero(condition)


def _select(conditions: Sequence[Any], choices: Sequence[Any], default: Any = 0) -> Any:
    cases = reversed(list(zip(conditions, choices, strict=True)))
    return functools.reduce(lambda rest, case: f.where(case[0], case[1], rest), cases, default)


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return f.clip(x, a_min if min is None else min, a_max if max is None else max)


def _in_c_order(function: Callable[..., Tensor], *args: Any, order: str = "C", **rest: Any) -> Any:
    if order != "C" or any(isinstance(arg, str) for arg in args):
        raise NotImplementedError("an order other than C")
    return function(*args, **rest)


def _block(blocks: Any) -> Tensor:
    depth, first = 0, blocks
    while isinstance(first, list):
        depth, first = depth + 1, first[0]

    def join(item: Any, level: int) -> Tensor:
        if not level:
            return as_tensor(item)
        parts = [join(part, level - 1) for part in item]
        rank = max(level, *[part.ndim for part in parts])
        padded = [part.reshape((1,) * (rank - part.ndim) + part.shape) for part in parts]
        return f.concatenate(padded, -level)

    return join(blocks, depth)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{
        function: partial(_from_outline, function)
        for function in (np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj)
    },
    **{
        function: partial(_rearranged, function)
        for function in (np.roll, np.tile, np.repeat, np.diagonal, np.rot90, np.delete)
    },
    **{
        function: partial(_at_least, function)
        for function in (np.atleast_1d, np.atleast_2d, np.atleast_3d)
    },
    np.zeros_like: partial(_filled_like, 0),
    np.ones_like: partial(_filled_like, 1),
    np.full_like: lambda x, fill_value, dtype=None, *, shape=None: _filled_like(
        fill_value, x, dtype, shape=shape
    ),
    np.linspace: _linspace,
    np.meshgrid: _meshgrid,
    np.copy: Tensor.copy,
    np.real: Tensor.copy,
    np.astype: lambda x, dtype, *, copy=True: x.astype(dtype),
    np.reshape: partial(_in_c_order, lambda x, shape: x.reshape(shape)),
    np.ravel: partial(_in_c_order, f.ravel),
    np.transpose: f.transpose,
    np.swapaxes: Tensor.swapaxes,
    np.matrix_transpose: lambda x: x.mT,
    np.moveaxis: f.moveaxis,
    np.squeeze: f.squeeze,
    np.expand_dims: f.expand_dims,
    np.broadcast_to: lambda x, shape, subok=False: f.broadcast_to(x, shape),
    np.broadcast_arrays: _broadcast_arrays,
    np.flip: _flip,
    np.flipud: lambda x: _flip(x, 0),
    np.fliplr: lambda x: _flip(x, 1),
    np.pad: f.pad,
    np.diag: _diag,
    np.diagflat: lambda x, k=0: _diag(x.ravel(), k),
    np.tril: partial(_triangle, np.tril),
    np.triu: partial(_triangle, np.triu),
    np.take: _take,
    np.take_along_axis: take_along_axis,
    np.where: _where,
    np.select: _select,
    np.clip: _clip,
    np.concatenate: f.concatenate,
    np.stack: f.stack,
    np.hstack: _hstack,
    np.vstack: partial(_joined, np.atleast_2d, 0),
    np.dstack: partial(_joined, np.atleast_3d, 2),
    np.column_stack: _column_stack,
    np.block: _block,
    np.append: lambda x, values, axis=None: f.concatenate([x, values], axis),
    np.split: partial(_split, np.split),
    np.array_split: partial(_split, np.array_split),
    np.hsplit: lambda x, sections: _split(np.split, x, sections, int(x.ndim > 1)),
    np.vsplit: lambda x, sections: _split(np.split, x, sections),
}
if hasattr(np, "unstack"):  # from NumPy 2.1
    FUNCTIONS[np.unstack] = lambda x, *, axis=0: tuple(f.moveaxis(x, axis, 0))
