"""Layers that rearrange or repeat their input, and learn nothing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograd import Tensor, as_tensor
from nn.layers.common import per_axis, whole_number, wrong_shape
from nn.layers.convolution import Conv2d, Sizes
from nn.layers.pooling import MaxPool2d
from nn.module import Module

# Older pickles look for `Conv2d` and `MaxPool2d` here.
__all__ = ["Conv2d", "Flatten", "MaxPool2d", "Unflatten", "Upsample"]


class Flatten(Module):
    """Joins the axes from `start_dim` to `end_dim`; by default, all but the batch's."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: Any) -> Tensor:
        inputs = as_tensor(x)
        start, end = (at + inputs.ndim if at < 0 else at for at in (self.start_dim, self.end_dim))
        if not 0 <= start <= end < inputs.ndim:
            raise wrong_shape(self, f"with axes {self.start_dim} to {self.end_dim}", inputs)
        shape = inputs.shape
        return inputs.reshape(
            (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :])
        )


class Unflatten(Module):
    """Splits axis `dim` into axes of the lengths `unflattened_size`, of which one may be −1."""

    setting_names = ("dim", "unflattened_size")

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        sizes = tuple(whole_number("unflattened_size", n, -1) for n in np.ravel(unflattened_size))
        if not sizes or 0 in sizes or sizes.count(-1) > 1:
            raise ValueError(f"unflattened_size has positive lengths and at most one −1: {sizes}")
        self.dim, self.unflattened_size = dim, sizes

    def forward(self, x: Any) -> Tensor:
        inputs, sizes = as_tensor(x), self.unflattened_size
        axis = self.dim + inputs.ndim if self.dim < 0 else self.dim
        if 0 <= axis < inputs.ndim:
            rest = inputs.shape[axis] // abs(math.prod(sizes))
            lengths = [rest if size == -1 else size for size in sizes]
            if math.prod(lengths) == inputs.shape[axis]:
                return inputs.reshape((*inputs.shape[:axis], *lengths, *inputs.shape[axis + 1 :]))
        raise wrong_shape(self, f"with an axis {self.dim} that splits into {sizes}", inputs)


class Upsample(Module):
    """Resizes (batch, channels, ...) to `size`, or by `scale_factor`, taking the nearest pixel."""

    setting_names = ("size", "scale_factor")

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
    ) -> None:
        if mode != "nearest":
            raise ValueError(f'Upsample has only mode="nearest", not {mode!r}')
        if (size is None) == (scale_factor is None):
            raise ValueError("Upsample takes either a size or a scale_factor")
        if size is not None:
            per_axis("size", size, np.size(size))
        elif not all(0 < factor < math.inf for factor in np.ravel(np.asarray(scale_factor))):
            raise ValueError(f"scale_factor must be above 0, not {scale_factor}")
        self.size, self.scale_factor = (
            tuple(given) if isinstance(given, list) else given for given in (size, scale_factor)
        )
        self.mode = mode

    def forward(self, x: Any) -> Tensor:
        inputs = as_tensor(x)
        given: Any = self.scale_factor if self.size is None else self.size
        wanted = given if isinstance(given, tuple) else (given,) * max(1, inputs.ndim - 2)
        if inputs.ndim != 2 + len(wanted):
            raise wrong_shape(self, f"(batch, channels{', length' * len(wanted)})", inputs)
        for axis, value in enumerate(wanted, 2):
            old = inputs.shape[axis]
            new, step = (int(old * value), 1 / value) if self.size is None else (value, old / value)
            if not (old and new):
                raise wrong_shape(self, "large enough to leave a pixel", inputs)
            # In float32, so that a pixel halfway between two sources goes where PyTorch puts it.
            sources = (np.arange(new, dtype=np.float32) * np.float32(step)).astype(np.int64)
            inputs = inputs[(slice(None),) * axis + (sources.clip(max=old - 1),)]
        return inputs
