"""Chooses the loops of each group: their order, which goes by vectors, and which threads share."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from autograd.compiler.native.kernels.elements import COSTLY, Line
from autograd.compiler.native.kernels.ir import DType
from autograd.compiler.native.kernels.loops import NEXT, STILL, STRIDED, Nest, Store
from autograd.compiler.native.planning.fusion import Group
from autograd.compiler.native.planning.steps import (
    Call,
    Operation,
    Step,
    pieces_of,
    ranges,
    units_of,
)
from autograd.compiler.native.planning.views import Axis, View, merged_axes, new_view, period
from autograd.compiler.native.processor import Processor
from autograd.primitives import Shape

_LONG_SUM = 1024  # terms for each lane; beyond it, float32 would lose too many digits
_PIECE = 4096  # the fewest elements in each piece of a reduction that is cut for threads to share


class _Body(NamedTuple):
    """What a group does, apart from which blocks it does it to."""

    lines: tuple[Line, ...]
    stores: tuple[Store, ...]
    dtypes: tuple[DType, ...]
    strides: tuple[Shape, ...]
    shape: Shape
    reduced: Shape


def nest_loops(work: list[Group | Step], processor: Processor) -> list[Step]:
    known: dict[_Body, tuple[Call, list[Axis], Axis | None]] = {}
    steps = []
    for item in work:
        if isinstance(item, Step):
            steps.append(item)
            continue
        for group in _cut_for_threads(item):
            body, views = _body(group)
            if body not in known:
                known[body] = _call(body, processor)
            call, axes, shared = known[body]
            if call.units > 1:
                call = _with_periods(call, body, views, axes, shared)
            made = [x.var for x in reversed(group.operations)]
            may_fail = any(x.may_fail for x in group.operations)
            steps.append(Step(call, views, len(body.stores), made, may_fail))
    return steps


def _cut_for_threads(group: Group) -> Iterator[Group]:
    """Reduce an array's outermost axis in pieces, and then reduce the pieces."""
    totals = [x for x in group.operations if x.reduced]
    size = math.prod(group.shape)
    if totals and size >= 2 * _PIECE:
        axis = next(at for at in totals[0].views[0].order if group.shape[at] > 1)
        terms = math.prod(group.shape[at] for at in group.reduced)
        count = pieces_of(group.shape[axis], min(size / _PIECE, terms / 32))
        if axis in group.reduced and count > 1:
            for operation in group.operations:
                operation.views = [view.split(axis, count) for view in operation.views]
            group.shape = totals[0].views[0].shape
            group.reduced = tuple(at + (at >= axis) for at in group.reduced)
            yield from [group, *[_take_pieces(x, axis, group.reduced) for x in totals]]
            return
    yield group


def _take_pieces(total: Operation, axis: int, reduced: Shape) -> Group:
    """Point a reduction at a new array of pieces, and give the group that finishes it."""
    out = total.views[-1]
    shape = tuple(1 if at in reduced else length for at, length in enumerate(out.shape))
    pieces = new_view(shape, out.dtype, (axis, *[at for at in out.order if at != axis]))
    last = Operation(
        total.name, [pieces, out.but(shape, out.strides)], total.adds, (axis,), total.var
    )
    total.views[-1], total.adds = pieces.broadcast_to(out.shape), False
    return Group(shape, (axis,), False, [last], {last})


def _body(group: Group) -> tuple[_Body, list[View]]:
    lines: list[Line] = []
    line_of: dict[View, int] = {}
    read: list[View] = []
    stores: list[tuple[View, Any]] = []

    def add(line: Line) -> int:
        lines.append(line)
        return len(lines) - 1

    def value(view: View) -> int:
        if view not in line_of:
            line_of[view] = add(Line("load", view.dtype, (), len(read)))
            read.append(view)
        return line_of[view]

    for operation in reversed(group.operations):
        *operands, out = operation.views
        name, reducer, offset = operation.name, None, None
        if name == "take":
            line = add(Line(name, out.dtype, (value(operands[1]),), len(read)))
            read.append(operands[0])
        elif name == "put":
            line, offset = map(value, operands)
        elif operation.reduced:
            line, reducer = value(operands[0]), name
        elif name == "copy" and operands[0].dtype == out.dtype:
            line = value(operands[0])
        else:
            line = add(Line(name, out.dtype, tuple(map(value, operands))))
        if not reducer and not operation.adds:
            line_of[out] = line
        if operation in group.stored:
            if out.block.is_input and out.dtype.kind == "f" and out in read:
                line = add(Line("flush", out.dtype, (line,)))
            stores.append((out, (line, operation.adds, reducer, offset)))
    views = read + [out for out, _ in stores]
    body = _Body(
        tuple(lines),
        tuple(Store(at, *how) for at, (_, how) in enumerate(stores, len(read))),
        tuple(view.dtype for view in views),
        tuple(view.strides for view in views),
        group.shape,
        group.reduced,
    )
    return body, views


