"""Layers for images of shape (batch, channels, height, width), built on `autograd.windows`."""

import functools
import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import autograd
from autograd import Tensor, as_tensor
from nn.layers.common import as_floats, small_random, whole_number, wrong_shape
from nn.module import Module

Pair: TypeAlias = int | tuple[int, int]  # one number serves for both height and width


def _pair(name: str, value: Pair, least: int = 1) -> tuple[int, int]:
    values = tuple(value) if isinstance(value, tuple | list) else (value, value)
    if len(values) != 2:
        raise ValueError(f"{name} is one number or (height, width), not {value!r}")
    return whole_number(name, values[0], least), whole_number(name, values[1], least)


def _padded(layer: "Conv2d | MaxPool2d", images: Tensor, fill: float) -> Tensor:
    """The images with the layer's border, once it is sure that its window fits on them."""
    if layer.padding == "same":
        margins = [((size - 1) // 2, size // 2) for size in layer.kernel_size]
    else:
        margins = [(int(margin), int(margin)) for margin in layer.padding]
    height, width = (k - sum(m) for k, m in zip(layer.kernel_size, margins, strict=True))
    if images.shape[-2] < height or images.shape[-1] < width:
        raise wrong_shape(layer, f"(..., {height} or more, {width} or more)", images)
    if not any(map(any, margins)):
        return images
    return autograd.pad(images, [(0, 0)] * (images.ndim - 2) + margins, constant_values=fill)


class Conv2d(Module):
    """One `Linear` layer applied to every patch of an image.

    `weight` has shape (out, in, height, width). `padding` adds zeros on each side, and "same" adds
    enough to keep the image's size.
    """

    setting_names = ("in_channels", "out_channels", "kernel_size", "stride", "padding")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Pair,
        stride: Pair = 1,
        padding: Pair | str = 0,
        *,
        bias: bool = True,
    ) -> None:
        self.in_channels = whole_number("in_channels", in_channels)
        self.out_channels = whole_number("out_channels", out_channels)
        self.kernel_size, self.stride = _pair("kernel_size", kernel_size), _pair("stride", stride)
        self.padding: tuple[int, int] | str
        if not isinstance(padding, str):
            self.padding = _pair("padding", padding, least=0)
        elif padding == "valid" or (padding == "same" and self.stride == (1, 1)):
            self.padding = "same" if padding == "same" else (0, 0)
        else:
            raise ValueError(f'padding is a size, "valid", or "same" at stride 1, not {padding!r}')
        fan_in = in_channels * math.prod(self.kernel_size)
        self.weight = small_random((out_channels, in_channels, *self.kernel_size), fan_in)
        self.bias = small_random(out_channels, fan_in) if bias else None

    def forward(self, x: Any) -> Tensor:
        images = as_tensor(x).astype(self.weight.dtype)
        if images.ndim not in (3, 4) or images.shape[-3] != self.in_channels:
            raise wrong_shape(self, f"(batch, {self.in_channels}, height, width)", images)
        patches = autograd.windows(_padded(self, images, 0.0), self.kernel_size, self.stride)
        # Channels go first, so that one matrix product serves the whole batch.
        patches = autograd.moveaxis(patches, -3, 0)
        places = patches.shape[3:]
        columns = patches.reshape(math.prod(patches.shape[:3]), math.prod(places))
        sums = self.weight.reshape(self.out_channels, -1) @ columns
        if self.bias is not None:
            sums = sums + self.bias.reshape(-1, 1)
        return autograd.moveaxis(sums.reshape(self.out_channels, *places), 0, -3)


class MaxPool2d(Module):
    """The largest value of each patch. If several tie, the first one gets the gradient."""

    setting_names = ("kernel_size", "stride", "padding")

    def __init__(self, kernel_size: Pair, stride: Pair | None = None, padding: Pair = 0) -> None:
        self.kernel_size = _pair("kernel_size", kernel_size)
        self.stride = self.kernel_size if stride is None else _pair("stride", stride)
        self.padding = _pair("padding", padding, least=0)
        if any(2 * p > k for p, k in zip(self.padding, self.kernel_size, strict=True)):
            raise ValueError(f"padding {padding} is more than half of kernel_size {kernel_size}")

    def forward(self, x: Any) -> Tensor:
        images = as_floats(x)
        if images.ndim not in (3, 4):
            raise wrong_shape(self, "(batch, channels, height, width)", images)
        images = _padded(self, images, -math.inf)
        # `max` would share the gradient among ties. So find where each winner is, and fetch it.
        patches = autograd.windows(images.detach(), self.kernel_size, self.stride)
        *_, rows, columns = places = patches.shape[2:]
        winners = _first_largest(patches.reshape(math.prod(self.kernel_size), math.prod(places)))
        height, width = images.shape[-2:]
        offsets = _positions(self.kernel_size, (width, 1))
        corners = _positions(
            (math.prod(places[:-2]), rows, columns),
            (height * width, self.stride[0] * width, self.stride[1]),
        )
        return images.ravel()[as_tensor(offsets)[winners] + corners].reshape(places)


def _positions(counts: tuple[int, ...], steps: tuple[int, ...]) -> NDArray[np.int64]:
    """The flat index of each point of a grid, with `counts` points `steps` apart on each axis."""
    along = [np.arange(count) * step for count, step in zip(counts, steps, strict=True)]
    return functools.reduce(np.add.outer, along).ravel()


def _first_largest(values: Tensor) -> Tensor:
    """`values.argmax(0)`, which NumPy is slow to find along a short first axis."""
    count = len(values)
    ranks = np.arange(count, 0, -1, dtype=np.min_scalar_type(count))
    is_peak = (values == values.max(0)) | (values != values)
    return count - (is_peak * ranks[:, None]).max(0)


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
