"""Copies between arrays whose axes may lie in different orders."""

import math
from collections.abc import Sequence

from autograd.compiler.native.kernels.transposing import Transposition
from autograd.compiler.native.planning.steps import Call, Draft, ranges
from autograd.compiler.native.planning.views import View, merged_axes, new_view, period
from autograd.primitives import Shape


def _transposition(draft: Draft, source: View, target: View) -> tuple[Call, View] | None:
    """The call and its table, if the two run along different axes, and both are long enough."""
    size = target.dtype.itemsize
    axes = merged_axes(target.shape, [source.strides, target.strides], target.order)
    rows, columns = (next((x for x in axes if x.strides[at] == size), None) for at in (0, 1))
    if rows is None or columns is None or rows is columns or not columns.strides[0] or size < 4:
        return None
    if (shorter := min(rows.length, columns.length)) < 3:
        return None
    # The widest squares take long to compile, which only a large array repays.
    lanes = draft.processor.lanes(size, shorter if target.block.size >= 2**18 else min(shorter, 8))
    stack = [axis for axis in axes if axis is not rows and axis is not columns]
    lengths = math.prod(axis.length for axis in stack), rows.length, columns.length
    shared = axes[0]
    words = (
        ranges(lengths, 1) if shared is rows else ranges(lengths, 0, lengths[0] // shared.length)
    )
    periods = [period(axes, shared, at, view.start) for at, view in enumerate((source, target))]
    call = Call(
        Transposition(target.dtype, lanes),
        [*words, columns.strides[0], rows.strides[1]],
        shared.length,
        shared.length,
        [0, *periods],
        math.prod(lengths) * 12 / lanes,
    )
    return call, draft.table(stack, (0, 1))


def copy(draft: Draft, source: View, target: View) -> View:
    source = source.broadcast_to(target.shape)
    is_turned = source.order != target.order and source.dtype == target.dtype
    if is_turned and (found := _transposition(draft, source, target)):
        draft.call(found[0], [found[1], source, target])
        return target
    return draft.write("copy", target, source)


def in_order(draft: Draft, source: View, order: Shape | None, filled: Sequence[int] = ()) -> View:
    """A dense copy, which is made only once. It stays broadcast, but for the `filled` axes."""
    if (key := ("copy", source, order, *filled)) not in draft.known:
        own = source.without_broadcast(filled)
        dense = copy(draft, own, new_view(own.shape, own.dtype, order))
        draft.known[key] = dense.broadcast_to(source.shape)
    view: View = draft.known[key]
    return view


def readable(draft: Draft, source: View, target: View) -> View:
    """The source for a loop that writes the target: a copy, if the loop would cross its rows."""
    if source.strides == target.strides or len(source.shape) < 2:
        return source
    source = source.broadcast_to(target.shape)
    size = source.dtype.itemsize
    pairs = zip(target.shape, source.strides, target.strides, strict=True)
    runs = {n: step for n, step, own in pairs if own == target.dtype.itemsize and n >= 4}
    is_turned = any(step not in (0, size) for step in runs.values()) and size in source.strides
    is_plain = math.prod(source.shape) * size <= source.block.size
    return in_order(draft, source, target.order) if is_turned and is_plain and size >= 4 else source
