"""Convolutions: one `Linear` layer applied to every patch of a signal or an image."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

import autograd
from autograd import Tensor, as_tensor
from nn.layers.common import per_axis, small_random, whole_number, wrong_shape
from nn.module import Module

Sizes: TypeAlias = int | Sequence[int]  # one number serves for every axis

# What fills the border: each `padding_mode`, and NumPy's name for it.
_BORDERS = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


class Convolution(Module):
    """What `Conv1d`, `Conv2d` and `ConvTranspose2d` share."""

    setting_names = ("in_channels", "out_channels", "kernel_size", "stride", "padding")
    axes: ClassVar[tuple[str, ...]] = ("height", "width")  # those that the kernel slides along
    dilation: tuple[int, ...] = (1, 1)
    groups = 1
    padding_mode = "zeros"

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
    ) -> None:
        rank = len(self.axes)
        self.in_channels = whole_number("in_channels", in_channels)
        self.out_channels = whole_number("out_channels", out_channels)
        self.kernel_size = per_axis("kernel_size", kernel_size, rank)
        self.stride = per_axis("stride", stride, rank)
        self.dilation = per_axis("dilation", dilation, rank)
        self.groups = whole_number("groups", groups)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups={groups} must divide in_channels={in_channels} and "
                f"out_channels={out_channels}"
            )
        self.padding: tuple[int, ...] | str
        if not isinstance(padding, str):
            self.padding = per_axis("padding", padding, rank, least=0)
        elif padding == "valid" or (padding == "same" and max(self.stride) == 1):
            self.padding = "same" if padding == "same" else (0,) * rank
        else:
            raise ValueError(f'padding is a size, "valid", or "same" at stride 1, not {padding!r}')
        if padding_mode not in _BORDERS:
            raise ValueError(f"padding_mode is one of {list(_BORDERS)}, not {padding_mode!r}")
        self.padding_mode = padding_mode
        shape = (*self._weight_channels(), *self.kernel_size)
        self.weight = small_random(shape, fan_in := math.prod(shape[1:]))
        self.bias = small_random(out_channels, fan_in) if bias else None

    def forward(self, x: Any) -> Tensor:
        inputs, rank = as_tensor(x).astype(self.weight.dtype), len(self.axes)
        if inputs.ndim - rank not in (1, 2) or inputs.shape[-rank - 1] != self.in_channels:
            raise wrong_shape(self, f"(batch, {self.in_channels}, {', '.join(self.axes)})", inputs)
        is_batch = inputs.ndim == rank + 2
        sums = self._convolve(inputs if is_batch else inputs[None])
        if self.bias is not None:
            sums = sums + self.bias.reshape(-1, *[1] * rank)
        return sums if is_batch else sums[0]

    def _weight_channels(self) -> tuple[int, int]:
        return self.out_channels, self.in_channels // self.groups

    def _convolve(self, x: Tensor) -> Tensor:
        # Without a border, each axis shrinks by this much.
        lost = [gap * (size - 1) for gap, size in zip(self.dilation, self.kernel_size, strict=True)]
        if isinstance(self.padding, str):
            margins = [(total // 2, total - total // 2) for total in lost]
        else:
            margins = [(margin, margin) for margin in self.padding]
        least = [max(1, 1 + total - sum(pair)) for total, pair in zip(lost, margins, strict=True)]
        if any(length < needed for length, needed in zip(x.shape[2:], least, strict=True)):
            raise wrong_shape(self, f"(..., {', '.join(f'{n} or more' for n in least)})", x)
        if any(map(any, margins)):
            x = autograd.pad(x, [(0, 0), (0, 0), *margins], _BORDERS[self.padding_mode])
        return autograd.convolve(x, self.weight, self.stride, self.dilation, self.groups)


class Conv1d(Convolution):
    """`Conv2d` for signals of shape (batch, channels, length)."""

    axes = ("length",)


class Conv2d(Convolution):
    """One `Linear` layer applied to every patch of images (batch, channels, height, width).

    `weight` has shape (out, in / groups, height, width). `padding` adds a border on each side, and
    "same" adds enough to keep the image's size. `dilation` spreads the kernel's taps apart, and
    `groups` splits the channels into sets that do not mix.
    """


class ConvTranspose2d(Convolution):
    """`Conv2d` run backward, which enlarges images: each pixel stamps the kernel on the result.

    `weight` has shape (in, out / groups, height, width). `padding` trims each side of the result,
    and `output_padding` then lengthens its bottom and right.
    """

    padding: tuple[int, ...]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
    ) -> None:
        padding = per_axis("padding", padding, 2, least=0)
        super().__init__(
            in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias
        )
        self.output_padding = per_axis("output_padding", output_padding, 2, least=0)
        for extra, *steps in zip(self.output_padding, self.stride, self.dilation, strict=True):
            if extra >= max(steps):
                raise ValueError(
                    f"output_padding {output_padding} must be less than the stride or the dilation"
                )

    def _weight_channels(self) -> tuple[int, int]:
        return self.in_channels, self.out_channels // self.groups

    def _convolve(self, x: Tensor) -> Tensor:
        full = autograd.convolve_transposed(x, self.weight, self.stride, self.dilation, self.groups)
        (top, left), (below, beside) = self.padding, self.output_padding
        if below or beside:
            full = autograd.pad(full, [(0, 0), (0, 0), (0, below), (0, beside)])
        height, width = full.shape[2:]
        if height <= 2 * top or width <= 2 * left:
            raise wrong_shape(self, f"large enough to outlast padding={self.padding}", x)
        return full[:, :, top : height - top, left : width - left]
