"""Many gradients in one backward walk: the rules see one, and an extra first axis holds them all.

Rules are linear in the gradient, so only the few primitives below ever meet that axis.
"""

import math
from collections.abc import Callable
from typing import Any, Self

from autograd.operand import Operand
from autograd.primitives import Primitive, Settings, Shape, Value, gathering, reductions
from autograd.primitives.linear_systems import solve
from autograd.primitives.products import chain_matmul, matmul
from autograd.primitives.shapes import broadcast_to, place, reshape, select, transpose


class Batch(Operand):
    """Stands in for each row of a value, or for a value that all rows share."""

    __slots__ = ("has_rows", "ndim", "shape", "size")

    def __init__(self, value: Value, has_rows: bool = True) -> None:
        self._value = value
        self.has_rows = has_rows
        self.shape = value.shape[has_rows:]
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def stacked(self, count: int) -> Value:
        """The value with its axis of rows."""
        if self.has_rows:
            return self._value
        return broadcast_to(self._value, shape=(count, *self.shape))

    def _apply(self, primitive: Primitive, operands: tuple[Any, ...], settings: Settings) -> Self:
        values = [x._value if isinstance(x, Batch) else x for x in operands]
        with_rows = [at for at, x in enumerate(operands) if isinstance(x, Batch) and x.has_rows]
        if not with_rows:
            return type(self)(primitive(*values, **settings), has_rows=False)
        if primitive.name.startswith("convolve"):
            return primitive.forward(*operands, **settings)
        if primitive in _MOVES:
            return type(self)(_MOVES[primitive](*values, **settings))
        if not primitive.elementwise and primitive not in (chain_matmul, matmul, solve):
            raise NotImplementedError(f"batching.py has no entry for {primitive.name}")
        rank = max(getattr(x, "ndim", 0) for x in operands)
        for at in with_rows:
            values[at] = _with_rank(values[at], rank)
        if primitive is chain_matmul and rank == 2:
            return type(self)(_one_product(*values))
        return type(self)(primitive(*values, **settings))


def shared(value: Value) -> Value:
    return Batch(value, has_rows=False) if hasattr(value, "shape") else value


def _with_rank(rows: Value, rank: int) -> Value:
    """Give each row this rank, so that broadcasting leaves the axis of rows alone."""
    missing = rank + 1 - rows.ndim
    return (
        reshape(rows, shape=rows.shape[:1] + (1,) * missing + rows.shape[1:]) if missing else rows
    )


def _one_product(a: Value, b: Value) -> Value:
    """A stack of matrices times one matrix, as a single large product."""
    if a.ndim == 2:
        return _one_product(b.mT, a.mT).mT
    count, height, width = a.shape
    product = chain_matmul(reshape(a, shape=(count * height, width)), b)
    return reshape(product, shape=(count, height, b.shape[1]))


def _moved(x: Value, source: int, destination: int) -> Value:
    axes = list(range(x.ndim))
    axes.insert(destination % x.ndim, axes.pop(source))
    return transpose(x, axes=tuple(axes))


def _later(axes: Shape) -> Shape:
    return tuple(axis + 1 for axis in axes)


_ALL = slice(None)
_MOVES: dict[Primitive, Callable[..., Value]] = {
    reshape: lambda x, shape: reshape(x, shape=(x.shape[0], *shape)),
    transpose: lambda x, axes: transpose(x, axes=(0, *_later(axes))),
    broadcast_to: lambda x, shape: broadcast_to(
        _with_rank(x, len(shape)), shape=(x.shape[0], *shape)
    ),
    select: lambda x, key: select(x, key=(_ALL, *key)),
    place: lambda x, key, shape: place(x, key=(_ALL, *key), shape=(x.shape[0], *shape)),
    reductions.sum: lambda x, axis, keepdims: reductions.sum(
        x, axis=_later(axis), keepdims=keepdims
    ),
    reductions.cumsum: lambda x, axis: reductions.cumsum(x, axis=axis + 1),
    gathering.gather: lambda x, *indices: _moved(
        gathering.gather(_moved(x, 0, -1), *indices), -1, 0
    ),
    gathering.scatter: lambda x, *indices, shape: _moved(
        gathering.scatter(_moved(x, 0, -1), *indices, shape=(*shape, x.shape[0])), -1, 0
    ),
    gathering.windows: lambda x, size, stride: _moved(
        gathering.windows(x, size=size, stride=stride), len(size), 0
    ),
    gathering.overlap_add: lambda x, size, stride, shape: gathering.overlap_add(
        _moved(x, 0, len(size)), size=size, stride=stride, shape=(x.shape[0], *shape)
    ),
}
