"""Where arrays lie. A view is to a block what a NumPy array is to its memory."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograd.compiler.native.kernels.ir import DType
from autograd.compiler.program import Array
from autograd.primitives import Shape


class Block:
    """A stretch of the buffer."""

    __slots__ = ("content", "is_input", "is_kept", "offset", "size")

    def __init__(self, size: int) -> None:
        self.size = size
        self.content: Array | None = None  # for a constant
        self.is_input = False
        self.is_kept = (
            False  # whether it matters outside a run, so that no other may have its place
        )
        self.offset = -1  # until `memory` gives it a place


class View(NamedTuple):
    """`start` and `strides` are in bytes. Along an axis of length 1 the stride is always 0."""

    block: Block
    start: int
    shape: Shape
    strides: Shape
    dtype: DType

    def but(self, shape: Sequence[int], strides: Sequence[int], skip: int = 0) -> View:
        if 1 in shape:
            strides = [0 if n == 1 else stride for n, stride in zip(shape, strides, strict=True)]
        return View(self.block, self.start + skip, tuple(shape), tuple(strides), self.dtype)

    def transpose(self, axes: Sequence[int]) -> View:
        return self.but([self.shape[at] for at in axes], [self.strides[at] for at in axes])

    def broadcast_to(self, shape: Shape) -> View:
        if shape == self.shape:
            return self
        strides = (0,) * (len(shape) - len(self.shape)) + self.strides
        return View(self.block, self.start, shape, strides, self.dtype)

    def without_broadcast(self, except_along: Sequence[int] = ()) -> View:
        axes = enumerate(zip(self.shape, self.strides, strict=True))
        lengths = [n if stride or axis in except_along else 1 for axis, (n, stride) in axes]
        return self.but(lengths, self.strides)

    def with_axes(self, axes: Sequence[int], shape: Shape) -> View:
        """Broadcast to a shape in which these axes are new."""
        own = iter(self.strides)
        return self.but(shape, [0 if at in axes else next(own) for at in range(len(shape))])

    def select(self, key: tuple[Any, ...]) -> View:
        """Index with integers, slices, None and `...`."""
        parts: list[Any] = [*key] if Ellipsis in key else [*key, ...]
        at, named = parts.index(...), len(parts) - 1 - parts.count(None)
        parts[at : at + 1] = [slice(None)] * (len(self.shape) - named)
        axes = zip(self.shape, self.strides, strict=True)
        shape: list[int] = []
        strides: list[int] = []
        skip = 0
        for part in parts:
            length, stride = (1, 0) if part is None else next(axes)
            chosen: int | range = range(length)[slice(None) if part is None else part]
            if isinstance(chosen, range):
                shape.append(len(chosen))
                strides.append(stride * chosen.step)
            skip += stride * (chosen.start if isinstance(chosen, range) else chosen)
        return self.but(shape, strides, skip)

    def along(self, axis: int, start: int, stop: int) -> View:
        shape = (*self.shape[:axis], stop - start, *self.shape[axis + 1 :])
        return self.but(shape, self.strides, start * self.strides[axis])

    def split(self, axis: int, count: int) -> View:
        """Make two axes of one. The first has this length."""
        length, stride = self.shape[axis] // count, self.strides[axis]
        shape = (*self.shape[:axis], count, length, *self.shape[axis + 1 :])
        return self.but(shape, (*self.strides[:axis], stride * length, *self.strides[axis:]))

    def windows(self, size: Shape, steps: Shape) -> View:
        first = len(self.shape) - len(size)
        lengths, strides = self.shape[first:], self.strides[first:]
        places = [(n - k) // step + 1 for n, k, step in zip(lengths, size, steps, strict=True)]
        moves = [stride * step for stride, step in zip(strides, steps, strict=True)]
        shape = (*size, *self.shape[:first], *places)
        return self.but(shape, (*strides, *self.strides[:first], *moves))

    def reshape(self, shape: Shape) -> View | None:
        """None if it would take a copy."""
        strides = _reshaped(self.shape, self.strides, shape)
        return None if strides is None else View(self.block, self.start, shape, strides, self.dtype)

    @property
    def order(self) -> Shape:
        """The axes, from the longest stride to the shortest."""
        return order_of(self.strides)

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its block, in C's order."""
        size = self.dtype.itemsize
        is_dense = self.strides == dense_strides(self.shape, size, None)
        return is_dense and self.block.size == size * math.prod(self.shape)


