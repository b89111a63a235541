"""What several families of layers need."""

import math
from typing import Any

import numpy as np

from autograd import ShapeError, Tensor, as_tensor
from nn import init
from nn.module import Module, Parameter


def as_floats(x: Any) -> Tensor:
    """`x` as a tensor, in float64 if it holds integers or booleans."""
    tensor = as_tensor(x)
    return tensor if tensor.dtype.kind == "f" else tensor.astype(np.float64)


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, not {value!r}")
    return int(value)


def per_axis(name: str, value: Any, axes: int, least: int = 1) -> tuple[int, ...]:
    """A whole number for each axis. One number serves for all."""
    values = tuple(value) if isinstance(value, tuple | list) else (value,) * axes
    if len(values) != axes:
        raise ValueError(f"{name} is one number, or one for each of {axes} axes, not {value!r}")
    return tuple(whole_number(name, each, least) for each in values)


def split(x: Tensor, parts: int) -> list[Tensor]:
    """Equal parts of the last axis."""
    width = x.shape[-1] // parts
    return [x[..., part * width : (part + 1) * width] for part in range(parts)]


def filled(shape: int | tuple[int, ...], value: float) -> Parameter:
    return Parameter(np.full(shape, value, np.float32))


def small_random(shape: int | tuple[int, ...], fan_in: int) -> Parameter:
    """PyTorch's start for weights and biases: uniform within ±1/√fan_in."""
    parameter = filled(shape, 0)
    init.uniform(parameter, -1 / math.sqrt(fan_in), 1 / math.sqrt(fan_in))
    return parameter


def wrong_shape(layer: Module, needed: str, x: Tensor, what: str = "an input") -> ShapeError:
    return ShapeError(f"{type(layer).__name__} needs {what} of shape {needed}, not {x.shape}")
