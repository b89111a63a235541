"""Makes a contraction into calls of the product kernel, on operands that suit the caches."""

import math
from typing import NamedTuple

import numpy as np

from autograd.compiler.native.kernels.ir import DType
from autograd.compiler.native.kernels.product import Product
from autograd.compiler.native.planning.copying import copy, in_order
from autograd.compiler.native.planning.steps import Call, Draft, ranges, units_of
from autograd.compiler.native.planning.views import (
    View,
    constant_view,
    merged_axes,
    new_view,
    period,
)
from autograd.compiler.native.processor import Processor

_A, _B, _ADDEND, _OUT = range(4)
_MOST_TERMS = 1024  # in one call, so that a panel of b stays in the core's own cache
_ROWS_WORTH_A_COPY = 48
# Gradients fade into denormal numbers, on which a product is ten times slower or more. So all but
# the smallest products of the backward pass take those as zero.
_CYCLES_WORTH_A_FLUSH = 1000


class Contraction(NamedTuple):
    """out = addend + Σ a · b, over views of one shape."""

    a: View
    b: View
    addend: View | None
    out: View
    zero_wins: bool
    overlaps: bool  # whether `out` reaches some elements more than once

    def each(self, method: str, *arguments: int) -> "Contraction":
        """Apply a method of `View` to all four."""
        a, b, out = (getattr(x, method)(*arguments) for x in (self.a, self.b, self.out))
        addend = self.addend and getattr(self.addend, method)(*arguments)
        return self._replace(a=a, b=b, addend=addend, out=out)

    def size(self, axes: list[int]) -> int:
        return math.prod(self.out.shape[axis] for axis in axes)


class Roles(NamedTuple):
    """The axes of a contraction, each list from the outermost in.

    `out` stays still along the terms, `b` along the rows, and `a` along the columns.
    """

    stack: list[int]
    rows: list[int]
    columns: list[int]
    terms: list[int]


def roles_in(job: Contraction) -> Roles:
    a, b, addend, out = job[:4]
    axes = [axis for axis in out.order if out.shape[axis] > 1]
    terms = [axis for axis in a.order if axis in axes and not out.strides[axis]]
    columns: list[int] = []
    run = out.dtype.itemsize
    for axis in sorted(axes, key=lambda axis: (out.strides[axis], b.strides[axis] == 0)):
        if out.strides[axis] == run == (addend or out).strides[axis] and not a.strides[axis]:
            columns.insert(0, axis)
            run *= out.shape[axis]
    rest = [axis for axis in axes if axis not in terms + columns]
    rows = [axis for axis in rest if not b.strides[axis]]
    # The outermost axis leads the stack if its rows fill enough tiles, which keeps the table short.
    # Where rows overlap it must, or the order of additions would depend on the threads' shares.
    if rows and rows[0] == rest[0] and (job.overlaps or job.size(rows[1:]) >= 96):
        rows = rows[1:]
    stack = [axis for axis in rest if axis not in rows]
    # Neighbouring windows are best kept out of one tile, where each would wait for the last.
    return Roles(stack, rows[::-1] if job.overlaps else rows, columns, terms)


def is_turned(b: View, columns: list[int]) -> bool:
    """Whether the columns do not lie side by side."""
    found = merged_axes(b.shape, [b.strides], columns)
    return [axis.strides for axis in found] != [(b.dtype.itemsize,)]