def new_view(shape: Shape, dtype: DType, order: Shape | None = None) -> View:
    """A new block, with its axes in C's order unless another is given."""
    size = dtype.itemsize
    return View(Block(size * math.prod(shape)), 0, shape, dense_strides(shape, size, order), dtype)


def constant_view(value: Any) -> View:
    array = np.asarray(value)
    view = new_view(array.shape, array.dtype)
    view.block.content, view.block.is_kept = array, True
    return view


@functools.lru_cache(4096)
def order_of(strides: Shape) -> Shape:
    """An axis with no stride stays where it is."""
    moving = [axis for axis, stride in enumerate(strides) if stride]
    ranked = iter(sorted(moving, key=lambda axis: -abs(strides[axis])))
    return tuple(next(ranked) if stride else axis for axis, stride in enumerate(strides))


@functools.lru_cache(4096)
def dense_strides(shape: Shape, size: int, order: Shape | None) -> Shape:
    strides = [0] * len(shape)
    for axis in reversed(order or range(len(shape))):
        strides[axis] = 0 if shape[axis] == 1 else size
        size *= shape[axis]
    return tuple(strides)


class Axis(NamedTuple):
    """One loop over several arrays."""

    length: int
    strides: Shape  # of each array
    first: int  # the length of the outermost of the axes that were merged into it


def merged_axes(shape: Shape, strides: Sequence[Shape], axes: Sequence[int]) -> list[Axis]:
    """Loops over these axes. Neighbours that every array runs straight through share a loop."""
    loops: list[Axis] = []
    for axis in axes:
        length, steps = shape[axis], tuple(each[axis] for each in strides)
        if length == 1:
            continue
        if loops and loops[-1].strides == tuple(step * length for step in steps):
            loops[-1] = Axis(loops[-1].length * length, steps, loops[-1].first)
        else:
            loops.append(Axis(length, steps, length))
    return loops


@functools.lru_cache(4096)
def _reshaped(shape: Shape, strides: Shape, wanted: Shape) -> Shape | None:
    runs = merged_axes(shape, [strides], range(len(shape)))
    found, left, stride = [], 1, 0
    for length in reversed(wanted):
        if length > 1 and left == 1:
            left, (stride,), _ = runs.pop()
        if left % length:
            return None
        found.append(0 if length == 1 else stride)
        left, stride = left // length, stride * length
    return tuple(reversed(found))


def period(axes: Sequence[Axis], shared: Axis | None, array: int, start: int) -> int:
    """If equal shares of one loop touch equal shares of every n bytes of a block, n. Otherwise 0.

    Two steps with the same period for a block can follow each other in a phase.
    """
    stride = shared.strides[array] if shared else 0
    if shared is None or stride <= 0:
        return 0
    whole = stride * shared.length
    spans = [
        (axis.length - 1) * axis.strides[array]
        for axis in axes
        if axis is not shared and axis.strides[array] % whole
    ]
    lowest = start % whole + sum(span for span in spans if span < 0)
    return whole if 0 <= lowest < stride - sum(map(abs, spans)) else 0


def offsets_table(axes: Sequence[Axis], arrays: Sequence[int]) -> Array:
    """For each round of these loops, how many bytes each of the arrays has moved."""
    table = np.zeros((1, len(arrays)), np.int64)
    for length, strides, _ in axes:
        moves = np.outer(np.arange(length), [strides[at] for at in arrays])
        table = (table[:, None] + moves).reshape(-1, len(arrays))
    return table
