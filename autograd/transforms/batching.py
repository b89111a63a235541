"""One operation on a whole batch of examples, with a rule for each family of primitives.

A rule gets the primitive, its operands and its settings. An operand that differs from example to
example is a `Batch`. The rule returns a tensor with the examples along its first axis.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from autograd.composites.shapes import broadcast_to, moveaxis, stack
from autograd.errors import ShapeError
from autograd.primitive import PRIMITIVES, Primitive
from autograd.primitives import (
    decompositions,
    determinants,
    gathering,
    linear_systems,
    products,
    reductions,
    shapes,
)
from autograd.tensor import Tensor, as_tensor
from autograd.values import Shape

BatchRule: TypeAlias = Callable[..., Tensor]
_ALL = slice(None)


class Batch(NamedTuple):
    """A tensor whose first axis runs over the examples."""

    whole: Tensor

    @property
    def shape(self) -> Shape:
        """Of one example."""
        return self.whole.shape[1:]


def _rank(x: Any) -> int:
    return len(getattr(x, "shape", ()))


def _count(operands: tuple[Any, ...]) -> int:
    return next(len(x.whole) for x in operands if isinstance(x, Batch))


def for_each(x: Any, count: int) -> Tensor:
    """An operand with an axis of examples, even if they all share it."""
    return x.whole if isinstance(x, Batch) else broadcast_to(x, (count, *x.shape))


def _aligned(operands: tuple[Any, ...], rank: int = 0) -> list[Any]:
    """Give all examples one rank, so that broadcasting leaves the axis of examples alone."""
    rank = max([rank, *map(_rank, operands)])
    return [_with_rank(x, rank) if isinstance(x, Batch) else x for x in operands]


def _with_rank(x: Batch, rank: int) -> Tensor:
    missing = rank - _rank(x)
    return x.whole.reshape((len(x.whole), *[1] * missing, *x.shape)) if missing else x.whole


def _elementwise(primitive: Primitive, *operands: Any, **settings: Any) -> Tensor:
    result: Tensor = primitive(*_aligned(operands), **settings)
    return result


def _on_matrices(primitive: Primitive, *operands: Any, **settings: Any) -> Tensor:
    """These take stacks of matrices already."""
    if min(map(_rank, operands)) < 2:
        raise ShapeError(f"{primitive.name} takes matrices, not {[x.shape for x in operands]}")
    return _elementwise(primitive, *operands, **settings)


def _along_axis(primitive: Primitive, *operands: Any, axis: Any, **settings: Any) -> Tensor:
    later = tuple(each + 1 for each in axis) if isinstance(axis, tuple) else axis + 1
    first, *others = (for_each(x, _count(operands)) for x in operands)
    return primitive(first, *others, axis=later, **settings)


def _move(primitive: Primitive, *operands: Any, **settings: Any) -> Tensor:
    """Each setting that speaks of axes gets one more, in front."""
    count = _count(operands)
    if primitive is shapes.broadcast_to:
        operands = (Batch(_with_rank(operands[0], len(settings["shape"]))),)
    if -1 in settings.get("shape", ()):  # NumPy finds the length that it stands for
        settings["shape"] = np.broadcast_to(0, operands[0].shape).reshape(settings["shape"]).shape
    first, *others = (for_each(x, count) for x in operands)
    return primitive(first, *others, **{k: _IN_FRONT[k](x, count) for k, x in settings.items()})


_IN_FRONT: dict[str, Callable[[Any, int], Any]] = {
    "shape": lambda shape, count: (count, *shape),
    "axes": lambda axes, count: (0, *[axis + 1 for axis in axes]),
    "key": lambda key, count: (_ALL, *key),
    "keys": lambda keys, count: tuple((_ALL, *key) for key in keys),
}


def _indexed(primitive: Primitive, x: Any, *indices: Any, **settings: Any) -> Tensor:
    """`gather` and `scatter`: one more index says which example."""
    if primitive is gathering.gather and not isinstance(x, Batch):
        return primitive(as_tensor(x), *_aligned(indices))
    count, rank = _count((x, *indices)), max(map(_rank, indices))
    example = np.arange(count).reshape(count, *[1] * rank)
    shape = {"shape": (count, *settings["shape"])} if settings else {}
    return primitive(for_each(x, count), example, *_aligned(indices), **shape)


def _windows(primitive: Primitive, x: Batch, *, size: Shape, stride: Shape) -> Tensor:
    if _rank(x) < len(size):
        raise ShapeError(f"a window {size} has more axes than shape {x.shape}")
    return moveaxis(primitive(x.whole, size=size, stride=stride), len(size), 0)


def _overlap_add(
    primitive: Primitive, x: Batch, *, size: Shape, stride: Shape, shape: Shape
) -> Tensor:
    moved = moveaxis(x.whole, 0, len(size))
    return primitive(moved, size=size, stride=stride, shape=(len(x.whole), *shape))


def _product(primitive: Primitive, a: Any, b: Any) -> Tensor:
    if not (_rank(a) and _rank(b)) or a.shape[-1] != b.shape[-min(_rank(b), 2)]:
        raise ValueError("the last length of the first must match the rows of the second")
    if not isinstance(b, Batch) and _rank(b) <= 2:  # all examples' rows make one tall matrix
        rows = a.whole.shape[:-1]
        tall: Tensor = a.whole.reshape((math.prod(rows), a.shape[-1]))
        return primitive(tall, b).reshape(rows + b.shape[1:])
    if not isinstance(a, Batch) and _rank(a) <= 2:  # likewise, as a @ b is (bᵀ @ aᵀ)ᵀ
        if _rank(b) == 1:
            return _product(primitive, b, a.T)
        product = _product(primitive, Batch(b.whole.mT), a.T)
        return product.mT if _rank(a) == 2 else product
    # A vector is a row on the left of `@`, and a column on its right.
    row, column = _rank(a) == 1, _rank(b) == 1
    a, b = _expanded(a, -2) if row else a, _expanded(b, -1) if column else b
    product = _elementwise(primitive, a, b)
    return product.squeeze([-2] * row + [-1] * column) if row or column else product


def _expanded(x: Any, axis: int) -> Any:
    return Batch(x.whole.expand_dims(axis)) if isinstance(x, Batch) else x.expand_dims(axis)


def one_by_one(primitive: Primitive, *operands: Any, **settings: Any) -> Tensor:
    """What is left when nothing is known of a primitive, as of a user's."""
    examples = [
        [x.whole[at] if isinstance(x, Batch) else x for x in operands]
        for at in range(_count(operands))
    ]
    return stack([primitive(*example, **settings) for example in examples])


