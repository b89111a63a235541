"""Indexing by integers, slices and None, and putting slices back."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from autograd.primitive import PRIMITIVES, Primitive, Rule, define
from autograd.values import Shape, Value

Key: TypeAlias = tuple[Any, ...]


class Slices:
    """A gradient that is zero outside some slices, and has not been written out yet.

    A loop over `x[t]` would otherwise make an array as large as x for each t.
    """

    def __init__(self, like: Value, key: Key, piece: Value) -> None:
        self.shape, self.dtype = like.shape, like.dtype
        self.keys, self.pieces = [key], [piece]
        self.rest: Value = None  # the sum of the shares that are whole arrays


def added(total: Value, share: Value) -> Value:
    """The sum of two gradients, the first of which may be None."""
    if total is None:
        return share
    if isinstance(total, Slices):
        if isinstance(share, Slices):
            total.keys += share.keys
            total.pieces += share.pieces
        else:
            total.rest = added(total.rest, share)
        return total
    return added(share, total) if isinstance(share, Slices) else total + share


def written_out(gradient: Value) -> Value:
    """A gradient as an ordinary array."""
    if not isinstance(gradient, Slices):
        return gradient
    whole = assemble(*gradient.pieces, keys=tuple(gradient.keys), shape=gradient.shape)
    return added(gradient.rest, whole)


def _assemble(*pieces: Value, keys: tuple[Key, ...], shape: Shape) -> Value:
    """Zeros of this shape, with each piece added at its key."""
    result = np.zeros(shape, pieces[0].dtype)
    for key, piece in zip(keys, pieces, strict=True):
        result[key] += piece
    return result[()]


def _place(x: Value, *, key: Key, shape: Shape) -> Value:
    """Zeros of this shape, with `x` at `key`."""
    result = np.zeros(shape, x.dtype)
    result[key] = x
    return result[()]


def _piece_rule(position: int, g: Value, *_: Value, keys: tuple[Key, ...], shape: Shape) -> Value:
    return select(g, key=keys[position])


class _RuleForEachPiece(Sequence[Rule]):
    """`assemble` takes any number of inputs, so its list of rules has no end."""

    def __getitem__(self, position: Any) -> Any:
        return partial(_piece_rule, position)

    def __len__(self) -> int:
        return 2**31 - 1


select = define("select", lambda x, key: x[key], lambda g, out, x, key: Slices(x, key, g))
place = define("place", _place, lambda g, out, x, key, shape: select(g, key=key))
assemble = PRIMITIVES["assemble"] = Primitive("assemble", _assemble, _RuleForEachPiece())