def _moves(axis: Axis, dtypes: tuple[DType, ...]) -> list[int]:
    pairs = zip(axis.strides, dtypes, strict=True)
    return [STILL if not x else NEXT if x == dtype.itemsize else STRIDED for x, dtype in pairs]


def _arrange(body: _Body, lanes: int) -> tuple[list[Axis], int, int, int]:
    """The loops in order, how many are not reduced, which goes by vectors, and its lanes."""
    # A plain copy goes in its source's order, since reads wait for memory and writes do not.
    is_copy = len(body.lines) == len(body.stores) == 1 and not body.stores[0].adds
    leading = (
        body.strides[:1]
        if is_copy and body.strides[0].count(0) == body.shape.count(1)
        else body.strides
    )
    weights = [sum(abs(each[axis]) for each in leading) for axis in range(len(body.shape))]
    order = sorted(range(len(body.shape)), key=lambda axis: -weights[axis])
    kept = merged_axes(body.shape, body.strides, [x for x in order if x not in body.reduced])
    reduced = merged_axes(body.shape, body.strides, [x for x in order if x in body.reduced])
    if not kept and not reduced:
        return [], 0, 0, 1

    def cost(axis: Axis) -> float:
        """Cycles for each element. Lanes that are not side by side are fetched one at a time."""
        strided = _moves(axis, body.dtypes).count(STRIDED)
        folding = 12 * len(body.stores) / math.prod(x.length for x in reduced) * (axis in reduced)
        rounds = math.ceil(axis.length / lanes) / axis.length
        return (len(body.lines) + strided * lanes * 3) * rounds + folding

    takes = [line for line in body.lines if line.name == "take"]
    choices = kept + reduced
    # An offset into a table is either the same in every lane, or all that differs between them.
    puts = [store for store in body.stores if store.offset is not None]
    if puts:
        choices = [x for x in choices if x.strides[puts[0].array]]
    if not choices or any(line.name == "call" for line in body.lines):
        return kept + reduced, len(kept), 0, 1
    if takes:
        choices = [x for x in choices if all(x.strides[t.array or 0] for t in takes)] or choices
    best = min(reversed(choices), key=cost)
    lanes = min(lanes, 1 << (best.length - 1).bit_length())
    side = kept if any(axis is best for axis in kept) else reduced
    side[:] = [*[axis for axis in side if axis is not best], best]
    return kept + reduced, len(kept), len(kept) - 1 + len(reduced) * (side is reduced), lanes


def _call(body: _Body, processor: Processor) -> tuple[Call, list[Axis], Axis | None]:
    sizes = [line.dtype.itemsize for line in body.lines if line.dtype.kind == "f"]
    lanes = processor.vector_bytes // min(sizes or [max(4, *[x.itemsize for x in body.dtypes])])
    axes, kept, vector, lanes = _arrange(body, lanes)
    moves = [_moves(axis, body.dtypes) for axis in axes]
    walks: dict[Any, int] = {}  # each is its moves, and the strides that those need
    arrays = []
    for at, dtype in enumerate(body.dtypes):
        own = tuple(each[at] for each in moves)
        strides = tuple(x.strides[at] for x, move in zip(axes, own, strict=True) if move == STRIDED)
        arrays.append((dtype, walks.setdefault((own, strides), len(walks))))
    terms = math.prod(axis.length for axis in axes[kept:]) // (lanes if vector >= kept else 1)
    nest = Nest(
        body.lines,
        body.stores,
        tuple(arrays),
        tuple(own for own, _ in walks),
        kept,
        vector,
        lanes,
        is_long=terms > _LONG_SUM,
        is_even=vector >= kept and bool(axes) and axes[vector].length % lanes == 0,
    )
    is_serial = not kept or any(store.offset is not None for store in body.stores)
    shared = None if is_serial else axes[0]
    words = ranges([axis.length for axis in axes], None if is_serial else 0)
    words += [stride for _, strides in walks for stride in strides]
    rounds = math.prod(
        math.ceil(x.length / (lanes if at == vector else 1)) for at, x in enumerate(axes)
    )
    cycles = rounds * (2 + sum(8 if line.name in COSTLY else 0.7 for line in body.lines))
    count, units = (shared.length, units_of(shared)) if shared else (1, 1)
    if shared and kept == 1 and vector == 0 and count < 2 * lanes:
        units = 1
    return Call(nest, words, count, units, (), cycles), axes, shared


def _with_periods(
    call: Call, body: _Body, views: list[View], axes: list[Axis], shared: Axis | None
) -> Call:
    periods = [period(axes, shared, at, view.start) for at, view in enumerate(views)]
    for line in body.lines:
        if line.name == "take" and line.array is not None:
            periods[line.array] = 0
    # Windows that add to the same elements must be in the same share.
    if any(store.adds and not periods[store.array] for store in body.stores):
        return call._replace(units=1)
    return call._replace(periods=periods)
