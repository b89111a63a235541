"""Layers that shrink images (batch, channels, height, width), one channel at a time."""

import math
from typing import Any

import numpy as np

import autograd
from autograd import Tensor
from nn.layers.common import as_floats, per_axis, whole_number, wrong_shape
from nn.layers.convolution import Sizes
from nn.module import Module


def _as_images(layer: Module, x: Any) -> Tensor:
    images = as_floats(x)
    if images.ndim not in (3, 4) or 0 in images.shape[-2:]:
        raise wrong_shape(layer, "(batch, channels, height, width)", images)
    return images


class Pooling(Module):
    """What `MaxPool2d` and `AvgPool2d` share. `ceil_mode` keeps a last, partial patch."""

    setting_names = ("kernel_size", "stride", "padding")
    ceil_mode = False

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        *,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size = per_axis("kernel_size", kernel_size, 2)
        self.stride = self.kernel_size if stride is None else per_axis("stride", stride, 2)
        self.padding = per_axis("padding", padding, 2, least=0)
        self.ceil_mode = bool(ceil_mode)
        if any(2 * p > k for p, k in zip(self.padding, self.kernel_size, strict=True)):
            raise ValueError(f"padding {padding} is more than half of kernel_size {kernel_size}")

    def _padded(self, images: Tensor, border: str) -> Tensor:
        """The images with their border, once it is sure that the window fits on them."""
        margins = [(0, 0)] * (images.ndim - 2)
        axes = zip(images.shape[-2:], self.kernel_size, self.stride, self.padding, strict=True)
        for length, size, step, margin in axes:
            room = length + 2 * margin - size
            overhang = -room % step if self.ceil_mode else 0
            if room + overhang >= margin + length:  # that patch would start past the image
                overhang = 0
            if room + overhang < 0:
                raise wrong_shape(self, f"large enough for a {self.kernel_size} window", images)
            margins.append((margin, margin + overhang))
        return autograd.pad(images, margins, border) if any(map(any, margins)) else images


class MaxPool2d(Pooling):
    """The largest value of each patch. If several tie, the first one gets the gradient."""

    def forward(self, x: Any) -> Tensor:
        # A border that repeats the edge adds no new value, and hands its gradient to the edge.
        images = self._padded(_as_images(self, x), "edge")
        rows, columns = (
            [slice(offset, length - size + 1 + offset, step) for offset in range(size)]
            for length, size, step in zip(
                images.shape[-2:], self.kernel_size, self.stride, strict=True
            )
        )
        # Each part holds one place of every patch. `max` would share the gradient among ties.
        best, *parts = (images[..., row, column] for row in rows for column in columns)
        for part in parts:
            best = autograd.where((part > best) | (part != part), part, best)
        return best


class AvgPool2d(Pooling):
    """The mean of each patch. The border is zeros, which count if `count_include_pad` is set."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode=ceil_mode)
        self.count_include_pad = bool(count_include_pad)

    def forward(self, x: Any) -> Tensor:
        images = _as_images(self, x)
        patches = autograd.windows(self._padded(images, "constant"), self.kernel_size, self.stride)
        sums = patches.sum((0, 1))
        rows, columns = (
            self._counts(axis, images.shape[axis], sums.shape[axis]) for axis in (-2, -1)
        )
        return sums / np.outer(rows, columns).astype(sums.dtype)

    def _counts(self, axis: int, length: int, patches: int) -> Any:
        """How many pixels count in each patch, along one axis."""
        margin = self.padding[axis] if self.count_include_pad else 0
        starts = np.arange(patches) * self.stride[axis] - self.padding[axis]
        ends = starts + self.kernel_size[axis]
        return np.minimum(ends, length + margin) - np.maximum(starts, -margin)


class AdaptiveAvgPool2d(Module):
    """Averages images of any size down to `output_size`. A length of None is left as it is."""

    setting_names = ("output_size",)

    def __init__(self, output_size: int | tuple[int | None, int | None]) -> None:
        sizes = output_size if isinstance(output_size, tuple | list) else (output_size,) * 2
        if len(sizes) != 2:
            raise ValueError(f"output_size is one number or (height, width), not {output_size!r}")
        self.output_size = tuple(n if n is None else whole_number("output_size", n) for n in sizes)

    def forward(self, x: Any) -> Tensor:
        images = _as_images(self, x)
        for count in self.output_size:  # average the rows in bands, then turn the image over
            length = images.shape[-2]
            count = count or length
            bands = [
                (i * length // count, math.ceil((i + 1) * length / count)) for i in range(count)
            ]
            images = autograd.stack([images[..., a:b, :].mean(-2) for a, b in bands], -1)
        return images
