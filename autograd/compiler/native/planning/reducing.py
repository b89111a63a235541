"""Sums, extremes, and where the extremes are."""

import numpy as np

from autograd.compiler.native.kernels.ir import BOOL
from autograd.compiler.native.planning.steps import Draft
from autograd.compiler.native.planning.views import View, constant_view, new_view, order_of
from autograd.compiler.program import Var
from autograd.primitives import Shape


def reduce_into(
    draft: Draft, name: str, source: View, axes: Shape, out: View, adds: bool = False
) -> View:
    """Returns `out`, broadcast back to the source's shape."""
    kept_dims = len(out.shape) == len(source.shape)
    wide = out.broadcast_to(source.shape) if kept_dims else out.with_axes(axes, source.shape)
    reduced = tuple(axis for axis in axes if source.shape[axis] > 1)
    return draft.write(name if reduced else "copy", wide, source, adds=adds, reduced=reduced)


def _new_result(var: Var, source: View, axes: Shape, dtype: np.dtype[np.generic]) -> View:
    """Its axes lie in the same order as the source's."""
    strides = [
        0 if axis in axes else stride
        for axis, stride in enumerate(source.strides)
        if axis not in axes or len(var.shape) == len(source.shape)
    ]
    return new_view(var.shape, dtype, order_of(tuple(strides)))


def reduction(draft: Draft, var: Var) -> View:
    source, axes = draft.views[var.inputs[0]], var.settings["axis"]
    out = _new_result(var, source, axes, var.dtype)
    reduce_into(draft, var.primitive.name, source, axes, out)
    return out


def place_of_extreme(draft: Draft, var: Var) -> View:
    """argmax is the least index at which the maximum stands. A NaN counts as the maximum."""
    x, name = draft.views[var.inputs[0]], var.primitive.name.removeprefix("arg")
    axis = var.settings["axis"] % len(x.shape)
    peak = reduce_into(draft, name, x, (axis,), _new_result(var, x, (axis,), x.dtype))
    is_equal = draft.compute("equal", x, x, peak, dtype=BOOL)
    is_nan = draft.compute("not_equal", x, x, x, dtype=BOOL)
    is_peak = draft.compute("bitwise_or", is_nan, is_equal, is_nan)
    others = [at for at in range(len(x.shape)) if at != axis]
    indices = constant_view(np.arange(x.shape[axis], dtype=var.dtype)).with_axes(others, x.shape)
    too_far = draft.number(x.shape[axis], var.dtype)
    candidates = draft.compute("where", x, is_peak, indices, too_far, dtype=var.dtype)
    out = _new_result(var, x, (axis,), var.dtype)
    reduce_into(draft, "min", candidates, (axis,), out)
    return out
