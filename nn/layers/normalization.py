"""Layers that bring values to mean 0 and spread 1. They differ in what they average over."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

import autograd
from autograd import ShapeError, Tensor, as_tensor
from nn.data import checked_source, chunks, take_rows
from nn.layers.common import as_floats, filled, whole_number, wrong_shape
from nn.module import Module


class Standardize(Module):
    """(x − mean)/std for each feature, with the training set's figures saved in the model.

    `Standardize(x_train)` measures them. `Standardize(n_features)`, or a tuple that gives a row's
    shape, changes nothing until you call `.fit(x_train)` or load saved values. A constant feature
    is only shifted.
    """

    def __init__(self, x: Any) -> None:
        lengths = x if isinstance(x, tuple) and x else (x,)
        is_shape = all(isinstance(n, int | np.integer) for n in lengths)
        source = None if is_shape else checked_source(x)
        shape = (
            [whole_number("n_features", n) for n in lengths] if source is None else source.shape[1:]
        )
        # In float64, where a large offset such as a timestamp can be taken off without loss.
        self.mean, self.std = Tensor(np.zeros(shape)), Tensor(np.ones(shape))
        if source is not None:
            self.fit(source)

    def fit(self, x: Any) -> Self:
        """Measure the mean and spread of each feature over the rows of `x`."""
        table = checked_source(x)
        if len(table.shape) < 2 or table.shape[1:] != self.mean.shape:
            raise ShapeError(
                f"Standardize needs rows of features, not shape {table.shape}; it was made for "
                f"rows of shape {self.mean.shape}. For one feature, use x.reshape(-1, 1)"
            )
        # A chunk at a time, so that a table on disk or a sparse one is never held whole.
        # Measured from the first row, a constant feature has a spread of exactly zero.
        origin, rows = take_rows(table, slice(0, 1))[0].astype(np.float64), len(table)
        mean = origin + sum((chunk - origin).sum(0) for chunk in chunks(table)) / rows
        std = np.sqrt(sum(((chunk - mean) ** 2).sum(0) for chunk in chunks(table)) / rows)
        self.mean.assign(mean)
        self.std.assign(np.where(std > 1e-14 * abs(mean), std, 1))
        return self

    def forward(self, x: Any) -> Tensor:
        inputs = as_floats(x)
        if inputs.shape[-self.mean.ndim :] != self.mean.shape:
            raise wrong_shape(self, f"(..., {', '.join(map(str, self.mean.shape))})", inputs)
        return ((inputs - self.mean) / self.std).astype(inputs.dtype)


class Normalization(Module):
    """A layer that normalizes, and then may scale by a `weight` and shift by a `bias`."""


class BatchNorm(Normalization):
    """Normalizes each feature over the batch, then scales and shifts it (Ioffe and Szegedy, 2015).

    Training uses the batch's mean and variance, and keeps running averages of them for evaluation.
    With `momentum=None`, all batches count equally in those.
    """

    setting_names = ("num_features",)
    shapes: ClassVar[dict[int, str]]  # the inputs that it takes, by their number of axes

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
    ) -> None:
        size = whole_number("num_features", num_features)
        if not eps >= 0 or (momentum is not None and not 0 <= momentum <= 1):
            raise ValueError(f"need eps >= 0 and momentum from 0 to 1, not {eps} and {momentum}")
        self.eps, self.momentum = float(eps), momentum
        self.weight = filled(size, 1) if affine else None
        self.bias = filled(size, 0) if affine else None
        self.running_mean = Tensor(np.zeros(size, np.float32))
        self.running_var = Tensor(np.ones(size, np.float32))
        self.num_batches_tracked = Tensor(np.int64(0))

    @property
    def num_features(self) -> int:
        return self.running_mean.size

    @property
    def affine(self) -> bool:
        return self.weight is not None

    def forward(self, x: Any) -> Tensor:
        inputs, size = as_tensor(x).astype(self.running_mean.dtype), self.num_features
        if inputs.ndim not in self.shapes or inputs.shape[1] != size:
            raise wrong_shape(self, " or ".join(self.shapes.values()).format(size), inputs)
        later_axes = range(2, inputs.ndim)

        def per_feature(values: Tensor) -> Tensor:
            return values.reshape(size, *[1] * len(later_axes)) if later_axes else values

        if self.training:
            count = inputs.size // size
            if count < 2:
                raise ValueError(
                    f"{type(self).__name__} needs at least two rows in training, to measure their "
                    "spread. Use a larger batch, or call model.eval() to predict"
                )
            mean = inputs.mean((0, *later_axes))
            deviation = inputs - per_feature(mean)
            variance = deviation.mean_square((0, *later_axes))
            self._track(mean.detach(), variance.detach(), count)
        else:
            deviation, variance = inputs - per_feature(self.running_mean), self.running_var
        spread = (variance + self.eps).sqrt()
        if self.weight is None or self.bias is None:
            return deviation / per_feature(spread)
        return deviation * per_feature(self.weight / spread) + per_feature(self.bias)

    def _track(self, mean: Tensor, variance: Tensor, count: int) -> None:
        self.num_batches_tracked.assign(self.num_batches_tracked + 1)
        share = 1 / self.num_batches_tracked if self.momentum is None else self.momentum
        unbiased = count / (count - 1)
        self.running_mean.assign((1 - share) * self.running_mean + share * mean)
        self.running_var.assign((1 - share) * self.running_var + share * unbiased * variance)


class BatchNorm1d(BatchNorm):
    """`BatchNorm` for inputs of shape (rows, features) or (rows, features, length)."""

    shapes: ClassVar[dict[int, str]] = {2: "(rows, {0})", 3: "(rows, {0}, length)"}


class BatchNorm2d(BatchNorm):
    """`BatchNorm` for images. Each channel is a feature, measured over all its pixels."""

    shapes: ClassVar[dict[int, str]] = {4: "(batch, {0}, height, width)"}


class RowNorm(Normalization):
    """What `LayerNorm` and `RMSNorm` share: each example is measured over its own last axes."""

    setting_names = ("normalized_shape",)

    def __init__(self, normalized_shape: int | Sequence[int], elementwise_affine: bool) -> None:
        shape = tuple(whole_number("normalized_shape", n) for n in np.ravel(normalized_shape))
        self.normalized_shape = shape
        self.weight = filled(shape, 1) if elementwise_affine else None

    @property
    def elementwise_affine(self) -> bool:
        return self.weight is not None

    def _checked(self, x: Any) -> tuple[Tensor, tuple[int, ...]]:
        """The input, and the axes to measure it over."""
        inputs = as_floats(x) if self.weight is None else autograd.astype(x, self.weight.dtype)
        rank = len(self.normalized_shape)
        if inputs.shape[-rank:] != self.normalized_shape:
            raise wrong_shape(self, f"(..., {', '.join(map(str, self.normalized_shape))})", inputs)
        return inputs, tuple(range(-rank, 0))

    def _rescaled(self, x: Tensor, axes: tuple[int, ...], eps: float) -> Tensor:
        """x over its root mean square, times the weight."""
        result = x * (1 / (x.mean_square(axes, keepdims=True) + eps).sqrt())  # one division per row
        return result if self.weight is None else result * self.weight


class LayerNorm(RowNorm):
    """Normalizes each example over its last axes, then scales and shifts it (Ba et al., 2016)."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
    ) -> None:
        super().__init__(normalized_shape, elementwise_affine)
        self.eps = float(eps)
        self.bias = filled(self.normalized_shape, 0) if elementwise_affine and bias else None

    def forward(self, x: Any) -> Tensor:
        inputs, axes = self._checked(x)
        result = self._rescaled(inputs - inputs.mean(axes, keepdims=True), axes, self.eps)
        return result if self.bias is None else result + self.bias


class RMSNorm(RowNorm):
    """`LayerNorm` with no mean taken off and no shift (Zhang and Sennrich, 2019).

    By default `eps` is the precision of the floats that it computes in.
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
    ) -> None:
        super().__init__(normalized_shape, elementwise_affine)
        self.eps = None if eps is None else float(eps)

    def forward(self, x: Any) -> Tensor:
        inputs, axes = self._checked(x)
        eps = float(np.finfo(inputs.dtype).eps) if self.eps is None else self.eps
        return self._rescaled(inputs, axes, eps)
