"""Convolution, and its two adjoints. Each of the three has the other two as its rules.

Inputs are (batch, channels, *lengths), and weights are (outputs, channels / groups, *kernel). There
is no padding. Each is one matrix product per group, on the input's patches laid side by side.
"""

import math
from typing import Any

from autograd.primitive import Primitive, define
from autograd.primitives.gathering import overlap_add, windows
from autograd.primitives.products import chain_matmul, matmul
from autograd.primitives.shapes import place, reshape, select, transpose
from autograd.values import Shape, Value


def extent(kernel: Shape, dilation: Shape) -> Shape:
    """How far a kernel reaches along each axis."""
    return tuple(gap * (length - 1) + 1 for length, gap in zip(kernel, dilation, strict=True))


def _taps(dilation: Shape) -> tuple[slice, ...]:
    return tuple(slice(None, None, gap) for gap in dilation)


def _by_group(x: Value, groups: int, row_axes: int = 1) -> Value:
    """A matrix for each group, whose rows run over the first axes and columns over the rest."""
    rows, columns = math.prod(x.shape[:row_axes]), math.prod(x.shape[row_axes:])
    return reshape(x, shape=(groups, rows // groups, columns))


def _swap_batch_and_channels(x: Value) -> Value:
    return transpose(x, axes=(1, 0, *range(2, x.ndim)))


def _patches(x: Value, kernel: Shape, stride: Shape, dilation: Shape) -> Value:
    """What the kernel sees at each place: (channels, *kernel, batch, *places)."""
    rank = len(kernel)
    seen = select(windows(x, size=extent(kernel, dilation), stride=stride), key=_taps(dilation))
    return transpose(seen, axes=(rank + 1, *range(rank + 1), *range(rank + 2, seen.ndim)))


def _convolve(x: Value, w: Value, *, stride: Shape, dilation: Shape, groups: int) -> Value:
    patches, row_axes = _patches(x, w.shape[2:], stride, dilation), w.ndim - 1
    sums = matmul(_by_group(w, groups), _by_group(patches, groups, row_axes))
    return _swap_batch_and_channels(reshape(sums, shape=(w.shape[0], *patches.shape[row_axes:])))


def _to_weight(
    g: Value, x: Value, *, shape: Shape, stride: Shape, dilation: Shape, groups: int
) -> Value:
    patches = _by_group(_patches(x, shape[2:], stride, dilation), groups, x.ndim - 1)
    sums = chain_matmul(patches, _by_group(_swap_batch_and_channels(g), groups).mT)
    return reshape(sums.mT, shape=shape)


def _to_input(
    g: Value, w: Value, *, shape: Shape, stride: Shape, dilation: Shape, groups: int
) -> Value:
    kernel, rank = w.shape[2:], w.ndim - 2
    sums = chain_matmul(_by_group(w, groups).mT, _by_group(_swap_batch_and_channels(g), groups))
    patches = reshape(sums, shape=(shape[1], *kernel, shape[0], *g.shape[2:]))
    seen = transpose(patches, axes=(*range(1, rank + 2), 0, *range(rank + 2, patches.ndim)))
    if (size := extent(kernel, dilation)) != kernel:
        seen = place(seen, key=_taps(dilation), shape=size + seen.shape[rank:])
    return overlap_add(seen, size=size, stride=stride, shape=shape)


def _for_input(g: Value, x: Value, w: Value, how: dict[str, Any]) -> Value:
    return convolve_to_input(g, w, shape=x.shape, **how)


def _for_weight(g: Value, x: Value, w: Value, how: dict[str, Any]) -> Value:
    return convolve_to_weight(g, x, shape=w.shape, **how)


convolve: Primitive = define(
    "convolve",
    _convolve,
    lambda g, out, x, w, **how: _for_input(g, x, w, how),
    lambda g, out, x, w, **how: _for_weight(g, x, w, how),
    expands=True,
)
convolve_to_input: Primitive = define(
    "convolve_to_input",
    _to_input,
    lambda g, out, y, w, shape, **how: convolve(g, w, **how),
    lambda g, out, y, w, shape, **how: _for_weight(y, g, w, how),
    expands=True,
)
convolve_to_weight: Primitive = define(
    "convolve_to_weight",
    _to_weight,
    lambda g, out, y, x, shape, **how: convolve(x, g, **how),
    lambda g, out, y, x, shape, **how: _for_input(y, x, g, how),
    expands=True,
)