def _search(primitive: Primitive, table: Any, x: Any) -> Tensor:
    return (
        one_by_one(primitive, table, x) if isinstance(table, Batch) else primitive(table, x.whole)
    )


_ALONG_AXIS = "sum mean mean_square max min argmax argmin argsort cumsum concatenate "
_ALONG_AXIS += "softmax log_softmax logsumexp"
_MOVES = "reshape transpose broadcast_to select place assemble"
_ON_MATRICES = linear_systems.ON_MATRICES + determinants.ON_MATRICES + decompositions.ON_MATRICES
_RULES: dict[Primitive, BatchRule] = {
    **{PRIMITIVES[name]: _along_axis for name in _ALONG_AXIS.split()},
    **{PRIMITIVES[name]: _move for name in _MOVES.split()},
    **dict.fromkeys(_ON_MATRICES, _on_matrices),
    reductions.searchsorted: _search,
    **dict.fromkeys((products.matmul, products.chain_matmul), _product),
    **dict.fromkeys((gathering.gather, gathering.scatter), _indexed),
    gathering.windows: _windows,
    gathering.overlap_add: _overlap_add,
}


def rule_for(primitive: Primitive) -> BatchRule | None:
    """None for a primitive that is best taken apart into those that it is written in."""
    is_ufunc = isinstance(primitive.forward, np.ufunc) and primitive.forward.signature is None
    if primitive.elementwise or is_ufunc:
        return _elementwise
    return _RULES.get(primitive, None if primitive.expands else one_by_one)
