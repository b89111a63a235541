"""Primitives that move elements without changing them. Each rule moves the gradient back."""

from functools import partial

import numpy as np

from autograd.primitive import Primitive, define
from autograd.primitives.slices import assemble as assemble
from autograd.primitives.slices import place as place
from autograd.primitives.slices import select as select
from autograd.values import Shape, Value


def _undo(axes: Shape) -> Shape:
    return tuple(map(axes.index, range(len(axes))))


reshape: Primitive = define(
    "reshape",
    lambda x, shape: x.reshape(shape)[()],
    lambda g, out, x, shape: reshape(g, shape=x.shape),
)
transpose: Primitive = define(
    "transpose",
    lambda x, axes: x.transpose(axes),
    lambda g, out, x, axes: transpose(g, axes=_undo(axes)),
)
broadcast_to = define(
    "broadcast_to", lambda x, shape: np.broadcast_to(x, shape)[()], lambda g, out, x, shape: g
)


def _part_of_gradient(position: int, g: Value, out: Value, *parts: Value, axis: int) -> Value:
    start = sum(part.shape[axis] for part in parts[:position])
    span = slice(start, start + parts[position].shape[axis])
    return select(g, key=(*[slice(None)] * axis, span))


# Every rule is handed every input, so longer lists are joined in stages to keep the cost linear.
MOST_PARTS = 32
concatenate = define(
    "concatenate",
    lambda *parts, axis: np.concatenate(parts, axis),
    *[partial(_part_of_gradient, position) for position in range(MOST_PARTS)],
)
