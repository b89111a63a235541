"""`gather` and `scatter`. The indices become offsets in bytes, which always stay in the table."""

import numpy as np

from autograd.compiler.native.kernels.ir import BOOL, WORD
from autograd.compiler.native.planning.steps import Draft
from autograd.compiler.native.planning.views import View, constant_view, new_view
from autograd.compiler.program import CONSTANT, Var
from autograd.primitives import Shape


def _offsets(draft: Draft, indices: tuple[Var, ...], table: View, checks: bool) -> View:
    shape = np.broadcast_shapes(*[index.shape for index in indices])
    axes = list(zip(indices, table.shape, table.strides, strict=False))
    fixed = [
        (x.settings["value"].astype(WORD) % n) * step
        for x, n, step in axes
        if x.primitive is CONSTANT
    ]
    total = constant_view(np.broadcast_to(sum(fixed), shape)) if fixed else None
    like = new_view(shape, WORD)
    for var, length, stride in axes:
        if var.primitive is CONSTANT:  # tracing has checked it
            continue
        index, limit = draft.compute("astype", like, draft.views[var]), draft.number(length, WORD)
        if checks:
            for test, bound in ("less", limit), ("greater_equal", draft.number(-length, WORD)):
                is_inside = draft.compute(test, like, index, bound, dtype=BOOL)
                draft.compute("require", is_inside, is_inside)
        offset = draft.compute("locate", like, index, limit, draft.number(stride, WORD))
        total = offset if total is None else draft.compute("add", like, total, offset)
    assert total is not None
    return total


def _spread(table: View, offsets: View, count: int) -> tuple[View, View]:
    """Both with the shape of the gathered rows. `count` of the table's axes are indexed."""
    rank = len(offsets.shape)
    shape: Shape = offsets.shape + table.shape[count:]
    rows = table.but(shape, (0,) * rank + table.strides[count:])
    return rows, offsets.with_axes(range(rank, len(shape)), shape)


def gather(draft: Draft, var: Var) -> View:
    table, indices = draft.views[var.inputs[0]], var.inputs[1:]
    rows, offsets = _spread(table, _offsets(draft, indices, table, checks=True), len(indices))
    return draft.write("take", new_view(var.shape, var.dtype), rows, offsets)


def scatter(draft: Draft, var: Var, out: View) -> None:
    """It is the derivative of a `gather`, which has checked the same indices."""
    indices = var.inputs[1:]
    rows, offsets = _spread(out, _offsets(draft, indices, out, checks=False), len(indices))
    draft.write("put", rows, draft.views[var.inputs[0]], offsets, adds=True)
