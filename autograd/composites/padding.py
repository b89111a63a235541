"""Adding a border, as `np.pad` does."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from autograd.composites.shapes import broadcast_to, concatenate, moveaxis
from autograd.errors import ShapeError
from autograd.primitives import gathering, shapes

if TYPE_CHECKING:
    from autograd.tensor import Tensor

_COPYING_MODES = ("edge", "reflect", "symmetric", "wrap")


def widths_per_axis(pad_width: Any, shape: tuple[int, ...]) -> list[list[int]]:
    """Accept one width, one (before, after) pair, or a pair for each axis."""
    widths = np.asarray(pad_width)
    if widths.dtype.kind not in "iu" or (widths < 0).any():
        raise ValueError(f"pad takes widths that are integers of 0 or more, not {pad_width}")
    try:
        return np.broadcast_to(widths, (len(shape), 2)).tolist()  # type: ignore[no-any-return]
    except ValueError:
        raise ShapeError(
            f"pad needs one (before, after) pair for each axis of shape {shape}, not {pad_width}"
        ) from None


def with_zeros(x: Tensor, widths: list[list[int]]) -> Tensor:
    sides = list(zip(x.shape, widths, strict=True))
    key = tuple(slice(before, before + length) for length, (before, _) in sides)
    return shapes.place(x, key=key, shape=tuple(length + sum(pair) for length, pair in sides))


def with_constants(x: Tensor, widths: list[list[int]], constants: Tensor) -> Tensor:
    constants = broadcast_to(constants, (x.ndim, 2))
    for axis, pair in enumerate(widths):
        before, after = (
            broadcast_to(
                shapes.select(constants, key=(axis, side)),
                (*x.shape[:axis], width, *x.shape[axis + 1 :]),
            )
            for side, width in enumerate(pair)
        )
        x = concatenate([before, x, after], axis) if any(pair) else x
    return x


def with_copies(x: Tensor, widths: list[list[int]], mode: Any) -> Tensor:
    if mode not in _COPYING_MODES:
        raise NotImplementedError(f"mode {mode!r} (pad has constant, {', '.join(_COPYING_MODES)})")
    for axis, pair in enumerate(widths):
        if any(pair):
            sources = np.pad(np.arange(x.shape[axis]), pair, mode)
            x = moveaxis(gathering.gather(moveaxis(x, axis, 0), sources), 0, axis)
    return x