def _tile(processor: Processor, dtype: DType, rows: int, columns: int, overlaps: bool) -> Product:
    """The tile whose sums fill the registers, with the least work wasted past the edges."""
    lanes = processor.lanes(dtype.itemsize, columns)
    shapes = [(8, 3), (6, 4), (8, 2)] if processor.registers == 32 else [(6, 2), (4, 2)]
    if rows >= 32:
        rows = min(rows // 2, 64)  # about what one thread gets at a time

    def cycles(shape: tuple[int, int]) -> float:
        height, width = shape
        tiles = math.ceil(rows / height) * math.ceil(columns / lanes / width)
        return tiles * (max(height * width, 6) + (height + width + 2) / 2)

    height, width = min([*shapes, (8, 1), (2, 1), (1, 4)], key=cycles)
    return Product(dtype, height, width, lanes, overlaps)


def _is_scattered(view: View, terms: list[int]) -> bool:
    """Whether its terms lie so far apart that they compete for the same lines of the caches."""
    if not terms:
        return False
    stride, count = abs(view.strides[terms[-1]]), view.shape[terms[-1]]
    return stride >= 512 and stride * count >= (2**17 if stride % 512 == 0 else 2**20)


def _in_panels(draft: Draft, b: View, roles: Roles, width: int) -> tuple[View, int]:
    """A copy in which each tile's columns lie together. Gives its first panel, and their stride."""
    (axis,), b = roles.columns, b.without_broadcast(roles.columns)
    if (key := ("panels", b, width, *roles.terms)) not in draft.known:
        whole, extra = divmod(b.shape[axis], width)
        shape = (whole + bool(extra), *b.shape[:axis], width, *b.shape[axis + 1 :])
        inner = [0, *[at + 1 for at in (*roles.terms, axis)]]
        order = (*[at for at in range(len(shape)) if at not in inner], *inner)
        panels = new_view(shape, b.dtype, order)
        if whole:
            source = b.along(axis, 0, whole * width).split(axis, whole)
            source = source.transpose([axis, *[at for at in range(len(shape)) if at != axis]])
            copy(draft, source, panels.along(0, 0, whole))
        if extra:
            last = panels.select((whole,)).along(axis, 0, extra)
            copy(draft, b.along(axis, whole * width, b.shape[axis]), last)
        draft.known[key] = (
            b._replace(block=panels.block, start=0, strides=panels.strides[1:]),
            panels.strides[0],
        )
    found: tuple[View, int] = draft.known[key]
    return found


def in_tiles(draft: Draft, job: Contraction, roles: Roles) -> None:
    rows, columns, terms = map(job.size, roles[1:])
    tile = _tile(draft.processor, job.out.dtype, rows, columns, job.overlaps)
    a, b, panel_stride = job.a, job.b, tile.columns * tile.dtype.itemsize
    must_copy = is_turned(b, roles.columns)
    if len(roles.columns) == 1 and columns > tile.columns:
        if must_copy or (rows >= _ROWS_WORTH_A_COPY and _is_scattered(b, roles.terms)):
            b, panel_stride = _in_panels(draft, b, roles, tile.columns)
    elif must_copy:
        inner = roles.terms + roles.columns
        b = in_order(draft, b, (*_others(job, inner), *inner), roles.columns)
    if columns >= 8 * tile.columns and len(roles.terms) == 1 and _is_scattered(a, roles.terms):
        a = in_order(draft, a, (*_others(job, roles.terms), *roles.terms))
    job = job._replace(a=a, b=b.broadcast_to(a.shape))
    if terms <= _MOST_TERMS * 1.5:
        _call(draft, job, roles, tile, panel_stride)
        return
    length = job.out.shape[roles.terms[0]]
    step = math.ceil(length / math.ceil(terms / _MOST_TERMS))
    for start in range(0, length, step):
        part = job.each("along", roles.terms[0], start, min(start + step, length))
        _call(draft, part._replace(addend=part.out) if start else part, roles, tile, panel_stride)


def _others(job: Contraction, axes: list[int]) -> list[int]:
    return [axis for axis in job.out.order if axis not in axes]


def _call(draft: Draft, job: Contraction, roles: Roles, tile: Product, panel_stride: int) -> None:
    a, b, addend, out = job[:4]
    columns = job.size(roles.columns)
    if addend is None:
        if (key := ("zeros", columns, out.dtype)) not in draft.known:
            draft.known[key] = constant_view(np.zeros(columns, out.dtype))
        along_columns = [x if axis in roles.columns else 0 for axis, x in enumerate(out.strides)]
        addend = draft.known[key].but(out.shape, along_columns)
    views = [a, b, addend, out]
    stack, rows, across, terms = (
        merged_axes(out.shape, [view.strides for view in views], axes) for axes in roles
    )
    tables = [
        draft.table(stack, (_A, _B, _ADDEND, _OUT)),
        draft.table(rows, (_A, _ADDEND, _OUT)),
        draft.table(terms, (_A, _B)),
    ]
    lengths = [tables[0].shape[0], tables[1].shape[0], math.ceil(columns / tile.columns)]
    # Threads share the outermost loop. With too few rows for that, they share the columns.
    loop = 0 if stack and (not rows or stack[0].strides[_OUT] >= rows[0].strides[_OUT]) else 1
    shared = (stack, rows)[loop][0] if loop == 0 or lengths[1] > 4 else None
    axes = stack + rows + across + terms
    periods = [period(axes, shared, at, view.start) for at, view in enumerate(views)]
    if panel_stride != tile.columns * tile.dtype.itemsize:
        periods[_B] = 0  # the view shows only the first panel
    if shared is None:
        loop, count, units = 2, lengths[2], lengths[2]
    else:
        count, units = shared.length, units_of(shared)
    if job.overlaps and (loop != 0 or not periods[_OUT]):
        units = 1
    words = ranges(lengths, loop, lengths[loop] // count)
    cycles = math.prod(lengths) * tile.vectors * (job.size(roles.terms) / 2 + 4)
    flushes = job.zero_wins and cycles > _CYCLES_WORTH_A_FLUSH
    words += [columns, panel_stride, job.size(roles.terms), job.zero_wins, flushes]
    draft.call(Call(tile, words, count, units, [0, 0, 0, *periods], cycles), tables + views)
